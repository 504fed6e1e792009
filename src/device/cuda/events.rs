//! Makes and destroys CUDA events.

use std::sync::LazyLock;

use super::check::{call, check};
use super::context::CurrentContext;
use super::driver;
use crate::device::handle::{ContextHandle, EventHandle, QueueHandle};
use crate::error::Result;

/// Makes an event in `context`. It can be recorded only on streams of that context.
pub fn create(context: ContextHandle) -> Result<EventHandle> {
    let _current = CurrentContext::enter(context)?;
    let mut event = EventHandle::NULL;
    // SAFETY: the driver writes one handle to `event`.
    unsafe { call!(cuEventCreate(&mut event, driver::EVENT_DISABLE_TIMING)) }?;
    Ok(event)
}

/// Destroys an event that [`create`] made in `context`. Its owner calls this once.
pub fn destroy(context: ContextHandle, event: EventHandle) {
    if let Ok(_current) = CurrentContext::enter(context) {
        // SAFETY: `create` made the event, and its context is ours or must outlive the stream, as the C ABI requires.
        let _ = unsafe { call!(cuEventDestroy_v2(event)) };
    }
}

/// Records an `event` of this `context`, so that it finishes after the work that is now on all of the context's streams.
/// With a driver older than CUDA 12.5, this waits for that work.
pub fn record_all_work(context: ContextHandle, event: EventHandle) -> Result<()> {
    static RECORD: LazyLock<Option<driver::ContextRecord>> =
        LazyLock::new(driver::find_context_record);
    let _current = CurrentContext::enter(context)?;
    let code = match *RECORD {
        // SAFETY: the caller holds the context, and the event is of that context.
        Some(record) => unsafe { record(context, event) },
        None => driver::NOT_SUPPORTED,
    };
    if code != driver::NOT_SUPPORTED {
        return check("cuCtxRecordEvent", code);
    }
    // SAFETY: the context is current, and the event is of that context.
    unsafe {
        call!(cuCtxSynchronize())?;
        call!(cuEventRecord(event, QueueHandle::NULL))
    }
}
