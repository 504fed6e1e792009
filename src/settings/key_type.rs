//! `Type`: which values a key takes, and the check of a value against that.

use std::fmt;

use super::value::{LONGEST_QUOTE, Value};

/// The kinds of device, as the key `device` spells them.
const DEVICES: [&str; 4] = ["auto", "host", "cuda", "opencl"];

/// The kind and the range of the values that a key takes.
#[derive(Clone, Copy, Debug)]
pub enum Type {
    /// A whole number from the first limit to the second, inclusive. `Int(0, 1)` also takes `true` and `false`.
    Int(i64, i64),
    /// Any number from the first limit to the second, inclusive.
    Real(f64, f64),
    /// One of these words.
    Choice(&'static [&'static str]),
    /// Any text.
    Text,
    /// The path of a file. In a TOML file it is relative to that file.
    Path,
    /// Numbers: an array, or text with commas or spaces between them.
    Numbers,
    /// A rate in bytes a second, or 0, or `max`.
    Rate,
    /// A kind of device, optionally followed by `:N` to pick one device of that kind.
    Device,
}

impl Type {
    /// Converts `value` to the form in which a key of this type stores it. Returns `None` if the type does not allow it.
    pub fn admit(self, value: &Value) -> Option<Value> {
        let word = as_word(value);
        match self {
            Type::Numbers => value.as_numbers(),
            _ if matches!(value, Value::Array(_)) => None,
            Type::Int(0, 1) if word == "true" => Some(Value::Int(1)),
            Type::Int(0, 1) if word == "false" => Some(Value::Int(0)),
            Type::Int(min, max) => {
                let number = value.int()?;
                (min..=max).contains(&number).then_some(Value::Int(number))
            }
            Type::Real(min, max) => {
                let number = value.real()?;
                (min..=max).contains(&number).then_some(Value::Real(number))
            }
            Type::Choice(words) => words.contains(&word.as_str()).then_some(Value::Text(word)),
            Type::Text | Type::Path => Some(Value::Text(value.to_string())),
            Type::Rate if word == "max" => Some(Value::Real(f64::INFINITY)),
            Type::Rate => {
                let rate = value.real()?;
                (rate == 0.0 || rate >= 1.0).then_some(Value::Real(rate))
            }
            Type::Device => is_device_name(&word).then_some(Value::Text(word)),
        }
    }
}

/// The form in which a value is compared with the words that a key takes: trimmed, and in lower case.
fn as_word(value: &Value) -> String {
    let Value::Text(text) = value else {
        return value.to_string();
    };
    // Long text is cut, so that it is not copied whole. No word that a key takes is that long.
    let start = format!("{:.LONGEST_QUOTE$}", text.trim());
    start.to_ascii_lowercase()
}

/// Whether `word` is a kind of device, such as `cuda`, or one device of a kind, such as `cuda:1`.
fn is_device_name(word: &str) -> bool {
    match word.split_once(':') {
        None => DEVICES.contains(&word),
        Some(("auto", _)) => false,
        Some((kind, number)) => DEVICES.contains(&kind) && number.parse::<u16>().is_ok(),
    }
}

/// A limit of a range as text, with an exponent if it is large.
fn format_limit(limit: f64) -> String {
    if limit.abs() < 1e6 {
        limit.to_string()
    } else {
        format!("{limit:e}")
    }
}

/// Describes the values that the type takes, for errors and help texts.
impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Int(0, 1) => write!(out, "0 or 1"),
            Type::Int(min, max) => write!(out, "a whole number from {min} to {max}"),
            Type::Real(min, max) => write!(
                out,
                "a number from {} to {}",
                format_limit(*min),
                format_limit(*max)
            ),
            Type::Choice(words) => write!(out, "one of {}", words.join(", ")),
            Type::Text => write!(out, "text"),
            Type::Numbers => write!(out, "finite numbers"),
            Type::Path => write!(out, "a path"),
            Type::Rate => write!(out, "a number such as 7e9, or 0, or max"),
            Type::Device => write!(
                out,
                "one of {}; cuda:N or opencl:N picks one",
                DEVICES.join(", ")
            ),
        }
    }
}
