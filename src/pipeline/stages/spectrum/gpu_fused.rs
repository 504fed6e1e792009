//! The whole spectrum in one kernel, which reads each sample once and writes each bin once.
//!
//! A group takes some records at a time. It copies them to shared memory, resamples them from there, and transforms
//! them. The samples of its next records are loaded meanwhile. The tables stay in registers as far as those last, since
//! loading them would compete with the passes for the bandwidth of the shared memory.

use std::cell::RefCell;

use super::gpu_background::MOST_SUMMED_INTEGERS;
use super::gpu_records::{Records, Staging};
use super::gpu_registers::RegisterUse;
use super::plan::Spectrum;
use crate::codegen::{Buffer, Complex, Item, Loaded, Type, Value, Variable, WIDEST_ACCESS};
use crate::device::KernelLimits;
use crate::error::Result;
use crate::pipeline::arrays::{Element, StepArrays};
use crate::pipeline::calibration::Resampling;
use crate::pipeline::gpu::fft::{Design, DesignRequest, FftSteps, GroupFft, Point, Recipe};
use crate::pipeline::gpu::{GpuProgram, OwnId, StepKernel};
use crate::settings::Background;

/// So many items lie before a record in shared memory, and at least as many after it. They keep it aligned, and have
/// room for copies of its first and last samples.
const MARGIN: usize = 8;
/// The bytes that the banks of shared memory hold.
const BANK_BYTES: usize = 128;
/// The most samples that one thread copies of a record.
const MOST_SAMPLES_PER_THREAD: usize = 64;

/// So much shared memory is set aside for the sums of a group's records.
const BYTES_FOR_SUMS: usize = 1 << 10;

/// Adds the kernel, and any that compute its background. It adds nothing and gives false if the records are too long.
pub fn add_fused_kernel(
    spectrum: &Spectrum,
    arrays: &StepArrays,
    recipe: &Recipe,
    program: &GpuProgram,
) -> Result<bool> {
    let element = arrays.input.shape.element;
    let record_len = arrays.input.shape.axes[spectrum.sample_axis].len;
    let background = spectrum.tables.background();
    let sums_records = background == Background::Mean
        && element.is_integer()
        && record_len <= MOST_SUMMED_INTEGERS;
    // Samples stay in 16 bits where they can, so that no curve with a slope up to 2 causes bank conflicts.
    let staged_item = match element {
        Element::Complex => Item::Complex,
        _ if sums_records || (element.is_integer() && background == Background::None) => Item::I16,
        _ => Item::Number(Type::F32),
    };
    let request = DesignRequest {
        len: recipe.len,
        convolves: recipe.convolves(),
        reads_across: false,
        writes_across: false,

        other_shared_bytes: (record_len + 3 * MARGIN) * staged_item.bytes() + BANK_BYTES,
        limits: KernelLimits {
            shared_bytes: program.limits().shared_bytes.saturating_sub(BYTES_FOR_SUMS),
            ..program.limits()
        },
    };
    let Some(design) = Design::choose(request) else {
        return Ok(false);
    };
    let size = design.size;
    if record_len > size.threads_per_transform * MOST_SAMPLES_PER_THREAD {
        return Ok(false);
    }

    let staging = Staging {
        item: staged_item,
        sums_records,
    };
    let records = Records::new(spectrum, arrays, recipe, program, Some(staging))?;
    let run_len = choose_run_len(&records, staged_item);
    let loaded_registers = match run_len {
        1 => record_len.div_ceil(size.threads_per_transform) * element.floats(),
        _ => record_len.div_ceil(size.threads_per_transform) * element.bytes() / 4,
    };
    let plan = FusedPlan {
        records: &records,
        recipe,
        design: &design,
        filter: recipe.add_filter(program, |bin| bin),
        staged_item,
        run_len,
        sums_records,
        copies_edges: spectrum.tables.resampling() == Resampling::Cubic || record_len == 1,
        registers: RegisterUse::choose(
            &design,
            loaded_registers,
            spectrum.tables.resampling() != Resampling::None,
        ),
    };

    let kernel = StepKernel::new(
        program,
        size.threads(),
        records.count().div_ceil(size.transforms),
    )?;
    FusedKernel::new(&kernel, &plan).generate();
    program.add_kernel(kernel.finish("spectrum", plan.registers.limit));
    Ok(true)
}

/// The neighbouring samples that a thread copies together. It is more than 1 only if one wide load gets them all.
fn choose_run_len(records: &Records, staged_item: Item) -> usize {
    let run_len = WIDEST_ACCESS / staged_item.bytes();
    let is_aligned = records
        .input
        .others
        .iter()
        .all(|other| other.len == 1 || other.stride % run_len as i64 == 0);
    if records.input.along.stride == 1 && is_aligned && records.len().is_multiple_of(run_len) {
        run_len
    } else {
        1
    }
}

