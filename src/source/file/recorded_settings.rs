//! Fills in the settings of a replay from the first line of the recording's index.

use serde::Deserialize;

use crate::error::Result;
use crate::protocol::CodeRange;
use crate::recording::index::Start;
use crate::settings::{CardFamily, ReplayedClipLimits, ReplayedSignal, Settings};
use crate::source::teledyne;

/// The part of a recording's settings that says where its source clipped.
#[derive(Deserialize)]
struct ClipKeys {
    source: Option<String>,
    clip_low: Option<i32>,
    clip_high: Option<i32>,
    #[serde(default)]
    clip_zero: i32,
}

/// Gives a replay what its recording knows of the signal. Keys that were given stay as they are.
pub fn supply_recorded_settings(start: &Start, settings: &mut Settings) -> Result<()> {
    let signal = ReplayedSignal {
        sample_rate: start.sample_rate,
        volts_per_code: start.volts_per_code,
        volts_offset: start.volts_offset,
        trigger_delay: start.trigger_delay,
        text: &start.text,
    };
    signal.supply_to(settings)?;
    // Without recorded limits, those of an int16 hold.
    if let Some(limits) = clip_limits(start) {
        limits.supply_to(settings)?;
    }
    Ok(())
}

/// The codes at which the recorded source clipped, or `None` if the recorded settings cannot be read.
fn clip_limits(start: &Start) -> Option<ReplayedClipLimits> {
    let keys: ClipKeys = serde_json::from_str(start.settings.get()).ok()?;
    let source_range = match keys.source.as_deref() {
        Some("adq7") => teledyne::code_range(CardFamily::Adq7),
        Some("adq3") => teledyne::code_range(CardFamily::Adq3),
        _ => CodeRange::INT16,
    };
    Some(ReplayedClipLimits {
        low: keys.clip_low.unwrap_or(source_range.lowest.into()),
        high: keys.clip_high.unwrap_or(source_range.highest.into()),
        zero: keys.clip_zero,
    })
}
