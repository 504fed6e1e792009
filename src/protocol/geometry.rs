//! The shape of a buffer.

use crate::error::{Result, bail};

/// The most bytes in one buffer.
const MAX_BUFFER_BYTES: u128 = 1 << 36;

/// How samples make records, records lines, and lines a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// Samples in a record, for each channel.
    pub record_len: usize,
    /// Records in a line.
    pub records: usize,
    /// Lines in a buffer.
    pub lines: usize,
    /// Channels, which alternate sample by sample.
    pub channels: usize,
}

impl Geometry {
    /// The most channels in a stream.
    pub const MAX_CHANNELS: usize = 8;

    /// Refuses a buffer that is empty or too large, so that no size below can overflow.
    pub fn checked(self) -> Result<Geometry> {
        let Geometry {
            record_len,
            records,
            lines,
            channels,
        } = self;
        let factors = [record_len, records, lines, channels];
        let bytes = factors
            .iter()
            .fold(2u128, |bytes, &factor| bytes.saturating_mul(factor as u128));
        if bytes == 0 || bytes > MAX_BUFFER_BYTES.min(isize::MAX as u128 / 2) {
            bail!(
                Value,
                "record_len {record_len} x nof_rec_line {records} x nof_lines_buf {lines} x stream_channels \
                 {channels} makes a buffer of {bytes} bytes; choose them so that it has from 2 bytes to 64 GiB"
            );
        }
        Ok(self)
    }

    /// Samples in a record, over all channels.
    pub fn record_samples(&self) -> usize {
        self.record_len * self.channels
    }

    /// Records in a buffer, for each channel.
    pub fn buffer_records(&self) -> usize {
        self.records * self.lines
    }

    /// Samples in a line.
    pub fn line_samples(&self) -> usize {
        self.record_samples() * self.records
    }

    /// Samples in a buffer.
    pub fn samples(&self) -> usize {
        self.line_samples() * self.lines
    }

    /// Bytes in a buffer.
    pub fn bytes(&self) -> usize {
        self.samples() * 2
    }
}
