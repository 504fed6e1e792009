//! Reductions on the host. Integers are summed exactly in 64 bits, and floats as doubles.

use num_complex::Complex32;

use super::host_reduction::Reduction;
use super::host_totals::{ArgMax, Extreme, FloatVariance, IntegerVariance, Real, Sum, Term, Total};
use super::plan::{Reduce, Statistic};
use crate::error::{Result, bail};
use crate::pipeline::arrays::{Element, StepArrays};
use crate::pipeline::host::{HostJob, HostOperation, HostStage};

/// Makes the host's code for a reduction.
type Constructor = fn(&Reduce, &StepArrays, usize) -> Result<Box<dyn HostStage>>;

impl HostOperation for Reduce {
    fn on_host(&self, arrays: &StepArrays, threads: usize) -> Result<Box<dyn HostStage>> {
        let construct = match arrays.input.shape.element {
            // Floats hold these integers exactly, and are as wide as an index, so that the loop vectorises.
            Element::U8 | Element::I16 if self.statistic == Statistic::ArgMax => {
                reduce_with::<ArgMax<f32>>
            }
            Element::U8 | Element::I16 => for_reals::<i16, IntegerVariance>(self.statistic),
            Element::F32 => for_reals::<f32, FloatVariance<f32>>(self.statistic),
            Element::F64 => for_reals::<f64, FloatVariance<f64>>(self.statistic),
            Element::I64 => unreachable!("no stage reads record headers"),
            Element::Complex => for_complex_numbers(self.statistic)?,
        };
        construct(self, arrays, threads)
    }
}

fn for_reals<T: Term + Real, Variance: Total>(statistic: Statistic) -> Constructor {
    match statistic {
        Statistic::Sum => reduce_with::<Sum<T, false>>,
        Statistic::Mean => reduce_with::<Sum<T, true>>,
        Statistic::Min => reduce_with::<Extreme<T, false>>,
        Statistic::Max => reduce_with::<Extreme<T, true>>,
        Statistic::ArgMax => reduce_with::<ArgMax<T>>,
        Statistic::Variance => reduce_with::<Variance>,
    }
}

fn for_complex_numbers(statistic: Statistic) -> Result<Constructor> {
    Ok(match statistic {
        Statistic::Sum => reduce_with::<Sum<Complex32, false>>,
        Statistic::Mean => reduce_with::<Sum<Complex32, true>>,
        Statistic::Variance => reduce_with::<FloatVariance<Complex32>>,
        Statistic::Min | Statistic::Max | Statistic::ArgMax => {
            bail!(Internal, "the plan compares complex numbers")
        }
    })
}

fn reduce_with<A: Total>(
    reduce: &Reduce,
    arrays: &StepArrays,
    threads: usize,
) -> Result<Box<dyn HostStage>> {
    let keeps_totals = reduce.buffers > 1;
    let reduction = Reduction::<A>::new(&arrays.input, &reduce.runs, keeps_totals, threads)?;
    Ok(Box::new(HostReduce(reduction)))
}

/// A reduction whose results are a step's output.
struct HostReduce<A: Total>(Reduction<A>);

impl<A: Total> HostStage for HostReduce<A> {
    fn run(&mut self, job: &HostJob) {
        let reduction = &mut self.0;
        reduction.run(&job.input, job.block, &|first, results| {
            job.output.write(first, results)
        });
        for (line, &valid_lines) in reduction.valid_lines().iter().enumerate() {
            job.output.write_flag(line, valid_lines > 0);
        }
    }
}
