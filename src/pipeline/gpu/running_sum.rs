//! A sum of floats that a thread adds to in a loop.

use super::step_kernel::StepKernel;
use crate::codegen::{Complex, Type, Variable};

/// A sum of more terms than this is kept as a double, where the device has those.
const MOST_FLOAT_TERMS: usize = 32;

/// A real or complex sum.
pub struct RunningSum<'k> {
    re: Variable<'k>,
    im: Option<Variable<'k>>,
    kind: Type,
}

impl<'k> RunningSum<'k> {
    /// A sum that begins as 0, and gets so many `terms` at most.
    pub fn new(kernel: &'k StepKernel<'k>, is_complex: bool, terms: usize) -> RunningSum<'k> {
        let kind = if terms > MOST_FLOAT_TERMS {
            kernel.program().precise_float()
        } else {
            Type::F32
        };
        let new_part = || kernel.variable(kernel.constant(0.0, kind));
        RunningSum {
            re: new_part(),
            im: is_complex.then(new_part),
            kind,
        }
    }

    /// Adds a `term` of floats.
    pub fn add(&self, term: Complex<'k>) {
        self.re.set(self.re.get() + term.re.to(self.kind));
        if let Some(im) = self.im {
            im.set(im.get() + term.im.to(self.kind));
        }
    }

    /// The sum so far, as floats.
    pub fn get(&self) -> Complex<'k> {
        let mut sum = Complex::real(self.re.get().to(Type::F32));
        if let Some(im) = self.im {
            sum.im = im.get().to(Type::F32);
        }
        sum
    }
}
