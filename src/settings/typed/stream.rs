//! The settings of the ring and of the acquisition thread.

use std::time::Duration;

use crate::error::Result;

use crate::settings::store::Settings;
use crate::settings::table::Key;

/// What the acquisition thread does after the card has overflowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnOverflow {
    /// It restarts the card.
    Restart,
    /// It ends the run with an error.
    Stop,
}

/// When the copy of a slot is queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EngineMode {
    /// After the card's notification.
    Notice,
    /// Ahead of the card's marker.
    Ahead,
    /// Ahead where that is possible.
    Auto,
}

impl EngineMode {
    /// Reads the key `engine_mode`.
    pub fn new(settings: &Settings) -> EngineMode {
        match &*settings.text(Key::EngineMode) {
            "ahead" => EngineMode::Ahead,
            "auto" => EngineMode::Auto,
            _ => EngineMode::Notice,
        }
    }
}

/// How the acquisition thread waits for the next buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitPolicy {
    /// It spins while buffers come fast and the computer has cores to spare.
    Auto,
    /// It spins while buffers come.
    Spin,
    /// It always sleeps.
    Sleep,
}

/// The settings of the acquisition thread.
#[derive(Clone, Copy, Debug)]
pub struct AcquisitionSettings {
    /// A run ends after so many buffers, lost ones included. `None` is no limit.
    pub buffer_limit: Option<u64>,
    /// What happens after an overflow.
    pub on_overflow: OnOverflow,
    /// How the thread waits.
    pub wait: WaitPolicy,
    /// The thread's real-time priority. 0 leaves the priority as it is.
    pub priority: i32,
    /// The core that the thread is bound to, if any.
    pub core: Option<usize>,
    /// How long the device or the card may fail to answer.
    pub watchdog: Duration,
}

impl AcquisitionSettings {
    /// Reads the keys of the acquisition thread.
    pub fn new(settings: &Settings) -> AcquisitionSettings {
        let buffers = settings.int(Key::Buffers).unsigned_abs();
        AcquisitionSettings {
            buffer_limit: (buffers > 0).then_some(buffers),
            on_overflow: match &*settings.text(Key::OnOverflow) {
                "stop" => OnOverflow::Stop,
                _ => OnOverflow::Restart,
            },
            wait: match &*settings.text(Key::EngineWait) {
                "auto" => WaitPolicy::Auto,
                "spin" => WaitPolicy::Spin,
                _ => WaitPolicy::Sleep,
            },
            priority: settings.int(Key::EnginePriority) as i32,
            core: usize::try_from(settings.int(Key::EngineCore)).ok(),
            watchdog: settings.millis(Key::WatchdogMs),
        }
    }
}

/// The settings of the ring.
#[derive(Clone, Copy, Debug)]
pub struct RingSettings {
    /// The entries for the application's readers. 0 is direct delivery.
    pub entries: usize,
    /// The entries that are kept for a recorder, besides those.
    pub recorder_entries: usize,
    /// Whether the stream's own reader gets only the newest buffer.
    pub newest_only: bool,
}

impl RingSettings {
    /// Reads the keys of the ring.
    pub fn new(settings: &Settings) -> RingSettings {
        RingSettings {
            entries: settings.count(Key::RingBuffers),
            recorder_entries: settings.count(Key::RecordRing),
            newest_only: settings.text(Key::Reader) == "newest",
        }
    }

    /// Whether the application reads the card's slots themselves, rather than copies.
    pub fn is_direct(self) -> bool {
        self.entries == 0
    }
}

/// The name of the stream's source, as the key `source` has it.
pub fn source_name(settings: &Settings) -> String {
    settings.text(Key::Source)
}

/// Replaces what was asked for under the key `device`, such as `auto`, by the device that was opened.
pub fn name_device(settings: &mut Settings, name: &str) -> Result<()> {
    settings.set(Key::Device.name(), name)
}

/// Replaces `auto` under the key `engine_mode` by the mode that the stream has.
pub fn name_engine_mode(settings: &mut Settings, is_ahead: bool) -> Result<()> {
    let name = if is_ahead { "ahead" } else { "notice" };
    settings.set(Key::EngineMode.name(), name)
}
