//! Generates the kernels for many transforms of any length, whose points come from device memory.
//!
//! A transform that is too long for one group is taken as an array with two or more levels, as `layout` describes for
//! the digits within a group. One kernel transforms each level in place, in a work array. The levels are joined by
//! twiddle factors. A convolution turns at the last level, and goes through the others again, backwards.

use std::f64::consts::TAU;

use rustfft::num_complex::Complex64;

use super::butterflies::prime_factors;
use super::design::{Design, DesignRequest};
use super::group::{FftSteps, GroupFft, Point};
use super::recipe::{Recipe, to_words};
use crate::codegen::{Complex, Item, Type, Value, weighted_digits};
use crate::device::KernelLimits;
use crate::error::{Result, bail};
use crate::pipeline::gpu::program::{GpuProgram, OwnId, index_type_for};
use crate::pipeline::gpu::step_kernel::{StepKernel, register_limit};

/// The most points along one level.
const LONGEST_LEVEL: usize = 1024;
/// A group of a level should have room for so many neighbouring transforms, so that its accesses are not too narrow.
const FEWEST_NEIGHBOURS: usize = 8;

/// Where the points of some transforms come from, and where their bins go.
pub trait Endpoints {
    /// The number of transforms.
    fn transforms(&self) -> usize;

    /// Whether the same point of neighbouring transforms lies side by side, in the input and in the output.
    fn lies_across(&self) -> bool;

    /// The point at `index` of a `transform`, before its weight.
    fn point<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        transform: Value<'k>,
        index: Value<'k>,
    ) -> Complex<'k>;

    /// Stores the `value` of a `transform` that has this position among the wanted bins.
    fn store_bin<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        transform: Value<'k>,
        bin: Value<'k>,
        value: Complex<'k>,
    );
}

/// What one kernel transforms. It is given the number of a short transform, and an index within that.
trait ShortTransforms {
    /// Loads a point.
    fn load<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        number: Value<'k>,
        index: Value<'k>,
    ) -> Complex<'k>;

    /// In a convolution, changes a bin of the first transform into a point of the second.
    fn filter<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        number: Value<'k>,
        index: Value<'k>,
        bin: Complex<'k>,
    ) -> Complex<'k>;

    /// Stores a bin.
    fn store<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        number: Value<'k>,
        index: Value<'k>,
        bin: Complex<'k>,
    );
}

/// Adds the kernels that compute the transforms between these `endpoints` by this `recipe`.
pub fn add_transform(
    program: &GpuProgram,
    recipe: &Recipe,
    endpoints: &dyn Endpoints,
) -> Result<()> {
    let limits = program.limits();
    let request =
        |len: usize, convolves: bool, reads_across: bool, writes_across: bool| DesignRequest {
            len,
            convolves,
            reads_across,
            writes_across,
            other_shared_bytes: 0,
            limits,
        };
    let across = endpoints.lies_across();
    let in_one_group = request(recipe.len, recipe.convolves(), across, across);
    let lengths = match Design::choose(in_one_group) {
        Some(_) => vec![recipe.len],
        None => level_lengths(recipe.len, limits),
    };
    let whole = LongTransform::new(program, recipe, endpoints, lengths);

    let last = whole.lengths.len() - 1;
    let mut levels: Vec<(usize, bool)> = (0..=last).map(|level| (level, false)).collect();
    if recipe.convolves() {
        levels.extend((0..last).rev().map(|level| (level, true)));
    }
    for (level, is_backward) in levels {
        let len = whole.lengths[level];
        let request = match level {
            _ if last == 0 => in_one_group,
            _ if level < last => request(len, false, true, true),
            _ => request(len, recipe.convolves(), false, !recipe.convolves()),
        };
        let kernel = LevelKernel {
            whole: &whole,
            level,
            is_backward,
        };
        add_kernel(
            program,
            request,
            endpoints.transforms() * (recipe.len / len),
            whole.index_type,
            &kernel,
        )?;
    }
    Ok(())
}

/// Splits `len` into as few levels as possible, of about the same length.
fn level_lengths(len: usize, limits: KernelLimits) -> Vec<usize> {
    let longest =
        LONGEST_LEVEL.min(limits.shared_bytes / size_of::<[f32; 2]>() / FEWEST_NEIGHBOURS);
    let factors = prime_factors(len);
    let mut lengths = Vec::new();
    for count in 2..=factors.len() {
        lengths = vec![1; count];
        for factor in factors.iter().rev() {
            lengths[0] *= factor;
            lengths.sort_unstable();
        }
        if lengths[count - 1] <= longest {
            break;
        }
    }
    lengths
}

