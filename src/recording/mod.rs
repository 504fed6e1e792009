//! gpustream's own file format: writing a recording, reading its index, and `gpustream info` and `recover`.

mod draft;
pub mod index;
mod layout;
mod named_file;
mod part;
mod part_files;
pub mod paths;
mod stored_array;
pub mod survey;
mod writer;

pub use layout::{Array, Content, Layout};
pub use writer::Writer;
