//! The tables that map the application's handles to configs, readers and buffers.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::last_error::LastError;
use crate::error::{Error, Result, error};
use crate::handles::{self, Table};
use crate::os::{Mutex, PerProcess};
use crate::recycled::{Recycled, Spares};
use crate::ring::ReaderId;
use crate::settings::Settings;
use crate::stream::{Buffer, Stream};

/// What a handle stands for.
#[derive(Clone)]
pub struct HandleEntry<P> {
    /// A shared pointer to the config, reader or buffer.
    pub object: P,
    /// Where the texts of this handle's errors are kept. A stream shares this with its readers and buffers.
    pub error: Arc<LastError>,
}

/// One reader of a stream. The handle of a stream stands for the stream's own reader.
pub struct StreamReader {
    /// The stream that it reads.
    pub stream: Arc<Stream>,
    /// Which of the stream's readers it is.
    pub id: ReaderId,
    /// The handle of the buffer that it acquired last, or 0.
    pub latest_buffer: AtomicU64,
}

impl StreamReader {
    /// A reader that has acquired no buffer yet.
    pub fn new(stream: Arc<Stream>, id: ReaderId) -> StreamReader {
        StreamReader {
            stream,
            id,
            latest_buffer: AtomicU64::new(0),
        }
    }

    /// The handle of the buffer that the reader acquired last, or 0 if it does not hold that any more.
    pub fn held_buffer(&self) -> u64 {
        let latest = self.latest_buffer.load(Ordering::Relaxed);
        BUFFERS.with(latest, |_| latest).unwrap_or(0)
    }
}

/// The entry of a stream's or a reader's handle.
pub type ReaderEntry = HandleEntry<Arc<StreamReader>>;

type ConfigTable = Table<HandleEntry<Arc<Mutex<Settings>>>>;

/// The configs that have not been freed.
pub static CONFIGS: PerProcess<ConfigTable> = PerProcess::from_parent(inherit_configs);
/// The open streams and their readers.
pub static READERS: PerProcess<Table<ReaderEntry>> = PerProcess::new();
/// The buffers that the application holds.
pub static BUFFERS: PerProcess<Table<HandleEntry<Recycled<Buffer>>>> = PerProcess::new();
/// The allocations of released buffers. They are reused, so that an acquire allocates nothing.
pub static SPARE_BUFFERS: Spares<Buffer> = Spares::new();
/// The texts of errors that belong to no valid handle.
pub static GLOBAL_ERROR: PerProcess<Arc<LastError>> = PerProcess::new();

/// A config is plain data, so a forked child keeps a copy of each that no other thread was using at the fork.
fn inherit_configs(parent: Option<&ConfigTable>) -> ConfigTable {
    let Some(parent) = parent else {
        return ConfigTable::default();
    };
    parent.copy_for_child(|entry| {
        let settings = entry.object.try_lock()?.clone();
        Some(HandleEntry {
            object: Arc::new(Mutex::new(settings)),
            error: Arc::default(),
        })
    })
}

/// The kind of handle that a function expects.
#[derive(Clone, Copy)]
pub enum HandleKind {
    Config,
    Stream,
    Reader,
    Buffer,
}

/// The error for a handle that is not in the table of its kind.
pub fn invalid_handle(kind: HandleKind, handle: u64) -> Error {
    let name = match kind {
        HandleKind::Config => "config",
        HandleKind::Stream => "stream",
        HandleKind::Reader => "reader",
        HandleKind::Buffer => "buffer",
    };
    if let Some(from_before_fork) = handles::inherited(name, handle) {
        return from_before_fork;
    }
    let created_by = match kind {
        HandleKind::Config => "gpustream_config_new",
        HandleKind::Stream => "gpustream_open",
        HandleKind::Reader => "gpustream_reader_open",
        HandleKind::Buffer => "gpustream_acquire",
    };
    let ended = match kind {
        HandleKind::Config => "freed",
        HandleKind::Stream | HandleKind::Reader => "closed",
        HandleKind::Buffer => "released, or its stream closed",
    };
    error!(
        Handle,
        "{handle} is not a live {name} handle; use one from {created_by} that has not been {ended}"
    )
}

/// Whether `handle` names an open stream or reader.
pub fn is_open_reader(handle: u64) -> bool {
    READERS.with(handle, |_| ()).is_some()
}

/// A copy of a config's settings, for a function that reports its errors under another handle.
pub fn settings_of(config: u64) -> Result<Settings> {
    let Some(settings) = CONFIGS.with(config, |entry| entry.object.clone()) else {
        return Err(invalid_handle(HandleKind::Config, config));
    };
    Ok(settings.lock().clone())
}

/// Where the error texts of `handle` are kept, if it is a valid handle of any kind.
pub fn last_error_of(handle: u64) -> Option<Arc<LastError>> {
    CONFIGS
        .with(handle, |entry| entry.error.clone())
        .or_else(|| READERS.with(handle, |entry| entry.error.clone()))
        .or_else(|| BUFFERS.with(handle, |entry| entry.error.clone()))
}
