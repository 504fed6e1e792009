//! `Value`: the value of a setting or a counter, and its conversions from and to text, JSON and numbers.

use std::fmt;
use std::sync::Arc;

use crate::error::{Result, bail, error};

/// The most numbers that an array may have.
const LONGEST_ARRAY: usize = 1 << 24;
/// The most characters of a value that an error repeats.
pub(super) const LONGEST_QUOTE: usize = 200;

/// The most numbers of an array that are written out as text. A longer array is described by its length.
const LONGEST_DISPLAYED_ARRAY: usize = 16;
/// A double holds every whole number up to this one exactly.
const LARGEST_EXACT_INTEGER: f64 = (1u64 << 53) as f64;

/// The value of a setting or a counter.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A whole number.
    Int(i64),
    /// Any number.
    Real(f64),
    /// A word, a path or free text.
    Text(String),
    /// An array of numbers, which may be empty.
    Array(Arc<Vec<f64>>),
    /// A constant of the C ABI. It reads as its number, and as text it reads as its name.
    Named(i64, &'static str),
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Value::Int(number) => number.fmt(out),
            Value::Real(number) if *number == f64::INFINITY => out.write_str("max"),
            Value::Real(number) => number.fmt(out),
            Value::Text(text) => text.fmt(out),
            Value::Named(_, name) => name.fmt(out),
            Value::Array(numbers) if numbers.len() > LONGEST_DISPLAYED_ARRAY => {
                write!(out, "an array of {} numbers", numbers.len())
            }
            Value::Array(numbers) => write!(out, "{numbers:?}"),
        }
    }
}

impl serde::Serialize for Value {
    fn serialize<S: serde::Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        match self {
            Value::Int(number) => number.serialize(out),
            Value::Real(number) if number.is_finite() => number.serialize(out),
            Value::Array(numbers) => numbers.as_slice().serialize(out),
            other => out.collect_str(other),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::Text(text.into())
    }
}

impl From<u64> for Value {
    fn from(count: u64) -> Value {
        Value::Int(count.cast_signed())
    }
}

/// An empty array with room for `count` numbers. A count that no key takes is an error, and so is a lack of memory.
fn array_with_room(count: usize) -> Result<Vec<f64>> {
    if count > LONGEST_ARRAY {
        bail!(
            Value,
            "an array of {count} numbers is too long; no key takes more than {LONGEST_ARRAY}"
        );
    }
    let mut array = Vec::new();
    if array.try_reserve_exact(count).is_err() {
        bail!(
            Memory,
            "there is not enough memory for an array of {count} numbers; free some, or give fewer"
        );
    }
    Ok(array)
}

impl Value {
    /// A copy of `numbers`. A single number becomes a plain number, because MATLAB cannot tell the two apart.
    pub fn from_numbers(numbers: &[f64]) -> Result<Value> {
        if let [number] = *numbers {
            return Ok(Value::Real(number));
        }
        let mut array = array_with_room(numbers.len())?;
        array.extend_from_slice(numbers);
        Ok(Value::Array(Arc::new(array)))
    }

    /// Parses `text` as an array. Returns `None` if it has anything but finite numbers, and an error if it has too many.
    pub fn parse_numbers(text: &str) -> Result<Option<Value>> {
        let words = text
            .trim()
            .split([',', ' ', '[', ']'])
            .filter(|word| !word.is_empty());
        let mut array = array_with_room(words.clone().count())?;
        for word in words {
            match word.parse::<f64>() {
                Ok(number) if number.is_finite() => array.push(number),
                _ => return Ok(None),
            }
        }
        Ok(Some(Value::Array(Arc::new(array))))
    }

    /// The value as text, cut short if it is too long for an error to repeat.
    pub fn abridged(&self) -> String {
        match self {
            Value::Text(text) if text.chars().nth(LONGEST_QUOTE).is_some() => {
                format!("{text:.LONGEST_QUOTE$}...")
            }
            _ => self.to_string(),
        }
    }

    /// Converts the value to the form in which a key of `Type::Numbers` stores it: an array of finite numbers, or empty
    /// text if there are no numbers. Returns `None` for any other value.
    pub(super) fn as_numbers(&self) -> Option<Value> {
        let numbers = match self {
            Value::Array(numbers) => numbers.clone(),
            Value::Int(_) | Value::Real(_) | Value::Named(..) => Arc::new(vec![self.real()?]),
            Value::Text(text) => match Value::parse_numbers(text) {
                Ok(Some(Value::Array(numbers))) => numbers,
                _ => return None,
            },
        };
        if numbers.is_empty() {
            return Some(Value::from(""));
        }
        let all_finite = numbers.iter().all(|number| number.is_finite());
        all_finite.then_some(Value::Array(numbers))
    }

    /// The value as JSON. A number that is not finite becomes text.
    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!(self)
    }

    /// Reads a JSON number, string or array of numbers.
    pub fn from_json(json: &str) -> Result<Value> {
        let parsed = match json.as_bytes().first() {
            Some(b'[') if json.matches(',').count() >= LONGEST_ARRAY => {
                bail!(
                    Value,
                    "an array is too long; no key takes more than {} numbers",
                    LONGEST_ARRAY
                )
            }
            Some(b'[') => serde_json::from_str(json).map(|numbers| Value::Array(Arc::new(numbers))),
            Some(b'"') => serde_json::from_str(json).map(Value::Text),
            _ => serde_json::from_str(json).map(Value::Real),
        };
        parsed.map_err(|cause| error!(Value, "{cause}"))
    }

    /// The value as a number, if it is one, or is text that spells a finite one.
    pub fn real(&self) -> Option<f64> {
        match self {
            Value::Int(number) | Value::Named(number, _) => Some(*number as f64),
            Value::Real(number) => Some(*number),
            Value::Text(text) => {
                let number: f64 = text.trim().parse().ok()?;
                number.is_finite().then_some(number)
            }
            Value::Array(_) => None,
        }
    }

    /// The value as a whole number, if it is or spells one. `2048.0` and `1e6` count, because MATLAB has only doubles.
    pub fn int(&self) -> Option<i64> {
        if let Value::Int(number) = self {
            return Some(*number);
        }
        let number = self.real()?;
        let is_whole = number.fract() == 0.0 && number.abs() <= LARGEST_EXACT_INTEGER;
        is_whole.then_some(number as i64)
    }
}
