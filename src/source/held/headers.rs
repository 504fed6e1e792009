//! Record headers: what a card says of a record, and the array `headers` that a buffer has for it.

use std::sync::atomic::Ordering;

use crate::device::{Device, HostSpan, Pinned};
use crate::error::Result;
use crate::protocol::Geometry;

/// The 64-bit fields that the array has for each record and channel: the number, the timestamp and the status.
pub const HEADER_FIELDS: usize = 3;
/// The bit of the status that says that the record never came.
pub const HEADER_MISSING: u32 = 1;
/// The bit of the status that says that the record came damaged.
pub const HEADER_DAMAGED: u32 = 2;
/// The card's own status bits begin at this bit of the status.
const CARD_STATUS_SHIFT: u32 = 8;

/// What a card says of one record.
#[derive(Clone, Copy, Debug)]
pub struct RecordHeader {
    /// The card's count of its records, which wraps.
    pub number: u32,
    /// The time of the trigger, in the card's own unit.
    pub timestamp: u64,
    /// The status bits, as the card gives them.
    pub card_status: u16,
    /// Whether samples are missing from the record, or are not to be trusted.
    pub is_damaged: bool,
    /// Whether the card says that it has lost records just before this one.
    pub follows_loss: bool,
}

/// The fields of a record in the array, apart from its number.
#[derive(Clone, Copy, Debug, Default)]
pub struct HeaderFields {
    timestamp: u64,
    status: u32,
}

impl HeaderFields {
    /// The fields of a record that never came.
    pub const MISSING: HeaderFields = HeaderFields {
        timestamp: 0,
        status: HEADER_MISSING,
    };

    /// The fields of a record that came with this `header`.
    pub fn of(header: RecordHeader) -> HeaderFields {
        let mut status = u32::from(header.card_status) << CARD_STATUS_SHIFT;
        if header.is_damaged {
            status |= HEADER_DAMAGED;
        }
        HeaderFields {
            timestamp: header.timestamp,
            status,
        }
    }
}

/// The array `headers` of one buffer, in pinned memory.
pub struct HeaderArray {
    memory: Pinned,
    channels: usize,
}

impl HeaderArray {
    /// Allocates the array for a buffer of this `geometry`.
    pub fn new(device: &Device, geometry: Geometry) -> Result<HeaderArray> {
        let fields = geometry.buffer_records() * geometry.channels * HEADER_FIELDS;
        Ok(HeaderArray {
            memory: device.pinned(fields * size_of::<u64>())?,
            channels: geometry.channels,
        })
    }

    /// Writes the header of the buffer's `record` in a `channel`. `number` counts the records of the epoch.
    pub fn set(&self, record: usize, channel: usize, number: u64, fields: HeaderFields) {
        let values: [u64; HEADER_FIELDS] = [number, fields.timestamp, fields.status.into()];
        let words: [u32; 2 * HEADER_FIELDS] = bytemuck::cast(values);
        let first_word = (record * self.channels + channel) * words.len();
        for (destination, word) in self.memory.words()[first_word..].iter().zip(words) {
            destination.store(word, Ordering::Relaxed);
        }
    }

    /// The whole array, to be uploaded.
    pub fn span(&self) -> HostSpan<'_> {
        self.memory.span()
    }
}
