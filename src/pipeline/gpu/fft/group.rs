//! Generates the passes of the transforms that one group does in its shared memory.

use std::cell::RefCell;
use std::collections::HashMap;
use std::f64::consts::TAU;

use super::butterflies::transform;
use super::design::Design;
use super::layout::Pass;
use crate::codegen::{Buffer, Complex, Item, Type, Value, weighted_digits};
use crate::pipeline::gpu::program::OwnId;
use crate::pipeline::gpu::step_kernel::StepKernel;

/// One point or one bin of one of a group's transforms.
#[derive(Clone, Copy)]
pub struct Point<'k> {
    /// Which of the group's transforms it belongs to.
    pub transform: Value<'k>,
    /// Its index within that transform.
    pub index: Value<'k>,
}

/// What a kernel does around the passes.
pub struct FftSteps<'a, 'k> {
    /// Gives the value of the point that has this position among [`GroupFft::input_points`].
    pub point: &'a dyn Fn(usize) -> Complex<'k>,
    /// Runs once after the first pass, and after the barrier that follows it if there are more passes.
    pub after_first_pass: &'a dyn Fn(),
    /// In a convolution, changes each bin of the first transform into a point of the second.
    pub filter: &'a dyn Fn(Point<'k>, Complex<'k>) -> Complex<'k>,
    /// Takes each bin of the result.
    pub bin: &'a dyn Fn(Point<'k>, Complex<'k>),
}

/// A row of twiddle factors. Entry K is exp(-2πi × (`power` × K / (`count` × `radix`) + `numerator` / `denominator`)).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct TwiddleRow {
    count: usize,
    radix: usize,
    power: usize,
    numerator: usize,
    denominator: usize,
}

/// The transforms of one group.
pub struct GroupFft<'k> {
    kernel: &'k StepKernel<'k>,
    design: &'k Design,
    exchange: Buffer<'k>,
    twiddles: OwnId,
    /// Where each row begins in the table of twiddle factors.
    rows: RefCell<HashMap<TwiddleRow, usize>>,
    keeps_twiddles: bool,
}

