//! The records of one channel that have come from the card, and have not been put into a buffer yet.

use std::collections::VecDeque;
use std::ops::Range;

use super::headers::{HeaderFields, RecordHeader};
use crate::error::{Result, bail};

/// If more records than this seem to be missing in a row, the card's numbers are not believed.
const MOST_MISSING: u32 = 1 << 16;

/// Where the samples of consecutive records are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockPosition {
    /// The index of the block.
    pub block: usize,
    /// The offset of the first record in the block, in bytes.
    pub offset: usize,
}

/// Consecutive records that are alike.
#[derive(Clone, Copy, Debug)]
pub struct Records {
    /// How many there are.
    pub count: usize,
    /// Their samples. Missing and damaged records have none.
    pub samples: Option<BlockPosition>,
    /// What the array `headers` says of each.
    pub fields: HeaderFields,
}

enum Item {
    Records(Records),
    /// The oldest block that is in use has no more records.
    EndOfBlock,
}

/// A queue of one channel's records, in which each missing record has its place too.
pub struct Inbox {
    items: VecDeque<Item>,
    block_count: usize,
    record_bytes: usize,
    /// The number that an epoch's first record must have, unless any will do.
    first_number: Option<u32>,
    /// The number that this epoch's first record had.
    first_seen: Option<u32>,
    /// The number that the next record should have. It is `None` until the epoch's first record has come.
    next_number: Option<u32>,
    /// Set once the numbers have gone backwards or too far ahead, or do not show a loss. No later record has a known place.
    has_lost_count: bool,
    /// How many blocks have been filled in this epoch.
    filled_blocks: u64,
    /// How many of those have had all their records taken.
    emptied_blocks: u64,
    /// How many of those are free again.
    freed_blocks: u64,
}

// The side of the card.
impl Inbox {
    /// An empty inbox for records of `record_bytes`, which arrive in `block_count` blocks.
    pub fn new(block_count: usize, record_bytes: usize, first_number: Option<u32>) -> Inbox {
        Inbox {
            items: VecDeque::new(),
            block_count,
            record_bytes,
            first_number,
            first_seen: None,
            next_number: None,
            has_lost_count: false,
            filled_blocks: 0,
            emptied_blocks: 0,
            freed_blocks: 0,
        }
    }

    /// The block that is filled next, whether it is free or not.
    pub fn next_block(&self) -> usize {
        self.block_index(self.filled_blocks)
    }

    /// The block that is filled next, if it is free. No work of the device reads a free block.
    pub fn free_block(&self) -> Option<usize> {
        let blocks_in_use = self.filled_blocks - self.freed_blocks;
        (blocks_in_use < self.block_count as u64).then(|| self.next_block())
    }

    fn block_index(&self, ordinal: u64) -> usize {
        (ordinal % self.block_count as u64) as usize
    }

    /// Adds the record that begins `offset` bytes into the free block.
    pub fn add_record(&mut self, header: RecordHeader, offset: usize) -> Result<()> {
        let missing = self.missing_before(header.number)?;
        self.first_seen.get_or_insert(header.number);
        // A card that does not number the records that it loses leaves their count unknown.
        let is_loss_uncounted = header.follows_loss && missing == 0;
        self.has_lost_count |= missing > MOST_MISSING || is_loss_uncounted;
        if self.has_lost_count {
            return Ok(());
        }
        if missing > 0 {
            self.items.push_back(Item::Records(Records {
                count: missing as usize,
                samples: None,
                fields: HeaderFields::MISSING,
            }));
        }
        let block = self.next_block();
        self.items.push_back(Item::Records(Records {
            count: 1,
            samples: (!header.is_damaged).then_some(BlockPosition { block, offset }),
            fields: HeaderFields::of(header),
        }));
        self.next_number = Some(header.number.wrapping_add(1));
        Ok(())
    }

    /// How many records are missing before the one with this `number`.
    fn missing_before(&self, number: u32) -> Result<u32> {
        if let Some(expected) = self.next_number {
            return Ok(number.wrapping_sub(expected));
        }
        let expected = self.first_number.unwrap_or(number);
        if number != expected {
            // Records that are really missing cannot be told from a card that counts from another number. Under the
            // wrong guess every record would be in the wrong place.
            bail!(
                Card,
                "the card's first record has the number {number}, and {expected} was expected; set adq_first_record as \
                 `gpustream check` advises"
            );
        }
        Ok(0)
    }

    /// Notes that an unknown number of records is missing here. No later record has a known place.
    pub fn note_uncounted_loss(&mut self) {
        self.has_lost_count = true;
    }

