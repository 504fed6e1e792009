//! Exports through which the application supplies the samples of `source=external`.

use super::guard::with_stream;
use super::pointers::{Out, input_array};
use super::status::outcome_status;
use super::types::{GPUSTREAM_END, GPUSTREAM_OK};
use crate::error::Result;
use crate::os::Deadline;
use crate::ring::Outcome;
use crate::source::external::Samples;
use crate::stream::{Pusher, Stream};

/// Pushes `samples`, and writes to `taken` how many were copied. It does so whatever the status, even if `samples` is
/// the error for an array that was refused.
fn push(
    stream: &Stream,
    samples: Result<Samples>,
    timeout_ms: u32,
    taken: &Out<u64>,
) -> Result<i32> {
    let mut count = 0;
    let outcome = samples.and_then(|samples| {
        let pusher = Pusher::new(stream)?;
        pusher.push(samples, Deadline::from_ms(timeout_ms), &mut count)
    });
    taken.put(count as u64);
    Ok(outcome_status(&outcome?))
}

/// The status of a call that has an effect only while the run goes on.
fn run_status(is_running: bool) -> i32 {
    if is_running {
        GPUSTREAM_OK
    } else {
        GPUSTREAM_END
    }
}

/// For `source=external`: copies `count` 16-bit samples from your array into the stream. `count` may be any number,
/// and the channels are interleaved. Whatever the status, `taken` receives the number of samples that were copied.
/// From pinned memory (see `gpustream_pinned_alloc`), they go straight to the device.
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
    with_stream(stream, |stream| {
        // SAFETY: the caller passes null or the address of a writable `u64` as `taken`.
        let taken = unsafe { Out::new(taken, "taken") }?;
        // SAFETY: the caller passes null or an array of `count` samples, which are copied before this call returns.
        let samples = unsafe { input_array(samples, count, "samples") };
        push(
            stream,
            samples.map(Samples::Interleaved),
            timeout_ms,
            &taken,
        )
    })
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
    with_stream(stream, |stream| {
        // SAFETY: the caller passes null or the address of a writable `u64` as `taken`.
        let taken = unsafe { Out::new(taken, "taken") }?;
        // SAFETY: the caller passes null or `count` samples of channel A, which are copied before this call returns.
        let a = unsafe { input_array(a, count, "a") };
        // SAFETY: the caller passes null or `count` samples of channel B, which are copied before this call returns.
        let b = unsafe { input_array(b, count, "b") };
        let samples = a.and_then(|a| Ok(Samples::Planar(a, b?)));
        push(stream, samples, timeout_ms, &taken)
    })
}

/// For `source=external`: lends you pinned host memory to fill, which saves the copy that a push makes. `address`
/// receives its start, and `capacity` its length in samples. It is the unfilled part of the current buffer, or a whole
/// buffer if that one has had a push from pinned memory. Each further call lends one more whole buffer, so that you can
/// post them to your digitizer. There can be `external_buffers` loans, or one less while a buffer is partly filled. The
/// stream owns the memory. You may write to it until you give it back with `gpustream_external_commit`, or close the
/// stream.
/// Blocks for up to `timeout_ms` while the stream has no room.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_external_lend(
    stream: u64,
    timeout_ms: u32,
    address: *mut u64,
    capacity: *mut u64,
) -> i32 {
    with_stream(stream, |stream| {
        // SAFETY: the caller passes null or the address of a writable `u64` as `address`.
        let address = unsafe { Out::new(address, "address") }?;
        // SAFETY: the caller passes null or the address of a writable `u64` as `capacity`.
        let capacity = unsafe { Out::new(capacity, "capacity") }?;
        let outcome = Pusher::new(stream)?.lend(Deadline::from_ms(timeout_ms))?;
        if let Outcome::Got((lent_address, lent_samples)) = outcome {
            address.put(lent_address);
            capacity.put(lent_samples as u64);
        }
        Ok(outcome_status(&outcome))
    })
}

/// Gives back the oldest memory that you have from `gpustream_external_lend`, with `count` samples written at its
/// start. They follow the samples before them without a gap. It returns `GPUSTREAM_END` if the run had already ended,
/// in which case the samples are not used.
/// Does not block, unless another thread is pushing.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_external_commit(stream: u64, count: u64) -> i32 {
    with_stream(stream, |stream| {
        let count = usize::try_from(count).unwrap_or(usize::MAX);
        Pusher::new(stream)?.commit(count).map(run_status)
    })
}

/// For `source=external`: reports that your digitizer has lost samples at this point. A partly filled buffer is
/// delivered with its incomplete lines invalid, and the next push begins a new epoch. It returns `GPUSTREAM_END` if
/// the run had already ended.
/// Does not block.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_external_overflow(stream: u64) -> i32 {
    with_stream(stream, |stream| {
        Pusher::new(stream)?.report_overflow().map(run_status)
    })
}

/// For `source=external`: reports that no more samples will come, which ends the run. A partly filled buffer is
/// delivered with its incomplete lines invalid.
/// Does not block.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_external_end(stream: u64) -> i32 {
    with_stream(stream, |stream| {
        Pusher::new(stream)?.report_end()?;
        Ok(GPUSTREAM_OK)
    })
}
