//! The three rules that decide what gpustream vouches for. `docs/guarantees.md` gives the reasons.
//!
//! The card fills two slots in turn and waits for nobody. After each buffer it writes a marker to
//! that slot's marker word. A snapshot is a copy of both marker words.
//!
//! Where the marker words cannot be read, the snapshot rule cannot be applied. Notifications, which
//! lag, then take its place. That proves less, so every such buffer is flagged as unverified.

use super::marker::{Marker, Snapshot};

/// What is known about a buffer that has been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The reads so far saw this buffer, whole. For a buffer that is flagged as unverified, this
    /// means only that no notification has said otherwise.
    Intact,
    /// The reads may have seen anything.
    Torn,
}

/// The snapshot rule: whether the card left a buffer alone for as long as it was being read.
///
/// The card begins to overwrite buffer m once it has written marker m+1. So the reads must lie
/// between snapshots that show m in its own word and m-1 in the other. If the reads were late, the
/// snapshot after them shows m+1 or a later marker, and the rule fails.
fn snapshot_rule(marker: Marker, snapshots: &[Snapshot]) -> bool {
    let expected = Snapshot::at(marker);
    snapshots.iter().all(|&snapshot| snapshot == expected)
}

/// The overflow rule: whether an epoch's buffers can still be vouched for after an overflow check.
///
/// An overflow garbles data, and can swallow the very marker that would have failed a snapshot. So
/// the check must be made after a buffer's last snapshot, and it must be clean.
fn overflow_rule(overflowed: bool) -> bool {
    !overflowed
}

/// The reset rule: whether the valid flags of the buffer at `index` in its epoch are right.
///
/// A slot's flags must be reset before the card uses the slot again. A late reset wipes out flags
/// that the card has already written. So the flags are right only if the slot was reset in time for
/// this very buffer. `reset_in_time_for` is the latest buffer of the slot for which that is known.
fn reset_rule(index: u64, reset_in_time_for: Option<u64>) -> bool {
    reset_in_time_for == Some(index)
}

/// The rules that a stream applies. Every stream has [`Rules::ALL`]. To show that each rule is
/// needed, the tests hand in a set in which that rule always passes.
#[derive(Clone, Copy)]
pub struct Rules {
    /// Whether the card left the buffer with this marker alone between these snapshots.
    pub snapshot_passes: fn(Marker, &[Snapshot]) -> bool,
    /// Whether buffers can be vouched for, given whether the card has overflowed.
    pub overflow_passes: fn(bool) -> bool,
    /// Whether a buffer's valid flags are right, given the buffer that its slot was reset for.
    pub reset_passes: fn(u64, Option<u64>) -> bool,
}

impl Rules {
    /// The three rules.
    pub const ALL: Rules = Rules {
        snapshot_passes: snapshot_rule,
        overflow_passes: overflow_rule,
        reset_passes: reset_rule,
    };

    /// The verdict on a buffer. `undisturbed` is the result of the snapshot rule, and `overflowed`
    /// that of an overflow check that came after the last snapshot.
    pub fn verdict(&self, undisturbed: bool, overflowed: bool) -> Verdict {
        if undisturbed && (self.overflow_passes)(overflowed) {
            Verdict::Intact
        } else {
            Verdict::Torn
        }
    }
}
