//! The source `external`: the application brings the samples, and the card emulator takes them to the device.

mod current_buffer;
mod input;
mod open;
mod producer;
mod samples;
mod uploader;

pub use input::{Attempt, ExternalInput};
pub(super) use open::open;
pub use samples::Samples;
