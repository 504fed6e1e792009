//! The source `external`: the application brings the samples, and the card model takes them to the device.

use std::sync::Arc;
use std::time::Duration;

use crate::os::Mutex;

use super::emulator;
use super::staging::{Chunk, Item, Outlet, Producer, Staging};
use super::{Pace, Source, SourceContext, SourceMetadata};
use crate::error::{Result, bail};
use crate::protocol::Geometry;
use crate::settings::{EmulatorSettings, FaultSettings, Key, Settings};

/// Samples that the application pushes.
#[derive(Clone, Copy)]
pub enum Samples<'a> {
    /// In the buffer's own order.
    Interleaved(&'a [i16]),
    /// Channel A and channel B, of one length.
    Planar(&'a [i16], &'a [i16]),
}

impl Samples<'_> {
    /// How many there are in each array.
    pub fn count(self) -> usize {
        let (Samples::Interleaved(first) | Samples::Planar(first, _)) = self;
        first.len()
    }
}

/// How an offer of room went.
pub enum Attempt<T> {
    /// There was some.
    Done(T),
    /// Not in time.
    TimedOut,
    /// The run has ended.
    RunEnded,
}

/// The buffer that is being filled.
#[derive(Default)]
struct Filling {
    chunk: Option<Chunk>,
    filled: usize,
    lent: bool,
    open: bool,
}

/// The application's side. No call waits while it holds the lock.
pub struct ExternalInput {
    staging: Arc<Staging>,
    filling: Mutex<Filling>,
    geometry: Geometry,
    /// Turns offset binary into two's complement, or is 0.
    flip: i16,
}

pub(super) fn open(
    settings: &Settings,
    context: &SourceContext,
) -> Result<(Box<dyn Source>, Arc<ExternalInput>)> {
    let pace = match settings.get(Key::Rate).real() {
        Some(0.0) => Pace::Readers,
        Some(f64::INFINITY) => Pace::Engine,
        _ => bail!(
            Value,
            "source=external runs at your pace; use rate=0 to wait for readers, or rate=max to drop buffers"
        ),
    };
    let geometry = settings.geometry()?;
    let staging = Staging::new(
        settings.count(Key::ExternalBuffers),
        geometry.bytes(),
        context,
    )?;
    let flip = if settings.text(Key::ExternalFormat) == "u16" {
        i16::MIN
    } else {
        0
    };
    let inlet = Arc::new(ExternalInput {
        staging: staging.clone(),
        filling: Mutex::default(),
        geometry,
        flip,
    });
    let feed = Box::new(Outlet::new(
        Box::new(Pushed {
            inlet: inlet.clone(),
            ending: false,
        }),
        staging,
        None,
    ));
    let faultless = EmulatorSettings {
        faults: FaultSettings::none(),
        ..EmulatorSettings::new(settings)?
    };
    let mut capabilities = emulator::capabilities(pace, &faultless);
    if pace == Pace::Readers {
        // Beside the pinned buffers, each slot may hold one.
        capabilities.backlog = settings.count(Key::ExternalBuffers) + 2;
    }
    Ok((
        emulator::open_as(capabilities, feed, &faultless, context)?,
        inlet,
    ))
}

impl ExternalInput {
    /// Runs `fill` on the unfilled rest of the present buffer.
    fn with_room<T>(
        &self,
        timeout: Duration,
        fill: impl FnOnce(&mut Filling) -> Result<T>,
    ) -> Result<Attempt<T>> {
        let mut filling = self.filling.lock();
        if filling.open && filling.chunk.is_none() {
            drop(filling);
            let free_chunk = self.staging.take(timeout);
            filling = self.filling.lock();
            match free_chunk {
                Some(chunk) if filling.chunk.is_some() => self.staging.put_back(chunk),
                Some(chunk) => filling.chunk = Some(chunk),
                None => return Ok(Attempt::TimedOut),
            }
        }
        if filling.lent {
            bail!(
                State,
                "a buffer is lent; give it back with gpustream_external_commit first"
            );
        }
        if filling.open {
            fill(&mut filling).map(Attempt::Done)
        } else {
            Ok(Attempt::RunEnded)
        }
    }

    fn rest<'a>(&'a self, filling: &'a mut Filling) -> &'a mut [i16] {
        filling.chunk.as_mut().map_or(&mut [], |chunk| {
            &mut self.staging.samples(chunk)[filling.filled..]
        })
    }

    fn advance(&self, filling: &mut Filling, count: usize) {
        filling.filled += count;
        if filling.filled == self.geometry.samples() {
            self.pass(filling);
        }
    }

    /// Passes on the present buffer.
    fn pass(&self, filling: &mut Filling) {
        let filled = std::mem::take(&mut filling.filled);
        filling
            .chunk
            .take()
            .into_iter()
            .for_each(|chunk| self.pass_chunk(chunk, filled));
    }

