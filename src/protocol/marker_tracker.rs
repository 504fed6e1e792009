//! Follows the markers of one epoch, and decides what to do next with the slots.
//!
//! An epoch is one run of the card between restarts. Its buffers have an index, which counts from 0
//! and never wraps. The tracker learns of markers in two ways. A notification from the driver is
//! only a hint: it lags, and it may be left from the epoch before. A snapshot is proof.

use super::marker::{Marker, Snapshot};

/// After this many rising notifications with marker words that never move, the tracker concludes
/// that the card does not write its marker words.
const UNCONFIRMED_LIMIT: u32 = 3;

/// The next piece of work on the slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Take a snapshot. This changes nothing, so it is the answer to any doubt.
    ReadMarkers,
    /// Copy the buffer at this index out of its slot, and reset the slot's valid flags.
    CopySlot(u64),
}

/// What a snapshot has shown about the card.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SnapshotFinding {
    /// The marker words are as they should be.
    Plausible,
    /// The card does not write its marker words. From now on, notifications decide.
    WordsNeverMove,
    /// The card's markers do not begin where they should.
    WrongFirstMarker,
}

/// What is known of the markers of one epoch.
pub struct MarkerTracker {
    /// The marker of the buffer at index 0. It is a guess until `first_is_known`.
    first: Marker,
    first_is_known: bool,
    /// How many buffers have been accounted for, as delivered or as lost.
    accounted: u64,
    next_action: Option<Action>,
    /// Whether snapshots decide. If not, notifications do, and every buffer is unverified.
    uses_snapshots: bool,
    /// What the marker words are set to before the card starts.
    preset: Snapshot,
    /// For the buffers at even and at odd indices: the one whose flags were reset in time.
    reset_in_time_for: [Option<u64>; 2],
    /// Whether a notification can no longer be one of the epoch before.
    trusts_notifications: bool,
    last_notification: Option<Marker>,
    /// The length of the latest run of rising notifications.
    rising_notifications: u32,
}

impl MarkerTracker {
    /// A tracker for an epoch that is about to start.
    ///
    /// `first` is the epoch's first marker, if the source knows it. `may_get_stale_notification`
    /// says whether the epoch's first notification may be left from the epoch before.
    pub fn new(
        first: Option<Marker>,
        uses_snapshots: bool,
        may_get_stale_notification: bool,
    ) -> MarkerTracker {
        // Where snapshots decide, only a snapshot can tell an unknown first marker.
        let needs_snapshot = uses_snapshots && first.is_none();
        MarkerTracker {
            first: first.unwrap_or(Marker::FIRST),
            first_is_known: first.is_some(),
            accounted: 0,
            next_action: None,
            uses_snapshots,
            preset: match first {
                Some(first) => Snapshot::at(first.previous()),
                None => Snapshot::BLANK,
            },
            // Both slots are reset before the card starts. If the first marker is unknown, though,
            // the buffer that is taken for the first may not be the first.
            reset_in_time_for: match first {
                Some(_) => [Some(0), Some(1)],
                None => [None, None],
            },
            trusts_notifications: !may_get_stale_notification && !needs_snapshot,
            last_notification: None,
            rising_notifications: 0,
        }
    }

    /// What the marker words must be set to before the card starts.
    pub fn preset(&self) -> Snapshot {
        self.preset
    }

    /// Whether snapshots decide the verdicts. If not, notifications do.
    pub fn uses_snapshots(&self) -> bool {
        self.uses_snapshots
    }

    /// Whether [`marker`](Self::marker) gives the card's markers, rather than a guess.
    pub fn knows_markers(&self) -> bool {
        self.first_is_known
    }

    /// The marker of the buffer at `index`.
    pub fn marker(&self, index: u64) -> Marker {
        self.first.plus(index)
    }

    /// The marker of the first buffer that has not been accounted for.
    pub fn expected_marker(&self) -> Marker {
        self.marker(self.accounted)
    }

    /// How many buffers have been accounted for, as delivered or as lost.
    pub fn accounted(&self) -> u64 {
        self.accounted
    }

    /// Accounts for the next `count` buffers.
    pub fn account_for(&mut self, count: u64) {
        self.accounted += count;
    }

    /// How many buffers the card is known to have completed.
    pub fn known_complete(&self) -> u64 {
        match self.next_action {
            Some(Action::CopySlot(index)) => index + 1,
            _ => self.accounted,
        }
    }

    /// What should be done next, if anything.
    pub fn next_action(&self) -> Option<Action> {
        self.next_action
    }

    /// Replaces what should be done next.
    pub fn set_next_action(&mut self, action: Option<Action>) {
        self.next_action = action;
    }

    /// The latest buffer in the slot of the buffer at `index` whose flags were reset in time.
    pub fn reset_in_time_for(&self, index: u64) -> Option<u64> {
        self.reset_in_time_for[(index % 2) as usize]
    }

    /// Notes the reset that followed the buffer at `index`. It serves the slot's next buffer.
    pub fn note_reset(&mut self, index: u64, in_time: bool) {
        self.reset_in_time_for[(index % 2) as usize] = in_time.then_some(index + 2);
    }

