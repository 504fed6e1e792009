//! gpustream's own file format: writing a recording, reading its index, and `gpustream info` and `recover`.

mod draft;
pub mod index;
mod layout;
mod part;
pub mod paths;
pub mod survey;
mod writer;

pub use layout::{Array, Content, Layout};
pub use writer::Writer;
