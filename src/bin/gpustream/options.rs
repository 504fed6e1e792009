//! Settings from flags and TOML files, both fed by the library's table.

use std::path::Path;

use clap::{Arg, ArgMatches, Command};
use gpustream::internal::{
    Error, Kind, Result, SETTINGS, Setting, Settings, Type, Value, find_setting, read_text,
};

/// The largest TOML file. Five arrays of 16384 numbers with all their digits take about half of it.
const MOST_CONFIG_BYTES: u64 = 4 << 20;
/// The most values and keys in a TOML file. The parser needs hundreds of bytes for each, however short it is.
const MOST_CONFIG_ITEMS: usize = 1 << 17;
const LONG_CONFIG_CURE: &str =
    "put long arrays in files of their own, and name those with keys such as background_file";

fn flag(setting: &Setting) -> Arg {
    let default = if setting.default.is_empty() {
        String::new()
    } else {
        format!(" [default: {}]", setting.default)
    };
    let help = format!(
        "{} Takes {}.{default}",
        setting.help.replace('`', ""),
        setting.kind
    );
    let flag = Arg::new(setting.name)
        .long(setting.name.replace('_', "-"))
        .value_name("VALUE")
        .help(help)
        .help_heading("Settings");
    let flag = if setting.name.contains('_') {
        flag.alias(setting.name)
    } else {
        flag
    };
    match setting.kind {
        Type::Int(0, 1) => flag.num_args(0..=1).default_missing_value("1"),
        Type::Text | Type::Path => flag,
        _ => flag.allow_hyphen_values(true),
    }
}

/// Adds `--config`, and a flag for each key that `wanted` picks.
pub fn with_settings(command: Command, wanted: impl Fn(&str) -> bool) -> Command {
    let help = format!(
        "A TOML file of settings, of up to {} MiB and {MOST_CONFIG_ITEMS} values. Flags overrule it.",
        MOST_CONFIG_BYTES >> 20
    );
    let config = Arg::new("config")
        .long("config")
        .value_name("FILE")
        .help(help);
    command.args_override_self(true).arg(config).args(
        SETTINGS
            .iter()
            .filter(|setting| wanted(setting.name))
            .map(flag),
    )
}

fn from_toml(value: &toml::Value) -> Option<Value> {
    let number = |value: &toml::Value| {
        value
            .as_float()
            .or(value.as_integer().map(|number| number as f64))
    };
    Some(match value {
        toml::Value::String(text) => Value::Text(text.clone()),
        toml::Value::Integer(number) => Value::Int(*number),
        toml::Value::Float(number) => Value::Real(*number),
        toml::Value::Boolean(on) => Value::Int((*on).into()),
        toml::Value::Array(items) => {
            Value::from_numbers(&items.iter().map(number).collect::<Option<Vec<_>>>()?).ok()?
        }
        _ => return None,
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

fn read_config(path: &str, settings: &mut Settings) -> Result<()> {
    let bad = |kind: Kind, text: String| Error {
        kind,
        text: format!("in \"{path}\": {text}"),
    };
    let cure = "Write lines such as record_len = 2048 and source = \"sim\", and put a path with backslashes in single quotes";
    let text = read_text(path, MOST_CONFIG_BYTES, LONG_CONFIG_CURE)?;
    if count_items(&text) > MOST_CONFIG_ITEMS {
        return Err(bad(
            Kind::Limit,
            format!("there are more than {MOST_CONFIG_ITEMS} values; {LONG_CONFIG_CURE}"),
        ));
    }
    let table: toml::Table = text
        .parse()
        .map_err(|cause| bad(Kind::File, format!("{cause}{cure}")))?;
    for (key, value) in &table {
        let name = key.replace('-', "_");
        let unfit = || {
            bad(
                Kind::Value,
                format!(
                    "{key} is a {}; write each setting as key = value, with no [sections]",
                    value.type_str()
                ),
            )
        };
        let value = match (
            from_toml(value).ok_or_else(unfit)?,
            find_setting(&name).map(|setting| setting.kind),
        ) {
            // A library's bare name is for the system to look up.
            (Value::Text(file), Some(Type::Path))
                if !file.is_empty() && (file.contains('/') || !name.starts_with("adq7")) =>
            {
                Value::Text(
                    Path::new(path)
                        .with_file_name("")
                        .join(file)
                        .to_string_lossy()
                        .into(),
                )
            }
            (value, _) => value,
        };
        settings
            .set(&name, value)
            .map_err(|cause| bad(cause.kind, cause.text))?;
    }
    Ok(())
}

/// The settings that the command line gives.
pub fn settings(matches: &ArgMatches) -> Result<Settings> {
    let mut settings = Settings::default();
    if let Some(path) = matches.get_one::<String>("config") {
        read_config(path, &mut settings)?;
    }
    for setting in SETTINGS {
        if let Ok(Some(value)) = matches.try_get_one::<String>(setting.name) {
            settings.set(setting.name, value.as_str())?;
        }
    }
    Ok(settings)
}

/// A flag that takes no value.
pub fn switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .action(clap::ArgAction::SetTrue)
        .help(help)
}
