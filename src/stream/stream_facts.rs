//! What is fixed about a stream from the moment that it is opened.

use crate::device::Info;
use crate::pipeline::Shape;
use crate::protocol::{Geometry, Rules};
use crate::settings::Settings;

/// The facts about a stream that never change.
pub struct StreamFacts {
    /// The stream's settings, with all that was left open filled in.
    pub settings: Settings,
    /// The shape of a buffer.
    pub geometry: Geometry,
    /// The device that the buffers are on.
    pub device: Info,
    /// How many buffers a run has, if that is known.
    pub run_length: Option<u64>,
    /// The type and shape of a result.
    pub result_shape: Shape,
    /// The rules that decide whether a buffer is intact.
    pub rules: Rules,
}
