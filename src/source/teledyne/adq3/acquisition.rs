//! The calls that both routes of the ADQ3 series share: the start, the stop and the overflow flag.

use crate::error::{Error, Result};
use crate::source::teledyne::card::{CARD_GONE, Card, call_sdk};
use crate::source::teledyne::sdk::StatusRoom;

/// The code of a wait that has brought nothing.
pub const TIMED_OUT: i64 = -2;
/// The code of a stop that has ended a running acquisition.
const INTERRUPTED: i32 = -5;
/// The id of `struct ADQOverflowStatus`, whose first word is the flag.
const OVERFLOW_STATUS: i32 = 1;

/// The error for a `function` that has just given this negative `code`.
pub fn failure(card: &Card, function: &str, code: i64, cure: &str) -> Error {
    let meaning = match code {
        -1 => "invalid",
        -2 => "timeout",
        -3 => "overflow",
        -4 => "not ready",
        -5 => "interrupted",
        -6 => "I/O error",
        -7 => "external error",
        -8 => "unsupported",
        -9 => "internal error",
        _ => "unknown",
    };
    card.failure(&format!("{function} gave {code}, \"{meaning}\""), cure)
}

/// Refuses any `code` but 0 of a `function` that has no reason to fail.
pub fn check_code(card: &Card, function: &str, code: i32) -> Result<()> {
    if code != 0 {
        return Err(failure(card, function, code.into(), CARD_GONE));
    }
    Ok(())
}

/// Arms the card.
pub fn start(card: &Card) -> Result<()> {
    let code = call_sdk!(card, ADQ_StartDataAcquisition())?;
    if code != 0 {
        let cure = "check the card's parameters, try a lower adq_transfer_bytes, and run `gpustream check`";
        return Err(failure(card, "ADQ_StartDataAcquisition", code.into(), cure));
    }
    Ok(())
}

/// Stops the card.
pub fn stop(card: &Card) -> Result<()> {
    match call_sdk!(card, ADQ_StopDataAcquisition())? {
        INTERRUPTED => Ok(()),
        code => check_code(card, "ADQ_StopDataAcquisition", code),
    }
}

/// Whether the card has overflowed.
pub fn overflowed(card: &Card) -> Result<bool> {
    let mut status = StatusRoom::EMPTY;
    let size = call_sdk!(card, ADQ_GetStatus(OVERFLOW_STATUS, &mut status))?;
    if size <= 0 {
        return Err(failure(card, "ADQ_GetStatus", size.into(), CARD_GONE));
    }
    Ok(status.0[0] != 0)
}
