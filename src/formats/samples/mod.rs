//! A file of any format that gpustream plays, as one run of int16 samples in the buffer's order.
//!
//! `raw`, `npy`, `wav` and `sigmf` each give a `Description`. The rest of the module reads samples by that alone.

mod description;
mod encoding;
mod fortran;
mod geometry;
mod npy;
mod raw;
mod sample_file;
mod scale;
mod sigmf;
mod stored;
mod wav;

pub use sample_file::SampleFile;
