//! The host as a device. Its queues do their work within the call that submits it.

pub(super) mod backend;
pub mod events;
pub(super) mod racy;
pub(super) mod raw_op;