    /// Passes on a buffer of `filled` samples, with zeros for what is missing.
    fn pass_chunk(&self, mut chunk: Chunk, filled: usize) {
        self.staging.samples(&mut chunk)[filled..].fill(0);
        self.staging.pass(Item::Samples(
            chunk,
            self.geometry.bytes(),
            Some(SourceMetadata::ending_at(filled, self.geometry)),
        ));
    }

    /// Takes as many of `samples`, from the `first`, as the present buffer has room for.
    pub fn push(
        &self,
        samples: Samples,
        first: usize,
        timeout: Duration,
    ) -> Result<Attempt<usize>> {
        self.with_room(timeout, |filling| {
            let (odd, flip) = (filling.filled % 2 == 1, self.flip);
            let room = self.rest(filling);
            let (taken, width) = match samples {
                Samples::Interleaved(all) => {
                    (room.iter_mut().zip(&all[first..]).map(|(to, from)| *to = from ^ flip).count(), 1)
                }
                Samples::Planar(..) if self.geometry.channels != 2 => {
                    bail!(State, "planar samples need stream_channels=2; use gpustream_external_push for one channel")
                }
                Samples::Planar(..) if odd => bail!(State, "the last push ended on channel A; push its B sample first"),
                Samples::Planar(a, b) => {
                    let pairs = room.as_chunks_mut::<2>().0.iter_mut().zip(a[first..].iter().zip(&b[first..]));
                    (pairs.map(|(to, (a, b))| *to = [a ^ flip, b ^ flip]).count(), 2)
                }
            };
            self.advance(filling, taken * width);
            Ok(taken)
        })
    }

    /// Lends the rest of the present buffer: its address, and its length in samples.
    pub fn lend(&self, timeout: Duration) -> Result<Attempt<(u64, usize)>> {
        self.with_room(timeout, |filling| {
            filling.lent = true;
            let room = self.rest(filling);
            Ok((room.as_mut_ptr() as u64, room.len()))
        })
    }

    /// Takes back what was lent, with `count` samples in it, and says whether the run still goes on.
    pub fn commit(&self, count: usize) -> Result<bool> {
        let mut filling = self.filling.lock();
        if !filling.lent {
            bail!(
                State,
                "no buffer is lent; call gpustream_external_lend first"
            );
        }
        let room = self.rest(&mut filling);
        if count > room.len() {
            bail!(
                Argument,
                "{count} samples were committed, and only {} were lent; commit no more than that",
                room.len()
            );
        }
        if self.flip != 0 {
            room[..count]
                .iter_mut()
                .for_each(|sample| *sample ^= self.flip);
        }
        filling.lent = false;
        if filling.open {
            self.advance(&mut filling, count);
        }
        Ok(filling.open)
    }

    /// Passes on a partial buffer, then `item`. Says whether the run was going on.
    fn interrupt(&self, filling: &mut Filling, item: Item) -> bool {
        let was_open = filling.open;
        if was_open {
            if filling.filled > 0 {
                self.pass(filling);
            }
            filling.open = matches!(item, Item::Overflow);
            self.staging.pass(item);
            self.staging.wake();
        }
        was_open
    }

    /// The application's digitizer has overflowed, or has ended. Says whether the run was going on.
    pub fn report(&self, overflow: bool) -> Result<bool> {
        let mut filling = self.filling.lock();
        if filling.lent {
            bail!(
                State,
                "a buffer is lent; give it back with gpustream_external_commit first, with 0 samples if need be"
            );
        }
        Ok(self.interrupt(
            &mut filling,
            if overflow {
                Item::Overflow
            } else {
                Item::End(SourceMetadata::default())
            },
        ))
    }
}

struct Pushed {
    inlet: Arc<ExternalInput>,
    /// The run was stopped with the rest of a buffer lent. What is before that has yet to be copied and passed on.
    ending: bool,
}

impl Producer for Pushed {
    fn halt(&mut self) -> Result<()> {
        let mut filling = self.inlet.filling.lock();
        if filling.lent {
            bail!(
                State,
                "a buffer of the last run is still lent; give it back with gpustream_external_commit first"
            );
        }
        (filling.filled, filling.open, self.ending) = (0, false, false);
        Ok(())
    }

    fn begin(&mut self) -> Result<()> {
        self.inlet.filling.lock().open = true;
        Ok(())
    }

    fn resume(&mut self) {
        let ExternalInput {
            staging, filling, ..
        } = &*self.inlet;
        let Some(mut copy) = self.ending.then(|| staging.take(Duration::ZERO)).flatten() else {
            return;
        };
        let filling = filling.lock();
        filling
            .chunk
            .iter()
            .for_each(|lent| staging.copy(&mut copy, lent, filling.filled));
        self.inlet.pass_chunk(copy, filling.filled);
        staging.pass(Item::End(SourceMetadata::default()));
        self.ending = false;
    }

    fn finish(&mut self) -> bool {
        let mut filling = self.inlet.filling.lock();
        if filling.open && filling.lent && filling.filled > 0 {
            (filling.open, self.ending) = (false, true);
        }
        self.inlet
            .interrupt(&mut filling, Item::End(SourceMetadata::default()));
        true
    }
}
