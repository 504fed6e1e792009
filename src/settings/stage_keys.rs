//! The checked keys of one stage, and how a change while streaming is merged into them.

use std::collections::BTreeMap;

use super::lookup::{abridged_name, find_for_stage, nearest};
use super::stage_texts::{GivenKeys, PROCESS_STAGE};
use super::store::Settings;
use super::table::{ALL_KEYS, Key, SETTINGS};
use super::typed::{ListKind, are_alternatives, may_change};
use super::value::Value;
use crate::error::{Result, bail};

/// The keys that every stage takes.
const COMMON_KEYS: [Key; 3] = [Key::Kind, Key::Input, Key::Keep];
/// The keys that say which stages there are, and how they are connected.
const STRUCTURAL_KEYS: [Key; 4] = [Key::Kind, Key::Input, Key::SecondInput, Key::Keep];

/// Which keys a kind of stage takes, besides `kind`, `input` and `keep`.
#[derive(Clone, Copy, Debug)]
pub struct KindKeys {
    /// The keys of the table that it takes.
    pub keys: &'static [Key],
    /// Whether it takes the name of any axis as a key.
    pub takes_axes: bool,
}

impl KindKeys {
    /// Every key of the table that the kind takes.
    pub fn all(self) -> impl Iterator<Item = Key> {
        COMMON_KEYS.into_iter().chain(self.keys.iter().copied())
    }

    /// The key that the user spells as `name`, if the kind takes it.
    pub fn find(self, name: &str) -> Option<Key> {
        self.all().find(|key| key.name() == name)
    }
}

/// The keys of one stage.
#[derive(Clone, Debug)]
pub struct StageKeys {
    kind: KindKeys,
    values: Settings,
    /// The text that was given for each key that is not in the table, and so must be the name of an axis.
    axes: BTreeMap<String, String>,
    /// Whether `background_zero` comes from the user. Otherwise it is worked out anew for each new background.
    user_gave_zero: bool,
}

impl StageKeys {
    /// Checks each of the `given` keys against the stage's `kind` and against the key's type.
    pub fn new(kind: KindKeys, given: &GivenKeys) -> Result<StageKeys> {
        let mut values = Settings::default();
        let mut axes = BTreeMap::new();
        for (name, value) in given {
            if let Some(key) = kind.find(name) {
                values.set_key(key, value.clone())?;
            } else if kind.takes_axes {
                axes.insert(name.clone(), value.abridged());
            } else {
                let remark = match find_for_stage(name) {
                    Some(_) => "this kind takes",
                    None => "there is",
                };
                bail!(
                    Key,
                    "{remark} no key \"{}\"; the nearest is \"{}\"",
                    abridged_name(name),
                    nearest(name, kind.all().map(Key::name))
                );
            }
        }
        Ok(StageKeys {
            kind,
            user_gave_zero: values.given(Key::BackgroundZero).is_some(),
            values,
            axes,
        })
    }

    /// The keys of the stage that `process` sets, as if each had been given as `stage.result.KEY`. Those that really
    /// were given so take precedence over the stream's own.
    pub fn given_for_process(kind: KindKeys, settings: &Settings) -> GivenKeys {
        let mut given = settings
            .stages
            .of(PROCESS_STAGE)
            .cloned()
            .unwrap_or_default();
        for &key in kind.keys {
            if let Some(value) = settings.given(key) {
                given
                    .entry(key.name().into())
                    .or_insert_with(|| value.clone());
            }
        }
        given
    }

    /// The values of the keys of the table.
    pub fn values(&self) -> &Settings {
        &self.values
    }

    /// The values of the keys of the table, for a stage that fills in those that were left open.
    pub fn values_mut(&mut self) -> &mut Settings {
        &mut self.values
    }

    /// Each key that must be the name of an axis, with its text.
    pub fn axes(&self) -> &BTreeMap<String, String> {
        &self.axes
    }

    /// The value of the key that the user spells as `name`, if the stage has such a key.
    pub fn get(&self, name: &str) -> Option<Value> {
        match self.kind.find(name) {
            Some(key) => Some(self.values.get(key)),
            None => self.axes.get(name).map(|text| Value::from(text.as_str())),
        }
    }

    /// Merges `changes` into these keys. A list that `changes` give in any way replaces that list whole.
    pub fn merge(&mut self, changes: &StageKeys) -> Result<()> {
        let is_changed = |key: &Key| changes.values.given(*key).is_some();
        for key in STRUCTURAL_KEYS.into_iter().filter(is_changed) {
            if changes.values.get(key) != self.values.get(key) {
                bail!(
                    Value,
                    "{} cannot change while the stream is open; open a new stream",
                    key.name()
                );
            }
        }
        self.user_gave_zero |= changes.user_gave_zero;
        if !self.user_gave_zero && ListKind::Background.keys().is_given(&changes.values) {
            // This clears the zero that was worked out for the old background.
            self.values.copy(Key::BackgroundZero, &changes.values);
        }
        for changed in self.kind.all().filter(is_changed) {
            for key in self.kind.all() {
                if key == changed || are_alternatives(key, changed) {
                    self.values.copy(key, &changes.values);
                }
            }
        }
        self.axes.extend(changes.axes.clone());
        Ok(())
    }

    /// The keys in the form in which a user gives them.
    pub fn to_given(&self) -> GivenKeys {
        let mut given = GivenKeys::new();
        for setting in ALL_KEYS {
            if let Some(value) = self.values.given(setting.key) {
                given.insert(setting.name.into(), value.clone());
            }
        }
        for (axis, text) in &self.axes {
            given.insert(axis.clone(), text.as_str().into());
        }
        given
    }

    /// Stores these keys in `settings` as those of `process`. A key is stored as the stream's own where a recording
    /// keeps it so for each calibration, and otherwise as `stage.result.KEY` if it differs from the stream's own.
    pub fn store_as_process(&self, settings: &mut Settings) {
        let mut given = self.to_given();
        for setting in SETTINGS {
            if self.kind.keys.contains(&setting.key) && may_change(setting.key) {
                settings.copy(setting.key, &self.values);
            }
        }
        for key in self.kind.keys {
            if settings.get(*key) == self.values.get(*key) {
                given.remove(key.name());
            }
        }
        settings.stages.replace(PROCESS_STAGE, given);
    }
}
