//! From the settings of a spectrum to the tables that every device works from.

mod background;
mod curve;
mod lists;
mod tables;
mod weights;

pub use background::SplitValue;
pub use curve::Point;
pub use tables::{Resampling, Tables};
pub use weights::Weight;
