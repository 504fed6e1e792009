//! The statistics of `reduce` on CUDA and OpenCL. Integers are summed exactly, and floats as doubles.

use super::plan::{Reduce, Statistic};
use crate::codegen::{Complex, Type, Value};
use crate::error::{Result, bail};
use crate::pipeline::arrays::{Element, Input, StepArrays};
use crate::pipeline::gpu::reduction::{Reducer, Term, Total, add_reduction};
use crate::pipeline::gpu::{Argument, GpuOperation, GpuProgram, Reader, StepKernel, Writer};

impl GpuOperation for Reduce {
    fn on_gpu(&self, arrays: &StepArrays, program: &GpuProgram) -> Result<()> {
        let input = &arrays.input;
        if self.statistic == Statistic::Variance
            && !input.shape.element.is_integer()
            && !program.limits().has_doubles
        {
            bail!(
                NoDevice,
                "op=var of floats needs doubles, which this device lacks; use another device, or device=host"
            );
        }
        let reducer = StatisticReducer {
            reduce: self,
            arrays,
            sums: Sums::new(input, program),
        };
        add_reduction(program, input, &self.runs, self.buffers > 1, &reducer)
    }
}

/// The sums of an input's elements: one of the real parts and, for complex elements, one of the imaginary parts.
pub struct Sums<'a> {
    input: &'a Input,
    /// The most precise type of float that the device has.
    precise: Type,
}

impl<'a> Sums<'a> {
    /// The sums of `input`, on the device of `program`.
    pub fn new(input: &'a Input, program: &GpuProgram) -> Sums<'a> {
        Sums {
            input,
            precise: program.precise_float(),
        }
    }

    fn is_exact(&self) -> bool {
        self.input.shape.element.is_integer()
    }

    /// The sums of no elements.
    pub fn empty<'k>(&self, kernel: &'k StepKernel<'k>) -> Vec<Value<'k>> {
        let zero = kernel.constant(
            0.0,
            if self.is_exact() {
                Type::I64
            } else {
                self.precise
            },
        );
        vec![zero; self.input.shape.element.floats()]
    }

    /// The one or two parts of a term: an `I32`, or precise floats.
    fn parts<'k>(&'k self, kernel: &'k StepKernel<'k>, term: &Term<'k>) -> Vec<Value<'k>> {
        if self.is_exact() {
            return vec![term.element.to(Type::I32)];
        }
        let number = Reader::new(kernel, self.input).to_floats(term.element);
        let parts = [number.re, number.im].map(|part| part.to(self.precise));
        parts[..self.input.shape.element.floats()].to_vec()
    }

    /// The sums of `terms`.
    pub fn of<'k>(&'k self, kernel: &'k StepKernel<'k>, terms: &[Term<'k>]) -> Vec<Value<'k>> {
        let mut sums = self.parts(kernel, &terms[0]);
        for term in &terms[1..] {
            sums = Sums::join(&sums, &self.parts(kernel, term));
        }
        let kind = self.empty(kernel)[0].kind();
        sums.into_iter().map(|sum| sum.to(kind)).collect()
    }

    /// The sum of the squared magnitudes of `terms`.
    fn of_squares<'k>(&'k self, kernel: &'k StepKernel<'k>, terms: &[Term<'k>]) -> Value<'k> {
        let mut sum = self.empty(kernel)[0];
        for part in terms.iter().flat_map(|term| self.parts(kernel, term)) {
            sum = sum
                + if self.is_exact() {
                    part.multiply_wide(part)
                } else {
                    part * part
                };
        }
        sum
    }

    /// Adds each field of one state to that of another.
    pub fn join<'k>(first: &[Value<'k>], second: &[Value<'k>]) -> Vec<Value<'k>> {
        first.iter().zip(second).map(|(&a, &b)| a + b).collect()
    }

    /// `number` divided by `count`, as a precise float.
    fn per_element<'k>(&self, number: Value<'k>, count: Value<'k>) -> Value<'k> {
        let count = count.to(self.precise);
        number.to(self.precise) * (count.constant(1.0) / count)
    }

    /// A whole number near the mean of `count` integers with this `sum`, and the sum of their distances from it.
    fn split_exactly<'k>(&self, sum: Value<'k>, count: Value<'k>) -> (Value<'k>, Value<'k>) {
        let whole = self.per_element(sum, count.max(1)).to(Type::I64);
        (whole, sum - whole * count)
    }

    /// The mean of `count` elements with this `sum`, as two floats that keep its digits when both are subtracted.
    pub fn split_mean<'k>(&self, sum: Value<'k>, count: Value<'k>) -> [Value<'k>; 2] {
        if self.is_exact() {
            let (whole, rest) = self.split_exactly(sum, count);
            return [
                whole.to(Type::F32),
                self.per_element(rest, count).to(Type::F32),
            ];
        }
        let mean = self.per_element(sum, count);
        let nearest = mean.to(Type::F32);
        [nearest, (mean - nearest.to(self.precise)).to(Type::F32)]
    }

    /// The variance of `count` elements with these `sums`, and with this sum of `squares`.
    fn variance<'k>(
        &self,
        sums: &[Value<'k>],
        mut squares: Value<'k>,
        count: Value<'k>,
    ) -> Value<'k> {
        let mut sums = sums.to_vec();
        if self.is_exact() {
            // Both sums are taken about a whole number near the mean, so that an offset costs no digits.
            let (whole, rest) = self.split_exactly(sums[0], count);
            squares = squares - whole * (sums[0] + rest);
            sums[0] = rest;
        }
        let mut variance = self.per_element(squares, count);
        for sum in sums {
            let mean = self.per_element(sum, count);
            variance = variance - mean * mean;
        }
        variance.to(Type::F32).max_or_nan(0.0)
    }
}

