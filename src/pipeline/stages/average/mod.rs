//! `average`: the mean record of each line, or of a block of buffers. The work is that of `reduce`.

mod plan;

pub use plan::KIND;
