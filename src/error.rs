//! Errors. Each has a kind, and a text that names the cause, the offending value and the cure.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What went wrong, sorted by what the user can do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A zero, stale or foreign handle.
    Handle,
    /// A null pointer, or an argument out of range.
    Argument,
    /// A call that the stream's state or mode does not allow.
    State,
    /// An unknown key.
    Key,
    /// A value that its key does not take, or settings that contradict each other.
    Value,
    /// The caller's array is too small.
    Capacity,
    /// Not enough memory.
    Memory,
    /// A missing, empty or damaged file.
    File,
    /// The device that was asked for is not there, or cannot do the job.
    NoDevice,
    /// The device failed.
    Device,
    /// The card overflowed under `on_overflow=stop`.
    Overflow,
    /// A vendor library is missing or is the wrong one.
    Library,
    /// The card is missing, is the wrong one, or failed.
    Card,
    /// A documented limit was reached.
    Limit,
    /// A device, a card or a driver call did not answer in time.
    Hung,
    /// A fault in gpustream itself.
    Internal,
}

/// A failure and its explanation.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct Error {
    /// The kind of failure, which decides the status code of the C ABI.
    pub kind: Kind,
    /// The message for the user, with the cause and the cure.
    pub text: String,
}

/// The result of everything that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Builds an [`Error`] from a kind and a format string.
macro_rules! error {
    ($kind:ident, $($text:tt)+) => {
        $crate::error::Error { kind: $crate::error::Kind::$kind, text: format!($($text)+) }
    };
}

/// Returns an [`Error`] from the enclosing function.
macro_rules! bail {
    ($($all:tt)+) => { return Err($crate::error::error!($($all)+)) };
}

pub(crate) use {bail, error};

/// Runs `work`, and turns a panic in it into an error.
pub fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result,
        Err(panic) => Err(error!(
            Internal,
            "a fault in gpustream ({}); close the stream, and please report it",
            panic_message(&*panic)
        )),
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    if let Some(formatted) = panic.downcast_ref::<String>() {
        formatted
    } else if let Some(literal) = panic.downcast_ref::<&str>() {
        literal
    } else {
        "no message"
    }
}
