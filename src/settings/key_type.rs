//! `Type`: which values a key takes, and the check of a value against that.

use std::fmt;

use super::value::{LONGEST_QUOTE, Value};

/// The kinds of device, as the key `device` spells them.
const DEVICES: [&str; 4] = ["auto", "host", "cuda", "opencl"];

/// The values that a key takes.
#[derive(Clone, Copy, Debug)]
pub enum Type {
    /// A whole number between these two.
    Int(i64, i64),
    /// A number between these two.
    Real(f64, f64),
    /// One of these words.
    Choice(&'static [&'static str]),
    /// Any text.
    Text,
    /// The path of a file. In a TOML file it is relative to that file.
    Path,
    /// Numbers: an array, or text with commas or spaces between them.
    Numbers,
    /// Bytes a second, or `max`.
    Rate,
    /// A kind of device, and perhaps `:N`.
    Device,
}

impl Type {
    /// `value` as this type stores it, if it is allowed.
    pub fn admit(self, value: &Value) -> Option<Value> {
        // No word that a key takes is long enough to be cut.
        let word = match value {
            Value::Text(text) => format!("{:.LONGEST_QUOTE$}", text.trim()).to_ascii_lowercase(),
            _ => value.to_string(),
        };
        match self {
            Type::Numbers => value.as_numbers(),
            _ if matches!(value, Value::Array(_)) => None,
            Type::Int(0, 1) if matches!(&*word, "true" | "false") => {
                Some(Value::Int((word == "true").into()))
            }
            Type::Int(min, max) => value
                .int()
                .filter(|number| (min..=max).contains(number))
                .map(Value::Int),
            Type::Real(min, max) => value
                .real()
                .filter(|number| (min..=max).contains(number))
                .map(Value::Real),
            Type::Choice(words) => words.contains(&&*word).then_some(Value::Text(word)),
            Type::Text | Type::Path => Some(Value::Text(value.to_string())),
            Type::Rate if word == "max" => Some(Value::Real(f64::INFINITY)),
            Type::Rate => value
                .real()
                .filter(|&rate| rate == 0.0 || rate >= 1.0)
                .map(Value::Real),
            Type::Device => {
                let (kind, number) = word.split_once(':').unwrap_or((&word, "0"));
                let known = DEVICES.contains(&kind)
                    && number.parse::<u16>().is_ok()
                    && !word.starts_with("auto:");
                known.then_some(Value::Text(word))
            }
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let short = |number: f64| {
            if number.abs() < 1e6 {
                number.to_string()
            } else {
                format!("{number:e}")
            }
        };
        match self {
            Type::Int(0, 1) => write!(out, "0 or 1"),
            Type::Int(min, max) => write!(out, "a whole number from {min} to {max}"),
            Type::Real(min, max) => write!(out, "a number from {} to {}", short(*min), short(*max)),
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
