//! Events for the host device, which has no driver to make them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::sync::Lazy;

use crate::error::{Error, Result, error};
use crate::handles::Table;

/// Each handle is one reference.
static EVENTS: Lazy<Table<Arc<AtomicBool>>> = Lazy::new(Table::default);

fn unknown(event: u64) -> Error {
    error!(Handle, "{event} is not a live host event; make one with gpustream_event_new, and free it once")
}

/// A new event.
pub fn new(finished: bool) -> u64 {
    EVENTS.insert(Arc::new(finished.into()))
}

/// Another handle to the same event.
pub fn retain(event: u64) -> Result<u64> {
    Ok(EVENTS.insert(EVENTS.with(event, |flag| flag.clone()).ok_or_else(|| unknown(event))?))
}

/// Finishes it.
pub fn finish(event: u64) -> Result<()> {
    EVENTS.with(event, |flag| flag.store(true, Ordering::Release)).ok_or_else(|| unknown(event))
}

/// Whether it has finished.
pub fn finished(event: u64) -> Result<bool> {
    EVENTS.with(event, |flag| flag.load(Ordering::Acquire)).ok_or_else(|| unknown(event))
}

/// Ends this handle.
pub fn free(event: u64) -> Result<()> {
    EVENTS.remove_if(event, |_| true).map(drop).ok_or_else(|| unknown(event))
}
