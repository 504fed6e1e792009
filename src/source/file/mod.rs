//! The source `file`: a thread reads ahead into a few chunks of pinned memory, which the card emulator plays.

mod history;
mod open;
mod open_file;
mod playlist;
mod reader;
mod recorded_settings;
mod thread;

pub use open::open;
pub use playlist::Playlist;
