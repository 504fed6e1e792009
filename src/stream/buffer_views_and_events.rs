//! Keeps the views and events that the application was given for a buffer alive until its release.

use std::collections::HashMap;
use std::sync::Arc;

use crate::device::{Device, Span, View};
use crate::error::Result;
use crate::ring::SharedEvent;

/// The handles that the application was given for one buffer.
#[derive(Default)]
pub struct LentHandles {
    /// The OpenCL sub-buffers, by their offset and their length in bytes.
    views: HashMap<(usize, usize), View>,
    /// A CUDA event cannot be retained for the application, so it is kept here.
    events: Vec<SharedEvent>,
}

impl LentHandles {
    /// The address or the sub-buffer of a part of `samples`. It is 0 if OpenCL cannot make one.
    pub fn lend_view(
        &mut self,
        device: &Arc<Device>,
        samples: Span,
        offset: usize,
        bytes: usize,
    ) -> Result<u64> {
        if let Some(view) = self.views.get(&(offset, bytes)) {
            return Ok(view.raw());
        }
        let Some(view) = device.view(samples.part(offset, bytes))? else {
            return Ok(0);
        };
        let handle = view.raw();
        if device.info().views_are_objects() {
            self.views.insert((offset, bytes), view);
        }
        Ok(handle)
    }

    /// The handle of `event`, as the application can use it.
    pub fn lend_event(&mut self, event: &SharedEvent) -> Result<u64> {
        let is_kept = self
            .events
            .iter()
            .any(|kept| std::ptr::eq(&**kept, &**event));
        if !is_kept {
            self.events.push(event.clone());
        }
        event.export()
    }
}