    /// The newest buffer that `snapshot` proves complete and that has not been accounted for.
    pub fn newest_in(&self, snapshot: Snapshot) -> Option<u64> {
        snapshot
            .markers()
            .filter_map(|marker| self.index_of(marker))
            .max()
    }

    /// The index of the buffer with this marker, unless it has been accounted for.
    fn index_of(&self, marker: Marker) -> Option<u64> {
        let ahead = marker.since(self.expected_marker())?;
        Some(self.accounted + ahead)
    }

    fn learn_first_marker(&mut self, first: Marker) {
        if !self.first_is_known {
            self.first_is_known = true;
            self.first = first;
            self.accounted = 0;
        }
    }

    /// Takes in a notification. It returns false if notifications decide and have gone backwards,
    /// so that they can no longer be followed.
    pub fn note_notification(&mut self, marker: Marker) -> bool {
        let last = self.last_notification.replace(marker);
        if self.uses_snapshots {
            self.note_notification_as_hint(marker, last);
            return true;
        }
        if !self.trusts_notifications {
            // The first notification may be left from the epoch before, however likely it looks.
            self.trusts_notifications = true;
            self.last_notification = None;
            return true;
        }
        self.learn_first_marker(marker);
        if let Some(index) = self.index_of(marker) {
            self.next_action = Some(Action::CopySlot(index));
        }
        last.is_none_or(|last| marker.since(last).is_some())
    }

    /// Only the very marker that was expected leads straight to a copy. Any other news is checked
    /// with a snapshot first, since a copy also resets flags.
    fn note_notification_as_hint(&mut self, marker: Marker, last: Option<Marker>) {
        let is_rising = last.is_none_or(|last| marker.since(last).is_some_and(|ahead| ahead > 0));
        if is_rising {
            self.rising_notifications = self.rising_notifications.saturating_add(1);
        } else {
            self.rising_notifications = 1;
        }
        if !self.trusts_notifications {
            self.next_action = Some(Action::ReadMarkers);
            return;
        }
        self.next_action = match self.index_of(marker) {
            Some(index) if index == self.accounted => Some(Action::CopySlot(index)),
            Some(_) => Some(Action::ReadMarkers),
            None => None,
        };
    }

    /// Believes the latest notification without a snapshot, if it cannot be one of the epoch before. This is for when
    /// copies are queued ahead: each of those takes its own snapshots, so a false notification does no harm.
    pub fn believe_last_notification(&mut self) {
        if self.trusts_notifications
            && self.next_action == Some(Action::ReadMarkers)
            && let Some(marker) = self.last_notification
            && let Some(index) = self.index_of(marker)
        {
            self.next_action = Some(Action::CopySlot(index));
        }
    }

    /// Takes in a snapshot that may be older than what the tracker has learned in other ways.
    pub fn note_old_snapshot(&mut self, snapshot: Snapshot) {
        self.trusts_notifications = true;
        let newest_known = match self.next_action {
            Some(Action::ReadMarkers) => return,
            Some(Action::CopySlot(index)) if index >= self.accounted => Some(index),
            _ => None,
        };
        let newest = newest_known.max(self.newest_in(snapshot));
        self.next_action = newest.map(Action::CopySlot);
    }

    /// Takes in a snapshot.
    pub fn note_snapshot(&mut self, snapshot: Snapshot) -> SnapshotFinding {
        if snapshot == self.preset {
            if self.rising_notifications < UNCONFIRMED_LIMIT || self.accounted > 0 {
                return SnapshotFinding::Plausible;
            }
            self.uses_snapshots = false;
            self.trusts_notifications = true;
            return SnapshotFinding::WordsNeverMove;
        }
        if let Some(oldest) = snapshot.oldest() {
            self.learn_first_marker(oldest);
        }
        self.next_action = self.newest_in(snapshot).map(Action::CopySlot);
        self.trusts_notifications = true;
        if self.next_action.is_none() && self.accounted == 0 {
            return SnapshotFinding::WrongFirstMarker;
        }
        SnapshotFinding::Plausible
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn starting_at(first: Marker) -> MarkerTracker {
        MarkerTracker::new(Some(first), true, false)
    }

    #[test]
    fn indices_run_on_across_the_wrap() {
        let mut tracker = starting_at(Marker(u32::MAX - 1));
        tracker.account_for((1 << 32) + 1);
        assert_eq!(tracker.expected_marker(), Marker(u32::MAX));
        assert_eq!(tracker.index_of(Marker(1)), Some((1 << 32) + 3));
        assert_eq!(tracker.index_of(Marker(u32::MAX - 1)), None);
    }

    #[test]
    fn preset_and_blank_words_prove_nothing() {
        for first in [0, 1, 2, u32::MAX].map(Marker) {
            let tracker = starting_at(first);
            assert_eq!(tracker.newest_in(Snapshot::at(first.previous())), None);
            assert_eq!(tracker.newest_in(Snapshot::BLANK), None);
        }
    }
}