/// Adds a kernel for `count` short transforms, whose numbers and indices have the type `index_type`.
fn add_kernel(
    program: &GpuProgram,
    request: DesignRequest,
    count: usize,
    index_type: Type,
    transforms: &dyn ShortTransforms,
) -> Result<()> {
    let Some(design) = Design::choose(request) else {
        bail!(
            NoDevice,
            "the device has too little shared memory for an FFT of {} points; use another device, or device=host",
            request.len
        );
    };
    let size = design.size;
    let kernel = StepKernel::new(program, size.threads(), count.div_ceil(size.transforms))?;
    let fft = GroupFft::new(
        &kernel,
        &design,
        kernel.shared(Item::Complex, design.exchanged_points()),
        false,
    );

    generate_kernel(
        &kernel,
        &fft,
        size.transforms,
        count,
        index_type,
        transforms,
    );
    // Two groups on a compute unit hide each other's barriers, if they have registers enough.
    let shared_limit = register_limit(size.threads(), 2);
    let groups = if shared_limit >= design.working_registers() {
        2
    } else {
        1
    };
    program.add_kernel(kernel.finish("fft", register_limit(size.threads(), groups)));
    Ok(())
}

fn generate_kernel<'k>(
    kernel: &'k StepKernel<'k>,
    fft: &GroupFft<'k>,
    transforms_per_group: usize,
    count: usize,
    index_type: Type,
    transforms: &'k dyn ShortTransforms,
) {
    let number_of = |point: Point<'k>| {
        kernel.item().to(index_type) * transforms_per_group + point.transform.to(index_type)
    };
    // A group's transforms beyond the last one repeat it, and store nothing.
    let load = |point: Point<'k>| {
        transforms.load(
            kernel,
            number_of(point).clamp_below(count),
            point.index.to(index_type),
        )
    };
    let points: Vec<Complex> = fft.input_points().into_iter().map(load).collect();
    fft.run(&FftSteps {
        point: &|position| points[position],
        after_first_pass: &|| {},
        filter: &|point, bin| {
            transforms.filter(
                kernel,
                number_of(point).clamp_below(count),
                point.index.to(index_type),
                bin,
            )
        },
        bin: &|point, bin| {
            let number = number_of(point);
            kernel.when(number.is_below(count), || {
                // Loads of valid flags are moved out of this branch, so the number must exist on every thread.
                let existing = number.clamp_below(count);
                transforms.store(kernel, existing, point.index.to(index_type), bin)
            });
        },
    });
}

/// What the kernels of all levels share.
struct LongTransform<'a> {
    recipe: &'a Recipe,
    endpoints: &'a dyn Endpoints,
    /// The length of each level, the slowest first.
    lengths: Vec<usize>,
    index_type: Type,
    /// The points of all transforms between two kernels.
    work: OwnId,
    /// For each level but the last, the factor of each point after that level's transform.
    twiddles: Vec<OwnId>,
    /// A convolution's filter, in the order in which the bins lie in the work array.
    filter: Option<OwnId>,
}

impl<'a> LongTransform<'a> {
    fn new(
        program: &GpuProgram,
        recipe: &'a Recipe,
        endpoints: &'a dyn Endpoints,
        lengths: Vec<usize>,
    ) -> LongTransform<'a> {
        let mut twiddles = Vec::new();
        for level in 0..lengths.len() - 1 {
            let inner: usize = lengths[level + 1..].iter().product();
            let len = lengths[level] * inner;
            let factor_of = |point: usize| {
                Complex64::cis(-TAU * (point / inner * (point % inner)) as f64 / len as f64)
            };
            twiddles.push(program.add_table((0..len).flat_map(|point| to_words(factor_of(point)))));
        }
        // A bin's index has the levels in the opposite order.
        let bin_at = |mut position: usize| {
            let mut bin = 0;
            for &len in lengths.iter().rev() {
                bin = bin * len + position % len;
                position /= len;
            }
            bin
        };
        let points = endpoints.transforms() * recipe.len;
        let work_points = if lengths.len() > 1 { points } else { 0 };
        LongTransform {
            recipe,
            endpoints,
            index_type: if index_type_for(points) == Type::I64 {
                Type::I64
            } else {
                program.index_type()
            },
            work: program.add_scratch(work_points * Item::Complex.bytes()),
            twiddles,
            filter: recipe.add_filter(program, bin_at),
            lengths,
        }
    }
}

