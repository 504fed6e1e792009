//! Makes and destroys CUDA events.

use super::check::call;
use super::context::CurrentContext;
use super::driver;
use crate::device::handle::{ContextHandle, EventHandle};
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
