//! Streams and their readers.

use std::ffi::c_char;
use std::sync::Arc;

use super::guard::{
    BUFFERS, Entry, READERS, Reader, guard, settings_of, stale, with_config, with_reader,
    with_stream,
};
use super::pointers::{Out, put_all, put_text, text};
use super::types::*;
use crate::error::{Result, bail, error};
use crate::ring::{ReaderId, ReaderMode};
use crate::settings::Value;
use crate::stream::{self, Extent};

/// Opens a stream: checks the settings and allocates everything, but does not arm the card. You own the stream, and
/// must close it with `gpustream_close`. You still own the config, and may free it at once. If this call fails, pass
/// the config to `gpustream_last_error`.
/// Blocks while it reads files and sets up the device and the card. Each wait takes `watchdog_ms` at most for the
/// device, and `watchdog_ms` + 30 s for the disk. It calls the drivers on your thread, and such a call has no
/// timeout.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_open(config: u64, stream: *mut u64) -> i32 {
    with_config(config, |settings| {
        // SAFETY: the module's rule.
        let (out, settings) = (
            unsafe { Out::new(stream, "stream") }?,
            settings.lock().clone(),
        );
        let reader = Reader {
            stream: stream::open(settings)?,
            id: ReaderId::OWN,
        };
        Ok(out.put(READERS.insert(Entry {
            object: Arc::new(reader),
            error: Arc::default(),
        })))
    })
}

/// Stops and frees a stream, and finishes its recording. Blocked calls return `GPUSTREAM_CANCELLED`. The handles of
/// the stream, its readers and its buffers become invalid, whatever the status. Held buffers and lent memory are
/// freed too, so any work on them that has no reading event must have finished. An error says what had to be leaked,
/// or why a recording failed: pass handle 0 to `gpustream_last_error`.
/// Blocks until everything is freed, or gives up with `GPUSTREAM_ERROR_HUNG` after about 1.5 times `watchdog_ms`
/// without progress. For a recording, it waits until the disk has made no progress for `watchdog_ms` + 30 s.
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
            BUFFERS.remove_all(|buffer| Arc::ptr_eq(buffer.object.stream(), stream));
        };
        sweep();
        let closed = stream.close();
        sweep();
        closed.map(|()| GPUSTREAM_OK)
    })
}

/// Starts a run. The counters are set to 0, a file is rewound, and waiting buffers are dropped. With a ring, buffers
/// that you still hold stay valid.
/// Blocks until the card is armed, so you may start your scanner when it returns. It gives up with
/// `GPUSTREAM_ERROR_HUNG` after about 1.5 times `watchdog_ms` without progress. For a recording, it waits until the
/// disk has made no progress for `watchdog_ms` + 30 s.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_start(stream: u64) -> i32 {
    with_stream(stream, |stream| stream.start().map(|()| GPUSTREAM_OK))
}

/// Stops the card, and ends the run. Waiting buffers can still be acquired, and after the last an acquire returns
/// `GPUSTREAM_END`. You may call it more than once. If the device or the card has failed, it returns that error.
/// Blocks until the card has stopped and the run's recording has finished. It gives up with `GPUSTREAM_ERROR_HUNG`
/// after about 1.5 times `watchdog_ms` without progress by the card, or `watchdog_ms` + 30 s without progress by the
/// disk.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_stop(stream: u64) -> i32 {
    with_stream(stream, |stream| stream.stop().map(|()| GPUSTREAM_OK))
}

/// Makes every blocked call on a stream return `GPUSTREAM_CANCELLED`. Later acquires return that too, until the next
/// start. If you pass a reader, this applies to all readers of its stream. The card keeps running until you stop it.
/// Does not block.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_cancel(stream: u64) -> i32 {
    with_reader(stream, |entry| {
        entry.object.stream.cancel();
        Ok(GPUSTREAM_OK)
    })
}

/// Changes the spectrum's background, resampling curve, window, dispersion or display range to those that are set in
/// `config`. All changes take effect together, from one of the next buffers on. `number` receives the new
/// calibration's number, and each buffer's field `calibration` says which one it used. After an error, the old
/// calibration stays in use. You still own the config.
/// Blocks while it reads the calibration files, for `watchdog_ms` + 30 s at most. If another thread is calibrating
/// the stream, it waits for that call first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_calibrate(stream: u64, config: u64, number: *mut u64) -> i32 {
    with_stream(stream, |stream| {
        // SAFETY: the module's rule.
        let out = unsafe { Out::new(number, "number") }?;
        Ok(out.put(stream.calibrate(&settings_of(config)?)?))
    })
}

/// Starts recording to the .npy file `path`: from now, or from the next start if no run is under way. The recording
/// ends after `buffers` buffers, or with the run if that is 0. It begins with a buffer that starts a volume of
/// `volume_lines` lines, or with any buffer if that is 0. Poll the key `recording_state` to see when it has
/// finished.
/// Blocks while it creates the files, so do not call it on the thread that acquires the buffers. Each wait for the
/// disk takes `watchdog_ms` + 30 s at most.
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

/// Ends the stream's recording. If the recording has failed, this call returns the cause; if you do not call it,
/// `gpustream_close` does.
/// Blocks until the recording is complete on the disk, so do not call it on the thread that acquires the buffers. It
/// gives up with `GPUSTREAM_ERROR_HUNG` if the disk makes no progress for `watchdog_ms` + 30 s.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_recording_stop(stream: u64) -> i32 {
    with_stream(stream, |stream| {
        stream.stop_recording().map(|()| GPUSTREAM_OK)
    })
}

/// Adds a reader to a stream that has a ring. `mode` is a `GPUSTREAM_READER_` constant. `share` is the reader's
/// quota: the number of ring entries that it takes from the stream's own reader. A reader in mode
/// `GPUSTREAM_READER_NEWEST` needs a quota of 2 more than the buffers that it holds at once. Each reader has its own
/// counters. Pass the reader as the `stream` of the acquire and get functions. You own it until you close it with
/// `gpustream_reader_close`, or close its stream.
/// Does not block.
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
            GPUSTREAM_READER_IN_ORDER => ReaderMode::InOrder,
            GPUSTREAM_READER_NEWEST => ReaderMode::Newest,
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
        if stream.is_closed() {
            READERS.remove_if(handle, |_| true);
        }
        Ok(out.put(handle))
    })
}

/// Closes a reader from `gpustream_reader_open`. Acquires that are blocked on it return `GPUSTREAM_CANCELLED`.
/// Buffers that it holds stay valid, and you must still release them.
/// Does not block.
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

/// Reads a counter or a setting of a stream or a reader, as an integer. A setting has the value that it had when the
/// stream was opened.
/// Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_get_int(stream: u64, key: *const c_char, out: *mut i64) -> i32 {
    // SAFETY: the module's rule.
    unsafe {
        get(stream, key, |key, value| {
            Ok(Out::new(out, "out")?.put(int(key, &value)?))
        })
    }
}

/// Reads several counters or settings of a stream or a reader into your array, as integers. All are from the same
/// moment, so the counters add up. Separate the keys with spaces or commas. `capacity` counts elements.
/// Does not block.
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

/// Reads a counter or a setting of a stream or a reader, as a double. `rate=max` reads as infinity.
/// Does not block.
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

/// Reads any counter or setting of a stream or a reader into your array, as terminated text. `capacity` counts
/// bytes, including the terminator.
/// Does not block.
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
