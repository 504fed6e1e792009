//! Works out from the card's counting test pattern how its records are laid out.

use super::probe::UNTOUCHED;
use super::trial_settings::GEOMETRY;

/// The longest header that is looked for, in samples.
const MAX_HEADER_SAMPLES: usize = 128;

/// How the two channels' samples are arranged in a record.
#[derive(Clone, Copy)]
pub enum ChannelOrder {
    /// The channels alternate sample by sample.
    Interleaved,
    /// All of channel A comes first, and then all of B.
    Planar,
}

/// The layout of a record.
#[derive(Clone, Copy)]
pub struct RecordLayout {
    /// How many samples' worth of header come before the test pattern.
    pub header_samples: usize,
    pub channel_order: ChannelOrder,
}

impl RecordLayout {
    /// Finds the layout with the shortest header that fits `slot`, which holds two samples to a word.
    pub fn detect(slot: &[u32]) -> Option<RecordLayout> {
        let records = written_records(slot);
        for header_samples in (0..=MAX_HEADER_SAMPLES).step_by(2) {
            for channel_order in [ChannelOrder::Interleaved, ChannelOrder::Planar] {
                let layout = RecordLayout {
                    header_samples,
                    channel_order,
                };
                if layout.fits_nearly_all(&records) {
                    return Some(layout);
                }
            }
        }
        None
    }

    /// Whether more than 49 in 50 of `records` fit. The card may have been overwriting one while it was read.
    fn fits_nearly_all(self, records: &[Vec<u16>]) -> bool {
        let fitting = records.iter().filter(|record| self.fits(record)).count();
        fitting * 50 > records.len() * 49
    }

    /// Whether each channel of `record` counts up, if it is read in this layout.
    fn fits(self, record: &[u16]) -> bool {
        let samples = &record[self.header_samples..];
        match self.channel_order {
            ChannelOrder::Interleaved => counts_up(samples, 2),
            ChannelOrder::Planar => samples
                .chunks(GEOMETRY.record_len)
                .all(|channel| counts_up(channel, 1)),
        }
    }
}

/// Whether each sample is one more than the sample `stride` before it.
pub fn counts_up(samples: &[u16], stride: usize) -> bool {
    samples
        .windows(stride + 1)
        .all(|window| window[stride] == window[0].wrapping_add(1))
}

/// The samples of each record in `slot` that the card has written.
fn written_records(slot: &[u32]) -> Vec<Vec<u16>> {
    let mut records = Vec::new();
    for words in slot.chunks(GEOMETRY.record_samples() / 2) {
        if words[0] != UNTOUCHED {
            let samples = words
                .iter()
                .flat_map(|&word| [word as u16, (word >> 16) as u16]);
            records.push(samples.collect());
        }
    }
    records
}
