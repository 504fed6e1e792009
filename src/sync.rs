//! The locks of the handle table, and of the state that the acquisition thread shares with the readers.
//!
//! `tests/loom.rs` builds that code with loom's locks in place of this module, to try the interleavings of its threads.

pub use std::sync::{Condvar, Mutex, MutexGuard};
