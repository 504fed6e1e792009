//! A ring of pinned chunks between whoever has samples on the host and the card model.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crate::os::{Condvar, Mutex};
use crc32fast::Hasher;

use super::emulator::{Feed, Next};
use super::{SourceContext, SourceMetadata};
use crate::device::{Pinned, as_room};
use crate::error::{Error, Result, error};
use crate::os::{Wakeup, check_memory};

/// The right to fill one chunk.
pub struct Chunk(usize);

/// What the producer passes on, in order.
pub enum Item {
    /// So many bytes of one buffer. The buffer's last chunk bears its note.
    Samples(Chunk, usize, Option<SourceMetadata>),
    /// An overflow, between two buffers.
    Overflow,
    /// The end, with a note of what was missing before it.
    End(SourceMetadata),
    /// The end, for this cause.
    Failure(Error),
}

#[derive(Default)]
struct Lists {
    free: VecDeque<Chunk>,
    ready: VecDeque<Item>,
}

/// The producer's side.
pub struct Staging {
    chunks: Vec<Pinned>,
    lists: Mutex<Lists>,
    freed: Condvar,
    engine: Arc<Wakeup>,
}

impl Staging {
    pub fn new(count: usize, bytes: usize, context: &SourceContext) -> Result<Arc<Staging>> {
        check_memory(count.saturating_mul(bytes))?;
        let chunks = (0..count)
            .map(|_| context.device.pinned(bytes))
            .collect::<Result<_>>()?;
        let lists = Mutex::new(Lists {
            free: (0..count).map(Chunk).collect(),
            ready: VecDeque::new(),
        });
        Ok(Arc::new(Staging {
            chunks,
            lists,
            freed: Condvar::default(),
            engine: context.wakeup.clone(),
        }))
    }

    /// A free chunk, if one comes in time.
    pub fn take(&self, timeout: Duration) -> Option<Chunk> {
        let mut lists = self.lists.lock();
        if lists.free.is_empty() && !timeout.is_zero() {
            lists = self.freed.wait_timeout(lists, timeout);
        }
        lists.free.pop_front()
    }

    /// A chunk's samples.
    pub fn samples<'a>(&'a self, chunk: &'a mut Chunk) -> &'a mut [i16] {
        // SAFETY: there is one `Chunk` for each, and the card has finished with those that are given out.
        unsafe { self.chunks[chunk.0].samples_mut() }
    }

    /// Copies the first `count` samples of one chunk to another. It does not touch the rest, which may be lent.
    pub fn copy(&self, to: &mut Chunk, from: &Chunk, count: usize) {
        self.chunks[from.0].copy_out(0, as_room(&mut self.samples(to)[..count]));
    }

    pub fn put_back(&self, chunk: Chunk) {
        self.lists.lock().free.push_back(chunk);
        self.wake();
    }

    /// Ends a wait in `take`.
    pub fn wake(&self) {
        self.freed.notify_all();
    }

    pub fn pass(&self, item: Item) {
        let mut lists = self.lists.lock();
        // Overflows with nothing between them are one, which also bounds the list.
        if !matches!(
            (&item, lists.ready.back()),
            (Item::Overflow, Some(Item::Overflow))
        ) {
            lists.ready.push_back(item);
        }
        drop(lists);
        self.engine.wake();
    }
}

/// Whoever fills the chunks, as the card's side sees it.
pub trait Producer: Send {
    /// Passes on nothing more.
    fn halt(&mut self) -> Result<()>;
    /// Begins a run.
    fn begin(&mut self) -> Result<()>;
    /// The card wants more. This is the moment to pass on what had to wait for a free chunk.
    fn resume(&mut self) {}
    /// See [`Source::finish`](super::Source::finish).
    fn finish(&mut self) -> bool {
        false
    }
}

/// The card's side.
pub struct Outlet {
    producer: Box<dyn Producer>,
    staging: Arc<Staging>,
    /// The bytes of the first ready chunk that were given out.
    given: usize,
    /// For each piece in flight, the chunk that it finishes.
    in_flight: VecDeque<Option<Chunk>>,
    /// The note of the buffer whose last piece was given out.
    note: Option<SourceMetadata>,
    /// The rest of the present buffer is not wanted.
    skipping: bool,
    /// The path of a recording whose checksums are verified, and the present buffer's so far. This is done here, so
    /// as not to slow the reading.
    verifying: Option<(String, Hasher)>,
}

