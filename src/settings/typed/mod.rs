//! The settings as typed structs, one file for each part of the library that reads them.

mod adq3;
mod adq7;
mod calibration;
mod calibration_keys;
mod card;
mod device;
mod processing;
mod recording;
mod replay;
mod sample_file;
mod source;
mod stream;

pub use adq3::*;
pub use adq7::*;
pub use calibration::*;
pub use calibration_keys::*;
pub use card::*;
pub use device::*;
pub use processing::*;
pub use recording::*;
pub use replay::*;
pub use sample_file::*;
pub use source::*;
pub use stream::*;