    /// Adds `count` records that have no headers, from the start of the free block on.
    pub fn add_plain_records(&mut self, count: usize) {
        let block = self.next_block();
        self.items.push_back(Item::Records(Records {
            count,
            samples: Some(BlockPosition { block, offset: 0 }),
            fields: HeaderFields::default(),
        }));
    }

    /// Ends the filling of the free block. It is in use until all its records have been copied.
    pub fn finish_block(&mut self) {
        self.items.push_back(Item::EndOfBlock);
        self.filled_blocks += 1;
    }
}

// The side of the assembler.
impl Inbox {
    /// Forgets all records, and frees all blocks.
    pub(super) fn begin_epoch(&mut self) {
        let mut items = std::mem::take(&mut self.items);
        items.clear();
        *self = Inbox {
            items,
            ..Inbox::new(self.block_count, self.record_bytes, self.first_number)
        };
    }

    /// The number that this epoch's first record had, if it has come and had a header.
    pub(super) fn first_seen(&self) -> Option<u32> {
        self.first_seen
    }

    /// Whether the card's record numbers can no longer be followed.
    pub(super) fn has_lost_count(&self) -> bool {
        self.has_lost_count
    }

    /// Takes the oldest records that are alike, and no more than `most` of them, which may be 0.
    pub(super) fn take(&mut self, most: usize) -> Option<Records> {
        while let Some(Item::EndOfBlock) = self.items.front() {
            self.items.pop_front();
            self.emptied_blocks += 1;
        }
        let Some(Item::Records(oldest)) = self.items.front_mut() else {
            return None;
        };
        let taken = Records {
            count: oldest.count.min(most),
            ..*oldest
        };
        oldest.count -= taken.count;
        if let Some(position) = &mut oldest.samples {
            position.offset += taken.count * self.record_bytes;
        }
        if oldest.count == 0 {
            self.items.pop_front();
        }
        (taken.count > 0).then_some(taken)
    }

    /// How many blocks have had all their records taken in this epoch.
    pub(super) fn emptied_blocks(&self) -> u64 {
        self.emptied_blocks
    }

    /// Frees the blocks that were empty when [`emptied_blocks`](Self::emptied_blocks) gave `emptied`. It gives the
    /// index of each.
    pub(super) fn free_blocks(&mut self, emptied: u64) -> impl Iterator<Item = usize> {
        let ordinals: Range<u64> = self.freed_blocks..emptied;
        self.freed_blocks = emptied;
        ordinals.map(|ordinal| self.block_index(ordinal))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RECORD_BYTES: usize = 64;

    fn header(number: u32) -> RecordHeader {
        RecordHeader {
            number,
            timestamp: 0,
            card_status: 0,
            is_damaged: false,
            follows_loss: false,
        }
    }

    /// For each place, whether it has samples.
    fn places(inbox: &mut Inbox) -> Vec<bool> {
        std::iter::from_fn(|| inbox.take(1))
            .map(|records| records.samples.is_some())
            .collect()
    }

    #[test]
    fn missing_records_keep_their_places_across_the_wrap_of_the_numbers() {
        let mut inbox = Inbox::new(2, RECORD_BYTES, None);
        for number in [u32::MAX - 1, 1, 2] {
            inbox.add_record(header(number), 0).unwrap();
        }
        assert_eq!(places(&mut inbox), [true, false, false, true, true]);
    }

    #[test]
    fn no_record_is_placed_after_the_numbers_have_gone_backwards() {
        let mut inbox = Inbox::new(2, RECORD_BYTES, Some(0));
        for number in [0, 1, 1, 2] {
            inbox.add_record(header(number), 0).unwrap();
        }
        assert!(inbox.has_lost_count());
        assert_eq!(places(&mut inbox), [true, true]);
    }

    #[test]
    fn a_block_is_free_only_after_its_last_record_has_been_taken_and_copied() {
        let mut inbox = Inbox::new(1, RECORD_BYTES, None);
        inbox.add_plain_records(3);
        inbox.finish_block();
        inbox.take(2);
        assert!(inbox.take(0).is_none() && inbox.emptied_blocks() == 0);
        let last = inbox.take(2).unwrap();
        assert_eq!(last.samples.unwrap().offset, 2 * RECORD_BYTES);
        assert!(inbox.take(0).is_none() && inbox.emptied_blocks() == 1);
        assert_eq!(inbox.free_block(), None);
        assert_eq!(Vec::from_iter(inbox.free_blocks(1)), [0]);
        assert_eq!(inbox.free_block(), Some(0));
    }
}
