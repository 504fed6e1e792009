//! Chooses the shape of a trial's buffers, for a size in bytes.

use gpustream::internal::{Geometry, Key, KnownSamples, Result, Settings, make_plan};

/// The user's `geometry`, changed so that a buffer has `buffer_bytes` or a little more, as far as the stages allow.
///
/// Stages select and group records by their indices, so with stages only the number of lines changes. Without them,
/// only the number of records does.
pub fn resize(settings: &Settings, geometry: Geometry, buffer_bytes: usize) -> Geometry {
    if settings.stages.is_empty() {
        let records = buffer_bytes.div_ceil(geometry.bytes() / geometry.records);
        return Geometry {
            records,
            ..geometry
        };
    }

    let enough_lines = buffer_bytes.div_ceil(geometry.bytes() / geometry.lines);
    // A group that divides the user's number of lines divides its multiples too.
    for lines in [enough_lines, enough_lines.next_multiple_of(geometry.lines)] {
        let resized = Geometry { lines, ..geometry };
        if check_stages(settings, resized).is_ok() {
            return resized;
        }
    }
    // If the stages refuse the user's own geometry too, the trial reports why.
    geometry
}

/// Sets the numbers of records and lines to those of `geometry`.
pub fn set_geometry(settings: &mut Settings, geometry: Geometry) -> Result<()> {
    settings.set_key(Key::NofRecLine, geometry.records as u64)?;
    settings.set_key(Key::NofLinesBuf, geometry.lines as u64)
}

fn check_stages(settings: &Settings, geometry: Geometry) -> Result<()> {
    let mut settings = settings.clone();
    set_geometry(&mut settings, geometry)?;
    make_plan(&mut settings, KnownSamples::default())?;
    Ok(())
}
