//! The guard around every export. It looks up the handle, sets the default floating-point mode, stops any panic, and
//! turns an error into a status and a text for `gpustream_last_error`.

use std::sync::Arc;

use super::handle_tables::{
    BUFFERS, CONFIGS, GLOBAL_ERROR, HandleEntry, HandleKind, READERS, ReaderEntry, invalid_handle,
};
use super::last_error::LastError;
use super::status::error_status;
use crate::error::{Result, bail, contain};
use crate::handles::Table;
use crate::os::{Mutex, PerProcess, in_default_float_mode};
use crate::recycled::Recycled;
use crate::ring::ReaderId;
use crate::settings::Settings;
use crate::stream::{Buffer, Stream};

/// Runs the body of an export. The text of an error goes to `GLOBAL_ERROR`, unless `work` has set another destination.
fn run_guarded(work: impl FnOnce(&mut Option<Arc<LastError>>) -> Result<i32>) -> i32 {
    let mut destination = None;
    let result = in_default_float_mode(|| contain(|| work(&mut destination)));
    match result {
        Ok(status) => status,
        Err(error) => {
            let last_error = destination.as_ref().unwrap_or(&GLOBAL_ERROR);
            last_error.set(error.text);
            error_status(error.kind)
        }
    }
}

/// Runs the body of an export whose errors belong to no handle.
pub fn guard(work: impl FnOnce() -> Result<i32>) -> i32 {
    run_guarded(|_| work())
}

/// Runs the body of an export with the entry of `handle`, which also receives the text of an error.
fn with_entry<T: Clone>(
    table: &PerProcess<Table<HandleEntry<T>>>,
    kind: HandleKind,
    handle: u64,
    work: impl FnOnce(&HandleEntry<T>) -> Result<i32>,
) -> i32 {
    run_guarded(|destination| {
        // The entry is cloned, so that `work` runs without the table's lock.
        let Some(entry) = table.with(handle, |entry| entry.clone()) else {
            return Err(invalid_handle(kind, handle));
        };
        *destination = Some(entry.error.clone());
        work(&entry)
    })
}

/// Runs the body of an export that takes a config.
pub fn with_config(config: u64, work: impl FnOnce(&Mutex<Settings>) -> Result<i32>) -> i32 {
    with_entry(&CONFIGS, HandleKind::Config, config, |entry| {
        work(&entry.object)
    })
}

/// Runs the body of an export that takes a stream or one of its readers.
pub fn with_reader(stream: u64, work: impl FnOnce(&ReaderEntry) -> Result<i32>) -> i32 {
    with_entry(&READERS, HandleKind::Stream, stream, work)
}

/// Runs the body of an export that takes a stream, and refuses a reader.
pub fn with_stream(stream: u64, work: impl FnOnce(&Arc<Stream>) -> Result<i32>) -> i32 {
    with_reader(stream, |entry| {
        if entry.object.id != ReaderId::OWN {
            bail!(
                Handle,
                "{stream} is a reader, and this call takes the stream itself"
            );
        }
        work(&entry.object.stream)
    })
}

/// Runs the body of an export that takes a buffer.
pub fn with_buffer(buffer: u64, work: impl FnOnce(&Buffer) -> Result<i32>) -> i32 {
    with_shared_buffer(buffer, |shared| work(shared))
}

/// Runs the body of an export that takes a buffer, and keeps a pointer to it.
pub fn with_shared_buffer(buffer: u64, work: impl FnOnce(&Recycled<Buffer>) -> Result<i32>) -> i32 {
    with_entry(&BUFFERS, HandleKind::Buffer, buffer, |entry| {
        work(&entry.object)
    })
}
