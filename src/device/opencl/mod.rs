//! Any OpenCL 1.2 device, in a context of our own or in the application's.

pub(super) mod backend;
mod commands;
pub(super) mod discover;
mod errors;
mod events;
mod hardware_queues;
mod kernels;
mod owned_queue;
mod probe;
mod work_queues;

pub use discover::{DIRECT_GMA, offers_direct_gma};
pub use errors::failed;
pub use events::{event_finished, release_event};
pub use hardware_queues::{HARDWARE_QUEUES_VARIABLE, QueuePurpose};
pub use owned_queue::OwnedQueue;
pub use probe::{held_up_error, queues_answer};
