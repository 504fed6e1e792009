//! FFTs of any length, as generated kernels.
//!
//! - `butterflies` transforms up to 32 points in one thread's registers.
//! - `group` transforms as many points as fit in one group's shared memory, in passes that `design` chooses.
//! - `long` makes one kernel from that or, for a longer transform, two or three levels of kernels.
//! - `recipe` turns a length with a large prime factor into a convolution of a convenient length.

mod butterflies;
mod design;
mod group;
mod layout;
mod long;
mod recipe;

pub use design::{Design, DesignRequest};
pub use group::{FftSteps, GroupFft, Point};
pub use long::{Endpoints, add_transform};
pub use recipe::{Recipe, Transform, convenient_lengths, convolution_cost, to_words};
