//! The three rules that decide what gpustream vouches for. `docs/guarantees.md` has the reasons.

use super::{Marker, Snapshot};

/// What is known about a buffer that was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The reads saw this buffer, whole.
    Intact,
    /// They may have seen anything.
    Torn,
}

/// Snapshot rule. The card may overwrite buffer m once it has written marker m+1, so the reads
/// must lie between two snapshots that show m in its own word and m-1 in the other.
pub fn undisturbed(marker: Marker, snapshots: &[Snapshot]) -> bool {
    waived(Rule::Snapshot) || snapshots.iter().all(|&seen| seen == Snapshot::at(marker))
}

/// Overflow rule. An overflow garbles data and can swallow the very marker that would have
/// failed a snapshot, so `overflowed` must come from a check made after the last snapshot.
pub fn verdict(undisturbed: bool, overflowed: bool) -> Verdict {
    if undisturbed && !spoils(overflowed) {
        Verdict::Intact
    } else {
        Verdict::Torn
    }
}

/// Whether such a check spoils all of its epoch that has no verdict yet.
pub fn spoils(overflowed: bool) -> bool {
    overflowed && !waived(Rule::Overflow)
}

/// Reset rule. A late reset wipes flags that the card has already written, so the flags of a
/// buffer are right only if the reset after the slot's previous buffer was undisturbed.
#[derive(Clone, Copy, Debug)]
pub struct Resets {
    /// By the parity of the index: the one buffer whose flags began clean.
    clean: [Option<u64>; 2],
}

impl Resets {
    /// Both slots were reset before the card started.
    pub const FRESH: Resets = Resets {
        clean: [Some(0), Some(1)],
    };
    /// Nothing is known of either slot.
    pub const UNKNOWN: Resets = Resets { clean: [None; 2] };

    /// Notes the reset that followed buffer `index`, and says whether its own flags were right.
    pub fn note(&mut self, index: u64, undisturbed: bool) -> bool {
        let clean = &mut self.clean[(index % 2) as usize];
        let before = std::mem::replace(clean, undisturbed.then_some(index + 2));
        before == Some(index) || waived(Rule::Reset)
    }
}

/// A rule, for the tests that show that each one is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// See [`undisturbed`].
    Snapshot,
    /// See [`Resets`].
    Reset,
    /// See [`verdict`].
    Overflow,
}

#[cfg(test)]
thread_local! {
    /// The rule that the running test has taken out.
    pub static WAIVED: std::cell::Cell<Option<Rule>> = const { std::cell::Cell::new(None) };
}

#[cfg(test)]
fn waived(rule: Rule) -> bool {
    WAIVED.get() == Some(rule)
}

#[cfg(not(test))]
fn waived(_: Rule) -> bool {
    false
}
