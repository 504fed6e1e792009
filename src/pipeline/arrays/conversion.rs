//! The changes of single elements that a step can make just before it writes them.

use super::shape::{Element, Shape, Unit};

/// No level in decibels is lower than this, so that a magnitude of 0 gives a finite level.
pub const LOWEST_DECIBELS: f32 = -200.0;

/// A function of one real or complex element that gives a real one. NaN gives NaN, unless the result is a byte.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conversion {
    /// |x|.
    Magnitude,
    /// |x|².
    Power,
    /// 20 log10 |x|, and at least [`LOWEST_DECIBELS`].
    Decibels,
    /// The angle of x, from -π to π.
    Phase,
    /// x × `gain` + `offset`, for a real x.
    Volts {
        /// The volts for each code.
        gain: f32,
        /// The volts at code 0.
        offset: f32,
    },
    /// (x - `floor`) × `gain` for a real x, rounded and limited to 0 to 255. NaN gives 0. Nothing may follow this.
    Byte {
        /// The value that gives 0.
        floor: f32,
        /// The steps of the byte for each unit of x.
        gain: f32,
    },
}

impl Conversion {
    /// The conversion to a byte that shows `lowest` as 0 and `highest` as 255.
    pub fn byte_between(lowest: f64, highest: f64) -> Conversion {
        Conversion::Byte {
            floor: lowest as f32,
            gain: (255.0 / (highest - lowest)) as f32,
        }
    }

    /// Gives `shape` the type and the unit that it has after this conversion.
    pub fn change_shape(self, shape: &mut Shape) {
        shape.element = match self {
            Conversion::Byte { .. } => Element::U8,
            _ => Element::F32,
        };
        shape.unit = match self {
            Conversion::Magnitude => shape.unit,
            Conversion::Power => shape.unit.squared(),
            Conversion::Decibels => Unit::Decibels,
            Conversion::Phase => Unit::Radians,
            Conversion::Volts { .. } => Unit::Volts,
            Conversion::Byte { .. } => Unit::None,
        };
    }
}
