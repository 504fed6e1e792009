//! Exports that add readers to a stream, and close them.

use std::sync::Arc;

use super::guard::{guard, with_reader};
use super::handle_tables::{HandleEntry, HandleKind, READERS, StreamReader, invalid_handle};
use super::pointers::Out;
use super::types::{GPUSTREAM_OK, GPUSTREAM_READER_IN_ORDER, GPUSTREAM_READER_NEWEST};
use crate::error::{Result, bail};
use crate::ring::{ReaderId, ReaderMode};

/// The mode that a `GPUSTREAM_READER_` constant stands for.
fn reader_mode(mode: u32) -> Result<ReaderMode> {
    match mode {
        GPUSTREAM_READER_IN_ORDER => Ok(ReaderMode::InOrder),
        GPUSTREAM_READER_NEWEST => Ok(ReaderMode::Newest),
        _ => bail!(
            Argument,
            "mode {mode} is unknown; use GPUSTREAM_READER_IN_ORDER or GPUSTREAM_READER_NEWEST"
        ),
    }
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
        // SAFETY: the caller passes null or the address of a writable `u64` as `reader`.
        let out = unsafe { Out::new(reader, "reader") }?;
        let stream = &entry.object.stream;
        let id = stream.add_reader(reader_mode(mode)?, share as usize)?;
        let new_reader = StreamReader::new(stream.clone(), id);
        let handle = READERS.insert(HandleEntry {
            object: Arc::new(new_reader),
            error: entry.error.clone(),
        });
        // A close on another thread may have removed the stream's handles before this one was inserted.
        if stream.is_closed() {
            READERS.remove_if(handle, |_| true);
        }
        out.put(handle);
        Ok(GPUSTREAM_OK)
    })
}

/// Closes a reader from `gpustream_reader_open`. Acquires that are blocked on it return `GPUSTREAM_CANCELLED`.
/// Buffers that it holds stay valid, and you must still release them.
/// Does not block.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_reader_close(reader: u64) -> i32 {
    guard(|| {
        let Some(entry) = READERS.remove_if(reader, |entry| entry.object.id != ReaderId::OWN)
        else {
            return Err(invalid_handle(HandleKind::Reader, reader));
        };
        entry.object.stream.remove_reader(entry.object.id)?;
        Ok(GPUSTREAM_OK)
    })
}
