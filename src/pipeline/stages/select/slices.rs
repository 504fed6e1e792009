//! Reads `start:stop:step`, or one index, as Python does.

use crate::error::{Result, bail};
use crate::pipeline::arrays::{Axis, Slice};

/// The indices of `axis` that `text` chooses. Negative numbers count from the axis's end.
pub fn parse_slice(text: &str, axis: &Axis) -> Result<Slice> {
    let name = &axis.name;
    let len = axis.len as i64;
    let Some(numbers) = parse_numbers(text) else {
        bail!(
            Value,
            "{name} cannot be \"{text}\"; it takes one index, or start:stop:step as in NumPy"
        );
    };
    let (start, stop, step) = match numbers[..] {
        [Some(index)] if (-len..len).contains(&index) => {
            let first = index.rem_euclid(len);
            (Some(first), Some(first + 1), 1)
        }
        [start, stop] => (start, stop, 1),
        [start, stop, step] if step != Some(0) => (start, stop, step.unwrap_or(1)),
        [_, _, _] => bail!(Value, "{name}={text} has a step of 0; choose another step"),
        _ => bail!(
            Value,
            "{name}={text} is no index of an axis with {len} elements; choose one from 0 to {}",
            len - 1
        ),
    };

    // A backward slice can stop before the first element, and a forward one after the last.
    let lowest = if step < 0 { -1 } else { 0 };
    let highest = len + lowest;
    let resolve = |index: i64| {
        let from_start = if index < 0 { index + len } else { index };
        from_start.clamp(lowest, highest)
    };
    let (default_start, default_stop) = if step < 0 {
        (highest, lowest)
    } else {
        (lowest, highest)
    };
    let first = start.map_or(default_start, resolve);
    let distance = (stop.map_or(default_stop, resolve) - first) * step.signum();
    if distance <= 0 {
        bail!(
            Value,
            "{name}={text} is an empty slice of an axis with {len} elements; choose at least one of them"
        );
    }
    let count = distance.unsigned_abs().div_ceil(step.unsigned_abs());
    Ok(Slice {
        first: first as usize,
        step: if count == 1 { 1 } else { step },
        len: count as usize,
    })
}

/// The one to three numbers between the colons of `text`. A number that is left out is `None`.
fn parse_numbers(text: &str) -> Option<Vec<Option<i64>>> {
    let mut numbers = Vec::new();
    for part in text.split(':').map(str::trim) {
        if part.is_empty() {
            numbers.push(None);
        } else {
            numbers.push(Some(part.parse().ok()?));
        }
    }
    (numbers.len() <= 3).then_some(numbers)
}
