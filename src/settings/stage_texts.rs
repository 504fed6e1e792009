//! Keeps what the user gave as `stage.NAME.KEY`, unchecked, since keys may come in any order.

use std::collections::BTreeMap;

use super::lookup::abridged_name;
use super::value::Value;
use crate::error::{Result, bail};

/// The name under which stages and the application read a buffer's samples.
pub const SAMPLES: &str = "samples";
/// The name of the stage that the key `process` sets.
pub const PROCESS_STAGE: &str = "result";
/// The most characters in the name of a stage or of an axis.
const LONGEST_NAME: usize = 48;

/// The values that were given for one stage, by the names of their keys.
pub type GivenKeys = BTreeMap<String, Value>;

/// The keys that were given for each stage, in the order of the stages' names.
#[derive(Clone, Debug, Default)]
pub struct StageTexts(BTreeMap<String, GivenKeys>);

impl StageTexts {
    /// Sets one key of a stage. Empty text unsets it.
    pub(super) fn set(&mut self, stage: &str, key: &str, value: Value) {
        let mut keys = self.0.remove(stage).unwrap_or_default();
        if value == Value::from("") {
            keys.remove(key);
        } else {
            keys.insert(key.into(), value);
        }
        self.replace(stage, keys);
    }

    /// Replaces all keys of a stage. A stage without keys does not exist.
    pub fn replace(&mut self, stage: &str, keys: GivenKeys) {
        if keys.is_empty() {
            self.0.remove(stage);
        } else {
            self.0.insert(stage.into(), keys);
        }
    }

    /// Whether no key of any stage is given.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The keys of the stage with this name, if it has any.
    pub fn of(&self, stage: &str) -> Option<&GivenKeys> {
        self.0.get(stage)
    }

    /// Each stage's name and keys.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &GivenKeys)> {
        self.0.iter().map(|(name, keys)| (name.as_str(), keys))
    }

    /// Every key, spelled as `stage.NAME.KEY`, with its value.
    pub fn full_keys(&self) -> Vec<(String, &Value)> {
        let mut all = Vec::new();
        for (stage, keys) in self.iter() {
            for (key, value) in keys {
                all.push((format!("stage.{stage}.{key}"), value));
            }
        }
        all
    }
}

/// Whether `text` can be the name of a stage or of an axis.
pub fn is_name(text: &str) -> bool {
    let is_allowed = |letter: char| matches!(letter, 'a'..='z' | '0'..='9' | '_');
    text.len() <= LONGEST_NAME
        && text.starts_with(|first: char| first.is_ascii_lowercase())
        && text.chars().all(is_allowed)
}

/// Splits `stage.NAME.KEY` into NAME and KEY. It gives `None` for a key that does not begin with `stage.`.
pub fn split_stage_key(full_key: &str) -> Result<Option<(&str, &str)>> {
    let Some(rest) = full_key.strip_prefix("stage.") else {
        return Ok(None);
    };
    let Some((stage, key)) = rest.split_once('.') else {
        bail!(
            Key,
            "\"{}\" names no key of the stage; write stage.NAME.KEY, such as stage.bscan.kind",
            abridged_name(full_key)
        );
    };
    if !is_name(stage) {
        bail!(
            Key,
            "\"{}\" cannot be the name of a stage; use up to {LONGEST_NAME} small letters, digits and underscores, \
             beginning with a letter",
            abridged_name(stage)
        );
    }
    Ok(Some((stage, key)))
}
