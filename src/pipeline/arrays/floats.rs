//! Turns a key's double into floats that a device can compare and subtract without changing the outcome.

/// The least float that is `number` or more. A float reaches `number` exactly if it reaches this one.
pub fn least_float_from(number: f64) -> f32 {
    let nearest = number as f32;
    let least = if f64::from(nearest) < number {
        nearest.next_up()
    } else {
        nearest
    };
    // A GPU takes the floats below the normal ones for 0.
    if least > 0.0 {
        least.max(f32::MIN_POSITIVE)
    } else {
        least
    }
}

/// `number` as the sum of two floats, which keeps its digits when they are subtracted one after the other.
pub fn split_into_floats(number: f64) -> [f32; 2] {
    let nearest = number as f32;
    [nearest, (number - f64::from(nearest)) as f32]
}
