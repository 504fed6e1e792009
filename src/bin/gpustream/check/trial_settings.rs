//! The geometry and the settings with which the card is tried.

use gpustream::internal::{CardSettings, Geometry, Key, Result, Settings, Value};

pub const GEOMETRY: Geometry = Geometry {
    record_len: 1024,
    records: 64,
    lines: 4,
    channels: 2,
};

/// The period of the internal trigger, in samples. At 5 GS/s it gives a buffer about every 50 ms.
const TRIGGER_PERIOD: u64 = 1_000_000;

/// The user's keys that a trial keeps. They choose the card and its route, and say nothing of how the card behaves.
const KEPT_KEYS: [Key; 9] = [
    Key::Source,
    Key::AdqRoute,
    Key::Adq7Gdrcopy,
    Key::Adq7DirectGma,
    Key::Adq7HostHeaders,
    Key::Adq7FlushMs,
    Key::Adq3Gdrcopy,
    Key::Adq3PeerHeaders,
    Key::WatchdogMs,
];

/// The settings of a trial with this `geometry`. The card sends its counting test pattern, on its internal trigger.
pub fn for_trial(user: &Settings, geometry: Geometry) -> Result<Settings> {
    let mut settings = Settings::default();
    for key in KEPT_KEYS {
        settings.copy(key, user);
    }
    settings.set("record_len", geometry.record_len as u64)?;
    settings.set("nof_rec_line", geometry.records as u64)?;
    settings.set("nof_lines_buf", geometry.lines as u64)?;
    settings.set("stream_channels", geometry.channels as u64)?;
    // A trial finds the number of the first record, so any will do.
    settings.set("adq_first_record", "-1")?;
    // A trial measures the quiet interval, so a stop must return at once.
    set_card_key(&mut settings, "quiet_ms", 0)?;
    set_card_key(&mut settings, "period", TRIGGER_PERIOD)?;
    set_card_key(&mut settings, "trigger", "internal")?;
    set_card_key(&mut settings, "test_pattern", "up")?;
    Ok(settings)
}

/// The whole name of a key that both families have, such as `adq3_period` for `period`.
pub fn card_key(settings: &Settings, name: &str) -> String {
    let family = CardSettings::new(settings).family;
    format!("{}_{name}", family.source_name())
}

/// Sets a key that both families have.
pub fn set_card_key(settings: &mut Settings, name: &str, value: impl Into<Value>) -> Result<()> {
    settings.set(&card_key(settings, name), value)
}
