//! Streams and their readers.

use std::ffi::c_char;
use std::sync::Arc;

use super::guard::{
    BUFFERS, Entry, READERS, Reader, guard, settings_of, stale, with_config, with_reader,
    with_stream,
};
use super::pointers::{Out, put_all, put_text, text};
use super::types::*;
use crate::engine::{Extent, Mode, ReaderId, Stream};
use crate::error::{Result, bail, error};
use crate::settings::Value;

/// Allocates and checks everything, and arms nothing. End the stream with `gpustream_close`; the config stays
/// yours, and may be freed at once. If it fails, ask `gpustream_last_error` about the config.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_open(config: u64, stream: *mut u64) -> i32 {
    with_config(config, |settings| {
        // SAFETY: the module's rule.
        let (out, settings) = (
            unsafe { Out::new(stream, "stream") }?,
            settings.lock().clone(),
        );
        let reader = Reader {
            stream: Stream::open(settings)?,
            id: ReaderId::OWN,
        };
        Ok(out.put(READERS.insert(Entry {
            object: Arc::new(reader),
            error: Arc::default(),
        })))
    })
}

/// Stops, wakes every waiter with `GPUSTREAM_CANCELLED`, and ends the stream's readers and buffers. The handle
/// ends whatever the status. It frees held buffers and lent memory, so work on them that has no reading event must
/// have finished. An error says what had to be leaked, or why a recording failed: ask `gpustream_last_error` about handle 0.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_close(stream: u64) -> i32 {
    guard(|| {
        let entry = READERS
            .remove_if(stream, |entry| entry.object.id == ReaderId::OWN)
            .ok_or_else(|| stale("stream", stream))?;
        let stream = &entry.object.stream;
        // Twice: before, for the memory that buffers keep, and after, for the handles that raced the close.
        let sweep = || {
            READERS.remove_all(|other| Arc::ptr_eq(&other.object.stream, stream));
            BUFFERS.remove_all(|buffer| Arc::ptr_eq(&buffer.object.stream, stream));
        };
        sweep();
        let closed = stream.close();
        sweep();
        closed.map(|()| GPUSTREAM_OK)
    })
}

/// Returns once the card is armed, so you may then start your scanner. Each start begins anew: the counters
/// are 0, a file is rewound, and what was waiting is dropped. In the ring, buffers that you hold stay good.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_start(stream: u64) -> i32 {
    with_stream(stream, |stream| stream.start().map(|()| GPUSTREAM_OK))
}

/// Stops the card. What is waiting can still be acquired, and then comes `GPUSTREAM_END`. It may be repeated.
/// If the device or the card has failed, it gives that error.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_stop(stream: u64) -> i32 {
    with_stream(stream, |stream| stream.stop().map(|()| GPUSTREAM_OK))
}

/// Wakes every waiter with `GPUSTREAM_CANCELLED`, and gives that to later ones until the next start. Given a
/// reader, it does so for all readers of its stream. The card runs on until you stop it.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_cancel(stream: u64) -> i32 {
    with_reader(stream, |entry| {
        entry.object.stream.cancel();
        Ok(GPUSTREAM_OK)
    })
}

/// Changes the spectrum's background, curve, window, dispersion or display range to those that `config` gives, all at
/// once, from one of the next buffers on. `number` counts the changes, and each buffer's `calibration` says which it
/// had. After an error, the old one stands.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_calibrate(stream: u64, config: u64, number: *mut u64) -> i32 {
    with_stream(stream, |stream| {
        // SAFETY: the module's rule.
        let out = unsafe { Out::new(number, "number") }?;
        Ok(out.put(stream.calibrate(&settings_of(config)?)?))
    })
}

/// Records to a .npy file, from now or, between runs, from the next start. It ends after `buffers` (0: with the run),
/// and begins with a buffer that begins a volume of `volume_lines` lines (0: any). Poll the key `recording_state`.
/// It waits for the disk, as `gpustream_recording_stop` does, so keep both off the thread that takes the buffers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_recording_start(
    stream: u64,
    path: *const c_char,
    buffers: u64,
    volume_lines: u64,
) -> i32 {
    with_stream(stream, |stream| {
        // SAFETY: the module's rule.
        let path = unsafe { text(path, "path") }?;
        stream
            .start_recording(
                path,
                Extent {
                    buffers,
                    volume_lines,
                },
            )
            .map(|()| GPUSTREAM_OK)
    })
}

/// Ends the recording, and returns once it is whole on the disk. If it has failed, this or else `gpustream_close`
/// gives the cause.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_recording_stop(stream: u64) -> i32 {
    with_stream(stream, |stream| {
        stream.stop_recording().map(|()| GPUSTREAM_OK)
    })
}

