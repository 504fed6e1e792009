//! What the engine knows of one epoch, and what it should do next. Plain logic.

use crate::protocol::rules::Resets;
use crate::protocol::{Epoch, Marker, Snapshot};
use crate::source::Capabilities;

/// This many rising notices with marker words that never move prove that the card does not write them.
const UNCONFIRMED_LIMIT: u32 = 3;

/// The next piece of work on the slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Take a snapshot. It changes nothing, so it is the answer to any doubt.
    Look,
    /// Copy the buffer at this index, and reset its flags.
    Inspect(u64),
}

/// Why an epoch ends, from the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    /// The source needs a new one.
    Restart,
    /// The card overflowed.
    Overflow,
    /// The run is stopped.
    Stop,
    /// The source has ended.
    End,
}

/// One epoch.
pub struct Lap {
    /// Its markers.
    pub epoch: Epoch,
    /// Its resets.
    pub resets: Resets,
    /// The sequence of its first buffer.
    pub base: u64,
    /// What to do next.
    pub task: Option<Task>,
    /// Whether snapshots decide. If not, notices do, and every buffer is unverified.
    pub words: bool,
    /// What the words were preset to.
    pub preset: Snapshot,
    /// Whether the first marker is known.
    anchored: bool,
    /// Whether a notice can no longer be one of the last epoch's.
    trusted: bool,
    last_notice: Option<Marker>,
    unconfirmed: u32,
}

impl Lap {
    /// An epoch that is about to be armed.
    pub fn new(first: Option<Marker>, base: u64, capabilities: Capabilities) -> Lap {
        Lap {
            epoch: Epoch::new(first.unwrap_or(Marker::FIRST)),
            resets: if first.is_some() {
                Resets::FRESH
            } else {
                Resets::UNKNOWN
            },
            base,
            task: None,
            words: capabilities.words,
            preset: first.map_or(Snapshot::BLANK, |first| Snapshot::at(first.previous())),
            anchored: first.is_some(),
            // Where snapshots decide, only one of them can tell the first marker.
            trusted: !capabilities.stale_notices && (first.is_some() || !capabilities.words),
            last_notice: None,
            unconfirmed: 0,
        }
    }

    /// The sequence of the first buffer that is not accounted for.
    pub fn sequence(&self) -> u64 {
        self.base + self.epoch.settled
    }

    /// The newest buffer that is known to be complete, as a count from the epoch's start.
    pub fn known(&self) -> u64 {
        match self.task {
            Some(Task::Inspect(index)) => index + 1,
            _ => self.epoch.settled,
        }
    }

    fn anchor(&mut self, first: Marker) {
        if !std::mem::replace(&mut self.anchored, true) {
            self.epoch = Epoch::new(first);
        }
    }

    /// Takes in a notice. Says false if it proves that notices can no longer be followed.
    pub fn notice(&mut self, marker: Marker) -> bool {
        let last = self.last_notice.replace(marker);
        if self.words {
            let rising = last.is_none_or(|last| marker.since(last).is_some_and(|ahead| ahead > 0));
            self.unconfirmed = if rising { self.unconfirmed + 1 } else { 1 };
            self.task = match self.epoch.index(marker) {
                Some(index) if self.trusted && index == self.epoch.settled => {
                    Some(Task::Inspect(index))
                }
                None if self.trusted => None,
                _ => Some(Task::Look),
            };
            return true;
        }
        // The first notice may be the last epoch's, however likely it looks.
        if !std::mem::replace(&mut self.trusted, true) {
            self.last_notice = None;
            return true;
        }
        self.anchor(marker);
        self.task = self.epoch.index(marker).map(Task::Inspect).or(self.task);
        last.is_none_or(|last| marker.since(last).is_some())
    }

    /// Takes in the latest snapshot. Says false if the card's markers do not begin where they should.
    pub fn sighted(&mut self, snapshot: Snapshot) -> bool {
        if snapshot == self.preset {
            if self.unconfirmed >= UNCONFIRMED_LIMIT && self.epoch.settled == 0 {
                (self.words, self.trusted) = (false, true);
            }
            return true;
        }
        if let Some(oldest) = snapshot.oldest() {
            self.anchor(oldest);
        }
        self.task = self.epoch.newest(snapshot).map(Task::Inspect);
        self.trusted = true;
        self.task.is_some() || self.epoch.settled > 0
    }
}
