//! The record header of the ADQ3 series.

use crate::error::{Result, bail};
use crate::source::held::RecordHeader;

/// The size of a header from version 2 on.
pub const LARGEST_HEADER_BYTES: usize = 72;
/// The size of a header before version 2.
const OLD_HEADER_BYTES: usize = 64;
/// The bits of the status that say that the card overflowed, or that the record's end is missing.
const SAMPLES_LOST: u16 = 0b11;
/// The format of int16 samples.
const INT16: u8 = 0;

/// The start of `struct ADQGen4RecordHeader`, which is the same in every version.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SdkHeader {
    major_version: u8,
    minor_version: u8,
    counters: [u16; 3],
    timestamp: u64,
    record_start: i64,
    /// The number of samples.
    length: u32,
    user_and_misc: [u8; 2],
    status: u16,
    number: u32,
    input: u8,
    format: u8,
    start_of_serial: [u8; 2],
}

const _: () = assert!(size_of::<SdkHeader>() == 40);

impl SdkHeader {
    /// Reads the header that `bytes` begin with.
    pub fn read(bytes: &[u8]) -> SdkHeader {
        let start = &bytes[..size_of::<SdkHeader>()];
        // SAFETY: `start` is as long as the struct, and any bytes are valid for its fields.
        unsafe { start.as_ptr().cast::<SdkHeader>().read_unaligned() }
    }

    /// The size of the whole header.
    pub fn bytes(self) -> usize {
        match self.major_version {
            0 | 1 => OLD_HEADER_BYTES,
            _ => LARGEST_HEADER_BYTES,
        }
    }

    /// What the header says of a record, which must be one of `record_len` samples from this `input`.
    pub fn checked(self, input: usize, record_len: usize) -> Result<RecordHeader> {
        let is_damaged = self.status & SAMPLES_LOST != 0;
        let has_length = is_damaged || self.length as usize == record_len;
        if !has_length || self.format != INT16 || usize::from(self.input) != input {
            bail!(
                Card,
                "a header of version {}.{} gives {} samples of format {} from input {}, and {record_len} of format \
                 {INT16} from input {input} were expected; run `gpustream check`, and send us its report",
                self.major_version,
                self.minor_version,
                self.length,
                self.format,
                self.input
            );
        }
        Ok(RecordHeader {
            number: self.number,
            timestamp: self.timestamp,
            card_status: self.status,
            is_damaged,
            follows_loss: false,
        })
    }
}
