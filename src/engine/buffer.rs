//! A buffer in a reader's hands: reads, views, events, and the verdict in direct delivery.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::os::Mutex;

use super::delivery::Delivery;
use super::hub::{Phase, State};
use super::stream::Rig;
use super::{EVENTS, SharedEvent, Stream};
use crate::device::{OwnedSpan, Priority, Span, View, as_room};
use crate::error::{Kind, Result, bail, error};
use crate::os::{Deadline, filled, poll_until};
use crate::pipeline::Element;
use crate::protocol::rules::{self, Verdict};

/// A run of records.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// Its address or sub-buffer; 0 if OpenCL cannot make one.
    pub samples: u64,
    /// Where it begins in the buffer, in bytes.
    pub offset: usize,
    /// Its length.
    pub bytes: usize,
    /// The largest power of two, up to the buffer's alignment, that divides its address.
    pub alignment: usize,
}

/// What the application was given, and what must live until the release.
#[derive(Default)]
struct Loans {
    views: HashMap<(usize, usize), View>,
    events: Vec<SharedEvent>,
}

/// An acquired buffer.
pub struct Buffer {
    /// Its stream.
    pub stream: Arc<Stream>,
    /// What the reader is told of it.
    pub delivery: Delivery,
    /// Its valid flags on the device.
    pub valid: u64,
    samples: u64,
    result: Option<u64>,
    releasing: AtomicBool,
    loans: Mutex<Loans>,
}

/// A direct verdict that waits for the engine's overflow check.
pub(super) struct Question {
    number: u64,
    undisturbed: bool,
}

impl Buffer {
    /// `None` if the stream has just been closed.
    pub(super) fn new(stream: Arc<Stream>, delivery: Delivery) -> Option<Buffer> {
        let rig = stream.rig().ok()?;
        let samples = rig
            .pool
            .samples(delivery.place, delivery.arrival.live_marker.slot())?;
        let valid = rig.pool.valid(delivery.place).raw();
        Some(Buffer {
            stream,
            delivery,
            valid,
            samples: samples.span().address(),
            result: rig.pool.result(delivery.place).map(Span::address),
            releasing: false.into(),
            loans: Mutex::default(),
        })
    }

    /// Its samples on the device.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// Its result on the device; 0 for none.
    pub fn result(&self) -> u64 {
        self.result.unwrap_or(0)
    }

    /// Its writing event. An error if it has been released.
    fn writing(&self) -> Result<Option<SharedEvent>> {
        self.stream.hub.lock().ledger.writing(&self.delivery)
    }

    fn reading(&self) -> Result<Vec<SharedEvent>> {
        self.stream
            .hub
            .lock()
            .ledger
            .reading(&self.delivery)
            .map(Iterator::collect)
    }

    fn wait_for_readers(&self) -> Result<()> {
        let next = || {
            self.stream
                .hub
                .lock()
                .ledger
                .reading(&self.delivery)
                .map(|mut events| events.next())
        };
        std::iter::from_fn(|| next().transpose()).try_for_each(|event| event?.wait())
    }

    /// Takes the snapshot that follows the application's reads, and then asks for an overflow check.
    pub(super) fn ask(&self, rig: &Rig) -> Result<Question> {
        let arrival = self.delivery.arrival;
        let undisturbed = match rig.pool.slots(self.delivery.place) {
            Some(_) if arrival.by_notices => true,
            Some(slots) => rules::undisturbed(arrival.live_marker, &[rig.lanes.snapshot(&slots)?]),
            None => false,
        };
        let mut state = self.stream.hub.lock();
        state.checks.asked += 1;
        Ok(Question {
            number: state.checks.asked,
            undisturbed,
        })
    }

    /// The verdict, once there is one.
    pub(super) fn answer(
        &self,
        question: &Question,
        state: &State<SharedEvent>,
    ) -> Option<Verdict> {
        let (arrival, checks) = (self.delivery.arrival, state.checks);
        if !question.undisturbed || checks.generation != arrival.generation {
            Some(Verdict::Torn)
        } else if checks.answered >= question.number {
            Some(rules::verdict(
                !arrival.by_notices || checks.noticed <= arrival.sequence + 1,
                false,
            ))
        } else {
            (state.phase == Phase::Ended).then_some(Verdict::Torn)
        }
    }

    /// Whether all reads so far saw this buffer. In the ring they always did.
    fn verdict(&self, rig: &Rig) -> Result<Verdict> {
        if !rig.pool.direct {
            return Ok(Verdict::Intact);
        }
        let (question, hub) = (self.ask(rig)?, &self.stream.hub);
        hub.wakeup.wake();
        Ok(hub
            .wait(Deadline::after(hub.bound), |state| {
                self.answer(&question, state)
            })
            .unwrap_or(Verdict::Torn))
    }

