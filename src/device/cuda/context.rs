//! Makes a CUDA context current for a few calls, and holds a GPU's primary context or one of our own.

use super::check::{call, unusable};
use super::driver::CAPTURE_MODE_RELAXED;
use crate::device::handle::ContextHandle;
use crate::error::Result;
use crate::os::keeping_signals;

/// Keeps a context current on this thread. Dropping it puts back the caller's context and capture mode.
///
/// The thread's capture mode is relaxed meanwhile. While the application captures a graph, even the query of an event
/// would otherwise fail, and invalidate that capture.
#[must_use]
pub struct CurrentContext {
    former_capture_mode: u32,
}

impl CurrentContext {
    /// Makes `context` current.
    pub fn enter(context: ContextHandle) -> Result<CurrentContext> {
        // SAFETY: the context is one that we hold, or one that the application keeps alive for us.
        unsafe { call!(cuCtxPushCurrent_v2(context)) }?;
        let mut current = CurrentContext {
            former_capture_mode: CAPTURE_MODE_RELAXED,
        };
        let mode = &mut current.former_capture_mode;
        // SAFETY: the driver reads a valid mode from `mode`, and writes the former one there.
        unsafe { call!(cuThreadExchangeStreamCaptureMode(mode)) }?;
        Ok(current)
    }
}

impl Drop for CurrentContext {
    fn drop(&mut self) {
        let mode = &mut self.former_capture_mode;
        // SAFETY: `mode` holds what the driver gave in `enter`, or else the relaxed mode, so it is valid.
        let _ = unsafe { call!(cuThreadExchangeStreamCaptureMode(mode)) };
        // The caller's thread must not be left with our context, so a failure gets a second try.
        if pop_context().is_err() {
            let _ = pop_context();
        }
    }
}

fn pop_context() -> Result<()> {
    let mut popped = ContextHandle::NULL;
    // SAFETY: the driver writes one handle to `popped`.
    unsafe { call!(cuCtxPopCurrent_v2(&mut popped)) }
}

/// A reference to the primary context of a GPU, which is the context that the CUDA runtime uses too.
pub struct PrimaryContext {
    device: i32,
    handle: ContextHandle,
}

impl PrimaryContext {
    /// Takes a reference to the primary context of the GPU with this ordinal.
    pub fn retain(ordinal: usize) -> Result<PrimaryContext> {
        let device = cust::device::Device::get_device(ordinal as u32).map_err(unusable)?;
        let device = device.as_raw();
        let mut handle = ContextHandle::NULL;
        // SAFETY: the driver has just given this device, and writes one handle to `handle`.
        keeping_signals(|| unsafe { call!(cuDevicePrimaryCtxRetain(&mut handle, device)) })?;
        Ok(PrimaryContext { device, handle })
    }

    /// The handle of the context.
    pub fn handle(&self) -> ContextHandle {
        self.handle
    }
}

impl Drop for PrimaryContext {
    fn drop(&mut self) {
        // SAFETY: `retain` took this reference, and everything that was made in the context has been dropped.
        let _ = unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}

/// A context that we have made. Waits that are pending in it hold up no call in any other context.
pub struct OwnContext {
    handle: ContextHandle,
}

impl OwnContext {
    /// Makes a context on the GPU with this ordinal. The thread's current context stays as it was.
    pub fn new(ordinal: usize) -> Result<OwnContext> {
        let device = cust::device::Device::get_device(ordinal as u32).map_err(unusable)?;
        let mut handle = ContextHandle::NULL;
        // SAFETY: the driver has just given this device, and writes one handle to `handle`.
        keeping_signals(|| unsafe { call!(cuCtxCreate_v2(&mut handle, 0, device.as_raw())) })?;
        let context = OwnContext { handle };
        // The driver has made the new context current. If this fails, destroying the context pops it.
        pop_context()?;
        Ok(context)
    }

    /// The handle of the context.
    pub fn handle(&self) -> ContextHandle {
        self.handle
    }
}

impl Drop for OwnContext {
    fn drop(&mut self) {
        // SAFETY: `new` made the context, and everything that we made in it has been dropped.
        let _ = unsafe { call!(cuCtxDestroy_v2(self.handle)) };
    }
}
