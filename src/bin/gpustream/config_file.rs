//! Reads settings from the TOML file that `--config` names.

use std::path::Path;

use gpustream::internal::{Error, Kind, Result, Settings, Type, Value, find_setting, read_text};

/// The largest TOML file. Five arrays of 16384 numbers with all their digits take about half of it.
pub const MAX_BYTES: u64 = 4 << 20;
/// The most values and keys in a TOML file. The parser needs hundreds of bytes for each, however short it is.
pub const MAX_ITEMS: usize = 1 << 17;

const LONG_FILE_CURE: &str =
    "put long arrays in files of their own, and name those with keys such as background_file";
const SYNTAX_CURE: &str = "Write lines such as record_len = 2048 and source = \"sim\", and put a path with \
                           backslashes in single quotes";

/// Sets every key that the TOML file at `path` gives.
pub fn read(path: &str, settings: &mut Settings) -> Result<()> {
    let text = read_text(path, MAX_BYTES, LONG_FILE_CURE)?;
    apply(&text, Path::new(path), settings).map_err(|cause| Error {
        kind: cause.kind,
        text: format!("in \"{path}\": {cause}"),
    })
}

/// Sets every key in `text`, which is the content of the file at `path`.
fn apply(text: &str, path: &Path, settings: &mut Settings) -> Result<()> {
    for (key, toml_value) in &parse(text)? {
        let name = key.replace('-', "_");
        let Some(mut value) = to_setting_value(toml_value) else {
            return Err(Error {
                kind: Kind::Value,
                text: format!(
                    "{key} is a {}; write each setting as key = value, with no [sections]",
                    toml_value.type_str()
                ),
            });
        };
        if let Value::Text(file) = &mut value
            && starts_from_config_folder(&name, file)
        {
            let folder = path.with_file_name("");
            *file = folder.join(&file).to_string_lossy().into();
        }
        settings.set(&name, value)?;
    }
    Ok(())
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

/// Whether `text`, as the value of the key `name`, is a path that is to be found from the TOML file's folder.
fn starts_from_config_folder(name: &str, text: &str) -> bool {
    let is_path = find_setting(name).is_some_and(|setting| matches!(setting.kind, Type::Path));
    // The paths among the ADQ7's keys are those of libraries. The system looks up a library's bare name.
    let is_bare_library_name = name.starts_with("adq7") && !text.contains('/');
    is_path && !text.is_empty() && !is_bare_library_name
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
