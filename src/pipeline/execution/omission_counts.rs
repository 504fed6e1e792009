//! The host's copy of what each step has left out of each ring entry's results.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::device::{Device, HostSpan, Pinned};
use crate::error::Result;
use crate::pipeline::arrays::{COUNT_BYTES, Omitted};
use crate::pipeline::plan::Plan;
use crate::ring::Omissions;

/// A count is two words of 32 bits, the low one first.
const COUNT_WORDS: usize = COUNT_BYTES / size_of::<u32>();

/// A count for each step of each ring entry.
pub struct OmissionCounts {
    /// What each step counts. That is the same in all calibrations of a stream.
    omitted_by_step: Vec<Option<Omitted>>,
    counts: Pinned,
}

impl OmissionCounts {
    /// The counts for a ring with so many `entries`, if any step of `plan` counts anything.
    pub fn new(
        plan: &Plan,
        device: &Arc<Device>,
        entries: usize,
    ) -> Result<Option<OmissionCounts>> {
        let omitted_by_step: Vec<Option<Omitted>> =
            plan.steps().iter().map(|step| step.omits).collect();
        if omitted_by_step.iter().all(Option::is_none) {
            return Ok(None);
        }
        Ok(Some(OmissionCounts {
            counts: device.pinned(entries * omitted_by_step.len() * COUNT_BYTES)?,
            omitted_by_step,
        }))
    }

    fn words_per_entry(&self) -> usize {
        self.omitted_by_step.len() * COUNT_WORDS
    }

    /// Where the job of a ring `entry` downloads its counts to.
    pub fn destination(&self, entry: usize) -> HostSpan<'_> {
        self.counts
            .word_span(entry * self.words_per_entry(), self.words_per_entry())
    }

    /// The totals of a ring `entry`, whose job must have finished.
    pub fn read(&self, entry: usize) -> Omissions {
        let words = &self.counts.words()[entry * self.words_per_entry()..];
        let mut omissions = Omissions::default();
        for (omitted, words) in self.omitted_by_step.iter().zip(words.chunks(COUNT_WORDS)) {
            let low = u64::from(words[0].load(Ordering::Relaxed));
            let high = u64::from(words[1].load(Ordering::Relaxed));
            let count = high << 32 | low;
            match omitted {
                Some(Omitted::Pulses) => omissions.pulses_dropped += count,
                Some(Omitted::Sweeps) => omissions.bad_sweeps += count,
                None => {}
            }
        }
        omissions
    }
}
