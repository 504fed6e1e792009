//! `gpustream run --image`: keeps a recent result, and draws it at the end.

mod axis;
mod b_scan;
mod canvas;
mod chart;
mod keeper;
mod traces;

pub use keeper::Picture;