/// One statistic, written to a step's output.
struct StatisticReducer<'a> {
    reduce: &'a Reduce,
    arrays: &'a StepArrays,
    sums: Sums<'a>,
}

impl StatisticReducer<'_> {
    fn float_of<'k>(&'k self, kernel: &'k StepKernel<'k>, term: &Term<'k>) -> Value<'k> {
        Reader::new(kernel, &self.arrays.input)
            .to_floats(term.element)
            .re
    }

    /// An integer that is greater for a greater element, and greatest for NaN.
    fn rank_of<'k>(&'k self, kernel: &'k StepKernel<'k>, term: &Term<'k>) -> Value<'k> {
        if self.sums.is_exact() {
            return term.element.to(Type::I32);
        }
        let number = self.float_of(kernel, term);
        let magnitude = number.abs().reinterpret(Type::I32);
        let rank = number.is_below(0.0).select(-magnitude, magnitude);
        number.is_nan().select(rank.constant(i32::MAX), rank)
    }

    /// The state of `argmax`: the best rank in its upper half, and in its lower half a number that is greater for an
    /// earlier index.
    fn best_of<'k>(&'k self, kernel: &'k StepKernel<'k>, terms: &[Term<'k>]) -> Value<'k> {
        let mut best_rank = self.rank_of(kernel, &terms[0]);
        let mut best_index = terms[0].index.to(Type::I32);
        for term in &terms[1..] {
            let rank = self.rank_of(kernel, term);
            best_index = best_rank
                .is_below(rank)
                .select(term.index.to(Type::I32), best_index);
            best_rank = best_rank.max(rank);
        }
        if self.reduce.buffers > 1 {
            let terms_per_buffer: usize = self.reduce.runs.iter().product();
            best_index = best_index + kernel.int_argument(Argument::BlockIndex) * terms_per_buffer;
        }
        best_rank
            .to(Type::I64)
            .shift_left(32)
            .or((-best_index + i32::MAX).to(Type::I64))
    }

    fn result_of<'k>(&self, total: &Total<'k>) -> Complex<'k> {
        let fields = &total.fields;
        let of_sums = |of_sum: &dyn Fn(Value<'k>) -> Value<'k>| Complex {
            re: of_sum(fields[0]).to(Type::F32),
            im: of_sum(fields[fields.len() - 1]).to(Type::F32),
        };
        let result = match self.reduce.statistic {
            Statistic::Sum => of_sums(&|sum| sum),
            Statistic::Mean => of_sums(&|sum| self.sums.per_element(sum, total.count)),
            Statistic::Min | Statistic::Max => Complex::real(fields[0]),
            Statistic::ArgMax => Complex::real((-fields[0].to(Type::I32) + i32::MAX).to(Type::F32)),
            Statistic::Variance => {
                let squares = fields.len() - 1;
                Complex::real(
                    self.sums
                        .variance(&fields[..squares], fields[squares], total.count),
                )
            }
        };
        let result = result.map(|part| part.or_nan_unless(total.count.is_at_least(1)));
        match self.arrays.output.computed {
            Element::Complex => result,
            _ => Complex::real(result.re),
        }
    }
}

impl Reducer for StatisticReducer<'_> {
    fn empty<'k>(&self, kernel: &'k StepKernel<'k>) -> Vec<Value<'k>> {
        let mut sums = self.sums.empty(kernel);
        match self.reduce.statistic {
            Statistic::Sum | Statistic::Mean => sums,
            Statistic::Min => vec![kernel.float(f64::INFINITY)],
            Statistic::Max => vec![kernel.float(f64::NEG_INFINITY)],
            Statistic::ArgMax => {
                vec![kernel.constant(-(2f64.powi(31) - 1.0) * 2f64.powi(32), Type::I64)]
            }
            Statistic::Variance => {
                sums.push(sums[0]);
                sums
            }
        }
    }

    fn summarise<'k>(&'k self, kernel: &'k StepKernel<'k>, terms: &[Term<'k>]) -> Vec<Value<'k>> {
        match self.reduce.statistic {
            Statistic::Sum | Statistic::Mean => self.sums.of(kernel, terms),
            Statistic::Min | Statistic::Max => {
                let states = terms.iter().map(|term| vec![self.float_of(kernel, term)]);
                states
                    .reduce(|first, second| self.join(&first, &second))
                    .unwrap_or_default()
            }
            Statistic::ArgMax => vec![self.best_of(kernel, terms)],
            Statistic::Variance => {
                let mut state = self.sums.of(kernel, terms);
                state.push(self.sums.of_squares(kernel, terms));
                state
            }
        }
    }

    fn join<'k>(&self, first: &[Value<'k>], second: &[Value<'k>]) -> Vec<Value<'k>> {
        match self.reduce.statistic {
            Statistic::Sum | Statistic::Mean | Statistic::Variance => Sums::join(first, second),
            Statistic::Min => vec![first[0].min_or_nan(second[0])],
            Statistic::Max => vec![first[0].max_or_nan(second[0])],
            Statistic::ArgMax => vec![first[0].max(second[0])],
        }
    }

    fn finish<'k>(&'k self, kernel: &'k StepKernel<'k>, totals: &[Total<'k>]) {
        let writer = Writer::new(kernel, &self.arrays.output);
        let indices: Vec<Value> = totals.iter().map(|total| total.index).collect();
        let results: Vec<Complex> = totals.iter().map(|total| self.result_of(total)).collect();
        writer.store_many(&indices, &results);
        for total in totals {
            writer.store_flag(total.index, total.count.is_at_least(1));
        }
    }
}
