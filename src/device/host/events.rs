//! Events for the host device, which has no driver to make them.
//!
//! The application makes and finishes these events too, so their handles are the plain numbers of the C ABI.

use std::sync::{Arc, OnceLock};

use crate::error::{Error, Result, error};
use crate::handles::{self, Table};
use crate::os::PerProcess;

/// How an event's work ended. It is empty while the work is pending.
type Outcome = OnceLock<Result<()>>;

/// Each handle is one reference to an event.
static EVENTS: PerProcess<Table<Arc<Outcome>>> = PerProcess::new();

fn unknown(event: u64) -> Error {
    handles::inherited("event", event).unwrap_or_else(|| {
        error!(
            Handle,
            "{event} is not a live host event; make one with gpustream_event_new, and free it once"
        )
    })
}

fn outcome_of(event: u64) -> Result<Arc<Outcome>> {
    EVENTS
        .with(event, |outcome| outcome.clone())
        .ok_or_else(|| unknown(event))
}

/// Makes an event that has not finished.
pub fn new_pending() -> u64 {
    EVENTS.insert(Arc::new(Outcome::new()))
}

/// Makes an event that has already finished.
pub fn new_finished() -> u64 {
    EVENTS.insert(Arc::new(Outcome::from(Ok(()))))
}

/// Makes another handle to the same event.
pub fn retain(event: u64) -> Result<u64> {
    Ok(EVENTS.insert(outcome_of(event)?))
}

/// Ends an event whose work has succeeded.
pub fn finish(event: u64) -> Result<()> {
    end(event, Ok(()))
}

/// Ends an event with the outcome of its work. Only the first outcome counts.
pub fn end(event: u64, outcome: Result<()>) -> Result<()> {
    let _ = outcome_of(event)?.set(outcome);
    Ok(())
}

/// Whether an event has finished. If its work failed, this gives that error.
pub fn finished(event: u64) -> Result<bool> {
    match outcome_of(event)?.get() {
        Some(Ok(())) => Ok(true),
        Some(Err(failure)) => Err(failure.clone()),
        None => Ok(false),
    }
}

/// Frees one handle. The event lives on while it has other handles.
pub fn free(event: u64) -> Result<()> {
    match EVENTS.remove_if(event, |_| true) {
        Some(_) => Ok(()),
        None => Err(unknown(event)),
    }
}
