//! Which keys make up a calibration, and which of its four lists of numbers each one belongs to.

use crate::settings::store::Settings;
use crate::settings::table::Key;

/// The keys that belong to no list, and may also change while streaming.
const OTHER_KEYS: [Key; 4] = [
    Key::Interpolation,
    Key::CalibrationFormat,
    Key::DisplayMinDb,
    Key::DisplayMaxDb,
];

/// Each of these sets of a stage's keys gives one thing, and is replaced as a whole.
const ALTERNATIVES: [&[Key]; 3] = [
    &[Key::Code, Key::CodeFile],
    &[Key::FilterValues, Key::FilterImagValues, Key::FilterFile],
    &[Key::Baseline, Key::BaselineSamples],
];

/// The keys of one list of numbers.
pub(in crate::settings) struct ListKeys {
    pub file: Key,
    pub values: Key,
    pub poly: Key,
    /// The key whose word `given` stands for this list, if there is one.
    pub choice: Option<Key>,
    /// The key that says how the file is stored.
    pub format: Key,
    /// The key that says how to understand the numbers, if there is one.
    pub meaning: Option<Key>,
}

impl ListKeys {
    /// The keys that give the list. Giving one of them replaces them all.
    pub fn sources(&self) -> impl Iterator<Item = Key> + use<> {
        [self.file, self.values, self.poly]
            .into_iter()
            .chain(self.choice)
    }

    /// Whether `settings` give the list in any way.
    pub fn is_given(&self, settings: &Settings) -> bool {
        self.sources().any(|key| settings.given(key).is_some())
    }

    /// Whether `key` gives the list or says how to read it.
    fn contains(&self, key: Key) -> bool {
        self.sources().any(|source| source == key)
            || key == self.format
            || Some(key) == self.meaning
    }
}

/// One of the four lists of numbers in a calibration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListKind {
    /// The background record.
    Background,
    /// The resampling curve.
    Resample,
    /// The window.
    Window,
    /// The phase that is taken off each point.
    Dispersion,
}

impl ListKind {
    pub(super) const ALL: [ListKind; 4] = [
        ListKind::Background,
        ListKind::Resample,
        ListKind::Window,
        ListKind::Dispersion,
    ];

    pub(in crate::settings) fn keys(self) -> ListKeys {
        match self {
            ListKind::Background => ListKeys {
                file: Key::BackgroundFile,
                values: Key::BackgroundValues,
                poly: Key::BackgroundPoly,
                choice: Some(Key::Background),
                format: Key::BackgroundFormat,
                meaning: Some(Key::BackgroundZero),
            },
            ListKind::Resample => ListKeys {
                file: Key::ResampleFile,
                values: Key::ResampleValues,
                poly: Key::ResamplePoly,
                choice: None,
                format: Key::ResampleFormat,
                meaning: Some(Key::ResampleMeaning),
            },
            ListKind::Window => ListKeys {
                file: Key::WindowFile,
                values: Key::WindowValues,
                poly: Key::WindowPoly,
                choice: Some(Key::Window),
                format: Key::WindowFormat,
                meaning: None,
            },
            ListKind::Dispersion => ListKeys {
                file: Key::DispersionFile,
                values: Key::DispersionValues,
                poly: Key::DispersionPoly,
                choice: None,
                format: Key::DispersionFormat,
                meaning: None,
            },
        }
    }
}

/// Whether a key of the stream is part of the calibration of `process=spectrum`.
pub fn may_change(key: Key) -> bool {
    OTHER_KEYS.contains(&key) || ListKind::ALL.iter().any(|list| list.keys().contains(key))
}

/// Whether `settings` give the list that `key` belongs to, so that another list's value for `key` would not suit it.
pub fn gives_list_of(settings: &Settings, key: Key) -> bool {
    ListKind::ALL
        .map(ListKind::keys)
        .iter()
        .any(|list| list.contains(key) && list.is_given(settings))
}

/// Whether two keys are ways to give the same thing, so that a new value of one takes the place of the other.
pub fn are_alternatives(first: Key, second: Key) -> bool {
    let has_both = |keys: &[Key]| keys.contains(&first) && keys.contains(&second);
    let gives_same_list = |list: ListKeys| {
        list.sources().any(|key| key == first) && list.sources().any(|key| key == second)
    };
    ALTERNATIVES.into_iter().any(has_both)
        || ListKind::ALL
            .map(ListKind::keys)
            .into_iter()
            .any(gives_same_list)
}
