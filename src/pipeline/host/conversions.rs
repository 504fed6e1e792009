//! The arithmetic of the conversions on the host. Its loops have no calls and no branches, so that they vectorise.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_PI_2, FRAC_PI_4, LOG10_2, LOG10_E, PI, SQRT_2};

use num_complex::Complex32;

use super::number::Number;
use crate::pipeline::arrays::{Conversion, Element, LOWEST_DECIBELS};

/// Fills `to` with the elements of `from` after the `conversions`. A byte is not yet rounded or limited.
#[inline(always)]
pub fn convert<T: Number>(conversions: &[Conversion], from: &[T], to: &mut [f32]) {
    let Some((&first, others)) = conversions.split_first() else {
        return;
    };
    convert_each(first, from.iter().copied().zip(to.iter_mut()));
    if T::ELEMENT == Element::Complex && has_infinity(to) {
        convert_huge_numbers(first, from, to);
    }
    for &conversion in others {
        convert_each(conversion, to.iter_mut().map(|float| (*float, float)));
    }
}

/// Converts the element of each of the `pairs` into the float that it is paired with.
#[inline(always)]
fn convert_each<'a, T: Number>(
    conversion: Conversion,
    pairs: impl Iterator<Item = (T, &'a mut f32)>,
) {
    macro_rules! set_each {
        ($element:ident => $value:expr) => {
            for (element, float) in pairs {
                let $element: Complex32 = element.cast();
                *float = $value;
            }
        };
    }
    match conversion {
        Conversion::Magnitude if T::ELEMENT == Element::Complex => {
            set_each!(x => x.norm_sqr().sqrt())
        }
        Conversion::Magnitude => set_each!(x => x.re.abs()),
        Conversion::Power => set_each!(x => x.norm_sqr()),
        Conversion::Decibels if T::ELEMENT == Element::Complex => {
            set_each!(x => level(x.norm_sqr(), 10.0))
        }
        Conversion::Decibels => set_each!(x => level(x.re, 20.0)),
        Conversion::Phase => set_each!(x => phase(x)),
        Conversion::Volts { gain, offset } => set_each!(x => x.re * gain + offset),
        Conversion::Byte { floor, gain } => set_each!(x => (x.re - floor) * gain),
    }
}

#[inline(always)]
fn has_infinity(floats: &[f32]) -> bool {
    floats
        .iter()
        .fold(false, |found, &float| found | (float == f32::INFINITY))
}

/// Converts again, in another way, each complex number whose square has overflowed a float.
fn convert_huge_numbers<T: Number>(conversion: Conversion, from: &[T], to: &mut [f32]) {
    for (element, float) in from.iter().zip(to) {
        let x: Complex32 = element.cast();
        match conversion {
            Conversion::Magnitude if float.is_infinite() => *float = x.norm(),
            Conversion::Decibels if float.is_infinite() => *float = level(x.norm(), 20.0),
            _ => {}
        }
    }
}

/// `factor` × log10 |`value`|, to within 1e-5 before it is rounded to a float, and no less than the lowest level.
#[inline(always)]
fn level(value: f32, factor: f32) -> f32 {
    const MANTISSA_BITS: u32 = 23;
    // The size is split into 2^exponent and a mantissa between the square roots of 1/2 and 2. That is wrong for a size
    // that is no normal float, but such a size lies far below the lowest level.
    let size = value.abs();
    let bits = size.to_bits().cast_signed();
    let exponent = (bits - FRAC_1_SQRT_2.to_bits().cast_signed()) >> MANTISSA_BITS;
    let mantissa = f32::from_bits(bits.wrapping_sub(exponent << MANTISSA_BITS).cast_unsigned());
    // ln(mantissa) is 2 artanh(ratio), and in that range the series of artanh is short.
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let artanh = ratio * (1.0 + square * (1.0 / 3.0 + square * (1.0 / 5.0 + square * (1.0 / 7.0))));
    let level = factor * LOG10_2 * exponent as f32 + 2.0 * factor * LOG10_E * artanh;
    let limited = if level > LOWEST_DECIBELS {
        level
    } else {
        LOWEST_DECIBELS
    };
    if size < f32::INFINITY { limited } else { size }
}

/// The angle of x, as `atan2` gives it.
#[inline(always)]
fn phase(x: Complex32) -> f32 {
    const TAN_OF_PI_OVER_8: f32 = SQRT_2 - 1.0;
    // Symmetry reduces the angle to the first eighth of a turn, and then to within a sixteenth of 0.
    let across = x.re.abs();
    let up = x.im.abs();
    let is_steep = up > across;
    let (short, long) = if is_steep { (across, up) } else { (up, across) };
    let tangent = if long == 0.0 { short } else { short / long };
    let (base, reduced) = if tangent > TAN_OF_PI_OVER_8 {
        (FRAC_PI_4, (tangent - 1.0) / (tangent + 1.0))
    } else {
        (0.0, tangent)
    };
    // The series of arctan has the coefficients 1, -1/3, 1/5, and so on. Eight of them reach a float's precision.
    let square = reduced * reduced;
    let mut series = 0.0;
    for divisor in [15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = 1.0 / divisor - square * series;
    }
    let in_eighth = base + reduced * series;
    let in_quarter = if is_steep {
        FRAC_PI_2 - in_eighth
    } else {
        in_eighth
    };
    let in_half = if x.re.is_sign_negative() {
        PI - in_quarter
    } else {
        in_quarter
    };
    in_half.copysign(x.im)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn converted(conversion: Conversion, element: impl Number) -> f32 {
        let mut float = [0.0];
        convert(&[conversion], &[element], &mut float);
        float[0]
    }

    fn magnitude(element: impl Number) -> f32 {
        converted(Conversion::Magnitude, element)
    }

    fn decibels(element: impl Number) -> f32 {
        converted(Conversion::Decibels, element)
    }

    #[test]
    fn nan_in_either_part_gives_nan() {
        for other in [0.0, 1.0, -1e30] {
            for nan in [f32::NAN, -f32::NAN] {
                for x in [Complex32::new(nan, other), Complex32::new(other, nan)] {
                    assert!(magnitude(x).is_nan() && decibels(x).is_nan() && phase(x).is_nan());
                }
            }
        }
    }

    #[test]
    fn zero_has_the_lowest_level_and_the_phase_of_its_signs() {
        for re in [0.0, -0.0] {
            for im in [0.0, -0.0] {
                let zero = Complex32::new(re, im);
                assert_eq!(decibels(zero), LOWEST_DECIBELS);
                assert_eq!(phase(zero).to_bits(), zero.arg().to_bits());
            }
        }
    }

    proptest! {
        #![proptest_config(crate::seeded::config(2048))]

        #[test]
        fn conversions_agree_with_doubles_at_every_size(exponent in -15.0..38f32, angle in -PI..PI) {
            let x = Complex32::from_polar(10f32.powf(exponent), angle);
            let exact = num_complex::Complex64::new(x.re.into(), x.im.into());
            let level = (20.0 * exact.norm().log10()).max(LOWEST_DECIBELS.into());
            prop_assert!((f64::from(magnitude(x)) / exact.norm() - 1.0).abs() < 3e-7);
            prop_assert!((f64::from(decibels(x)) - level).abs() < 1e-5 + 2e-7 * level.abs());
            prop_assert!((f64::from(decibels(-x.norm())) - level).abs() < 1e-5 + 2e-7 * level.abs());
            prop_assert!((f64::from(phase(x)) - exact.arg()).abs() < 5e-7);
        }
    }
}
