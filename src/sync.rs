//! The lock under the handle table and the hand-over. `tests/loom.rs` swaps this module for loom's.

pub use std::sync::{Condvar, Mutex, MutexGuard};
