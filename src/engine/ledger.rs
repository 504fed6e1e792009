//! The books of the ring: who has which place, and what each reader got and lost. Plain logic, no waiting.

use std::collections::VecDeque;

use super::delivery::{Arrival, Cause, Counters, Delivery, Mode, ReaderId};
use crate::error::{Result, bail, error};
use crate::protocol::rules::Verdict;

/// The most readers of one stream, its own included.
pub const MAX_READERS: usize = 8;
/// The most unfinished reading events on one buffer.
pub const MAX_READING_EVENTS: usize = 256;

/// An event, as far as the books care.
pub trait Finish: Clone {
    /// Whether somebody has seen it finish. This asks no driver.
    fn seen_finished(&self) -> bool;
}

/// How many places a ring has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sizes {
    /// The share of the stream's own reader, until other readers take some of it.
    pub own: usize,
    /// The places that are kept for a recorder.
    pub for_recorder: usize,
    /// The places that are used only after a stop, for what the source had already accepted.
    pub for_stop: usize,
}

/// What a new reader is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It takes its share from the stream's own reader, and from the recorder's places only if that has too few.
    Application,
    /// It takes the recorder's places first.
    Recorder,
}

struct Reader {
    serial: u64,
    open: bool,
    mode: Mode,
    share: usize,
    /// How much of its share came from the places for a recorder.
    from_recorders_places: usize,
    /// The places that count against its share: reserved, waiting, held, or still being read.
    used: usize,
    waiting: VecDeque<usize>,
    counters: Counters,
    /// It joined before this buffer.
    from: u64,
    /// What its next buffer would bear if nothing happened: sequence, epoch and overflows.
    expects: (u64, u64, u64),
}

struct Place<E> {
    /// A bit for each reader whose share it counts against, and for each of those that has let go of it.
    owners: u8,
    released: u8,
    /// Tells this use of the place from all others.
    stamp: u64,
    arrival: Arrival,
    writing: Option<E>,
    reading: Vec<(usize, E)>,
}

/// The books.
pub struct Ledger<E> {
    places: Vec<Place<E>>,
    sizes: Sizes,
    free: Vec<usize>,
    /// The free ones among the places for a stop.
    free_for_stop: Vec<usize>,
    /// Set once a stop lets readers that want every buffer exceed their shares.
    extended: bool,
    /// The places for a recorder that are in nobody's share.
    recorders_places: usize,
    /// Places that a reader has released, with events of its own unfinished.
    draining: Vec<usize>,
    readers: [Option<Reader>; MAX_READERS],
    /// The last serial number or stamp.
    issued: u64,
    run: u64,
    /// The first buffer whose readers are not yet decided, and the latest epoch and count of overflows.
    horizon: (u64, u64, u64),
}

fn seats(mask: u8) -> impl Iterator<Item = usize> {
    (0..MAX_READERS).filter(move |seat| mask & 1 << seat != 0)
}

impl<E: Finish> Ledger<E> {
    /// Books for a ring whose own reader is in this `mode`.
    pub fn new(sizes: Sizes, mode: Mode) -> Ledger<E> {
        let usual = sizes.own + sizes.for_recorder;
        let places = usual + sizes.for_stop;
        let empty = |_| Place {
            owners: 0,
            released: 0,
            stamp: 0,
            arrival: Arrival::default(),
            writing: None,
            reading: Vec::with_capacity(2),
        };
        let mut ledger = Ledger {
            places: (0..places).map(empty).collect(),
            sizes,
            free: (0..usual).rev().collect(),
            free_for_stop: (usual..places).rev().collect(),
            extended: false,
            recorders_places: sizes.for_recorder,
            draining: Vec::with_capacity(places),
            readers: Default::default(),
            issued: 0,
            run: 0,
            horizon: (0, 0, 0),
        };
        ledger.seat(ReaderId::OWN, mode, sizes.own);
        ledger
    }

