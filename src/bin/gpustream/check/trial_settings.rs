//! The geometry and the settings with which the card is tried.

use gpustream::internal::{Geometry, Key, Result, Settings};

pub const GEOMETRY: Geometry = Geometry {
    record_len: 1024,
    records: 64,
    lines: 4,
    channels: 2,
};

/// The period of the internal trigger, in samples at 5 GS/s. It gives a buffer about every 50 ms.
const TRIGGER_PERIOD: u64 = 1_000_000;

/// The value of the key `valid_flags`.
#[derive(Clone, Copy)]
pub enum ValidFlags {
    Off = 0,
    On = 1,
}

/// The settings of a trial. Only gdrcopy, the DirectGMA mode and the watchdog are taken from the user's.
pub fn for_trial(user: &Settings, record_len: usize, flags: ValidFlags) -> Result<Settings> {
    let mut settings = Settings::default();
    for key in [Key::Adq7Gdrcopy, Key::Adq7DirectGma, Key::WatchdogMs] {
        settings.copy(key, user);
    }
    settings.set("record_len", record_len as u64)?;
    settings.set("nof_rec_line", GEOMETRY.records as u64)?;
    settings.set("nof_lines_buf", GEOMETRY.lines as u64)?;
    settings.set("stream_channels", GEOMETRY.channels as u64)?;
    settings.set("valid_flags", flags as u64)?;
    settings.set("adq7_period", TRIGGER_PERIOD)?;
    // A trial measures the quiet interval, so a stop must return at once.
    settings.set("adq7_quiet_ms", 0)?;
    settings.set("adq7_trigger", "internal")?;
    settings.set("adq7_test_pattern", "up")?;
    Ok(settings)
}
