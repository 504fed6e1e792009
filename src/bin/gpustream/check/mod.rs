//! `gpustream check`: goes from the SDK to the GPU, and then tries what is only assumed of the card.

mod assumptions;
mod epoch;
mod iommu;
mod layout;
mod prerequisites;
mod report;
mod rig;
mod subcommand;
mod trial_settings;
mod verdicts;

pub use subcommand::{command, run};