/// The kernel of one level.
struct LevelKernel<'a> {
    whole: &'a LongTransform<'a>,
    level: usize,
    /// Whether it comes after the turn of a convolution.
    is_backward: bool,
}

impl LevelKernel<'_> {
    fn len(&self) -> usize {
        self.whole.lengths[self.level]
    }

    fn is_innermost(&self) -> bool {
        self.level + 1 == self.whole.lengths.len()
    }

    /// Whether this is the last kernel of a transform that is no convolution. Its short transforms are numbered in the
    /// order of their bins, so that neighbouring threads write neighbouring bins.
    fn reorders(&self) -> bool {
        self.is_innermost() && !self.whole.recipe.convolves()
    }

    /// The whole transform that a short one belongs to, and the position within it of that short one's point `index`.
    fn locate<'k>(&self, number: Value<'k>, index: Value<'k>) -> (Value<'k>, Value<'k>) {
        let lengths = &self.whole.lengths;
        let (transform, within) = number.divide(self.whole.recipe.len / self.len());
        let stride_of = |level: usize| lengths[level + 1..].iter().product::<usize>() as i64;
        let mut other_levels: Vec<(usize, i64)> = (0..lengths.len())
            .filter(|&level| level != self.level)
            .map(|level| (lengths[level], stride_of(level)))
            .collect();
        if self.reorders() {
            other_levels.reverse();
        }
        (
            transform,
            weighted_digits(within, &other_levels, number.kind()) + index * stride_of(self.level),
        )
    }

    /// The twiddle factor that follows this level, for the point `index` of a short transform.
    fn twiddle<'k>(
        &self,
        kernel: &'k StepKernel<'k>,
        number: Value<'k>,
        index: Value<'k>,
    ) -> Complex<'k> {
        let inner: usize = self.whole.lengths[self.level + 1..].iter().product();
        let table = kernel.read_own(self.whole.twiddles[self.level], Item::Complex);
        table.load(index * inner + number % inner).complex()
    }
}

impl ShortTransforms for LevelKernel<'_> {
    fn load<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        number: Value<'k>,
        index: Value<'k>,
    ) -> Complex<'k> {
        let whole = self.whole;
        let (transform, position) = self.locate(number, index);
        if self.level == 0 && !self.is_backward {
            let point = whole
                .recipe
                .input_index(position)
                .map(|index| whole.endpoints.point(kernel, transform, index));
            return whole.recipe.weigh(kernel, position, point, false);
        }
        let work = kernel.write_own(whole.work, Item::Complex);
        let point = work.load(transform * whole.recipe.len + position).complex();
        if self.is_backward {
            point * self.twiddle(kernel, number, index)
        } else {
            point
        }
    }

    fn filter<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        number: Value<'k>,
        index: Value<'k>,
        bin: Complex<'k>,
    ) -> Complex<'k> {
        Recipe::filter(kernel, self.whole.filter, self.locate(number, index).1, bin)
    }

    fn store<'k>(
        &'k self,
        kernel: &'k StepKernel<'k>,
        number: Value<'k>,
        index: Value<'k>,
        bin: Complex<'k>,
    ) {
        let whole = self.whole;
        let (transform, position) = self.locate(number, index);
        let store_bin = |position: Value<'k>| {
            whole
                .recipe
                .finish_bin(kernel, position, bin, |bin, value| {
                    whole.endpoints.store_bin(kernel, transform, bin, value)
                });
        };
        if self.reorders() {
            let short_transforms = whole.recipe.len / self.len();
            return store_bin(number % short_transforms + index * short_transforms);
        }
        if self.level == 0 && (self.is_backward || self.is_innermost()) {
            return store_bin(position);
        }
        let has_twiddle = !self.is_backward && !self.is_innermost();
        let point = if has_twiddle {
            bin * self.twiddle(kernel, number, index)
        } else {
            bin
        };
        let work = kernel.write_own(whole.work, Item::Complex);
        work.store_many(&[transform * whole.recipe.len + position], &[point]);
    }
}
