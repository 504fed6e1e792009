//! The application's ways into a source: pushing samples, and borrowing the card.

use std::ffi::c_void;

use super::guard::{outcome_status, with_stream};
use super::pointers::{Out, array};
use super::types::*;
use crate::error::Result;
use crate::os::Deadline;
use crate::source::external::Samples;

unsafe fn push<'a>(
    stream: u64,
    timeout_ms: u32,
    taken: *mut u64,
    samples: impl FnOnce() -> Result<Samples<'a>>,
) -> i32 {
    with_stream(stream, |stream| {
        // SAFETY: the module's rule.
        let (out, mut taken) = (unsafe { Out::new(taken, "taken") }?, 0);
        let outcome = samples()
            .and_then(|samples| stream.push(samples, Deadline::from_ms(timeout_ms), &mut taken));
        out.put(taken as u64);
        Ok(outcome_status(outcome?, |()| GPUSTREAM_OK))
    })
}

fn going_on(open: bool) -> i32 {
    if open { GPUSTREAM_OK } else { GPUSTREAM_END }
}

/// For `source=external`: copies in `count` 16-bit samples, any number, with the channels alternating. Whatever the
/// status, `taken` says how many went in; after `GPUSTREAM_TIMEOUT`, push the rest again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_external_push(
    stream: u64,
    samples: *const i16,
    count: u64,
    timeout_ms: u32,
    taken: *mut u64,
) -> i32 {
    // SAFETY: the module's rule.
    unsafe {
        push(stream, timeout_ms, taken, || {
            array(samples, count, "samples").map(Samples::Interleaved)
        })
    }
}

/// The same from an array for each of two channels. `count` and `taken` are for each channel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_external_push_planar(
    stream: u64,
    a: *const i16,
    b: *const i16,
    count: u64,
    timeout_ms: u32,
    taken: *mut u64,
) -> i32 {
    // SAFETY: the module's rule.
    unsafe {
        push(stream, timeout_ms, taken, || {
            Ok(Samples::Planar(
                array(a, count, "a")?,
                array(b, count, "b")?,
            ))
        })
    }
}

/// Lends you pinned host memory to fill, which saves the copy: the address of what is left of the present buffer,
/// and its capacity in samples. It is yours until you commit it or close the stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_external_lend(
    stream: u64,
    timeout_ms: u32,
    address: *mut u64,
    capacity: *mut u64,
) -> i32 {
    with_stream(stream, |stream| {
        // SAFETY: the module's rule.
        let (address, capacity) = unsafe {
            (
                Out::new(address, "address")?,
                Out::new(capacity, "capacity")?,
            )
        };
        Ok(outcome_status(
            stream.lend(Deadline::from_ms(timeout_ms))?,
            |lent| address.put(lent.0) | capacity.put(lent.1 as u64),
        ))
    })
}

/// Gives back what was lent, with `count` samples in it. `GPUSTREAM_END`: the run had ended, so they were not taken.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_external_commit(stream: u64, count: u64) -> i32 {
    with_stream(stream, |stream| {
        stream
            .commit(count.try_into().unwrap_or(usize::MAX))
            .map(going_on)
    })
}

/// Says that your digitizer has lost samples here. A partial buffer goes out with its incomplete lines invalid,
/// and the next push begins a new epoch.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_external_overflow(stream: u64) -> i32 {
    with_stream(stream, |stream| stream.report(true).map(going_on))
}

/// Says that no more samples will come. A partial buffer goes out with its incomplete lines invalid.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_external_end(stream: u64) -> i32 {
    with_stream(stream, |stream| stream.report(false).map(|_| GPUSTREAM_OK))
}

/// For `source=adq7`: keeps the engine off the SDK, and gives you the card for calls of your own. The engine
/// waits meanwhile, so unlock within a buffer's period or lose buffers. A start or a stop needs the card, and gives
/// `GPUSTREAM_ERROR_HUNG` if it stays locked for `watchdog_ms`; the card then stops at the unlock. Any thread may unlock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_card_lock(
    stream: u64,
    timeout_ms: u32,
    control_unit: *mut *mut c_void,
    adq_num: *mut i32,
) -> i32 {
    with_stream(stream, |stream| {
        // SAFETY: the module's rule.
        let (unit, number) = unsafe {
            (
                Out::new(control_unit, "control_unit")?,
                Out::new(adq_num, "adq_num")?,
            )
        };
        Ok(outcome_status(
            stream.lock_card(Deadline::from_ms(timeout_ms))?,
            |card| unit.put(card.unit as _) | number.put(card.number),
        ))
    })
}

/// Gives the card back to the engine.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_card_unlock(stream: u64) -> i32 {
    with_stream(stream, |stream| stream.unlock_card().map(|()| GPUSTREAM_OK))
}
