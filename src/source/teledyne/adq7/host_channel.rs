//! One channel of the ADQ7's route through the host: where the SDK puts its samples, and where its records begin.
//!
//! The SDK appends samples to the open block, and a transfer buffer may end in the middle of a record. When a block is
//! closed, the samples of that last record are carried over to the start of the next block.

use std::ffi::c_void;

use crate::device::{Device, as_room};
use crate::error::{Result, bail};
use crate::source::held::{HostBlocks, Inbox, RecordHeader};
use crate::source::piece::Piece;

/// Each record takes at least so many bytes of a transfer buffer.
const LEAST_RECORD_BYTES: usize = 32;
/// The bit of a header's status that says that records before it were lost.
const EARLIER_RECORDS_LOST: u8 = 0b1;
/// The bits of a header's status that say that the record's start, middle or end was lost.
const SAMPLES_LOST: u8 = 0b1110;

/// `struct ADQRecordHeader`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct SdkHeader {
    status: u8,
    user_channel_and_format: [u8; 3],
    serial: u32,
    number: u32,
    sample_period: i32,
    timestamp: u64,
    record_start: i64,
    /// The number of samples.
    length: u32,
    general_purpose: [u16; 2],
}

const _: () = assert!(size_of::<SdkHeader>() == 40);

/// The targets of one input, and how far they are filled. Lengths and positions count samples.
pub struct HostChannel {
    input: usize,
    record_len: usize,
    transfer_samples: usize,
    blocks: HostBlocks,
    /// The header of an unfinished record is kept at the front, where the SDK completes it.
    headers: Vec<SdkHeader>,
    /// The block that has the latest samples.
    block: usize,
    /// Where the unfinished record begins in that block.
    record_start: usize,
    /// Where the samples in that block end.
    end: usize,
    /// Whether a record has been finished in that block since it was opened.
    has_new_records: bool,
}

impl HostChannel {
    /// Allocates the targets for the card's `input`, counted from 0.
    pub fn new(
        device: &Device,
        input: usize,
        record_len: usize,
        transfer_bytes: usize,
    ) -> Result<HostChannel> {
        let most_headers = transfer_bytes / LEAST_RECORD_BYTES + 2;
        Ok(HostChannel {
            input,
            record_len,
            transfer_samples: transfer_bytes / size_of::<i16>(),
            blocks: HostBlocks::new(device, transfer_bytes, record_len * size_of::<i16>())?,
            headers: vec![SdkHeader::default(); most_headers],
            block: 0,
            record_start: 0,
            end: 0,
            has_new_records: false,
        })
    }

    /// The card's input, counted from 0.
    pub fn input(&self) -> usize {
        self.input
    }

    /// The blocks, as an inbox takes them.
    pub fn pieces(&self) -> Vec<Piece> {
        self.blocks.pieces()
    }

    /// Forgets the unfinished record.
    pub fn begin_epoch(&mut self) {
        self.block = 0;
        self.record_start = 0;
        self.end = 0;
        self.has_new_records = false;
    }

    /// Goes on in the free block of the channel's `inbox`, and says whether there is one.
    pub fn open_block(&mut self, inbox: &Inbox) -> bool {
        let Some(free_block) = inbox.free_block() else {
            return false;
        };
        if free_block != self.block {
            let carried = self.end - self.record_start;
            // SAFETY: the block is free, so the device does not read it, and no other reference to it exists.
            let start = unsafe { &mut self.blocks.block(free_block).samples_mut()[..carried] };
            let earlier_block = self.blocks.block(self.block);
            earlier_block.copy_out(self.record_start * size_of::<i16>(), as_room(start));
            self.block = free_block;
            self.record_start = 0;
            self.end = carried;
        }
        true
    }

    /// Whether the open block has room for a transfer buffer. One that has no finished record always has.
    pub fn has_room(&self) -> bool {
        self.end + self.transfer_samples <= self.blocks.block_samples()
    }

    /// Where the SDK is to put the next samples.
    pub fn sample_target(&self) -> *mut c_void {
        assert!(self.has_room());
        let start = self.blocks.block(self.block).pointer();
        start.wrapping_add(self.end * size_of::<i16>()).cast()
    }

    /// Where the SDK is to put the next headers.
    pub fn header_target(&mut self) -> *mut c_void {
        self.headers.as_mut_ptr().cast()
    }

    /// Takes in what the SDK has added to the targets, and adds the finished records to the `inbox`.
    pub fn note_added(
        &mut self,
        samples: usize,
        headers: usize,
        last_is_complete: bool,
        inbox: &mut Inbox,
    ) -> Result<()> {
        if samples > self.transfer_samples || headers > self.headers.len() {
            return contradiction();
        }
        self.end += samples;
        let has_unfinished_header = headers > 0 && !last_is_complete;
        let finished = if has_unfinished_header {
            headers - 1
        } else {
            headers
        };
        for index in 0..finished {
            self.add_record(self.headers[index], inbox)?;
        }
        if has_unfinished_header {
            self.headers[0] = self.headers[finished];
        }

        let left_over = self.end - self.record_start;
        let ends_with_record = headers > 0 && last_is_complete;
        if left_over > self.record_len || (ends_with_record && left_over > 0) {
            return contradiction();
        }
        Ok(())
    }

    fn add_record(&mut self, sdk_header: SdkHeader, inbox: &mut Inbox) -> Result<()> {
        let length = sdk_header.length as usize;
        if length > self.end - self.record_start {
            return contradiction();
        }
        let has_lost_samples = sdk_header.status & SAMPLES_LOST != 0;
        if length != self.record_len && !has_lost_samples {
            bail!(
                Card,
                "the card's records have {length} samples, and record_len is {}; set record_len={length}",
                self.record_len
            );
        }
        let header = RecordHeader {
            number: sdk_header.number,
            timestamp: sdk_header.timestamp,
            card_status: sdk_header.status.into(),
            is_damaged: has_lost_samples,
            follows_loss: sdk_header.status & EARLIER_RECORDS_LOST != 0,
        };
        inbox.add_record(header, self.record_start * size_of::<i16>())?;
        self.record_start += length;
        self.has_new_records = true;
        Ok(())
    }

    /// Hands the open block to the `inbox`, unless no record has been finished in it.
    pub fn close_block(&mut self, inbox: &mut Inbox) {
        if std::mem::take(&mut self.has_new_records) {
            inbox.finish_block();
        }
    }
}

fn contradiction() -> Result<()> {
    bail!(
        Card,
        "the samples that ADQ_GetDataStreaming gave do not fit its headers or record_len; run `gpustream check \
         --adq-route host`, and send us its report"
    )
}