    fn seat(&mut self, id: ReaderId, mode: Mode, share: usize) {
        let (waiting, counters, expects) = (
            VecDeque::with_capacity(share),
            Counters::default(),
            self.horizon,
        );
        let reader = Reader {
            serial: id.serial,
            open: true,
            mode,
            share,
            from_recorders_places: 0,
            used: 0,
            waiting,
            counters,
            from: expects.0,
            expects,
        };
        self.readers[id.seat] = Some(reader);
    }

    fn at(&mut self, seat: usize) -> &mut Reader {
        self.readers[seat]
            .as_mut()
            .expect("a place's owner keeps its seat")
    }

    fn open_readers(&self) -> impl Iterator<Item = (usize, &Reader)> {
        self.readers
            .iter()
            .enumerate()
            .filter_map(|(seat, reader)| {
                Some((seat, reader.as_ref().filter(|reader| reader.open)?))
            })
    }

    fn mask(&self, chosen: impl Fn(&Reader) -> bool) -> u8 {
        self.open_readers()
            .filter(|(_, reader)| chosen(reader))
            .fold(0, |mask, (seat, _)| mask | 1 << seat)
    }

    fn reader(&mut self, id: ReaderId) -> Result<&mut Reader> {
        let reader = self.readers[id.seat]
            .as_mut()
            .filter(|reader| reader.serial == id.serial && reader.open);
        reader.ok_or_else(|| error!(Handle, "that reader has been closed"))
    }

    /// Counts the runs.
    pub fn run(&self) -> u64 {
        self.run
    }

    /// The epoch and the overflows of the latest buffer.
    pub fn latest_epoch(&self) -> (u64, u64) {
        (self.horizon.1, self.horizon.2)
    }

    /// Gives a reader nothing beyond what is waiting for it.
    pub fn seal(&mut self, id: ReaderId) {
        self.reader(id)
            .into_iter()
            .for_each(|reader| reader.from = u64::MAX);
    }

    /// The places that the stream's own reader can give up.
    fn own_spare(&mut self) -> usize {
        self.at(0).share - 1
    }

    fn free_seat(&self) -> Result<usize> {
        let Some(seat) = self.readers.iter().position(Option::is_none) else {
            bail!(
                Limit,
                "a stream has at most {MAX_READERS} readers, its own included; close one, and release its buffers"
            );
        };
        Ok(seat)
    }

    /// The share of a new recorder: its own places, or without any, half of what the stream's own reader can give up.
    pub fn recorder_share(&mut self) -> Result<usize> {
        let spare = self.own_spare() + self.recorders_places;
        let share = if self.sizes.for_recorder > 0 {
            self.sizes.for_recorder
        } else {
            spare.div_ceil(2).max(1)
        };
        if share > spare {
            bail!(
                Argument,
                "the recorder needs {share} places of the ring, and the readers leave {spare}; raise ring_buffers, and set \
                 recording_ring to give it places of its own"
            );
        }
        self.free_seat()?;
        Ok(share)
    }

    /// Adds a reader with this share.
    pub fn add_reader(&mut self, mode: Mode, share: usize, role: Role) -> Result<ReaderId> {
        let seat = self.free_seat()?;
        let spare = self.own_spare() + self.recorders_places;
        if share == 0 || share > spare {
            bail!(
                Argument,
                "a share of {share} places was asked for, and {spare} are to spare; ask for 1 or more, or raise ring_buffers"
            );
        }
        let from_recorders_places = match role {
            Role::Application => share.saturating_sub(self.own_spare()),
            Role::Recorder => share.min(self.recorders_places),
        };
        self.recorders_places -= from_recorders_places;
        self.at(0).share -= share - from_recorders_places;
        self.issued += 1;
        let id = ReaderId {
            seat,
            serial: self.issued,
        };
        self.seat(id, mode, share);
        self.at(seat).from_recorders_places = from_recorders_places;
        Ok(id)
    }