    /// Copies the samples to `to`, which is of their length.
    pub fn read_samples(&self, to: &mut [MaybeUninit<u8>]) -> Result<Verdict> {
        self.read(to, |rig| self.samples_span(rig))
    }

    /// Copies the result to `to`, which is of its length.
    pub fn read_result(&self, to: &mut [MaybeUninit<u8>]) -> Result<Verdict> {
        if self.result.is_none() {
            bail!(
                State,
                "this stream makes no results; open it with the key process"
            );
        }
        self.read(to, |rig| {
            let result = rig.pool.result(self.delivery.place);
            Ok(result.expect("the stream makes results").owned())
        })
    }

    /// The memory of its samples. An error if it has been released.
    fn samples_span(&self, rig: &Rig) -> Result<OwnedSpan> {
        let slot = self.delivery.arrival.live_marker.slot();
        if let Some(samples) = rig.pool.samples(self.delivery.place, slot) {
            return Ok(samples);
        }
        self.writing()?;
        bail!(Handle, "the stream has been closed")
    }

    /// Copies the result to `to` as floats, whatever its type.
    pub fn read_floats(&self, to: &mut [MaybeUninit<u8>]) -> Result<Verdict> {
        let shape = &self.stream.shape;
        if !matches!(shape.element, Element::F64 | Element::U8) {
            return self.read_result(to);
        }
        let spare = self.stream.scratch.lock().pop();
        let mut bytes = spare.map_or_else(|| filled(0u8, shape.bytes()), Ok)?;
        let verdict = self.read_result(as_room(&mut bytes))?;
        for (to, from) in to.chunks_mut(4).zip(bytes.chunks(shape.element.bytes())) {
            let value = from
                .try_into()
                .map_or(f32::from(from[0]), |wide| f64::from_ne_bytes(wide) as f32);
            to.copy_from_slice(&value.to_ne_bytes().map(MaybeUninit::new));
        }
        self.stream.scratch.lock().push(bytes);
        Ok(verdict)
    }

    fn read(
        &self,
        to: &mut [MaybeUninit<u8>],
        from: impl FnOnce(&Rig) -> Result<OwnedSpan>,
    ) -> Result<Verdict> {
        let rig = self.stream.rig()?;
        self.writing()?.map_or(Ok(()), |writing| writing.wait())?;
        // Another thread's release must not free the slots under this read.
        let _slots = rig.pool.slots(self.delivery.place);
        self.writing()?;
        rig.lanes.read(to, from(&rig)?.span())?;
        let verdict = self.verdict(&rig)?;
        self.writing().map(|_| verdict)
    }

    /// Copies the valid flags to `to`, which is of their length.
    pub fn read_valid(&self, to: &mut [MaybeUninit<u8>]) -> Result<Verdict> {
        let rig = self.stream.rig()?;
        for (to, word) in to
            .chunks_mut(4)
            .zip(rig.pool.valid_words(self.delivery.place))
        {
            to.copy_from_slice(
                &word
                    .load(Ordering::Relaxed)
                    .to_ne_bytes()
                    .map(MaybeUninit::new),
            );
        }
        let verdict = self.verdict(&rig)?;
        self.writing().map(|_| verdict)
    }

    /// `count` records from the buffer's `first`.
    pub fn view(&self, first: u64, count: u64) -> Result<Part> {
        let (geometry, info, rig) = (self.stream.geometry, &self.stream.info, self.stream.rig()?);
        let (records, record) = (
            (geometry.lines * geometry.records) as u64,
            geometry.record_samples() * 2,
        );
        if count == 0 || first >= records || count > records - first {
            bail!(
                Argument,
                "{count} records from record {first} are not within the buffer's {records}; ask for 1 or more of those"
            );
        }
        let (offset, bytes) = (first as usize * record, count as usize * record);
        let mut loans = self.loans.lock();
        self.writing()?;
        let samples = match loans.views.get(&(offset, bytes)) {
            Some(view) => view.raw(),
            None => match rig
                .pool
                .device
                .view(self.samples_span(&rig)?.span().part(offset, bytes))?
            {
                Some(view) if info.views_are_objects() => {
                    loans.views.entry((offset, bytes)).or_insert(view).raw()
                }
                view => view.map_or(0, |view| view.raw()),
            },
        };
        Ok(Part {
            samples,
            offset,
            bytes,
            alignment: 1 << (offset | info.alignment).trailing_zeros(),
        })
    }

    fn export(&self, event: &SharedEvent) -> Result<u64> {
        // A CUDA event cannot be retained for the application, so it is kept for it.
        let mut loans = self.loans.lock();
        if !loans
            .events
            .iter()
            .any(|kept| std::ptr::eq(&**kept, &**event))
        {
            loans.events.push(event.clone());
        }
        event.export()
    }

