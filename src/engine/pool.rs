//! The memory that buffers are delivered in.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use crate::os::Mutex;

use crate::device::{Device, Memory, Op, OwnedSpan, Pinned, Span, Usage};
use crate::error::Result;
use crate::pipeline::Tables;
use crate::protocol::{Geometry, Slot};
use crate::source::Slots;

/// How many buffers a direct reader may hold. Only the newest can be intact.
const DIRECT_PLACES: usize = 16;

enum Samples {
    /// A place of the ring.
    Own(Memory),
    /// In direct delivery, the slots of the buffer's epoch.
    Borrowed(Mutex<Option<Arc<Slots>>>),
}

struct Place {
    samples: Samples,
    valid: Memory,
    result: Option<Memory>,
    /// The calibration that its result was made with, for the recorder.
    calibration: Mutex<Option<Arc<Tables>>>,
}

/// The places. Each has valid flags of its own, on the device and on the host, since the card's are reset at once.
pub struct Pool {
    /// Where they are.
    pub device: Arc<Device>,
    /// Their shape.
    pub geometry: Geometry,
    /// Whether the application reads the slots themselves.
    pub direct: bool,
    result_bytes: usize,
    /// The places that only a stop uses come last, and get their memory when they are first needed.
    places: Vec<OnceLock<Place>>,
    valid: Pinned,
}

impl Pool {
    /// The number of places in a ring of this depth; 0 is direct delivery.
    pub fn places_in(ring: usize) -> usize {
        if ring == 0 { DIRECT_PLACES } else { ring }
    }

    /// Allocates a ring of this depth, which a stop may extend by `for_stop` places.
    pub fn new(
        device: &Arc<Device>,
        geometry: Geometry,
        ring: usize,
        for_stop: usize,
        result_bytes: usize,
    ) -> Result<Pool> {
        let count = Pool::places_in(ring) + for_stop;
        let valid = device.pinned(count * geometry.lines * 4)?;
        valid
            .words()
            .iter()
            .for_each(|word| word.store(1, Ordering::Relaxed));
        let places = (0..count).map(|_| OnceLock::new()).collect();
        let pool = Pool {
            device: device.clone(),
            geometry,
            direct: ring == 0,
            result_bytes,
            places,
            valid,
        };
        for place in 0..Pool::places_in(ring) {
            pool.allocate(place)?;
        }
        Ok(pool)
    }

    fn allocate(&self, place: usize) -> Result<()> {
        let alloc = |bytes: usize, word: u32| self.device.alloc(bytes, Usage::Plain, word);
        let samples = if self.direct {
            Samples::Borrowed(Mutex::default())
        } else {
            Samples::Own(alloc(self.geometry.bytes(), 0)?)
        };
        let result = if self.result_bytes > 0 {
            Some(alloc(self.result_bytes, 0)?)
        } else {
            None
        };
        let valid = alloc(self.geometry.lines * 4, 1)?;
        let _ = self.places[place].set(Place {
            samples,
            valid,
            result,
            calibration: Mutex::default(),
        });
        Ok(())
    }

    /// Gives a place its memory, if it has none yet.
    pub fn ensure_allocated(&self, place: usize) -> Result<()> {
        if self.places[place].get().is_some() {
            return Ok(());
        }
        self.device
            .check_room(self.geometry.bytes() as u128 + self.result_bytes as u128)?;
        self.allocate(place)
    }

    fn place(&self, place: usize) -> &Place {
        self.places[place]
            .get()
            .expect("a place is allocated before it is used")
    }

    /// The calibration that a place's result was made with.
    pub fn calibration(&self, place: usize) -> Option<Arc<Tables>> {
        self.place(place).calibration.lock().clone()
    }

    /// Notes the calibration that a place's result is being made with.
    pub fn set_calibration(&self, place: usize, tables: Option<Arc<Tables>>) {
        *self.place(place).calibration.lock() = tables;
    }

    /// The device memory that a stream with this ring needs, its slots included.
    pub fn bytes_needed(geometry: Geometry, ring: usize, result_bytes: usize) -> u128 {
        let places = Pool::places_in(ring) as u128;
        (ring as u128 + 2) * geometry.bytes() as u128
            + places * (geometry.lines as u128 * 8 + result_bytes as u128)
    }

    /// How many places there are.
    pub fn places(&self) -> usize {
        self.places.len()
    }

    /// In the ring, a place's samples.
    pub fn own_samples(&self, place: usize) -> Option<Span<'_>> {
        match &self.place(place).samples {
            Samples::Own(memory) => Some(memory.span()),
            Samples::Borrowed(_) => None,
        }
    }

    /// In direct delivery, lets a place stand for `slots`, or for nothing.
    pub fn borrow(&self, place: usize, slots: Option<&Arc<Slots>>) {
        if let Samples::Borrowed(borrowed) = &self.place(place).samples {
            let old = std::mem::replace(&mut *borrowed.lock(), slots.cloned());
            drop(old);
        }
    }

    /// In direct delivery, the slots that a place stands for.
    pub fn slots(&self, place: usize) -> Option<Arc<Slots>> {
        match &self.place(place).samples {
            Samples::Own(_) => None,
            Samples::Borrowed(borrowed) => borrowed.lock().clone(),
        }
    }

    /// The samples of a place in use, whose buffer came from `slot`.
    pub fn samples(&self, place: usize, slot: Slot) -> Option<OwnedSpan> {
        self.own_samples(place)
            .map(Span::owned)
            .or_else(|| Some(self.slots(place)?.samples(slot).owned()))
    }

    /// A place's result, if the stream makes any.
    pub fn result(&self, place: usize) -> Option<Span<'_>> {
        self.place(place).result.as_ref().map(Memory::span)
    }

    /// A place's flags on the device.
    pub fn valid(&self, place: usize) -> &Memory {
        &self.place(place).valid
    }

    /// A place's flags on the host.
    pub fn valid_words(&self, place: usize) -> &[AtomicU32] {
        &self.valid.words()[place * self.geometry.lines..][..self.geometry.lines]
    }

    /// Sets a reserved place's flags on the host. Gives the count of invalid lines, and what brings the device in step.
    pub fn set_valid(&self, place: usize, valid: impl Fn(usize) -> bool) -> (u32, Option<Op<'_>>) {
        let (mut invalid, mut changed) = (0, false);
        for (line, word) in self.valid_words(place).iter().enumerate() {
            let flag = u32::from(valid(line));
            changed |= word.load(Ordering::Relaxed) != flag;
            word.store(flag, Ordering::Relaxed);
            invalid += 1 - flag;
        }
        let (lines, to) = (self.geometry.lines, self.valid(place).span());
        // An upload would queue behind the card model's samples, so it is the last resort.
        let op = match invalid as usize {
            0 => Op::Fill(to, 1),
            all if all == lines => Op::Fill(to, 0),
            _ => Op::Upload(to, self.valid.word_span(place * lines, lines)),
        };
        (invalid, changed.then_some(op))
    }

    /// After a failure the device may be out of step, so the next use of this place must write its flags.
    pub fn forget_valid(&self, place: usize) {
        self.valid_words(place)[0].store(u32::MAX, Ordering::Relaxed);
    }
}
