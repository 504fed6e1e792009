//! Follows which of a channel's transfer buffers the card has completed, on the peer-to-peer route.
//!
//! The card fills its buffers in turn, from 0. It is not known whether the SDK reports a buffer once, or until it is
//! unlocked. So a report of a buffer that is held already is ignored.

use super::transfer::MOST_BUFFERS;
use crate::error::{Result, bail};
use crate::source::teledyne::sdk::StatusRoom;

/// The 32-bit words of one channel in `struct ADQP2pStatus`: flags, a count, and a 16-bit index for each buffer.
const CHANNEL_WORDS: usize = 2 + MOST_BUFFERS / 2;

/// The state of one channel's buffers. A mask has a bit for each buffer.
#[derive(Clone, Copy, Debug)]
pub struct CompletedBuffers {
    count: usize,
    /// The buffers that have been taken, and not unlocked since.
    held: u32,
    /// The buffers that have been reported, and not taken yet.
    reported: u32,
    /// The buffer that the card completes next.
    next: usize,
    has_had_report: bool,
}

impl CompletedBuffers {
    /// The state of `count` buffers at a start.
    pub fn new(count: usize) -> CompletedBuffers {
        CompletedBuffers {
            count,
            held: 0,
            reported: 0,
            next: 0,
            has_had_report: false,
        }
    }

    /// Takes in what the `status` of a wait says of the channel, which is the card's `input`.
    pub fn note_status(&mut self, status: &StatusRoom, input: usize) -> Result<()> {
        let words = &status.0[input * CHANNEL_WORDS..][..CHANNEL_WORDS];
        let list: &[u16] = bytemuck::cast_slice(&words[2..]);
        let Some(listed) = list[..self.count].get(..words[1] as usize) else {
            return unknown_status();
        };
        for &buffer in listed {
            // If all buffers were listed at once, nothing else would show where the card has begun.
            let begins_elsewhere = !self.has_had_report && buffer != 0;
            if usize::from(buffer) >= self.count || begins_elsewhere {
                return unknown_status();
            }
            self.has_had_report = true;
            self.reported |= (1 << buffer) & !self.held;
        }
        Ok(())
    }

    /// Takes the oldest buffer that has been reported, if there is one. It is held until it is unlocked.
    pub fn take(&mut self) -> Result<Option<usize>> {
        if self.reported == 0 {
            return Ok(None);
        }
        let buffer = self.next;
        if self.reported & (1 << buffer) == 0 {
            return unknown_status();
        }
        self.reported &= !(1 << buffer);
        self.held |= 1 << buffer;
        self.next = (buffer + 1) % self.count;
        Ok(Some(buffer))
    }

    /// Notes that a `buffer` has been unlocked.
    pub fn note_unlocked(&mut self, buffer: usize) {
        self.held &= !(1 << buffer);
    }
}

fn unknown_status<T>() -> Result<T> {
    bail!(
        Card,
        "ADQ_WaitForP2pBuffers has reported buffers out of turn, or in a layout that gpustream does not know; set \
         adq_route=host, and send us the report of `gpustream check`"
    )
}