    /// Until the next run, readers that want every buffer may exceed their shares, and use the places for a stop.
    pub fn extend_for_stop(&mut self) {
        self.extended = true;
    }

    fn is_full(&self, reader: &Reader) -> bool {
        let unlimited = self.extended && reader.mode == Mode::InOrder;
        reader.used >= reader.share && !unlimited
    }

    fn has_free_place(&self) -> bool {
        !self.free.is_empty() || self.extended && !self.free_for_stop.is_empty()
    }

    /// The stream's own reader may have filled places that it has since given to a new reader. This drops its newest
    /// waiting buffers until such a place is free.
    fn reclaim_from_own_reader(&mut self) {
        while !self.has_free_place() && self.at(0).used > self.at(0).share {
            let Some(place) = self.at(0).waiting.pop_back() else {
                return;
            };
            self.at(0).counters.lost[Cause::RingFull as usize] += 1;
            self.disown(place, 0);
        }
    }

    /// Closes a reader. Its share goes back once its places have.
    pub fn remove_reader(&mut self, id: ReaderId) -> Result<()> {
        self.reader(id)?;
        self.drop_waiting(id.seat, None);
        self.at(id.seat).open = false;
        self.vacate(id.seat);
        Ok(())
    }

    fn vacate(&mut self, seat: usize) {
        if let Some(gone) = self.readers[seat].take_if(|reader| !reader.open && reader.used == 0) {
            self.recorders_places += gone.from_recorders_places;
            self.at(0).share += gone.share - gone.from_recorders_places;
        }
    }

    fn disown(&mut self, place: usize, seat: usize) {
        let entry = &mut self.places[place];
        (entry.owners, entry.released) =
            (entry.owners & !(1 << seat), entry.released & !(1 << seat));
        if entry.owners == 0 {
            entry.writing = None;
            let is_for_stop = place >= self.sizes.own + self.sizes.for_recorder;
            if is_for_stop {
                self.free_for_stop.push(place);
            } else {
                self.free.push(place);
            }
        }
        self.at(seat).used -= 1;
        self.vacate(seat);
    }

    /// Drops the buffers that wait for a reader, and counts them if there is a cause.
    pub fn drop_waiting(&mut self, seat: usize, cause: Option<Cause>) {
        while let Some(place) = self.at(seat).waiting.pop_front() {
            cause
                .into_iter()
                .for_each(|cause| self.at(seat).counters.lost[cause as usize] += 1);
            self.disown(place, seat);
        }
    }

    /// Begins a run: what waits is dropped, what is held stays, and the counters start from 0.
    pub fn begin(&mut self) {
        (self.run, self.horizon) = (self.run + 1, (0, 0, 0));
        self.extended = false;
        for seat in seats(self.mask(|_| true)) {
            self.drop_waiting(seat, None);
            let reader = self.at(seat);
            (reader.from, reader.expects) = (0, (0, 0, 0));
            reader.counters = Counters {
                held: reader.counters.held,
                ..Counters::default()
            };
        }
    }

    /// Whether every reader that wants all buffers has room for another.
    pub fn has_room(&self) -> bool {
        self.has_free_place()
            && self.mask(|reader| reader.mode == Mode::InOrder && self.is_full(reader)) == 0
    }

    /// Whether a place is in use.
    pub fn in_use(&self, place: usize) -> bool {
        self.places[place].owners != 0
    }

    /// Whether none is.
    pub fn is_empty(&self) -> bool {
        self.free.len() + self.free_for_stop.len() == self.places.len()
    }

