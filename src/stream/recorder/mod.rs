//! Records a stream to disk. The recorder is an ordinary reader of the ring, with two threads: one
//! fetches buffers from the device, and the other writes them. `src/recording` has the file format.

mod block_result;
mod control;
mod fetch_thread;
mod index_settings;
mod recorded_arrays;
mod ring_reader;
mod write_thread;

pub use control::{Origin, Recordings};
pub use index_settings::supply_from_recording;
pub use recorded_arrays::recording_layout;
pub use ring_reader::{Extent, Recorder, RecorderState};
