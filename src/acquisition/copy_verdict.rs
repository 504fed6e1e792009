//! Gives the copy of a buffer its verdict, and accounts for the buffer. It is the same however the copy was queued.
//!
//! 1. `account_for_older_buffers`: the buffers before this one that have no copy are lost.
//! 2. `verify_copy`: two rules of `protocol/rules.rs` give the verdict, and the third says whether
//!    the valid flags can be trusted. If the card began to overwrite the slot before the copy had
//!    ended, the second snapshot shows a newer marker.
//! 3. `queue_for_readers`: an intact buffer goes to the publisher, and any other is counted as
//!    lost. The publisher has the buffer's results made, and then wakes the readers.

use std::time::Duration;

use super::active_run_state::ActiveRun;
use super::card_epoch::{CardEpoch, SequenceRange};
use super::components::{Components, Reservation};
use super::copy_readings::CopyReadings;
use crate::device::Event;
use crate::error::Result;
use crate::protocol::Verdict;
use crate::ring::{BufferMetadata, LossCause};
use crate::source::{Flags, SourceMetadata};

/// Whether a buffer that the card has completed may still be delivered.
pub enum Prospect {
    /// It may, if the source has not forgotten its metadata, which this is.
    Wanted(Option<SourceMetadata>),
    /// It has been counted as lost, or it lies beyond the end of the run.
    Unwanted,
}

/// A copy that has finished.
pub struct FinishedCopy {
    /// The ring entry that was reserved for the buffer.
    pub entry: Reservation,
    /// What the source knows of the buffer. Without it, the buffer is not delivered.
    pub source_metadata: Option<SourceMetadata>,
    /// When the acquisition thread learned of the buffer.
    pub noticed: Duration,
    /// The event of the copy.
    pub event: Event,
}

/// What the three rules say of a copied buffer.
pub struct Judgement {
    /// The buffer's index in its epoch.
    index: u64,
    readings: CopyReadings,
    verdict: Verdict,
    /// Whether the card left the slot alone during the copy.
    undisturbed: bool,
    /// Whether the reset rule has passed.
    flags_are_right: bool,
    /// Whether the verdict rests on snapshots, rather than on notifications alone.
    by_snapshots: bool,
}

impl Judgement {
    /// Whether the verdict rests on snapshots, rather than on notifications alone.
    pub fn is_by_snapshots(&self) -> bool {
        self.by_snapshots
    }
}

/// Judges the copies of the active epoch.
pub struct CopyJudge<'a> {
    epoch: &'a mut CardEpoch,
    run: &'a mut ActiveRun,
    parts: &'a mut Components,
}

