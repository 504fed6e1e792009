//! Writes numbers with their units, and names the elements of axes.

use gpustream::internal::{Axis, Shape, Unit};

use crate::axes::{LINE, position};
use crate::channels::channel_name;

/// The SI prefixes, each with its power of ten.
const PREFIXES: [(i32, &str); 9] = [
    (-15, "f"),
    (-12, "p"),
    (-9, "n"),
    (-6, "µ"),
    (-3, "m"),
    (3, "k"),
    (6, "M"),
    (9, "G"),
    (12, "T"),
];

/// A unit times a power of ten, in which some numbers have few digits.
#[derive(Clone)]
pub struct ScaledUnit {
    /// How many of the plain unit make one of this.
    pub size: f64,
    /// Such as "MHz", "dB" or "1e9 codes^2". It is empty for plain numbers of a usual size.
    pub symbol: String,
}

impl ScaledUnit {
    /// The multiple of `unit` that suits numbers up to this `magnitude`.
    pub fn new(unit: Unit, magnitude: f64) -> ScaledUnit {
        let takes_prefix = matches!(unit, Unit::Seconds | Unit::Hertz | Unit::Volts);
        let is_usual = (1e-2..1e6).contains(&magnitude) && !takes_prefix;
        let mut exponent = 0;
        if magnitude.is_normal() && !is_usual {
            exponent = 3 * (magnitude.log10() / 3.0).floor() as i32;
        }

        let plain = unit.symbol();
        let prefix = PREFIXES.iter().find(|(power, _)| *power == exponent);
        let symbol = match prefix {
            _ if exponent == 0 => plain.into(),
            Some((_, prefix)) if takes_prefix => format!("{prefix}{plain}"),
            _ => format!("1e{exponent} {plain}").trim_end().into(),
        };
        ScaledUnit {
            size: 10f64.powi(exponent),
            symbol,
        }
    }
}

/// Where an element lies along its `axis`, such as "B" for a channel, "8" for a record, or "12.5 MHz".
pub fn describe_element(axis: &Axis, index: usize) -> String {
    if let Some(name) = channel_name(axis, index) {
        return name.into();
    }
    let position = position(axis, index);
    if axis.unit == Unit::None {
        return position.to_string();
    }
    let unit = ScaledUnit::new(axis.unit, position.abs());
    let rounded = (position / unit.size * 100.0).round() / 100.0;
    format!("{rounded} {}", unit.symbol)
}

/// Names the element that is shown of each axis that is not drawn. That is the first, except for the index of a `line`.
pub fn describe_hidden_axes(
    shape: &Shape,
    is_drawn: impl Fn(usize) -> bool,
    line: usize,
) -> Vec<String> {
    let mut descriptions = Vec::new();
    for (number, axis) in shape.axes.iter().enumerate() {
        // Such an axis has been reduced to one element, which is of all its indices alike.
        let is_joined = axis.len == 1 && axis.unit == Unit::None && axis.step.abs() > 1.0;
        if is_drawn(number) || is_joined {
            continue;
        }
        let index = if axis.name == LINE { line } else { 0 };
        descriptions.push(format!("{} {}", axis.name, describe_element(axis, index)));
    }
    descriptions
}
