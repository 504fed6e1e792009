//! Turns the keys of all stages into a [`Plan`], before anything is allocated on a device.

mod facts;
mod graph;
mod planned;
mod planner;
mod revision;

pub use facts::{ARRAY_FACTS, AXIS_FACTS, stage_fact};
pub use graph::in_stage;
pub use planned::{Plan, Stage, Step};
pub use planner::make_plan;
pub use revision::revise_plan;
