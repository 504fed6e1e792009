//! Checks the settings of the levels, and gives the shape of their result.

use crate::error::{Result, bail};
use crate::pipeline::shape::{Element, Shape};
use crate::protocol::Geometry;
use crate::settings::LevelsSettings;

/// How many numbers `levels` gives for each channel.
pub const LEVELS: usize = 10;

/// Which samples `levels` counts, in the int16 codes that the stream delivers.
#[derive(Clone, Copy, Debug)]
pub struct LevelLimits {
    /// Samples of this magnitude or more are beyond the threshold.
    pub threshold: u32,
    /// Samples at or below this code are clipped.
    pub clip_low: i16,
    /// Samples at or above this code are clipped.
    pub clip_high: i16,
}

impl LevelLimits {
    /// Converts the limits from the source's own codes.
    pub fn new(settings: LevelsSettings) -> Result<LevelLimits> {
        let zero = settings.clip_zero;
        let low = settings.clip_low;
        let high = settings.clip_high;
        if low < high
            && let Ok(clip_low) = i16::try_from(low - zero)
            && let Ok(clip_high) = i16::try_from(high - zero)
        {
            return Ok(LevelLimits {
                threshold: settings.threshold,
                clip_low,
                clip_high,
            });
        }
        bail!(
            Value,
            "clip_low {low} and clip_high {high} are no range of this source's codes; choose them from {} to {}, or \
             set clip_zero",
            zero + i64::from(i16::MIN),
            zero + i64::from(i16::MAX)
        )
    }
}

/// The result has [`LEVELS`] doubles for each channel.
pub fn shape(geometry: Geometry) -> Shape {
    Shape {
        element: Element::F64,
        axes: vec![geometry.channels, LEVELS],
    }
}