impl Outlet {
    pub fn new(
        producer: Box<dyn Producer>,
        staging: Arc<Staging>,
        recording: Option<String>,
    ) -> Outlet {
        let (verifying, in_flight) = (recording.map(|path| (path, Hasher::new())), VecDeque::new());
        Outlet {
            producer,
            staging,
            given: 0,
            in_flight,
            note: None,
            skipping: false,
            verifying,
        }
    }
}

impl Feed for Outlet {
    fn rewind(&mut self) -> Result<()> {
        self.producer.halt()?;
        let ready = std::mem::take(&mut self.staging.lists.lock().ready);
        for item in ready {
            if let Item::Samples(chunk, ..) = item {
                self.staging.put_back(chunk);
            }
        }
        (self.given, self.note, self.skipping) = (0, None, false);
        self.verifying.iter_mut().for_each(|sum| sum.1.reset());
        self.producer.begin()
    }

    fn resume(&mut self, _: u64, written: usize) {
        self.verifying.iter_mut().for_each(|sum| sum.1.reset());
        self.skipping |= self.note.take().is_none() && (self.given > 0 || written > 0);
    }

    fn next(&mut self, _: usize, most: usize) -> Next {
        self.producer.resume();
        let mut lists = self.staging.lists.lock();
        while self.skipping && matches!(lists.ready.front(), Some(Item::Samples(..))) {
            if let Some(Item::Samples(chunk, _, note)) = lists.ready.pop_front() {
                (self.given, self.skipping) = (0, note.is_none());
                lists.free.push_back(chunk);
                self.staging.wake();
            }
        }
        if let (0, Some((path, sum)), Some(Item::Samples(..))) =
            (self.given, &mut self.verifying, lists.ready.front())
            && let Some(Item::Samples(mut chunk, bytes, note)) = lists.ready.pop_front()
        {
            drop(lists);
            sum.update(&bytemuck::cast_slice(self.staging.samples(&mut chunk))[..bytes]);
            lists = self.staging.lists.lock();
            let damaged = note.as_ref().is_some_and(|note| {
                Some(std::mem::take(sum).finalize())
                    .zip(note.crc32)
                    .is_some_and(|sums| sums.0 != sums.1)
            });
            lists.ready.push_front(Item::Samples(chunk, bytes, note));
            if damaged {
                let cure = "`gpustream info --verify` lists the damaged buffers, and file_index=0 plays them as they are";
                lists.ready.push_front(Item::Failure(error!(
                    File,
                    "a buffer of \"{path}\" does not match its checksum; {cure}"
                )));
            }
        }
        let (piece, bytes) = match lists.ready.front() {
            None => return Next::NotYet,
            Some(Item::Overflow) => return Next::Overflow,
            Some(Item::End(note)) => return Next::End(note.clone()),
            Some(Item::Failure(cause)) => return Next::Failure(cause.clone()),
            Some(Item::Samples(chunk, bytes, _)) => (
                self.staging.chunks[chunk.0]
                    .span()
                    .part(self.given, most.min(bytes - self.given)),
                *bytes,
            ),
        };
        self.given += piece.bytes();
        let mut finished = None;
        if self.given == bytes
            && let Some(Item::Samples(chunk, _, note)) = lists.ready.pop_front()
        {
            (self.given, self.note, finished) = (0, note, Some(chunk));
        }
        self.in_flight.push_back(finished);
        Next::Piece(piece.owned())
    }

    fn done(&mut self) {
        if let Some(chunk) = self.in_flight.pop_front().flatten() {
            self.staging.put_back(chunk);
        }
    }

    fn note(&mut self) -> Option<SourceMetadata> {
        self.note.take()
    }

    fn overflowed(&mut self) {
        self.staging.lists.lock().ready.pop_front();
    }

    fn finish(&mut self) -> bool {
        self.producer.finish()
    }
}
