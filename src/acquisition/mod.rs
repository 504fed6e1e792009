//! The work of the acquisition thread, which serves the card. It is the same for every source and
//! every device.
//!
//! Start at `buffer_path.rs`, which follows one buffer from the card's notification to the readers.
//! `run_loop.rs` starts, restarts and ends the card around that. `ahead_path.rs` has what differs when copies are
//! queued ahead of their markers, and `held_path.rs` what differs for a card that holds its buffers.

mod active_run_state;
mod ahead_path;
mod ahead_queue;
mod buffer_path;
mod card_epoch;
mod components;
mod copy_readings;
mod copy_verdict;
mod entry_reclaimer;
mod health_status_updates;
mod held_path;
mod loss_warnings;
mod pause;
mod poll_timing;
mod publisher;
mod reader_grace;
mod run_loop;
mod slot_copier;

pub use ahead_queue::{AheadQueue, MOST_COPIES_AHEAD};
pub use components::Components;
pub use entry_reclaimer::EntryReclaimer;
pub use health_status_updates::HealthReporter;
pub use pause::Pause;
pub use poll_timing::PollTiming;
pub use publisher::{DeviceWork, Publisher};
pub use run_loop::RunLoop;
pub use slot_copier::SlotCopier;
