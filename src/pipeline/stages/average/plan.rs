//! Checks the settings of the average, and gives the shape of its result.

use crate::error::{Result, bail};
use crate::pipeline::shape::{Element, Shape};
use crate::protocol::Geometry;
use crate::settings::{AverageOver, AverageSettings};

/// Refuses an average over several buffers where the other settings do not allow one.
pub fn check(settings: AverageSettings) -> Result<()> {
    let buffers = settings.buffers;
    if buffers > 1 && settings.over == AverageOver::Line {
        bail!(
            Value,
            "average_over=line contradicts average_buffers={buffers}; leave one out"
        );
    }
    if buffers > 1 && !settings.has_ring {
        bail!(
            Value,
            "with average_buffers, one torn buffer would spoil the next results too; use a ring, not ring_buffers=0"
        );
    }
    Ok(())
}

/// The number of mean records in a result.
pub fn mean_records(geometry: Geometry, over: AverageOver) -> usize {
    match over {
        AverageOver::Line => geometry.lines,
        AverageOver::Buffer => 1,
    }
}

/// The result is one or more records of floats, with their channels interleaved.
pub fn shape(geometry: Geometry, over: AverageOver) -> Shape {
    Shape {
        element: Element::F32,
        axes: vec![
            mean_records(geometry, over),
            geometry.record_len,
            geometry.channels,
        ],
    }
}