    /// Takes a place for the buffer `sequence`, on behalf of each reader with room.
    pub fn reserve(&mut self, sequence: u64) -> Option<usize> {
        self.horizon.0 = self.horizon.0.max(sequence + 1);
        for seat in
            seats(self.mask(|reader| reader.mode == Mode::Newest && reader.used >= reader.share))
        {
            self.drop_waiting(seat, Some(Cause::Skipped));
        }
        let owners = self.mask(|reader| !self.is_full(reader) && reader.from <= sequence);
        if owners == 0 {
            return None;
        }
        if !self.extended {
            self.reclaim_from_own_reader();
        }
        let place = match self.free.pop() {
            Some(place) => place,
            None if self.extended => self.free_for_stop.pop()?,
            None => return None,
        };
        seats(owners).for_each(|seat| self.at(seat).used += 1);
        self.issued += 1;
        (self.places[place].owners, self.places[place].stamp) = (owners, self.issued);
        Some(place)
    }

    /// Gives back a reserved place.
    pub fn cancel(&mut self, place: usize) {
        seats(self.places[place].owners).for_each(|seat| self.disown(place, seat));
    }

    /// Nobody gets these `count` buffers.
    pub fn lose(&mut self, first: u64, count: u64, cause: Cause) {
        self.horizon.0 = self.horizon.0.max(first + count);
        for seat in seats(self.mask(|_| true)) {
            let reader = self.at(seat);
            let theirs = (first + count).saturating_sub(first.max(reader.from));
            reader.counters.completed += theirs;
            reader.counters.lost[cause as usize] += theirs;
        }
    }

    /// Hands a reserved place, whose `writing` event has finished, to its readers. The others lose the buffer.
    pub fn publish(&mut self, place: usize, arrival: Arrival, writing: E) {
        self.horizon = (
            self.horizon.0.max(arrival.sequence + 1),
            arrival.epoch,
            arrival.overflows,
        );
        let entry = &mut self.places[place];
        (entry.arrival, entry.writing) = (arrival, Some(writing));
        let (owners, present) = (
            entry.owners,
            self.mask(|reader| reader.from <= arrival.sequence),
        );
        seats(owners & !present).for_each(|seat| self.disown(place, seat));
        for seat in seats(present) {
            self.at(seat).counters.completed += 1;
            if owners & 1 << seat == 0 {
                self.at(seat).counters.lost[Cause::RingFull as usize] += 1;
                continue;
            }
            if self.at(seat).mode == Mode::Newest {
                self.drop_waiting(seat, Some(Cause::Skipped));
            }
            self.at(seat).waiting.push_back(place);
        }
    }

    /// The next buffer that waits for a reader.
    pub fn take(&mut self, id: ReaderId) -> Result<Option<Delivery>> {
        let Some(place) = self.reader(id)?.waiting.pop_front() else {
            return Ok(None);
        };
        let (Place { arrival, stamp, .. }, run) = (&self.places[place], self.run);
        let (arrival, stamp, reader) = (*arrival, *stamp, self.at(id.seat));
        let expected = std::mem::replace(
            &mut reader.expects,
            (arrival.sequence + 1, arrival.epoch, arrival.overflows),
        );
        reader.counters.delivered += 1;
        reader.counters.held += 1;
        reader.counters.invalid_lines += u64::from(arrival.invalid_lines);
        let (after_restart, after_overflow) =
            (arrival.epoch != expected.1, arrival.overflows != expected.2);
        let lost_before = arrival.sequence - expected.0;
        Ok(Some(Delivery {
            place,
            arrival,
            lost_before,
            after_overflow,
            after_restart,
            reader: id,
            run,
            stamp,
        }))
    }

    /// The place of a delivery that has not been released.
    fn held(&mut self, delivery: &Delivery) -> Result<&mut Place<E>> {
        let (place, bit) = (&mut self.places[delivery.place], 1 << delivery.reader.seat);
        if place.stamp != delivery.stamp || place.owners & !place.released & bit == 0 {
            bail!(
                Handle,
                "that buffer has been released; use each buffer only until you release it"
            );
        }
        place.reading.retain(|(_, event)| !event.seen_finished());
        Ok(place)
    }

    /// A held buffer's writing event.
    pub fn writing(&mut self, delivery: &Delivery) -> Result<Option<E>> {
        Ok(self.held(delivery)?.writing.clone())
    }

