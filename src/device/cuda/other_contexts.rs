//! Events on the application's streams, for a backend that has a context of its own.
//!
//! An event can be recorded only on a stream of the context that it was made in. So events are made in each context
//! that the application uses, and are kept for later use.

use super::check::call;
use super::context::{CurrentContext, PrimaryContext};
use super::events;
use crate::device::handle::{ContextHandle, EventHandle, QueueHandle};
use crate::error::Result;
use crate::os::Mutex;

struct KeptEvent {
    context: ContextHandle,
    event: EventHandle,
    is_in_use: bool,
}

/// What a backend holds in other contexts on its GPU.
pub struct OtherContexts {
    ordinal: usize,
    events: Mutex<Vec<KeptEvent>>,
    /// Held from the first time that it is needed.
    primary: Mutex<Option<PrimaryContext>>,
}

impl OtherContexts {
    /// Holds nothing yet on the GPU with this ordinal.
    pub fn new(ordinal: usize) -> OtherContexts {
        OtherContexts {
            ordinal,
            events: Mutex::default(),
            primary: Mutex::default(),
        }
    }

    /// The context that a default stream means on this thread: the current one, or else the primary one, as in the
    /// CUDA runtime.
    pub fn of_default_stream(&self) -> Result<ContextHandle> {
        let mut current = ContextHandle::NULL;
        // SAFETY: the driver writes one handle to `current`.
        unsafe { call!(cuCtxGetCurrent(&mut current)) }?;
        if current != ContextHandle::NULL {
            return Ok(current);
        }
        self.primary_context()
    }

    fn primary_context(&self) -> Result<ContextHandle> {
        let mut held = self.primary.lock();
        let primary = match held.take() {
            Some(primary) => primary,
            None => PrimaryContext::retain(self.ordinal)?,
        };
        Ok(held.insert(primary).handle())
    }

    /// Records an event on `queue`, which is of this `context`. The event is in use until it is given back.
    pub fn record(&self, context: ContextHandle, queue: QueueHandle) -> Result<EventHandle> {
        let _current = CurrentContext::enter(context)?;
        // SAFETY: the event and the stream are both of `context`, and the C ABI requires the stream to be alive.
        self.record_with(context, |event| unsafe {
            call!(cuEventRecord(event, queue))
        })
    }

    /// Records an event after all work of the primary context, which CUDA's libraries use. The event is in use until it is
    /// given back.
    pub fn record_all_work(&self) -> Result<EventHandle> {
        let context = self.primary_context()?;
        self.record_with(context, |event| events::record_all_work(context, event))
    }

    fn record_with(
        &self,
        context: ContextHandle,
        record: impl FnOnce(EventHandle) -> Result<()>,
    ) -> Result<EventHandle> {
        let event = match self.take_unused(context) {
            Some(event) => event,
            None => self.make_event(context)?,
        };
        if let Err(failure) = record(event) {
            self.give_back(event);
            return Err(failure);
        }
        Ok(event)
    }

    fn take_unused(&self, context: ContextHandle) -> Option<EventHandle> {
        let mut events = self.events.lock();
        let unused = events
            .iter_mut()
            .find(|kept| kept.context == context && !kept.is_in_use)?;
        unused.is_in_use = true;
        Some(unused.event)
    }

    /// Makes an event in `context`, and keeps it as one that is in use.
    fn make_event(&self, context: ContextHandle) -> Result<EventHandle> {
        let event = events::create(context)?;
        self.events.lock().push(KeptEvent {
            context,
            event,
            is_in_use: true,
        });
        Ok(event)
    }

    /// Lets an event from [`record`](Self::record) be recorded again.
    pub fn give_back(&self, event: EventHandle) {
        let mut events = self.events.lock();
        if let Some(kept) = events.iter_mut().find(|kept| kept.event == event) {
            kept.is_in_use = false;
        }
    }
}

impl Drop for OtherContexts {
    fn drop(&mut self) {
        for kept in self.events.lock().iter() {
            events::destroy(kept.context, kept.event);
        }
    }
}
