//! Calibration files: a list of numbers, as text in any common style, as .npy, or raw.
//!
//! `binary` and `delimited` each read a file into a table, and `table` finds the list in it.

mod binary;
mod complex;
mod delimited;
mod read;
mod table;

pub use complex::read_complex_numbers;
pub use read::read_numbers;
pub use table::Wanted;
