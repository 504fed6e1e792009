//! Converts errors, verdicts and the outcomes of waits to the statuses of the C ABI.

use super::types::*;
use crate::error::Kind;
use crate::protocol::Verdict;
use crate::ring::Outcome;

/// The status for an error of this kind.
pub fn error_status(kind: Kind) -> i32 {
    match kind {
        Kind::Handle => GPUSTREAM_ERROR_HANDLE,
        Kind::Argument => GPUSTREAM_ERROR_ARGUMENT,
        Kind::State => GPUSTREAM_ERROR_STATE,
        Kind::Key => GPUSTREAM_ERROR_KEY,
        Kind::Value => GPUSTREAM_ERROR_VALUE,
        Kind::Capacity => GPUSTREAM_ERROR_CAPACITY,
        Kind::Memory => GPUSTREAM_ERROR_MEMORY,
        Kind::File => GPUSTREAM_ERROR_FILE,
        Kind::NoDevice => GPUSTREAM_ERROR_NO_DEVICE,
        Kind::Device => GPUSTREAM_ERROR_DEVICE,
        Kind::Overflow => GPUSTREAM_ERROR_OVERFLOW,
        Kind::Library => GPUSTREAM_ERROR_LIBRARY,
        Kind::Card => GPUSTREAM_ERROR_CARD,
        Kind::Limit => GPUSTREAM_ERROR_LIMIT,
        Kind::Hung => GPUSTREAM_ERROR_HUNG,
        Kind::Internal => GPUSTREAM_ERROR_INTERNAL,
    }
}

/// The status for a buffer's verdict.
pub fn verdict_status(verdict: Verdict) -> i32 {
    if verdict == Verdict::Intact {
        GPUSTREAM_OK
    } else {
        GPUSTREAM_TORN
    }
}

/// The status for the outcome of a wait.
pub fn outcome_status<T>(outcome: &Outcome<T>) -> i32 {
    match outcome {
        Outcome::Got(_) => GPUSTREAM_OK,
        Outcome::Timeout => GPUSTREAM_TIMEOUT,
        Outcome::End => GPUSTREAM_END,
        Outcome::Cancelled => GPUSTREAM_CANCELLED,
    }
}