    /// The event of the last write.
    pub fn writing_event(&self) -> Result<u64> {
        let _rig = self.stream.rig()?;
        self.export(
            &self
                .writing()?
                .ok_or_else(|| error!(Handle, "the stream has been closed"))?,
        )
    }

    /// The reading events that have not finished.
    fn unfinished(&self) -> Result<Vec<SharedEvent>> {
        self.reading()?
            .iter()
            .try_for_each(|event| event.finished().map(drop))?;
        self.reading()
    }

    /// Those, for the application. If there are more than `room`, only their number.
    pub fn reading_events(&self, room: usize) -> Result<std::result::Result<Vec<u64>, usize>> {
        let (_rig, events) = (self.stream.rig()?, self.unfinished()?);
        if events.len() > room {
            return Ok(Err(events.len()));
        }
        events
            .iter()
            .map(|event| self.export(event))
            .collect::<Result<_>>()
            .map(Ok)
    }

    fn adopt(&self, rig: &Rig, event: u64) -> Result<SharedEvent> {
        if event == 0 {
            bail!(
                Argument,
                "the event is 0; pass a CUevent, a cl_event, or one from gpustream_event_new"
            );
        }
        self.unfinished()?;
        let (device, helper) = (&rig.pool.device, &rig.helpers[self.delivery.reader.seat]);
        let helper = || {
            let mut helper = helper.lock();
            let queue = helper
                .take()
                .map_or_else(|| device.queue(Priority::Normal), Ok)?;
            Ok(helper.insert(queue).handle())
        };
        device
            .adopt(event, &helper)
            .map(|event| EVENTS.share(event))
    }

    /// The buffer is being read until the application's `event` finishes.
    pub fn add_reading_event(&self, event: u64) -> Result<()> {
        let event = self.adopt(&*self.stream.rig()?, event)?;
        self.stream
            .hub
            .lock()
            .ledger
            .add_reading(&self.delivery, event)
    }

    /// The buffer is being written until the application's `event` finishes.
    pub fn set_writing_event(&self, event: u64) -> Result<()> {
        let rig = self.stream.rig()?;
        if rig.pool.direct {
            bail!(
                State,
                "in direct delivery the buffer is the card's, and read-only; use a ring to work in place"
            );
        }
        let event = self.adopt(&rig, event)?;
        self.stream
            .hub
            .lock()
            .ledger
            .set_writing(&self.delivery, event)
    }

    /// Waits for the writing event, and unless `readonly` for the reading events. Says whether they finished in time.
    pub fn sync(&self, readonly: bool, deadline: Deadline) -> Result<super::Outcome<()>> {
        let (_rig, writing) = (self.stream.rig()?, self.writing()?);
        let mut events = if readonly {
            Vec::new()
        } else {
            self.reading()?
        };
        events.extend(writing);
        let mut outcome = super::Outcome::Timeout;
        poll_until(std::time::Duration::MAX, || {
            if events
                .iter()
                .try_fold(true, |all, event| Ok(all && event.finished()?))?
            {
                outcome = super::Outcome::Got(());
            } else if Some(self.stream.hub.lock())
                .is_some_and(|state| state.cancelled || state.closed)
            {
                outcome = super::Outcome::Cancelled;
            }
            Ok(deadline.passed() || !matches!(outcome, super::Outcome::Timeout))
        })?;
        Ok(outcome)
    }

    /// The buffer is being read until `queue` gets to where it now ends.
    pub fn read_until(&self, queue: u64) -> Result<()> {
        let event = EVENTS.share(self.stream.rig()?.pool.device.mark(queue)?);
        self.stream
            .hub
            .lock()
            .ledger
            .add_reading(&self.delivery, event)
    }

    /// Lets go of it, whatever the result. A direct verdict must wait for the reading events.
    pub fn release(&self) -> Result<Verdict> {
        if self.releasing.swap(true, Ordering::Relaxed) {
            bail!(
                Handle,
                "that buffer has been released; release each buffer once"
            );
        }
        let verdict = self.stream.rig().and_then(|rig| {
            let verdict = match if rig.pool.direct {
                self.wait_for_readers()
            } else {
                Ok(())
            } {
                Err(late) if late.kind == Kind::Hung => Ok(Verdict::Torn),
                waited => waited.and_then(|()| self.verdict(&rig)),
            };
            drop(std::mem::take(&mut *self.loans.lock()));
            verdict
        });
        self.finish(*verdict.as_ref().unwrap_or(&Verdict::Torn))?;
        verdict
    }

    pub(super) fn finish(&self, verdict: Verdict) -> Result<()> {
        let released = self
            .stream
            .hub
            .lock()
            .ledger
            .release(&self.delivery, verdict);
        self.stream.hub.wakeup.wake();
        released
    }
}
