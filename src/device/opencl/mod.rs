//! Any OpenCL 1.2 device, in a context of our own or in the application's.

pub(super) mod backend;
mod commands;
pub(super) mod discover;
mod errors;
mod events;
mod kernels;

pub use discover::{DIRECT_GMA, offers_direct_gma};
pub use errors::failed;
pub use events::{event_finished, release_event};
