//! What the emulated card shows to the acquisition thread. It stands for a real card's registers and its driver's notifications.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::{Error, Result};
use crate::os::Mutex;
use crate::protocol::Marker;
use crate::source::interface::Notification;
use crate::source::metadata::SourceMetadata;

/// The metadata of this many buffers is kept. A buffer whose metadata has been pushed out is lost, even if it was
/// copied ahead. That happens if the acquisition thread falls so many buffers behind.
const KEPT_METADATA: usize = 1024;

/// The status of one epoch.
#[derive(Default)]
struct EpochStatus {
    /// The latest marker, unless the acquisition thread has been told of it.
    new_marker: Option<Marker>,
    /// The last marker that the acquisition thread was told of.
    reported_marker: Option<Marker>,
    overflowed: bool,
    /// The acquisition thread should check for an overflow now, and not only after a silence.
    alarm: bool,
    /// The provider has no more samples.
    ended: bool,
    /// The error that stopped the emulator's thread.
    failure: Option<Error>,
    /// The metadata of the latest buffers, the newest first.
    metadata: VecDeque<(Marker, SourceMetadata)>,
}

/// The emulated card's status. It has a lock of its own, so reading it never waits for a step of the card.
#[derive(Default)]
pub struct CardStatus {
    epoch: Mutex<EpochStatus>,
    /// Counts the transfers that have finished, and the steps that left none in flight.
    progress: AtomicU64,
}

impl CardStatus {
    /// Clears the status. The last epoch's last marker will be reported once more, as a real driver may do.
    pub fn begin_epoch(&self) {
        let mut epoch = self.epoch.lock();
        let stale_marker = epoch.new_marker.or(epoch.reported_marker);
        let mut metadata = std::mem::take(&mut epoch.metadata);
        metadata.clear();
        metadata.reserve(KEPT_METADATA);
        *epoch = EpochStatus {
            new_marker: stale_marker,
            metadata,
            ..EpochStatus::default()
        };
    }

    /// Records that a marker has reached the device.
    pub fn set_marker(&self, marker: Marker) {
        self.epoch.lock().new_marker = Some(marker);
    }

    /// Sets the overflow flag.
    pub fn set_overflowed(&self) {
        self.epoch.lock().overflowed = true;
    }

    /// Asks the acquisition thread to check for an overflow now.
    pub fn raise_alarm(&self) {
        self.epoch.lock().alarm = true;
    }

    /// Records that no more buffers will come.
    pub fn set_ended(&self) {
        self.epoch.lock().ended = true;
    }

    /// Records an error, which the next [`take_notice`](Self::take_notice) gives.
    pub fn set_failure(&self, failure: Error) {
        self.epoch.lock().failure = Some(failure);
    }

    /// Keeps a buffer's metadata, in place of the oldest if there is no room.
    pub fn keep_metadata(&self, marker: Marker, metadata: SourceMetadata) {
        let mut epoch = self.epoch.lock();
        epoch.metadata.truncate(KEPT_METADATA - 1);
        epoch.metadata.push_front((marker, metadata));
    }

    /// Records that the card is not stuck.
    pub fn count_progress(&self) {
        self.progress.fetch_add(1, Ordering::Relaxed);
    }

    /// A count that stands still while the card waits for a transfer.
    pub fn progress(&self) -> u64 {
        self.progress.load(Ordering::Relaxed)
    }

    /// Whether the card has overflowed in this epoch.
    pub fn overflowed(&self) -> bool {
        self.epoch.lock().overflowed
    }

    /// The metadata of a buffer, if the buffer is among the latest. That of earlier buffers is dropped.
    pub fn metadata(&self, marker: Marker) -> Option<SourceMetadata> {
        let mut epoch = self.epoch.lock();
        let position = epoch
            .metadata
            .iter()
            .position(|(kept, _)| *kept == marker)?;
        epoch.metadata.truncate(position + 1);
        Some(epoch.metadata[position].1.clone())
    }

    /// Takes the most urgent notification: a failure, then a marker, then an alarm, then the end.
    pub fn take_notice(&self) -> Result<Notification> {
        let mut epoch = self.epoch.lock();
        if let Some(failure) = epoch.failure.take() {
            return Err(failure);
        }
        if let Some(marker) = epoch.new_marker.take() {
            epoch.reported_marker = Some(marker);
            return Ok(Notification::Marker(marker));
        }
        if epoch.alarm {
            epoch.alarm = false;
            return Ok(Notification::Alarm);
        }
        Ok(if epoch.ended {
            Notification::End
        } else {
            Notification::Nothing
        })
    }

    /// Takes the latest marker without counting it as reported.
    #[cfg(test)]
    pub fn take_marker(&self) -> Option<Marker> {
        self.epoch.lock().new_marker.take()
    }

    /// Drops the metadata of every buffer, as later buffers would.
    #[cfg(test)]
    pub fn forget_metadata(&self) {
        self.epoch.lock().metadata.clear();
    }
}
