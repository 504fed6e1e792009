//! Reads settings from the TOML file that the key `config` names.

use std::path::Path;

use super::disk_calls::DiskTimeout;
use crate::error::{Error, Kind, Result};
use crate::formats::read_text;
use crate::pipeline::KINDS;
use crate::settings::{AcquisitionSettings, Key, Setting, Settings, Value, find, split_stage_key};

/// The key that reads a file as it is set. It is not in the table, since it keeps no value.
pub const KEY: &str = "config";
/// The largest TOML file. Five arrays of 16384 numbers with all their digits take about half of it.
pub const MAX_BYTES: u64 = 4 << 20;
/// The most values and keys in a TOML file. The parser needs hundreds of bytes for each, however short it is.
pub const MAX_ITEMS: usize = 1 << 17;

const LONG_FILE_CURE: &str =
    "put long arrays in files of their own, and name those with keys such as background_file";
const SYNTAX_CURE: &str = "Write lines such as record_len = 2048 and source = \"sim\", and put a path with \
                           backslashes in single quotes";

/// Sets every key that the TOML file at `path` gives. After an error, no key has changed.
pub fn read(path: &str, settings: &mut Settings) -> Result<()> {
    let disk = DiskTimeout::new(AcquisitionSettings::new(settings).watchdog);
    let owned_path = path.to_owned();
    let read_file = move || read_text(&owned_path, MAX_BYTES, LONG_FILE_CURE);
    let text = disk.run("the settings file", read_file)?;

    let mut changed = settings.clone();
    apply(&text, Path::new(path), &mut changed).map_err(|cause| Error {
        kind: cause.kind,
        text: format!("in \"{path}\": {cause}"),
    })?;
    *settings = changed;
    Ok(())
}

/// A key may be written with hyphens, as its flag is. The name of a stage in it stays as it is, since other keys refer to it.
pub fn with_underscores(key: &str) -> String {
    let (prefix, last_part) = key.split_at(key.rfind('.').unwrap_or(0));
    format!("{prefix}{}", last_part.replace('-', "_"))
}

/// Sets every key in `text`, which is the content of the file at `path`.
fn apply(text: &str, path: &Path, settings: &mut Settings) -> Result<()> {
    let folder = path.with_file_name("");
    for (key, toml_value) in &parse(text)? {
        apply_value(key, toml_value, &folder, settings)?;
    }
    Ok(())
}

/// Sets `key`, or all the keys in its table if that is `stage` or `stage.NAME`. Paths start from `folder`.
fn apply_value(
    key: &str,
    toml_value: &toml::Value,
    folder: &Path,
    settings: &mut Settings,
) -> Result<()> {
    if let Some(table) = toml_value.as_table()
        && let ["stage"] | ["stage", _] = key.split('.').collect::<Vec<_>>()[..]
    {
        if table.is_empty() && key != "stage" {
            return Err(Error {
                kind: Kind::Value,
                text: format!("[{key}] has no keys; give it a kind, or leave it out"),
            });
        }
        for (inner_key, inner_value) in table {
            apply_value(&format!("{key}.{inner_key}"), inner_value, folder, settings)?;
        }
        return Ok(());
    }

    let name = with_underscores(key);
    let (setting, words) = match split_stage_key(&name)? {
        Some((_, stage_key)) => (find_stage_setting(stage_key), to_word_list(toml_value)),
        None => (find(&name), None),
    };
    let Some(mut value) = words.or_else(|| to_setting_value(toml_value)) else {
        return Err(Error {
            kind: Kind::Value,
            text: format!(
                "{key} cannot be this {}; write each setting as key = value, with no [sections] but [stage.NAME]",
                toml_value.type_str()
            ),
        });
    };
    if let Value::Text(file) = &mut value
        && setting.is_some_and(|setting| setting.takes_as_path(file))
    {
        *file = folder.join(&file).to_string_lossy().into();
    }
    settings.set(&name, value)
}

/// The row of a key that some kind of stage takes. The axis `record` has none, though the stream has a key of that name.
fn find_stage_setting(name: &str) -> Option<&'static Setting> {
    let key = KINDS.iter().find_map(|kind| kind.keys.find(name));
    key.map(Key::setting)
}

fn parse(text: &str) -> Result<toml::Table> {
    if count_items(text) > MAX_ITEMS {
        return Err(Error {
            kind: Kind::Limit,
            text: format!("there are more than {MAX_ITEMS} values; {LONG_FILE_CURE}"),
        });
    }
    text.parse().map_err(|cause| Error {
        kind: Kind::File,
        text: format!("{cause}{SYNTAX_CURE}"),
    })
}

/// How many values and keys a TOML text has, or somewhat more, since comments and the parts of strings count too.
fn count_items(text: &str) -> usize {
    let mut count = 0;
    for part in text.split([',', '=', '[', '{']) {
        // A number has one dot at most. Each dot of a key such as `a.b.c` makes a table.
        count += part.matches('.').count().max(1);
    }
    count
}

/// Converts an array of strings to one text, with commas between them. Returns `None` for any other value.
fn to_word_list(value: &toml::Value) -> Option<Value> {
    let words = value.as_array()?.iter().map(toml::Value::as_str);
    let words: Vec<&str> = words.collect::<Option<_>>()?;
    Some(Value::Text(words.join(",")))
}

/// Converts a TOML value. Returns `None` for what no key takes: a table, a date, or an array of anything but numbers.
fn to_setting_value(value: &toml::Value) -> Option<Value> {
    match value {
        toml::Value::String(text) => Some(Value::Text(text.clone())),
        toml::Value::Integer(number) => Some(Value::Int(*number)),
        toml::Value::Float(number) => Some(Value::Real(*number)),
        toml::Value::Boolean(on) => Some(Value::Int(i64::from(*on))),
        toml::Value::Array(items) => {
            let numbers: Vec<f64> = items.iter().map(to_number).collect::<Option<_>>()?;
            Value::from_numbers(&numbers).ok()
        }
        toml::Value::Datetime(_) | toml::Value::Table(_) => None,
    }
}

fn to_number(value: &toml::Value) -> Option<f64> {
    match value {
        toml::Value::Float(number) => Some(*number),
        toml::Value::Integer(number) => Some(*number as f64),
        _ => None,
    }
}
