//! Handles for parts of device memory, as the application uses them.

use std::sync::Arc;

use super::connection::Connection;
use super::handle::ViewHandle;
use super::span::Span;
use crate::error::Result;

/// A part of some device memory: an address, or on OpenCL a sub-buffer, which is released when this is dropped.
pub struct View {
    connection: Arc<Connection>,
    handle: ViewHandle,
}

impl View {
    /// Gives `None` if the device cannot make a handle for this range.
    pub(super) fn new(connection: &Arc<Connection>, span: Span) -> Result<Option<View>> {
        span.assert_on(connection.id());
        let Some(handle) = connection.backend().view(span)? else {
            return Ok(None);
        };
        Ok(Some(View {
            connection: connection.clone(),
            handle,
        }))
    }

    /// The address or the sub-buffer, for the C ABI.
    pub fn raw(&self) -> u64 {
        self.handle.raw()
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.connection.backend().free_view(self.handle);
    }
}
