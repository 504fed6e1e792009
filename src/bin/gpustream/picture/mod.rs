//! `gpustream run --image`: keeps a result during the run, and draws it at the end.
//!
//! `keeper.rs` is the way in. `arrangement.rs` decides from a result's shape whether it becomes an image, traces or a
//! history, so a new kind of stage needs no code here.

mod arrangement;
mod canvas;
mod chart;
mod excerpt;
mod history;
mod image;
mod keeper;
mod latest;
mod plane;
mod png_file;
mod scale;
mod subject;
mod traces;
mod units;

pub use chart::{Chart, Heading, TracePoint};
pub use keeper::Picture;
pub use png_file::PngFile;
pub use scale::Scale;
