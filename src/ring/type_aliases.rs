//! The ring's generic types, with the device's events filled in.
//!
//! They are generic so that `tests/loom.rs` can run them without a device.

use super::shared_event::SharedEvent;
use super::shared_lock::{Guarded, SharedLock};

/// What the acquisition thread and the application's threads share, with its lock.
pub type Shared = SharedLock<SharedEvent>;
/// What the lock of [`Shared`] guards.
pub type SharedState = Guarded<SharedEvent>;
