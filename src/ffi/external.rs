//! The application's ways into a source: pushing samples, and borrowing the card.

use std::ffi::c_void;

use super::guard::{outcome_status, with_stream};
use super::pointers::{Out, array};
use super::types::*;
use crate::error::Result;
use crate::os::Deadline;
use crate::source::external::Samples;
use crate::stream::{Pusher, lock_card, unlock_card};

unsafe fn push<'a>(
    stream: u64,
    timeout_ms: u32,
    taken: *mut u64,
    samples: impl FnOnce() -> Result<Samples<'a>>,
) -> i32 {
    with_stream(stream, |stream| {
        // SAFETY: the module's rule.
        let (out, mut taken) = (unsafe { Out::new(taken, "taken") }?, 0);
        let outcome = samples().and_then(|samples| {
            Pusher::new(stream)?.push(samples, Deadline::from_ms(timeout_ms), &mut taken)
        });
        out.put(taken as u64);
        Ok(outcome_status(outcome?, |()| GPUSTREAM_OK))
    })
}

fn going_on(open: bool) -> i32 {
    if open { GPUSTREAM_OK } else { GPUSTREAM_END }
}

/// For `source=external`: copies `count` 16-bit samples from your array into the stream. `count` may be any number,
/// and two channels are interleaved. Whatever the status, `taken` receives the number of samples that were copied.
/// Blocks for up to `timeout_ms` while the stream has no room. After `GPUSTREAM_TIMEOUT`, push the remaining samples
/// again.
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

/// For `source=external` with two channels: copies `count` 16-bit samples from each of your arrays `a` and `b` into
/// the stream. Whatever the status, `taken` receives the number of samples that were copied from each array.
/// Blocks for up to `timeout_ms` while the stream has no room. After `GPUSTREAM_TIMEOUT`, push the remaining samples
/// again.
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

/// For `source=external`: lends you pinned host memory to fill, which saves the copy that a push makes. `address`
/// receives the start of the unfilled part of the current buffer, and `capacity` its length in samples. The stream
/// owns the memory. You may write to it until you call `gpustream_external_commit` or close the stream.
/// Blocks for up to `timeout_ms` while the stream has no room.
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
            Pusher::new(stream)?.lend(Deadline::from_ms(timeout_ms))?,
            |lent| address.put(lent.0) | capacity.put(lent.1 as u64),
        ))
    })
}

/// Gives back the memory from `gpustream_external_lend`, with `count` samples written at its start. It returns
/// `GPUSTREAM_END` if the run had already ended, in which case the samples are not used.
/// Does not block.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_external_commit(stream: u64, count: u64) -> i32 {
    with_stream(stream, |stream| {
        Pusher::new(stream)?
            .commit(count.try_into().unwrap_or(usize::MAX))
            .map(going_on)
    })
}

/// For `source=external`: reports that your digitizer has lost samples at this point. A partly filled buffer is
/// delivered with its incomplete lines invalid, and the next push begins a new epoch. It returns `GPUSTREAM_END` if
/// the run had already ended.
/// Does not block.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_external_overflow(stream: u64) -> i32 {
    with_stream(stream, |stream| {
        Pusher::new(stream)?.report(true).map(going_on)
    })
}

/// For `source=external`: reports that no more samples will come, which ends the run. A partly filled buffer is
/// delivered with its incomplete lines invalid.
/// Does not block.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_external_end(stream: u64) -> i32 {
    with_stream(stream, |stream| {
        Pusher::new(stream)?.report(false).map(|_| GPUSTREAM_OK)
    })
}

/// For `source=adq7`: stops the acquisition thread from calling the vendor's SDK, and gives you the `control_unit`
/// and `adq_num` for SDK calls of your own. You have the card until any thread calls `gpustream_card_unlock`. The
/// acquisition thread waits meanwhile, so unlock within one buffer period, or buffers are lost. A start or a stop
/// needs the card, and returns `GPUSTREAM_ERROR_HUNG` if it stays locked for `watchdog_ms`. The card then stops when
/// you unlock it.
/// Blocks for up to `timeout_ms`, and then returns `GPUSTREAM_TIMEOUT`.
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
            lock_card(stream, Deadline::from_ms(timeout_ms))?,
            |card| unit.put(card.unit as _) | number.put(card.number),
        ))
    })
}

/// Gives the card back to the acquisition thread after `gpustream_card_lock`. Any thread may call it.
/// Does not block.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_card_unlock(stream: u64) -> i32 {
    with_stream(stream, |stream| unlock_card(stream).map(|()| GPUSTREAM_OK))
}
