//! The card's parameter sets, as JSON.
//!
//! A set is fetched, changed and sent back whole. Only keys that it has are changed, and each keeps its JSON type. The
//! set is then fetched again, and every change must have come back exactly. A key is named by its JSON pointer.

use std::ffi::CString;

use serde_json::Value;

use super::acquisition::failure;
use crate::error::{Result, bail, error};
use crate::source::teledyne::card::{CARD_GONE, Card};
use crate::source::teledyne::sdk::UnitPointer;

/// The room for the text of one set. All sets of an ADQ36 together have about 47,000 characters.
const TEXT_BYTES: usize = 1 << 20;
/// The format that the vendor's users ask for.
const INDENTED: i32 = 1;

/// A function of the SDK that writes the text of a set.
type FetchSet = unsafe extern "C" fn(UnitPointer, i32, i32, *mut u8, usize, i32) -> i32;

/// The id of a parameter set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetId {
    Acquisition = 1,
    Transfer = 2,
    Readout = 3,
    Constant = 4,
    SampleSkip = 8,
    TestPattern = 9,
    PeriodicTrigger = 10,
    AnalogFrontEnd = 13,
}

/// A new value for a key.
#[derive(Clone, Copy, Debug)]
enum Change {
    Whole(i64),
    /// The name of an enum's value.
    Name(&'static str),
}

/// One parameter set, with the changes that have been made to it.
pub struct ParameterSet {
    id: SetId,
    json: Value,
    changes: Vec<(String, Change)>,
}

/// The pointer to a `key` of the card's `input`, counted from 0.
pub fn of_input(input: usize, key: &str) -> String {
    format!("/channel/{input}/{key}")
}

// Fetching and sending.
impl ParameterSet {
    /// The set as the card has it now.
    pub fn current(card: &Card, id: SetId) -> Result<ParameterSet> {
        let function = &card.sdk().ADQ_GetParametersString;
        ParameterSet::fetch(card, id, function, "ADQ_GetParametersString")
    }

    /// The set with the SDK's default values.
    pub fn defaults(card: &Card, id: SetId) -> Result<ParameterSet> {
        let function = &card.sdk().ADQ_InitializeParametersString;
        ParameterSet::fetch(card, id, function, "ADQ_InitializeParametersString")
    }

    fn fetch(card: &Card, id: SetId, function: &Result<FetchSet>, name: &str) -> Result<Self> {
        let mut text = vec![0u8; TEXT_BYTES];
        let code = card.call(function, |fetch, unit, number| {
            // SAFETY: the card is open, the gate keeps other calls out, and `text` has the length that the SDK is told.
            unsafe {
                fetch(
                    unit,
                    number,
                    id as i32,
                    text.as_mut_ptr(),
                    text.len(),
                    INDENTED,
                )
            }
        })?;
        if code <= 0 {
            return Err(failure(card, name, code.into(), CARD_GONE));
        }
        let length = text.iter().position(|&byte| byte == 0).unwrap_or(0);
        let json = serde_json::from_slice(&text[..length]).map_err(|cause| {
            error!(
                Card,
                "{name} gave no JSON ({cause}); install a newer ADQ SDK"
            )
        })?;
        Ok(ParameterSet {
            id,
            json,
            changes: Vec::new(),
        })
    }

    /// Sends the set to the card, and checks that each change has come back. An error ends with `cure`.
    pub fn apply(&self, card: &Card, cure: &str) -> Result<()> {
        send(card, &self.json, cure)?;
        let applied = ParameterSet::current(card, self.id)?;
        for (pointer, change) in &self.changes {
            let is_kept = match *change {
                Change::Whole(number) => applied.whole(pointer) == Some(number),
                Change::Name(name) => applied.text(pointer) == Some(name),
            };
            if !is_kept {
                bail!(
                    Card,
                    "the card has changed {pointer} of its {:?} parameters from {} to {}; {cure}",
                    self.id,
                    self.value(pointer),
                    applied.value(pointer)
                );
            }
        }
        Ok(())
    }
}

/// Sends the JSON of any set to the card. An error ends with `cure`.
pub fn send(card: &Card, set: &Value, cure: &str) -> Result<()> {
    let text = CString::new(set.to_string()).expect("JSON has no zero bytes");
    let length = text.count_bytes();
    let code = card.call(&card.sdk().ADQ_SetParametersString, |set, unit, number| {
        // SAFETY: the card is open, the gate keeps other calls out, and `text` has that length and is terminated.
        unsafe { set(unit, number, text.as_ptr(), length) }
    })?;
    if code <= 0 {
        return Err(failure(card, "ADQ_SetParametersString", code.into(), cure));
    }
    Ok(())
}

// Reading and changing keys.
impl ParameterSet {
    /// The value of a key, which is null if the set lacks it.
    pub fn value(&self, pointer: &str) -> &Value {
        self.json.pointer(pointer).unwrap_or(&Value::Null)
    }

    /// Whether the set has this key.
    pub fn has(&self, pointer: &str) -> bool {
        !self.value(pointer).is_null()
    }

    /// The value of a key that has text.
    pub fn text(&self, pointer: &str) -> Option<&str> {
        self.value(pointer).as_str()
    }

    /// The value of a key that has a whole number. The SDK writes 64-bit numbers as text.
    pub fn whole(&self, pointer: &str) -> Option<i64> {
        match self.value(pointer) {
            Value::Number(number) => number.as_i64(),
            Value::String(text) => match text.strip_prefix("0x") {
                // Such text has no sign, so it is the number's 64 bits.
                Some(digits) => u64::from_str_radix(digits, 16).ok().map(u64::cast_signed),
                None => text.parse().ok(),
            },
            _ => None,
        }
    }

    /// Gives a key a whole number. It is an error if the set lacks the key.
    pub fn set_whole(&mut self, pointer: &str, number: i64) -> Result<()> {
        let value = match self.text(pointer) {
            Some(old) if old.starts_with("0x") && number >= 0 => {
                Value::from(format!("{number:#x}"))
            }
            Some(_) => Value::from(number.to_string()),
            None => Value::from(number),
        };
        self.change(pointer, value, Change::Whole(number))
    }

    /// Gives a key a whole number, if the set has that key.
    pub fn set_whole_if_present(&mut self, pointer: &str, number: i64) -> Result<()> {
        if self.has(pointer) {
            self.set_whole(pointer, number)?;
        }
        Ok(())
    }

    /// Gives a key the enum's value that has this `name`. It is an error if the set lacks the key.
    pub fn set_name(&mut self, pointer: &str, name: &'static str) -> Result<()> {
        self.change(pointer, name.into(), Change::Name(name))
    }

    fn change(&mut self, pointer: &str, value: Value, change: Change) -> Result<()> {
        let Some(place) = self.json.pointer_mut(pointer) else {
            bail!(
                Library,
                "this SDK's {:?} parameters lack {pointer}; try another version of the SDK",
                self.id
            );
        };
        *place = value;
        self.changes.retain(|(changed, _)| changed != pointer);
        self.changes.push((pointer.into(), change));
        Ok(())
    }
}
