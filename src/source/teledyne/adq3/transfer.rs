//! The size of the card's transfer buffers, and the transfer parameters that both routes share.

use super::configure::ConfiguredCard;
use super::header::LARGEST_HEADER_BYTES;
use super::parameters::{ParameterSet, SetId, of_input};
use crate::error::Result;

/// The most transfer buffers that a channel can have.
pub const MOST_BUFFERS: usize = 16;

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
