//! The size of the card's transfer buffers, and the transfer parameters that both routes share.

use super::configure::ConfiguredCard;
use super::header::LARGEST_HEADER_BYTES;
use super::parameters::{ParameterSet, SetId, of_input};
use crate::error::Result;
use crate::protocol::Geometry;

/// The most transfer buffers that a channel can have.
pub const MOST_BUFFERS: usize = 16;
/// A transfer buffer that divides ours is taken only if it has at least this fraction of the wanted size.
const LEAST_FRACTION: usize = 8;

/// The transfer buffers of each channel.
#[derive(Clone, Copy, Debug)]
pub struct TransferBuffers {
    /// How many there are.
    pub count: usize,
    /// The records in each.
    pub records: usize,
    /// The samples in each record.
    pub record_len: usize,
}

impl TransferBuffers {
    /// Chooses buffers of up to `most_bytes` that are a multiple of `step` bytes. Only the smallest that is possible
    /// may be larger.
    ///
    /// The card hands over only full buffers. So if possible, they divide a buffer of the `geometry` evenly.
    pub fn choose(geometry: Geometry, most_bytes: usize, step: usize) -> TransferBuffers {
        let record_bytes = geometry.record_len * size_of::<i16>();
        let fits_step = |records: &usize| (records * record_bytes).is_multiple_of(step);
        let fewest = (1..=step).find(fits_step).unwrap_or(step);
        let wanted = (most_bytes / record_bytes).min(geometry.buffer_records());
        let most = (wanted / fewest).max(1) * fewest;
        let divides_buffer = |records: &usize| geometry.buffer_records().is_multiple_of(*records);
        let mut candidates = (most.div_ceil(LEAST_FRACTION)..=most)
            .rev()
            .filter(fits_step);
        TransferBuffers {
            count: MOST_BUFFERS,
            records: candidates.find(divides_buffer).unwrap_or(most),
            record_len: geometry.record_len,
        }
    }

    /// The bytes in one record.
    pub fn record_bytes(self) -> usize {
        self.record_len * size_of::<i16>()
    }

    /// The bytes of samples in one buffer.
    pub fn bytes(self) -> usize {
        self.records * self.record_bytes()
    }

    /// The bytes of headers that go with one buffer.
    pub fn header_bytes(self) -> usize {
        self.records * LARGEST_HEADER_BYTES
    }

    /// The default transfer parameters, with these buffers for each input that the `card` acquires.
    ///
    /// Starting from the defaults leaves no address in the card that a user's file or an earlier stream has put there.
    pub fn parameters(self, card: &ConfiguredCard, has_headers: bool) -> Result<ParameterSet> {
        let mut set = ParameterSet::defaults(card.card(), SetId::Transfer)?;
        // With this on, an overflow would lose records and leave no sign of it.
        set.set_whole_if_present("/common/continue_on_overflow_enabled", 0)?;
        let header_bytes = if has_headers { self.header_bytes() } else { 0 };
        for &input in card.inputs() {
            let key = |name: &str| of_input(input, name);
            set.set_whole(&key("nof_buffers"), self.count as i64)?;
            set.set_whole(&key("record_size"), self.record_bytes() as i64)?;
            set.set_whole(&key("record_buffer_size"), self.bytes() as i64)?;
            set.set_whole(&key("metadata_enabled"), has_headers.into())?;
            set.set_whole(&key("metadata_buffer_size"), header_bytes as i64)?;
            // Each SDK has some of these keys.
            for variable_length in [
                "record_length_infinite_enabled",
                "infinite_record_length_enabled",
                "dynamic_record_length_enabled",
            ] {
                set.set_whole_if_present(&key(variable_length), 0)?;
            }
        }
        Ok(set)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn records_chosen(record_len: usize, records: usize, most_bytes: usize, step: usize) -> usize {
        let geometry = Geometry {
            record_len,
            records,
            lines: 1,
            channels: 2,
        };
        TransferBuffers::choose(geometry, most_bytes, step).records
    }

    #[test]
    fn a_transfer_buffer_divides_ours_where_that_leaves_it_large_enough() {
        assert_eq!(records_chosen(2048, 1000, 1 << 20, 64), 250);
        assert_eq!(records_chosen(2048, 12, 1 << 20, 64), 12);
        assert_eq!(records_chosen(2048, 1009, 1 << 20, 64), 256);
    }

    #[test]
    fn a_transfer_buffer_is_a_whole_number_of_records_and_of_steps() {
        assert_eq!(records_chosen(1 << 20, 4, 1 << 20, 64), 1);
        assert_eq!(records_chosen(40, 48, 1000, 64), 12);
        assert_eq!(records_chosen(40, 3, 1 << 20, 1024), 64);
    }
}
