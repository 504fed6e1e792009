//! From the settings of a spectrum to the tables that every device works from.

mod background;
mod curve;
mod lists;
mod tables;
mod weights;

pub use background::{RecordFacts, SplitValue};
pub use curve::{LONGEST_FFT, Point};
pub use tables::{Resampling, Tables};
pub use weights::read_window;