/// All that is decided before the kernel is written.
struct FusedPlan<'a> {
    records: &'a Records<'a>,
    recipe: &'a Recipe,
    design: &'a Design,
    filter: Option<OwnId>,
    /// What a sample is in shared memory.
    staged_item: Item,
    run_len: usize,
    /// Whether the kernel finds each record's mean by itself.
    sums_records: bool,
    /// Whether the resampling reads beyond the ends of a record.
    copies_edges: bool,
    registers: RegisterUse,
}

/// Some neighbouring samples of a record that a thread has loaded.
struct LoadedRun<'k> {
    /// Whether the run lies within the record. Otherwise it repeats the record's last run.
    exists: Value<'k>,
    samples: Vec<Value<'k>>,
    loaded: Vec<Loaded<'k>>,
}

/// The sums of the records that a group has copied, for their means.
struct RecordSums<'k> {
    /// For each of the group's transforms, the sum of all its records so far. It is never cleared, which saves a barrier.
    totals: Buffer<'k>,
    /// The total of the thread's own transform before its present record.
    earlier_total: Variable<'k>,
}

struct FusedKernel<'k> {
    kernel: &'k StepKernel<'k>,
    plan: &'k FusedPlan<'k>,
    fft: GroupFft<'k>,
    staged: Buffer<'k>,
    /// Where the thread's own record begins in `staged`.
    staged_start: Value<'k>,
    /// Whether the records and the passes use the same shared memory, because the device has too little for both.
    shares_memory: bool,
    sums: Option<RecordSums<'k>>,
}

impl<'k> FusedKernel<'k> {
    fn new(kernel: &'k StepKernel<'k>, plan: &'k FusedPlan<'k>) -> FusedKernel<'k> {
        let size = plan.design.size;
        // The records of one warp begin in different banks.
        let bank_items = BANK_BYTES / plan.staged_item.bytes();
        let least_pitch = (plan.records.len() + 2 * MARGIN).next_multiple_of(MARGIN);
        let wanted_bank = size.threads_per_transform.next_multiple_of(MARGIN);
        let pitch =
            least_pitch + (wanted_bank + bank_items - least_pitch % bank_items) % bank_items;
        let staged_items = pitch * size.transforms;
        let staged_points =
            (staged_items * plan.staged_item.bytes()).div_ceil(Item::Complex.bytes());
        let exchanged_points = plan.design.exchanged_points();
        let room =
            (kernel.program().limits().shared_bytes - BYTES_FOR_SUMS) / Item::Complex.bytes();
        let shares_memory = staged_points + exchanged_points > room;

