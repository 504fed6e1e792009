//! The file formats that others define: files of samples, calibration files and .npy headers.

mod file;
mod foreign;
pub mod npy;
mod number_type;
mod numbers;
mod samples;
mod text;

pub use file::{failed, open_file, open_regular, read_at, write_at};
pub use numbers::{Wanted, read_complex_numbers, read_numbers};
pub use samples::SampleFile;
pub use text::read_text;
