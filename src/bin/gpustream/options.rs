//! The flags that give settings. There is one for each key in the library's table, and `--set` for any key.

use clap::{Arg, ArgAction, ArgMatches, Command};
use gpustream::internal::{Result, SETTINGS, Setting, Settings, Type, settings_file};

/// A flag that takes no value.
pub fn switch(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .action(ArgAction::SetTrue)
        .help(help)
}

fn setting_help(setting: &Setting) -> String {
    let mut help = setting.help.replace('`', "");
    help += &format!(" Takes {}.", setting.kind);
    if !setting.default.is_empty() {
        help += &format!(" [default: {}]", setting.default);
    }
    help
}

/// The flag for one key. The key `record_len` has the flag `--record-len`, and `--record_len` is accepted too.
fn setting_flag(setting: &Setting) -> Arg {
    let mut flag = Arg::new(setting.name)
        .long(setting.name.replace('_', "-"))
        .value_name("VALUE")
        .help(setting_help(setting))
        .help_heading("Settings");
    if setting.name.contains('_') {
        flag = flag.alias(setting.name);
    }
    match setting.kind {
        // A key that is on or off is turned on by its flag alone.
        Type::Int(0, 1) => flag.num_args(0..=1).default_missing_value("1"),
        Type::Text | Type::Path => flag,
        // A negative number must not be taken for another flag.
        _ => flag.allow_hyphen_values(true),
    }
}

fn config_flag() -> Arg {
    let help = format!(
        "A TOML file of settings, of up to {} MiB and {} values. Flags overrule it.",
        settings_file::MAX_BYTES >> 20,
        settings_file::MAX_ITEMS
    );
    Arg::new("config")
        .long("config")
        .value_name("FILE")
        .help(help)
}

/// A key and its value, as `--set` gives them.
#[derive(Clone)]
struct Assignment {
    key: String,
    value: String,
}

fn parse_assignment(text: &str) -> std::result::Result<Assignment, &'static str> {
    let (key, value) = text
        .split_once('=')
        .ok_or("write KEY=VALUE, such as stage.bscan.kind=spectrum")?;
    Ok(Assignment {
        key: settings_file::with_underscores(key.trim()),
        value: value.into(),
    })
}

fn set_flag() -> Arg {
    Arg::new("set")
        .long("set")
        .value_name("KEY=VALUE")
        .action(ArgAction::Append)
        .value_parser(parse_assignment)
        .help("Sets any key, such as stage.NAME.KEY. Repeat it for more keys. It overrules the other flags.")
}

/// Adds `--config` and `--set` to `command`, and a flag for each key whose name `has_flag` accepts.
pub fn with_settings(command: Command, has_flag: impl Fn(&str) -> bool) -> Command {
    let flags = SETTINGS
        .iter()
        .filter(|setting| has_flag(setting.name))
        .map(setting_flag);
    command
        .args_override_self(true)
        .arg(config_flag())
        .arg(set_flag())
        .args(flags)
}

/// The settings that the command line gives. Flags overrule the `--config` file, and `--set` overrules both.
pub fn settings(matches: &ArgMatches) -> Result<Settings> {
    let mut settings = Settings::default();
    if let Some(path) = matches.get_one::<String>("config") {
        settings_file::read(path, &mut settings)?;
    }
    for setting in SETTINGS {
        // The look-up fails for a key that has no flag in this subcommand.
        if let Ok(Some(value)) = matches.try_get_one::<String>(setting.name) {
            settings.set(setting.name, value.as_str())?;
        }
    }
    for assignment in matches.get_many::<Assignment>("set").unwrap_or_default() {
        settings.set(&assignment.key, assignment.value.as_str())?;
    }
    Ok(settings)
}
