//! Turns one flat index into a place in an array whose axes have any strides.

use super::statements::Type;
use super::value::Value;

/// Takes `flat` as an index in C order into `axes`, each of which is a length and a weight. It gives the sum of each
/// axis's index times that axis's weight, in the type `kind`. `flat` must be below the product of the lengths.
pub fn weighted_digits<'k>(flat: Value<'k>, axes: &[(usize, i64)], kind: Type) -> Value<'k> {
    let joined = join_neighbours(axes);
    let mut sum = flat.constant(0).to(kind);
    let mut rest = flat;
    for (position, &(len, weight)) in joined.iter().enumerate().rev() {
        let mut digit = rest;
        if position > 0 {
            (rest, digit) = rest.divide(len);
        }
        sum = sum + digit.to(kind) * weight;
    }
    sum
}

/// Joins the axes that follow each other without a gap, since each join saves a division.
fn join_neighbours(axes: &[(usize, i64)]) -> Vec<(usize, i64)> {
    let mut joined: Vec<(usize, i64)> = Vec::new();
    for &(len, weight) in axes {
        match joined.last_mut() {
            _ if len == 1 => {}
            Some((outer_len, outer_weight)) if *outer_weight == weight * len as i64 => {
                *outer_len *= len;
                *outer_weight = weight;
            }
            _ => joined.push((len, weight)),
        }
    }
    joined
}
