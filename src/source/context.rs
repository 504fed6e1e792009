//! What a stream gives to its source.

use std::sync::Arc;

use super::diagnostics::Diagnostics;
use crate::device::Device;
use crate::os::{Heartbeat, Wakeup};

/// What every source is built with.
#[derive(Clone)]
pub struct SourceContext {
    /// The device that has the slots.
    pub device: Arc<Device>,
    /// Wakes the acquisition thread.
    pub wakeup: Arc<Wakeup>,
    /// Shows that the acquisition thread is alive while a source makes it wait.
    pub heartbeat: Arc<Heartbeat>,
    /// Takes the source's warnings to the application.
    pub diagnostics: Arc<Diagnostics>,
}
