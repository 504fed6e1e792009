//! `gpustream check`: goes from the SDK to the device, and then tries what is only assumed of the card.
//!
//! `assumptions`, `rig` and `epoch` try an ADQ7 that writes to the GPU. `held_trials` and `held_rig` try the other routes.

mod assumptions;
mod epoch;
mod geometry;
mod hardware;
mod held_rig;
mod held_trials;
mod layout;
mod prerequisites;
mod probe;
mod report;
mod rig;
mod subcommand;
mod trial_settings;
mod verdicts;

pub use subcommand::{command, run};