        let exchange;
        let staged;
        if shares_memory {
            exchange = kernel.shared(Item::Complex, exchanged_points.max(staged_points));
            staged = exchange.as_items(plan.staged_item, staged_items);
        } else {
            exchange = kernel.shared(Item::Complex, exchanged_points);
            staged = kernel.shared(plan.staged_item, staged_items);
        }
        let fft = GroupFft::new(kernel, plan.design, exchange, plan.registers.keeps_twiddles);
        let sums = plan.sums_records.then(|| RecordSums {
            totals: kernel.shared(Item::Number(Type::I32), size.transforms),
            earlier_total: kernel.variable(kernel.int(0)),
        });
        FusedKernel {
            staged_start: fft.first_thread_position().0 * pitch + MARGIN,
            kernel,
            plan,
            fft,
            staged,
            shares_memory,
            sums,
        }
    }

    /// The record of the thread's transform in an `item`. It may lie beyond the last record.
    fn record_of(&self, item: Value<'k>) -> Value<'k> {
        let index_type = self.kernel.program().index_type();
        item.to(index_type) * self.plan.design.size.transforms
            + self.fft.first_thread_position().0.to(index_type)
    }

    /// The record that the thread's transform reads in an `item`. Transforms beyond the last record repeat that one.
    fn read_record_of(&self, item: Value<'k>) -> Value<'k> {
        self.record_of(item).clamp_below(self.plan.records.count())
    }

    fn generate(&self) {
        let kernel = self.kernel;
        if let Some(sums) = &self.sums {
            let (transform, position) = self.fft.first_thread_position();
            kernel.when(position.equals(0), || {
                sums.totals.store(transform, kernel.int(0))
            });
            kernel.barrier();
        }
        self.stage(kernel.item(), &self.load_runs(kernel.item()));
        kernel.for_each_item(|item, next_item| {
            kernel.barrier();
            let next_runs = RefCell::new(Vec::new());
            let load_next = || *next_runs.borrow_mut() = self.load_runs(next_item);
            if self.plan.registers.loads_ahead {
                self.transform(item, &load_next);
            } else {
                self.transform(item, &|| {});
                load_next();
            }
            // The passes' own barriers show that all threads have finished with the staged records.
            if self.shares_memory || self.plan.design.exchanged_points() == 0 {
                kernel.barrier();
            }
            self.stage(next_item, &next_runs.borrow());
        });
    }

    /// Loads the thread's part of its record in an `item`.
    fn load_runs(&self, item: Value<'k>) -> Vec<LoadedRun<'k>> {
        let plan = self.plan;
        let threads = plan.design.size.threads_per_transform;
        let runs = plan.records.len() / plan.run_len;
        let load_run = |first_run: usize| {
            let run = self.fft.first_thread_position().1 + first_run;
            let first_sample = run.clamp_below(runs) * plan.run_len;
            let samples: Vec<Value> = (0..plan.run_len)
                .map(|position| first_sample + position)
                .collect();
            LoadedRun {
                exists: run.is_below(runs),
                loaded: plan
                    .records
                    .load(self.kernel, self.read_record_of(item), &samples),
                samples,
            }
        };
        (0..runs).step_by(threads).map(load_run).collect()
    }

    /// Copies the thread's `runs` of its record in an `item` to shared memory, and adds them to the record's sum.
    fn stage(&self, item: Value<'k>, runs: &[LoadedRun<'k>]) {
        let kernel = self.kernel;
        let mut sum = kernel.int(0);
        for run in runs {
            let values = match self.plan.staged_item {
                Item::I16 => run.loaded.iter().map(|sample| sample.unchanged()).collect(),
                _ => self.plan.records.without_background(
                    kernel,
                    self.read_record_of(item),
                    &run.samples,
                    &run.loaded,
                ),
            };
            kernel.when(run.exists, || {
                let indices: Vec<Value> = run
                    .samples
                    .iter()
                    .map(|&sample| self.staged_start + sample)
                    .collect();
                self.staged.store_many(&indices, &values);
                if self.plan.copies_edges {
                    self.copy_edges(&run.samples, &values);
                }
            });
            if self.sums.is_some() {
                let run_sum = values
                    .iter()
                    .fold(kernel.int(0), |sum, value| sum + value.re);
                sum = sum + run.exists.select(run_sum, 0);
            }
        }
        if let Some(sums) = &self.sums {
            sums.totals
                .add_atomically(self.fft.first_thread_position().0, sum);
        }
    }

    /// Puts the record's first sample once more before it, and its last twice more after it, if they are among these.
    fn copy_edges(&self, samples: &[Value<'k>], values: &[Complex<'k>]) {
        let len = self.plan.records.len();
        self.kernel.when(samples[0].equals(0), || {
            self.staged
                .store_many(&[self.staged_start - 1], &values[..1]);
        });
        let last = samples.len() - 1;
        self.kernel.when(samples[last].equals(len - 1), || {
            let end = self.staged_start + len;
            self.staged.store_many(&[end, end + 1], &[values[last]; 2]);
        });
    }

    /// The sum of the thread's record, if the kernel sums records.
    fn record_sum(&self) -> Option<Value<'k>> {
        let sums = self.sums.as_ref()?;
        let total = sums
            .totals
            .load(self.fft.first_thread_position().0)
            .to(Type::I32);
        let sum = total - sums.earlier_total.get();
        sums.earlier_total.set(total);
        Some(sum)
    }

    /// Resamples and transforms the staged records of an `item`, and stores their bins.
    fn transform(&self, item: Value<'k>, after_first_pass: &dyn Fn()) {
        let kernel = self.kernel;
        let plan = self.plan;
        // A sample minus the mean is an exact integer once it is multiplied by the record's length. The weights undo that.
        let negated_sum = self.record_sum().map(|sum| -sum);
        let scale = if plan.sums_records {
            plan.records.len()
        } else {
            1
        };
        let sample_at =
            |sample: Value<'k>| self.staged.load(self.staged_start + sample).unchanged();
        let resample = |point: &Point<'k>| {
            let index = plan.recipe.input_index(point.index)?;
            let mut resampled = plan.records.resample(
                kernel,
                index,
                scale as f64,
                plan.registers.keeps_curve,
                &sample_at,
            );
            if let Some(negated_sum) = negated_sum {
                resampled.sample.re = resampled.sample.re * scale + negated_sum;
            }
            Some(resampled.sample.map(|part| part.to(Type::F32)) + resampled.rise)
        };
        let points = self.fft.input_points();
        let mut values: Vec<Option<Complex>> = points.iter().map(resample).collect();
        values[0] = values[0].map(|value| {
            plan.records
                .mark_if_invalid(kernel, self.read_record_of(item), value)
        });
        if self.shares_memory {
            kernel.barrier();
        }

        let record = self.record_of(item);
        self.fft.run(&FftSteps {
            point: &|position| {
                plan.recipe.weigh(
                    kernel,
                    points[position].index,
                    values[position],
                    plan.registers.keeps_weights,
                )
            },
            after_first_pass,
            filter: &|point, bin| Recipe::filter(kernel, plan.filter, point.index, bin),
            bin: &|point, value| {
                kernel.when(record.is_below(plan.records.count()), || {
                    plan.recipe
                        .finish_bin(kernel, point.index, value, |bin, value| {
                            plan.records.store(kernel, record, bin, value)
                        });
                });
            },
        });
    }
}
