//! The handle tables, and the guard around every export: no panic gets out, and every error leaves its text.

use std::sync::Arc;

use crate::os::Mutex;
use crate::os::PerProcess;

use super::last_error::LastError;
use super::types::*;
use crate::error::{Error, Kind, Result, contain, error};
use crate::handles::{self, Table};
use crate::os::in_default_float_mode;
use crate::protocol::Verdict;
use crate::recycled::{Recycled, Spares};
use crate::ring::{Outcome, ReaderId};
use crate::settings::Settings;
use crate::stream::{Buffer, Stream};

/// What a handle stands for.
#[derive(Clone)]
pub struct Entry<P> {
    pub object: P,
    pub error: Arc<LastError>,
}

/// A stream's own reader, or one that was added. Either shares the stream's last error.
pub struct Reader {
    pub stream: Arc<Stream>,
    pub id: ReaderId,
}

type Configs = Table<Entry<Arc<Mutex<Settings>>>>;

pub static CONFIGS: PerProcess<Configs> = PerProcess::from_parent(inherit_configs);
pub static READERS: PerProcess<Table<Entry<Arc<Reader>>>> = PerProcess::new();
pub static BUFFERS: PerProcess<Table<Entry<Recycled<Buffer>>>> = PerProcess::new();
pub static SPARE_BUFFERS: Spares<Buffer> = Spares::new();
/// For errors that belong to no live handle.
pub static GLOBAL_ERROR: PerProcess<Arc<LastError>> = PerProcess::new();

/// A config is plain data, so a forked child keeps a copy of each that no other thread was using at the fork.
fn inherit_configs(parent: Option<&Configs>) -> Configs {
    let Some(parent) = parent else {
        return Configs::default();
    };
    parent.copy_for_child(|entry| {
        let settings = entry.object.try_lock()?.clone();
        Some(Entry {
            object: Arc::new(Mutex::new(settings)),
            error: Arc::default(),
        })
    })
}

pub fn code(kind: Kind) -> i32 {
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

pub fn verdict_status(verdict: Verdict) -> i32 {
    if verdict == Verdict::Intact {
        GPUSTREAM_OK
    } else {
        GPUSTREAM_TORN
    }
}

/// The status of an outcome. `got` gives that of a success.
pub fn outcome_status<T>(outcome: Outcome<T>, got: impl FnOnce(T) -> i32) -> i32 {
    match outcome {
        Outcome::Got(value) => got(value),
        Outcome::Timeout => GPUSTREAM_TIMEOUT,
        Outcome::End => GPUSTREAM_END,
        Outcome::Cancelled => GPUSTREAM_CANCELLED,
    }
}

pub fn stale(what: &str, handle: u64) -> Error {
    if let Some(inherited) = handles::inherited(what, handle) {
        return inherited;
    }
    let (made, ended) = match what {
        "config" => ("gpustream_config_new", "freed"),
        "buffer" => ("gpustream_acquire", "released, or its stream closed"),
        "reader" => ("gpustream_reader_open", "closed"),
        _ => ("gpustream_open", "closed"),
    };
    error!(
        Handle,
        "{handle} is not a live {what} handle; use one from {made} that has not been {ended}"
    )
}

/// Runs an export. `work` may move the place where its error is kept.
fn guard_into(work: impl FnOnce(&mut Option<Arc<LastError>>) -> Result<i32>) -> i32 {
    let mut home = None;
    in_default_float_mode(|| contain(|| work(&mut home))).unwrap_or_else(|Error { kind, text }| {
        home.as_ref().unwrap_or(&GLOBAL_ERROR).set(text);
        code(kind)
    })
}

/// Runs an export that takes no handle.
pub fn guard(work: impl FnOnce() -> Result<i32>) -> i32 {
    guard_into(|_| work())
}

fn with<T: Clone>(
    table: &PerProcess<Table<Entry<T>>>,
    what: &str,
    handle: u64,
    work: impl FnOnce(&Entry<T>) -> Result<i32>,
) -> i32 {
    guard_into(|home| {
        let entry = table
            .with(handle, |entry| entry.clone())
            .ok_or_else(|| stale(what, handle))?;
        *home = Some(entry.error.clone());
        work(&entry)
    })
}

pub fn with_config(config: u64, work: impl FnOnce(&Mutex<Settings>) -> Result<i32>) -> i32 {
    with(&CONFIGS, "config", config, |entry| work(&entry.object))
}

/// A copy of a config, for a call whose errors are its stream's.
pub fn settings_of(config: u64) -> Result<Settings> {
    Ok(CONFIGS
        .with(config, |entry| entry.object.clone())
        .ok_or_else(|| stale("config", config))?
        .lock()
        .clone())
}

/// Takes a stream or one of its readers.
pub fn with_reader(stream: u64, work: impl FnOnce(&Entry<Arc<Reader>>) -> Result<i32>) -> i32 {
    with(&READERS, "stream", stream, work)
}

/// Takes a stream itself.
pub fn with_stream(stream: u64, work: impl FnOnce(&Arc<Stream>) -> Result<i32>) -> i32 {
    with_reader(stream, |entry| match entry.object.id {
        ReaderId::OWN => work(&entry.object.stream),
        _ => Err(error!(
            Handle,
            "{stream} is a reader, and this call takes the stream itself"
        )),
    })
}

pub fn with_buffer(buffer: u64, work: impl FnOnce(&Buffer) -> Result<i32>) -> i32 {
    with(&BUFFERS, "buffer", buffer, |entry| work(&entry.object))
}
