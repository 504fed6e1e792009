//! Finds a key by its name, and suggests the nearest name where there is no such key.

use super::table::{ALL_KEYS, SETTINGS, Setting};
use crate::error::{Error, error};

/// The most characters of an unknown name that are compared and repeated in the error.
const LONGEST_NAME: usize = 64;

/// The table's row for the key `name`.
pub fn find(name: &str) -> Option<&'static Setting> {
    SETTINGS.iter().find(|setting| setting.name == name)
}

/// The table's row for the key `name` of a stage, whatever the stage's kind.
pub fn find_for_stage(name: &str) -> Option<&'static Setting> {
    // The keys that only a stage has come last, and `buffers` is also a key of the stream.
    ALL_KEYS.iter().rfind(|setting| setting.name == name)
}

/// The one among `known_names` that is most like `name`.
pub fn nearest<'a>(name: &str, known_names: impl IntoIterator<Item = &'a str>) -> &'a str {
    let name = abridged_name(name).to_lowercase();
    known_names
        .into_iter()
        .max_by(|a, b| similarity(&name, a).total_cmp(&similarity(&name, b)))
        .unwrap_or_default()
}

/// As much of a name that the user gave as an error repeats.
pub fn abridged_name(name: &str) -> String {
    name.chars().take(LONGEST_NAME).collect()
}

/// The error for a name that is neither a setting nor among `other_names`. It suggests the nearest names.
pub fn unknown_key(name: &str, other_names: impl Iterator<Item = &'static str>) -> Error {
    let name = abridged_name(name);
    let lowercase = name.to_lowercase();
    let setting_names = SETTINGS.iter().map(|setting| setting.name);
    let known_names: Vec<&str> = setting_names.chain(other_names).collect();

    // A name such as "dispersion" stands for a whole family of keys, so all of them are suggested.
    let prefix = format!("{lowercase}_");
    let mut family = known_names.clone();
    family.retain(|known| known.starts_with(&prefix));
    if family.len() > 1 {
        return error!(
            Key,
            "there is no key \"{name}\"; the nearest are \"{}\"",
            family.join("\", \"")
        );
    }

    let nearest = nearest(&name, known_names);
    error!(
        Key,
        "there is no key \"{name}\"; the nearest is \"{nearest}\""
    )
}

/// How alike two names are, from 0 to 2. One measure favours a common start, and the other forgives typing errors.
fn similarity(name: &str, known: &str) -> f64 {
    strsim::jaro_winkler(name, known) + strsim::normalized_damerau_levenshtein(name, known)
}
