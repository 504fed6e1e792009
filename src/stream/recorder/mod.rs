//! Records a stream to disk. The recorder is an ordinary reader of the ring, with two threads: one
//! fetches buffers from the device, and the other writes them. `src/recording` has the file format.

mod control;
mod fetch_thread;
mod file_layout;
mod index_settings;
mod ring_reader;
mod write_thread;

pub use control::{Origin, Recordings};
pub use file_layout::recording_layout;
pub use index_settings::supply_from_recording;
pub use ring_reader::{Extent, Recorder, RecorderState};
