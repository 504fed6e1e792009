//! The settings as typed structs, one file for each part of the library that reads them.

mod stream;

pub use stream::*;
