//! The ADQ7, which the SDK drives by its classic calls.

mod calibration;
mod controls;
mod host;
mod host_channel;
mod host_pages;
mod host_records;
mod limits;
mod peer;
mod streaming;

pub use calibration::CalibrationBypass;
pub use controls::{configure, signal};
pub use host_pages::PageFeed;
pub use host_records::HeaderFeed;
pub use limits::{check_channels, check_settings};
pub use peer::{
    check_adopted_stream, check_peer_functions, check_room, has_words, open_peer, wait_for_marker,
};