impl<'a> CopyJudge<'a> {
    /// A judge for one step of the acquisition thread.
    pub fn new(
        epoch: &'a mut CardEpoch,
        run: &'a mut ActiveRun,
        parts: &'a mut Components,
    ) -> CopyJudge<'a> {
        CopyJudge { epoch, run, parts }
    }

    /// Counts the buffers before the one at `index` as lost, unless they have been accounted for.
    pub fn account_for_older_buffers(&mut self, index: u64) -> Prospect {
        let older_buffers = index - self.epoch.tracker().accounted();
        if self.epoch.is_spoiled(self.parts) {
            self.lose_next_buffers(older_buffers + 1, LossCause::Overflow);
            return Prospect::Unwanted;
        }
        // The card is overwriting the older buffers, or has done so. Their flags are left alone,
        // since a reset would be late.
        self.lose_next_buffers(older_buffers, LossCause::Late);

        let marker = self.epoch.tracker().marker(index);
        let source_metadata = self.parts.source.take_metadata(marker);
        if let Some(metadata) = &source_metadata {
            self.epoch
                .count_source_gap(metadata.gap_before(), self.run, self.parts);
        }
        if self.epoch.sequence() >= self.run.sequence_limit() {
            return Prospect::Unwanted;
        }
        Prospect::Wanted(source_metadata)
    }

    fn lose_next_buffers(&mut self, count: u64, cause: LossCause) {
        let lost = self.epoch.advance_sequence(count, self.run, self.parts);
        self.parts
            .publisher
            .queue_loss(lost.first, lost.count, cause);
    }

    /// Judges the buffer at `index`, whose copy has finished with these `readings`.
    pub fn verify_copy(&mut self, index: u64, readings: CopyReadings) -> Result<Judgement> {
        let rules = self.parts.rules;
        let by_snapshots = self.epoch.tracker().uses_snapshots();

        // The snapshot rule.
        let undisturbed = if by_snapshots {
            let snapshots = [readings.snapshot_before_copy(), readings.latest_snapshot()];
            (rules.snapshot_passes)(self.epoch.tracker().marker(index), &snapshots)
        } else if self.parts.capabilities.holds_buffers() {
            // Nothing overwrites a held buffer.
            true
        } else {
            self.no_notification_came_after(index)?
        };

        // The overflow rule. The check comes after the last snapshot.
        let overflowed = self.epoch.check_overflow(self.run, self.parts)?;
        let verdict = rules.verdict(undisturbed, overflowed);

        // The reset rule, which judges the reset that was made two buffers ago.
        let tracker = self.epoch.tracker_mut();
        let flags_are_right = (rules.reset_passes)(index, tracker.reset_in_time_for(index));
        // This copy has reset the flags for the slot's next buffer. That was in time if the copy was.
        tracker.note_reset(index, undisturbed);

        Ok(Judgement {
            index,
            readings,
            verdict,
            undisturbed,
            flags_are_right,
            by_snapshots,
        })
    }

    /// Where the marker words cannot be read, this takes the place of the snapshot rule: the source
    /// must have told of no later buffer, and must not have ended the epoch.
    fn no_notification_came_after(&mut self, index: u64) -> Result<bool> {
        let end_before = self.epoch.end();
        self.epoch
            .poll_notification(Duration::ZERO, self.run, self.parts)?;
        if self.epoch.tracker().known_complete() > index + 1 {
            return Ok(false);
        }
        // A repeated notification of this very buffer must not lead to a second copy.
        self.epoch.tracker_mut().set_next_action(None);
        Ok(self.epoch.end() == end_before)
    }

    /// Accounts for a copied buffer, and queues it as intact or as lost.
    pub fn queue_for_readers(&mut self, copy: FinishedCopy, judgement: &Judgement) -> Result<()> {
        if judgement.verdict == Verdict::Intact {
            self.epoch.note_intact_buffer();
        }
        let buffer = if self.card_had_completed(judgement) {
            self.parts.timing.note_buffer(copy.noticed);
            self.epoch.advance_sequence(1, self.run, self.parts)
        } else {
            SequenceRange {
                first: self.epoch.sequence(),
                count: 0,
            }
        };
        let cause = match (judgement.verdict, copy.entry, &copy.source_metadata) {
            (Verdict::Intact, Ok(entry), Some(source_metadata)) => {
                let metadata =
                    self.describe(buffer.first, copy.noticed, judgement, source_metadata);
                return self.queue_intact_buffer(
                    entry,
                    metadata,
                    source_metadata,
                    &judgement.readings,
                    copy.event,
                );
            }
            // No reader had room, or a stop could not extend the ring.
            (Verdict::Intact, Err(cause), _) => cause,
            // The source has gone so far ahead that it has forgotten the buffer.
            (Verdict::Intact, Ok(_), None) => LossCause::Late,
            (Verdict::Torn, ..) if self.epoch.has_overflowed() => LossCause::Overflow,
            (Verdict::Torn, ..) => LossCause::Late,
        };
        self.parts.cancel_reservation(copy.entry);
        self.parts
            .publisher
            .queue_loss(buffer.first, buffer.count, cause);
        Ok(())
    }

    /// Whether the copied buffer existed at all. After a false notification it may be yet to come,
    /// and must not be counted as lost.
    fn card_had_completed(&self, judgement: &Judgement) -> bool {
        if judgement.undisturbed || !judgement.by_snapshots {
            return true;
        }
        let before = judgement.readings.snapshot_before_copy();
        self.epoch.tracker().newest_in(before).is_some()
    }

    /// The metadata of an intact buffer. The publisher adds what follows from its flags and result.
    fn describe(
        &self,
        sequence: u64,
        noticed: Duration,
        judgement: &Judgement,
        source_metadata: &SourceMetadata,
    ) -> BufferMetadata {
        let slot_marker = self.epoch.tracker().marker(judgement.index);
        let lines_before = judgement.index * self.parts.memory.geometry().lines as u64;
        let (marker, first_line) = source_metadata
            .original_position()
            .unwrap_or((slot_marker, lines_before));
        let card_flags_uncertain = match self.parts.capabilities.flags {
            Flags::Off => false,
            Flags::Unknown => true,
            Flags::MarksInvalid | Flags::MarksValid => !judgement.flags_are_right,
        };
        let is_proven = judgement.by_snapshots || self.parts.capabilities.holds_buffers();
        BufferMetadata {
            sequence,
            timestamp_ns: noticed.as_nanos() as u64,
            marker,
            slot_marker,
            epoch: self.run.epochs() - 1,
            overflows: self.epoch.overflows_before(self.run),
            generation: self.epoch.generation(),
            first_line,
            flags_uncertain: card_flags_uncertain || source_metadata.flags_uncertain(),
            unverified: !is_proven || source_metadata.unverified(),
            judged_by_notifications: !judgement.by_snapshots,
            ..BufferMetadata::default()
        }
    }

    fn queue_intact_buffer(
        &mut self,
        entry: usize,
        metadata: BufferMetadata,
        source_metadata: &SourceMetadata,
        readings: &CopyReadings,
        copied: Event,
    ) -> Result<()> {
        let line_is_valid = |line: usize| {
            !metadata.flags_uncertain
                && readings.line_is_valid(line)
                && source_metadata.allows_line(line)
        };
        self.parts.memory.set_slots(entry, Some(self.epoch.slots()));
        self.parts
            .publisher
            .queue_buffer(entry, metadata, line_is_valid, copied)
    }
}