impl<'k> GroupFft<'k> {
    /// `exchange` is shared memory for the design's exchanged points. With `keeps_twiddles`, a kernel that takes items
    /// in turn has all its twiddle factors in registers. Otherwise it loads a few, and computes the rest from those.
    pub fn new(
        kernel: &'k StepKernel<'k>,
        design: &'k Design,
        exchange: Buffer<'k>,
        keeps_twiddles: bool,
    ) -> GroupFft<'k> {
        GroupFft {
            kernel,
            design,
            exchange,
            twiddles: kernel.program().add_table([]),
            rows: RefCell::default(),
            keeps_twiddles,
        }
    }

    /// The thread's transform in a `pass`, and its position among the threads of that transform.
    fn thread_in(&self, pass: &Pass) -> (Value<'k>, Value<'k>) {
        let size = self.design.size;
        if pass.goes_across {
            let (position, transform) = self.kernel.thread().divide(size.transforms);
            (transform, position)
        } else {
            self.kernel.thread().divide(size.threads_per_transform)
        }
    }

    /// The thread's transform in the first pass, and its position among the threads of that transform.
    pub fn first_thread_position(&self) -> (Value<'k>, Value<'k>) {
        self.thread_in(&self.design.passes[0])
    }

    /// The thread's butterfly in one `round` of a `pass`, and whether it has one. If not, the butterfly is the last.
    fn butterfly(&self, pass: &Pass, round: usize) -> (Value<'k>, Value<'k>) {
        let butterflies = self.design.len / self.design.radix(pass);
        let butterfly = self.thread_in(pass).1 + round * self.design.size.threads_per_transform;
        (
            butterfly.clamp_below(butterflies),
            butterfly.is_below(butterflies),
        )
    }

    /// The points of a `butterfly` of the first pass, or the bins of one of the last.
    fn points_of(&self, pass: &Pass, butterfly: Value<'k>) -> Vec<Point<'k>> {
        let radix = self.design.radix(pass);
        let point = |position: usize| Point {
            transform: self.thread_in(pass).0,
            index: butterfly + position * (self.design.len / radix),
        };
        (0..radix).map(point).collect()
    }

    /// The points that the thread takes in the first pass.
    pub fn input_points(&self) -> Vec<Point<'k>> {
        let pass = &self.design.passes[0];
        let rounds = 0..self.design.rounds(pass);
        rounds
            .flat_map(|round| self.points_of(pass, self.butterfly(pass, round).0))
            .collect()
    }

    /// The bins that the thread gives in the last pass, in their order, and whether it has each.
    pub fn output_points(&self) -> Vec<(Point<'k>, Value<'k>)> {
        let pass = &self.design.passes[self.design.passes.len() - 1];
        let mut points = Vec::new();
        for round in 0..self.design.rounds(pass) {
            let (butterfly, exists) = self.butterfly(pass, round);
            points.extend(
                self.points_of(pass, butterfly)
                    .into_iter()
                    .map(|point| (point, exists)),
            );
        }
        points
    }

    /// Does all passes, with a barrier between each two.
    pub fn run(&self, steps: &FftSteps<'_, 'k>) {
        for (position, pass) in self.design.passes.iter().enumerate() {
            let is_last = position + 1 == self.design.passes.len();
            for round in 0..self.design.rounds(pass) {
                let (butterfly, exists) = self.butterfly(pass, round);
                self.kernel.when(exists, || {
                    let radix = self.design.radix(pass);
                    let points = match position {
                        0 => (round * radix..(round + 1) * radix)
                            .map(steps.point)
                            .collect(),
                        _ => self.load(pass, butterfly),
                    };
                    let bins = self.transform_butterfly(pass, butterfly, &points, steps);
                    if is_last {
                        for (point, bin) in self.points_of(pass, butterfly).into_iter().zip(bins) {
                            (steps.bin)(point, bin);
                        }
                    } else {
                        self.exchange
                            .store_many(&self.addresses(pass, butterfly), &bins);
                    }
                });
            }
            if !is_last {
                self.kernel.barrier();
            }
            if position == 0 {
                (steps.after_first_pass)();
            }
        }
    }

    fn transform_butterfly(
        &self,
        pass: &Pass,
        butterfly: Value<'k>,
        points: &[Complex<'k>],
        steps: &FftSteps<'_, 'k>,
    ) -> Vec<Complex<'k>> {
        let constant = |_, numerator, denominator| points[0].root_of_unity(numerator, denominator);
        let bins = if pass.done.is_empty() {
            transform(points, &constant)
        } else {
            let count = pass
                .done
                .iter()
                .map(|&digit| self.design.layout.digits[digit].0)
                .product();
            let twiddle = |power, numerator, denominator| {
                let row = TwiddleRow {
                    count,
                    radix: points.len(),
                    power,
                    numerator,
                    denominator,
                };
                self.twiddle(row, butterfly % count)
            };
            transform(points, &twiddle)
        };
        if !pass.turns {
            return bins;
        }
        let filter = |(point, bin)| (steps.filter)(point, bin);
        let filtered: Vec<Complex> = self
            .points_of(pass, butterfly)
            .into_iter()
            .zip(bins)
            .map(filter)
            .collect();
        transform(&filtered, &constant)
    }

    /// Where the points of a `butterfly` lie in shared memory.
    fn addresses(&self, pass: &Pass, butterfly: Value<'k>) -> Vec<Value<'k>> {
        let layout = &self.design.layout;
        let first = self.thread_in(pass).0 * layout.transform_stride
            + weighted_digits(butterfly, &layout.butterfly_axes(pass), Type::I32);
        let (radix, stride) = layout.digits[pass.digit];
        (0..radix as i64)
            .map(|position| first + position * stride)
            .collect()
    }

    fn load(&self, pass: &Pass, butterfly: Value<'k>) -> Vec<Complex<'k>> {
        let loaded = self.exchange.load_many(&self.addresses(pass, butterfly));
        loaded.into_iter().map(|point| point.complex()).collect()
    }

    /// One `entry` of a row of twiddle factors.
    fn twiddle(&self, row: TwiddleRow, entry: Value<'k>) -> Complex<'k> {
        // Quarter turns cost nothing, so they need no row of their own.
        let denominator = 4 * row.denominator;
        let in_row = if self.keeps_twiddles {
            4 * row.numerator % row.denominator
        } else {
            0
        };
        let stored_row = TwiddleRow {
            numerator: in_row,
            denominator: if in_row == 0 { 1 } else { denominator },
            ..row
        };
        let first = *self
            .rows
            .borrow_mut()
            .entry(stored_row)
            .or_insert_with(|| self.add_row(stored_row));
        let table = self
            .kernel
            .read_own(self.twiddles, Item::Complex)
            .as_items(Item::Complex, 1);
        let stored = table
            .kept_in_registers(self.keeps_twiddles)
            .load(entry + first)
            .complex();
        stored * stored.root_of_unity(4 * row.numerator - in_row, denominator)
    }

    /// Adds a row to the table of twiddle factors, and gives the index of its first entry.
    fn add_row(&self, row: TwiddleRow) -> usize {
        let entry_words = |entry: usize| {
            let turns = (row.power * entry) as f64 / (row.count * row.radix) as f64
                + row.numerator as f64 / row.denominator as f64;
            let angle = -TAU * turns;
            [angle.cos(), angle.sin()].map(|part| (part as f32).to_bits())
        };
        self.kernel
            .program()
            .extend_table(self.twiddles, (0..row.count).flat_map(entry_words))
            / 2
    }
}
