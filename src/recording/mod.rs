//! gpustream's own file format: writing a recording, reading its index, and `gpustream info` and `recover`.

mod array;
mod array_survey;
mod draft;
pub mod index;
mod layout;
mod lines;
mod named_file;
mod part;
mod part_files;
pub mod paths;
mod stored_array;
pub mod survey;
mod writer;

pub use array::{Array, ArrayDescription, AxisDescription};
pub use layout::Layout;
pub use writer::{Calibration, Writer};
