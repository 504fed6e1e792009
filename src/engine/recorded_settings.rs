//! Settings on their way into a recording's index, and from there into a new stream.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::SystemTime;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::{RawValue, to_raw_value};

use crate::error::{Result, bail, error};
use crate::pipeline::Tables;
use crate::recording::index::{FORMAT, Index, Line, Start, VERSION};
use crate::recording::paths::file_or_parts;
use crate::settings::{
    self, Key, RAW_KEYS, SETTINGS, Setting, Settings, Type, Value, gives_list_of, may_change,
};

/// A new stream with these keys would record over the recording, or depend on an older one.
const NOT_RECORDED: [Key; 4] = [
    Key::Record,
    Key::RecordOverwrite,
    Key::SettingsFrom,
    Key::SettingsFromCalibration,
];

/// `settings_from` leaves out the keys that begin so. They belong to one machine or one run, not to the measurement.
const NOT_REUSED: [&str; 18] = [
    "source",
    "clip_",
    "device",
    "rate",
    "buffers",
    "reader",
    "ring_",
    "on_overflow",
    "file",
    "sim_",
    "external_",
    "adq7_",
    "recording_",
    "settings_",
    "engine_",
    "host_",
    "launch_",
    "watchdog_",
];
/// `settings_from` does take these keys of the card, which shape the signal.
const REUSED_OF_THE_CARD: [Key; 5] = [
    Key::Adq7Trigger,
    Key::Adq7Edge,
    Key::Adq7Level,
    Key::Adq7Period,
    Key::Adq7SampleSkip,
];

/// A JSON object of the `chosen` keys that have a value.
fn to_json(settings: &Settings, chosen: impl Fn(Key) -> bool) -> Result<Box<RawValue>> {
    let mut object = BTreeMap::new();
    for setting in SETTINGS.iter().filter(|setting| chosen(setting.key)) {
        let value = settings.get(setting.key);
        if value != Value::from("") {
            object.insert(setting.name, value);
        }
    }
    to_raw_value(&object).map_err(|cause| error!(Internal, "{cause}; please report it"))
}

/// The keys of a calibration, as a buffer's line has them.
pub fn calibration_json(tables: &Tables) -> Result<Box<RawValue>> {
    to_json(tables.settings(), may_change)
}

/// The first line of an index, for a stream that was opened with `opened_with` and now has this `calibration`.
pub fn first_line(opened_with: &Settings, calibration: Option<&Tables>) -> Result<Start> {
    let mut settings = opened_with.clone();
    let mut calibration_files = serde_json::Map::new();
    if let Some(tables) = calibration {
        for setting in SETTINGS.iter().filter(|setting| may_change(setting.key)) {
            // A calibration has its files' numbers in place of their names.
            settings.copy(setting.key, tables.settings());
            if let (Type::Path, Some(file), 0) = (
                setting.kind,
                opened_with.given(setting.key),
                tables.number(),
            ) {
                calibration_files.insert(setting.name.into(), file.to_json());
            }
        }
    }
    // A new stream takes these keys as the user's word on its files, even if they have their defaults.
    let only_if_given = |key: Key| RAW_KEYS.contains(&key) || key == Key::ResampleMeaning;
    let is_recorded = |key: Key| {
        !NOT_RECORDED.contains(&key) && (!only_if_given(key) || settings.given(key).is_some())
    };
    let number = |key: Key| settings.given(key).and_then(Value::real);
    Ok(Start {
        format: FORMAT.into(),
        version: VERSION,
        holds: settings.text(Key::RecordWhat),
        started_unix: SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs_f64(),
        sample_rate: number(Key::SampleRate),
        volts_per_code: number(Key::VoltsPerCode),
        volts_offset: number(Key::VoltsOffset),
        trigger_delay: number(Key::TriggerDelay),
        text: settings.text(Key::RecordText),
        settings: to_json(&settings, is_recorded)?,
        calibration: calibration.map_or(0, |tables| tables.number()),
        calibration_files,
        part: None,
    })
}

fn is_reused(setting: &Setting) -> bool {
    // Some indexes name a calibration's file beside its numbers. The numbers are what was used.
    let is_file = matches!(setting.kind, Type::Path);
    let is_local = NOT_REUSED
        .iter()
        .any(|start| setting.name.starts_with(start));
    REUSED_OF_THE_CARD.contains(&setting.key) || !(is_file || is_local)
}

/// Reads a JSON object into settings, one value at a time, and skips the keys that are not reused.
struct ReusedSettings;

impl<'de> Visitor<'de> for ReusedSettings {
    type Value = Settings;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object of settings")
    }

    fn visit_map<A: MapAccess<'de>>(
        self,
        mut object: A,
    ) -> std::result::Result<Settings, A::Error> {
        let mut settings = Settings::default();
        while let Some((name, json)) = object.next_entry::<String, &RawValue>()? {
            if settings::find(&name).is_some_and(is_reused) {
                let set = Value::from_json(json.get()).and_then(|value| settings.set(&name, value));
                set.map_err(serde::de::Error::custom)?;
            }
        }
        Ok(settings)
    }
}

fn parse_settings(json: &RawValue, path: &str) -> Result<Settings> {
    let parsed = serde_json::Deserializer::from_str(json.get()).deserialize_map(ReusedSettings);
    parsed.map_err(|cause| {
        error!(
            File,
            "the settings in the index of \"{path}\" are damaged ({cause}); restore it"
        )
    })
}

/// The keys of the calibration `number`, from the first line of any part that has them.
fn find_calibration(path: &str, number: u64) -> Result<Box<RawValue>> {
    for part in file_or_parts(Path::new(path)) {
        let mut index = Index::require(&part)?;
        if index.start().calibration == number {
            return Ok(index.start().settings.clone());
        }
        while let Line::Buffer(entry) = index.next_line()? {
            if let Some(settings) = entry.settings.filter(|_| entry.calibration == number) {
                return Ok(settings);
            }
        }
    }
    bail!(
        Value,
        "\"{path}\" does not hold calibration {number}; choose the number in one of its buffers' lines"
    )
}

/// Fills in the keys that were not given from the recording that `settings_from` names, if it names one.
pub fn supply_from_recording(given: Settings) -> Result<Settings> {
    let path = given.text(Key::SettingsFrom);
    let number = given
        .given(Key::SettingsFromCalibration)
        .map(|_| given.int(Key::SettingsFromCalibration));
    if path.is_empty() {
        if number.is_some() {
            bail!(
                Value,
                "settings_from_calibration needs a recording; set settings_from too"
            );
        }
        return Ok(given);
    }
    let index = Index::require(&file_or_parts(Path::new(&path))[0])?;
    let mut recorded = parse_settings(&index.start().settings, &path)?;
    if let Some(number) = number {
        let calibration = parse_settings(&find_calibration(&path, number.unsigned_abs())?, &path)?;
        for setting in SETTINGS.iter().filter(|setting| may_change(setting.key)) {
            recorded.copy(setting.key, &calibration);
        }
    }
    let defaults = Settings::default();
    let mut settings = given.clone();
    for setting in SETTINGS {
        let key = setting.key;
        let overruled = given.given(key).is_some() || gives_list_of(&given, key);
        if !overruled && recorded.get(key) != defaults.get(key) {
            settings.copy(key, &recorded);
        }
    }
    Ok(settings)
}
