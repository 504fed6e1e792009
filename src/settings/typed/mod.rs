//! The settings as typed structs, one file for each part of the library that reads them.

mod calibration;
mod calibration_keys;
mod processing;
mod sample_file;
mod stream;

pub use calibration::*;
pub use calibration_keys::*;
pub use processing::*;
pub use sample_file::*;
pub use stream::*;