    /// Its reading events, of all readers, that are not known to have finished.
    pub fn reading(&mut self, delivery: &Delivery) -> Result<impl Iterator<Item = E>> {
        Ok(self
            .held(delivery)?
            .reading
            .iter()
            .filter(|entry| entry.0 < MAX_READERS)
            .map(|entry| entry.1.clone()))
    }

    /// Keeps the place from being used again until `event` has finished.
    pub fn add_reading(&mut self, delivery: &Delivery, event: E) -> Result<()> {
        self.keep(delivery, delivery.reader.seat, event)
    }

    /// In the list of reading events, a writer's is entered under its seat plus [`MAX_READERS`].
    fn keep(&mut self, delivery: &Delivery, under: usize, event: E) -> Result<()> {
        let place = self.held(delivery)?;
        if place
            .reading
            .iter()
            .filter(|entry| entry.0 % MAX_READERS == delivery.reader.seat)
            .count()
            >= MAX_READING_EVENTS
        {
            bail!(
                Limit,
                "the buffer has {MAX_READING_EVENTS} unfinished events; add only the last one of each queue"
            );
        }
        place.reading.push((under, event));
        Ok(())
    }

    /// Replaces the writing event, for work in place by the stream's only reader.
    pub fn set_writing(&mut self, delivery: &Delivery, event: E) -> Result<()> {
        if self.held(delivery)?.owners.count_ones() > 1 || self.open_readers().count() > 1 {
            bail!(
                State,
                "other readers share this stream's buffers, so they are read-only; write to a buffer of your own"
            );
        }
        self.keep(delivery, delivery.reader.seat + MAX_READERS, event.clone())?;
        self.places[delivery.place].writing = Some(event);
        Ok(())
    }

    /// Lets go of a buffer. Its place stays in the reader's share until the reader's events have finished.
    pub fn release(&mut self, delivery: &Delivery, verdict: Verdict) -> Result<()> {
        let seat = delivery.reader.seat;
        self.held(delivery)?.released |= 1 << seat;
        let torn = verdict == Verdict::Torn && delivery.run == self.run;
        let counters = &mut self.at(seat).counters;
        (counters.held, counters.torn) = (counters.held - 1, counters.torn + u64::from(torn));
        if self.drain(delivery.place) && !self.draining.contains(&delivery.place) {
            self.draining.push(delivery.place);
        }
        Ok(())
    }

    /// Frees the place of each reader that has released it and has no event on it. Says whether any is left.
    fn drain(&mut self, place: usize) -> bool {
        let entry = &mut self.places[place];
        entry.reading.retain(|(_, event)| !event.seen_finished());
        let busy = entry
            .reading
            .iter()
            .fold(0, |mask, entry| mask | 1 << (entry.0 % MAX_READERS));
        seats(entry.released & !busy).for_each(|seat| self.disown(place, seat));
        self.places[place].released != 0
    }

    /// The events that keep released places from being free.
    pub fn draining_events(&self) -> impl Iterator<Item = E> {
        self.draining
            .iter()
            .flat_map(|&place| &self.places[place].reading)
            .map(|entry| entry.1.clone())
    }

    /// Frees the released places whose events have been seen to finish.
    pub fn sweep(&mut self) {
        let mut draining = std::mem::take(&mut self.draining);
        draining.retain(|&place| self.drain(place));
        self.draining = draining;
    }

    /// Takes every event out, for a stream that closes.
    pub fn take_events(&mut self) -> Vec<E> {
        let all = self.places.iter_mut().flat_map(|place| {
            place
                .reading
                .drain(..)
                .map(|entry| entry.1)
                .chain(place.writing.take())
        });
        all.collect()
    }

    /// A reader's counters.
    pub fn counters(&mut self, id: ReaderId) -> Result<Counters> {
        self.reader(id).map(|reader| Counters {
            waiting: reader.waiting.len() as u64,
            ..reader.counters
        })
    }
}