/// Adds a reader in a `GPUSTREAM_READER_` mode. It gets `share` places of the ring out of the stream's own
/// reader's, and has its own counters. Pass it as the `stream` of the acquire and get calls. A newest-only reader
/// needs a share of 2 more than it holds. End it with `gpustream_reader_close`, or with its stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_reader_open(
    stream: u64,
    mode: u32,
    share: u32,
    reader: *mut u64,
) -> i32 {
    with_reader(stream, |entry| {
        // SAFETY: the module's rule.
        let (out, stream) = (
            unsafe { Out::new(reader, "reader") }?,
            entry.object.stream.clone(),
        );
        let mode = match mode {
            GPUSTREAM_READER_IN_ORDER => Mode::InOrder,
            GPUSTREAM_READER_NEWEST => Mode::Newest,
            _ => bail!(
                Argument,
                "mode {mode} is unknown; use GPUSTREAM_READER_IN_ORDER or GPUSTREAM_READER_NEWEST"
            ),
        };
        let id = stream.add_reader(mode, share as usize)?;
        let handle = READERS.insert(Entry {
            object: Arc::new(Reader {
                stream: stream.clone(),
                id,
            }),
            error: entry.error.clone(),
        });
        if stream.closed() {
            READERS.remove_if(handle, |_| true);
        }
        Ok(out.put(handle))
    })
}

/// Closes a reader, and wakes its waiters. The buffers that it holds stay good until they are released.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_reader_close(reader: u64) -> i32 {
    guard(|| {
        let entry = READERS
            .remove_if(reader, |entry| entry.object.id != ReaderId::OWN)
            .ok_or_else(|| stale("reader", reader))?;
        entry
            .object
            .stream
            .remove_reader(entry.object.id)
            .map(|()| GPUSTREAM_OK)
    })
}

unsafe fn get(
    stream: u64,
    key: *const c_char,
    put: impl FnOnce(&str, Value) -> Result<i32>,
) -> i32 {
    with_reader(stream, |entry| {
        // SAFETY: the module's rule.
        let key = unsafe { text(key, "key") }?;
        put(
            key,
            entry.object.stream.get(entry.object.id, &[key])?.remove(0),
        )
    })
}

fn int(key: &str, value: &Value) -> Result<i64> {
    let number = value.int().filter(|_| !matches!(value, Value::Text(_)));
    number.ok_or_else(|| {
        error!(
            Value,
            "{key} is \"{value}\", which is no whole number; use gpustream_get_string"
        )
    })
}

/// A counter, or a setting as it was at open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_get_int(stream: u64, key: *const c_char, out: *mut i64) -> i32 {
    // SAFETY: the module's rule.
    unsafe {
        get(stream, key, |key, value| {
            Ok(Out::new(out, "out")?.put(int(key, &value)?))
        })
    }
}

/// Several, all from one moment, so that their sums close. Spaces or commas part the keys.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_get_ints(
    stream: u64,
    keys: *const c_char,
    to: *mut i64,
    capacity: u64,
) -> i32 {
    with_reader(stream, |entry| {
        // SAFETY: the module's rule.
        let keys: Vec<&str> = unsafe { text(keys, "keys") }?
            .split([' ', ','])
            .filter(|key| !key.is_empty())
            .collect();
        let values = entry.object.stream.get(entry.object.id, &keys)?;
        let numbers = keys
            .iter()
            .zip(&values)
            .map(|(key, value)| int(key, value))
            .collect::<Result<Vec<_>>>()?;
        // SAFETY: the module's rule.
        unsafe { put_all(to, capacity, &numbers, "keys") }
    })
}

/// A setting or a counter. `rate=max` reads as infinity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_get_double(
    stream: u64,
    key: *const c_char,
    out: *mut f64,
) -> i32 {
    let real = |key: &str, value: Value| {
        let number = value.real().filter(|_| !matches!(value, Value::Text(_)));
        number.ok_or_else(|| {
            error!(
                Value,
                "{key} is \"{value}\", which is no number; use gpustream_get_string"
            )
        })
    };
    // SAFETY: the module's rule.
    unsafe {
        get(stream, key, |key, value| {
            Ok(Out::new(out, "out")?.put(real(key, value)?))
        })
    }
}

/// Any setting or counter, as text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_get_string(
    stream: u64,
    key: *const c_char,
    to: *mut c_char,
    capacity: u64,
) -> i32 {
    // SAFETY: the module's rule.
    unsafe {
        get(stream, key, |_, value| {
            put_text(to, capacity, &value.to_string())
        })
    }
}
