//! A short FFT in one thread's registers.

use std::f64::consts::TAU;

use crate::codegen::Complex;

/// Gives wᵖ × exp(-2πi × numerator / denominator) from p, the numerator and the denominator. Here w is the twiddle
/// factor that lies between the pass before and this one.
pub type Twiddle<'a, 'k> = &'a dyn Fn(usize, usize, usize) -> Complex<'k>;

/// The prime factors of `number`, the least first.
pub fn prime_factors(mut number: usize) -> Vec<usize> {
    let mut factors = Vec::new();
    let mut candidate = 2;
    while candidate * candidate <= number {
        if number.is_multiple_of(candidate) {
            factors.push(candidate);
            number /= candidate;
        } else {
            candidate += 1;
        }
    }
    if number > 1 {
        factors.push(number);
    }
    factors
}

/// The FFT of `points[n]` × wⁿ. The factor w costs almost nothing, because it becomes a part of the factors that the
/// butterflies need anyway.
pub fn transform<'k>(points: &[Complex<'k>], twiddle: Twiddle<'_, 'k>) -> Vec<Complex<'k>> {
    transform_with_power(points, 1, twiddle)
}

/// The FFT of `points[n]` × w^(`power` × n), by decimation in time.
fn transform_with_power<'k>(
    points: &[Complex<'k>],
    power: usize,
    twiddle: Twiddle<'_, 'k>,
) -> Vec<Complex<'k>> {
    let len = points.len();
    let Some(&radix) = prime_factors(len).first() else {
        return points.to_vec();
    };
    let transform_part = |first: usize| {
        let part: Vec<Complex> = points.iter().copied().skip(first).step_by(radix).collect();
        transform_with_power(&part, power * radix, twiddle)
    };
    let parts: Vec<Vec<Complex>> = (0..radix).map(transform_part).collect();

    let part_len = len / radix;
    let mut bins = points.to_vec();
    for bin in 0..part_len {
        let factor_of = |part: usize| twiddle(power * part, bin * part, len);
        let joined = if radix == 2 {
            butterfly(parts[0][bin], parts[1][bin], factor_of(1)).to_vec()
        } else {
            let mut terms = vec![parts[0][bin]];
            terms.extend((1..radix).map(|part| parts[part][bin] * factor_of(part)));
            transform_odd_length(&terms)
        };
        for (position, value) in joined.into_iter().enumerate() {
            bins[bin + position * part_len] = value;
        }
    }
    bins
}

/// a + factor × b, and a - factor × b.
fn butterfly<'k>(a: Complex<'k>, b: Complex<'k>, factor: Complex<'k>) -> [Complex<'k>; 2] {
    let is_quarter_turn = factor.re.known_float() == Some(0.0) || factor.is_real();
    let is_zero = b.re.known_float() == Some(0.0) && b.is_real();
    if is_quarter_turn || is_zero {
        return [a + factor * b, a - factor * b];
    }
    // The difference is 2a minus the sum, which takes two instructions in place of four.
    let sum = a.plus_product(factor, b);
    [sum, a.map(|part| part * 2.0) - sum]
}

/// The DFT of an odd number of points. Bins k and -k share their products.
fn transform_odd_length<'k>(points: &[Complex<'k>]) -> Vec<Complex<'k>> {
    let len = points.len();
    let pairs = 1..=len / 2;
    let mut bins = vec![points[0]; len];
    for pair in pairs.clone() {
        bins[0] = bins[0] + (points[pair] + points[len - pair]);
    }
    for bin in pairs.clone() {
        let mut with_cosines = points[0];
        let mut with_sines = points[0].map(|part| part.constant(0.0));
        for pair in pairs.clone() {
            let angle = TAU * (bin * pair % len) as f64 / len as f64;
            let sum = points[pair] + points[len - pair];
            let difference = points[pair] - points[len - pair];
            with_cosines = with_cosines + sum.map(|part| part * angle.cos());
            with_sines = with_sines + difference.map(|part| part * angle.sin());
        }
        bins[bin] = with_cosines + with_sines.times_minus_i();
        bins[len - bin] = with_cosines - with_sines.times_minus_i();
    }
    bins
}
