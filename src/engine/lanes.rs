//! Queues and pinned memory for reads on the application's threads, apart from the engine's.

use std::mem::MaybeUninit;
use std::sync::Arc;

use crate::os::{Mutex, MutexGuard};

use crate::device::{Device, Event, Op, Pinned, Priority, Queue, Span};
use crate::error::Result;
use crate::protocol::Snapshot;
use crate::source::{Slots, WORDS_BYTES};

const LANES: usize = 2;
const LONGEST_CHUNK: usize = 1 << 20;

struct Lane {
    queue: Queue,
    /// Two chunks: one is filled while the other is copied out.
    staging: Pinned,
}

/// The lanes of one stream.
pub struct Lanes {
    device: Arc<Device>,
    lanes: Vec<Mutex<Lane>>,
    chunk: usize,
}

impl Lanes {
    /// Allocates lanes for reads of about this size.
    pub fn new(device: &Arc<Device>, bytes: usize) -> Result<Lanes> {
        let staged = if device.is_host() { 0 } else { bytes };
        let chunk = staged
            .clamp(WORDS_BYTES, LONGEST_CHUNK)
            .next_multiple_of(256);
        let lane = |_| {
            Ok(Mutex::new(Lane {
                queue: device.queue(Priority::Urgent)?,
                staging: device.pinned(2 * chunk)?,
            }))
        };
        Ok(Lanes {
            device: device.clone(),
            lanes: (0..LANES).map(lane).collect::<Result<_>>()?,
            chunk,
        })
    }

    fn lane(&self) -> Result<MutexGuard<'_, Lane>> {
        let free = self.lanes.iter().find_map(Mutex::try_lock);
        free.or_else(|| self.lanes[0].try_lock_within(self.device.timeout()))
            .ok_or_else(|| self.device.timeout_error())
    }

    /// A snapshot, taken now.
    pub fn snapshot(&self, slots: &Slots) -> Result<Snapshot> {
        let lane = self.lane()?;
        slots.take_snapshot(&lane.queue, &lane.staging, 0)?.wait()?;
        Ok(Slots::snapshot(&lane.staging, 0))
    }

    /// Fills `to` from `from`. The device never writes to `to` itself, so a read that fails leaves nothing pending on it.
    pub fn read(&self, to: &mut [MaybeUninit<u8>], from: Span) -> Result<()> {
        let from = from.part(0, to.len());
        if self.device.read_in_place(to, from) {
            return Ok(());
        }
        let (lane, total) = (self.lane()?, to.len());
        let fetch = |chunk: usize| -> Option<Result<Event>> {
            let bytes = total
                .checked_sub(chunk * self.chunk)
                .filter(|&left| left > 0)?
                .min(self.chunk);
            let half = lane.staging.span().part(chunk % 2 * self.chunk, bytes);
            Some(
                lane.queue
                    .submit(&[Op::Download(half, from.part(chunk * self.chunk, bytes))]),
            )
        };
        let mut next = fetch(0).transpose()?;
        for (chunk, part) in to.chunks_mut(self.chunk).enumerate() {
            std::mem::replace(&mut next, fetch(chunk + 1).transpose()?)
                .map_or(Ok(()), |event| event.wait())?;
            lane.staging.copy_out(chunk % 2 * self.chunk, part);
        }
        Ok(())
    }
}
