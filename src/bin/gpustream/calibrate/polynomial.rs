//! `Polynomial`: a smooth function of the position in a record, as a sum of Chebyshev polynomials.

use super::least_squares::dot;

/// The number of terms, whose degrees count from 0.
pub const TERMS: usize = 16;

/// The value of each Chebyshev polynomial at `x`.
pub fn term_values(x: f64) -> [f64; TERMS] {
    let mut values = [1.0; TERMS];
    values[1] = x;
    for degree in 2..TERMS {
        values[degree] = 2.0 * x * values[degree - 1] - values[degree - 2];
    }
    values
}

/// The derivative of each Chebyshev polynomial at `x`.
pub fn term_slopes(x: f64) -> [f64; TERMS] {
    let values = term_values(x);
    let mut slopes = [0.0; TERMS];
    slopes[1] = 1.0;
    for degree in 2..TERMS {
        slopes[degree] =
            2.0 * values[degree - 1] + 2.0 * x * slopes[degree - 1] - slopes[degree - 2];
    }
    slopes
}

/// The expected sizes of the terms from degree 2 on. The first is `quadratic`, and each is `decay` times the one before.
pub fn decaying_sizes(quadratic: f64, decay: f64) -> Vec<f64> {
    (0..TERMS - 2)
        .map(|step| quadratic * decay.powi(step as i32))
        .collect()
}

#[derive(Clone)]
pub struct Polynomial {
    coefficients: Vec<f64>,
}

impl Polynomial {
    /// The polynomial with these coefficients, from degree 0 on. Missing ones are 0.
    pub fn new(coefficients: Vec<f64>) -> Polynomial {
        Polynomial { coefficients }
    }

    pub fn value(&self, x: f64) -> f64 {
        dot(&self.coefficients, &term_values(x))
    }

    pub fn slope(&self, x: f64) -> f64 {
        dot(&self.coefficients, &term_slopes(x))
    }

    pub fn values(&self, xs: &[f64]) -> Vec<f64> {
        xs.iter().map(|&x| self.value(x)).collect()
    }
}
