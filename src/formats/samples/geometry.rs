//! Lets a file supply the geometry and the sample rate that the settings do not give.

use super::description::{Description, Structure};
use crate::error::{Result, bail};
use crate::settings::SuppliedByFile;

/// The most samples that a 2-D array may have and still be taken as one line.
const LONGEST_IMPLIED_LINE: u64 = 32 << 20;
/// The samples in a buffer of a signal that has no records.
const SIGNAL_BUFFER_SAMPLES: u64 = 2 << 20;
/// The most lines in a buffer of a signal that has no records.
const MOST_SIGNAL_LINES: u64 = 1024;

/// Fills in the keys that the file `name` knows and the user has not given.
pub fn supply(name: &str, file: &Description, settings: &mut SuppliedByFile) -> Result<()> {
    match &file.structure {
        Structure::Raw => Ok(()),
        Structure::Array(shape) => supply_from_shape(shape, file.samples, settings),
        &Structure::Signal {
            channels,
            sample_rate,
        } => {
            if let Some(rate) = sample_rate {
                settings.supply_sample_rate(rate)?;
            }
            supply_channels(name, channels, settings)?;
            supply_lines_of_signal(file.samples, settings)
        }
    }
}

fn supply_channels(name: &str, channels: u64, settings: &mut SuppliedByFile) -> Result<()> {
    if channels > 2 {
        bail!(
            File,
            "\"{name}\" has {channels} channels, and a stream has at most 2; save one or two with numpy.save"
        );
    }
    settings.supply_channels(channels)?;
    let given = settings.channels();
    if given != channels {
        bail!(
            Value,
            "stream_channels={given} contradicts \"{name}\", which has {channels}; leave that key out"
        );
    }
    Ok(())
}

/// Makes each record a line, so that the signal's end makes only its last record invalid.
fn supply_lines_of_signal(samples: u64, settings: &mut SuppliedByFile) -> Result<()> {
    settings.supply_records(1)?;
    let line = settings.geometry()?.line_samples() as u64;
    let lines = samples.min(SIGNAL_BUFFER_SAMPLES).div_ceil(line);
    settings.supply_lines(lines.min(MOST_SIGNAL_LINES))
}

/// From the last axis back, an array has channels (if there are at most two), samples, records and lines.
fn supply_from_shape(shape: &[u64], samples: u64, settings: &mut SuppliedByFile) -> Result<()> {
    if shape.len() < 2 {
        return Ok(());
    }
    let mut axes = shape.to_vec();
    let channel_axis = axes.pop_if(|last| *last <= 2);
    if let Some(channels) = channel_axis {
        settings.supply_channels(channels)?;
    }
    let [outer @ .., records, record_axis] = axes.as_slice() else {
        return Ok(());
    };
    // Without an axis of their own, two channels alternate along the last.
    let channels_within = if channel_axis.is_none() {
        settings.channels()
    } else {
        1
    };
    settings.supply_record_len((record_axis / channels_within).max(1))?;
    if outer.is_empty() && samples > LONGEST_IMPLIED_LINE {
        return Ok(());
    }
    settings.supply_records(*records)?;
    // The lines of a buffer are an axis only where the buffers are another.
    match outer {
        [_, .., lines] => settings.supply_lines(*lines),
        _ => settings.supply_lines(1),
    }
}
