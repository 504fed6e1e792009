//! A clock, a device and a driver that do nothing until a test says so.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::os::Mutex;

use crate::device::host::events;
use crate::device::testing::{
    Backend, Block, EventHandle, HelperQueue, Host, PinnedBlock, QueueHandle, RawOp, Signal,
};
use crate::device::{Info, Op, Priority, Usage};
use crate::error::Result;
use crate::os::Clock;
use crate::protocol::Marker;
use crate::source::emulator::EmulatedCard;
use crate::source::{Capabilities, Notification, Slots, Source, SourceMetadata};

#[derive(Default)]
pub struct HandClock(pub Mutex<Duration>);

impl Clock for HandClock {
    fn now(&self) -> Duration {
        *self.0.lock()
    }
}

enum Work {
    Op(RawOp),
    Finish(u64),
}

/// The work on the run loop's two queues, in the order of its submission.
#[derive(Default)]
pub struct Backlog {
    work: Mutex<VecDeque<Work>>,
    polls: AtomicU64,
    queues: AtomicU64,
}

impl Backlog {
    /// After the device's own queue and the card's.
    const STALLED: [u64; 2] = [3, 4];

    /// Runs one operation, and says whether there was one.
    pub fn run_one(&self) -> bool {
        let mut work = self.work.lock();
        let mut next = work.pop_front();
        let any = next.is_some();
        while let Some(item) = next {
            match item {
                // SAFETY: the device checked the operation, and drains this queue before it frees any memory.
                Work::Op(op) => unsafe { op.run() },
                Work::Finish(event) => events::finish(event).and(events::free(event)).unwrap(),
            }
            next = work.pop_front_if(|item| matches!(item, Work::Finish(_)));
        }
        any
    }

    pub fn is_empty(&self) -> bool {
        self.work.lock().is_empty()
    }

    /// A new step begins. One that polls again and again is blocked, and is then let through.
    pub fn new_step(&self) {
        self.polls.store(0, Relaxed);
    }
}

/// The host, with the run loop's queues stalled.
pub struct Stalling(pub Host, pub Arc<Backlog>);

impl Backend for Stalling {
    fn info(&self) -> &Info {
        self.0.info()
    }
    fn free_memory(&self) -> Option<u64> {
        None
    }
    fn alloc(&self, bytes: usize, usage: Usage) -> Result<Block> {
        self.0.alloc(bytes, usage)
    }
    fn free(&self, block: Block, bytes: usize) {
        self.0.free(block, bytes);
    }
    fn alloc_pinned(&self, bytes: usize) -> Result<PinnedBlock> {
        self.0.alloc_pinned(bytes)
    }
    fn free_pinned(&self, block: PinnedBlock, bytes: usize) {
        self.0.free_pinned(block, bytes);
    }
    fn orders_peer_writes(&self) -> bool {
        self.0.orders_peer_writes()
    }
    fn new_queue(&self, _: Priority) -> Result<QueueHandle> {
        Ok(QueueHandle::from_raw(
            self.1.queues.fetch_add(1, Relaxed) + 1,
        ))
    }
    fn free_queue(&self, _: QueueHandle) {}
    fn check_queue(&self, _: QueueHandle) -> Result<()> {
        Ok(())
    }
    fn submit(&self, queue: QueueHandle, ops: &[Op], signal: &mut Signal) -> Result<()> {
        if !Backlog::STALLED.contains(&queue.raw()) {
            return self.0.submit(queue, ops, signal);
        }
        signal.push(EventHandle::from_raw(events::new_pending()));
        self.1.work.lock().extend(
            ops.iter()
                .map(RawOp::new)
                .map(Work::Op)
                .chain([Work::Finish(events::retain(signal[0].raw())?)]),
        );
        Ok(())
    }
    fn prepare(&self, signal: &mut Signal) -> Result<()> {
        self.0.prepare(signal)
    }
    fn retire(&self, signal: &mut Signal) {
        self.0.retire(signal);
    }
    fn finished(&self, signal: &Signal) -> Result<bool> {
        if !self.0.finished(signal)? && self.1.polls.fetch_add(1, Relaxed) > 40 {
            self.1.run_one();
        }
        self.0.finished(signal)
    }
    fn adopt(&self, event: EventHandle, helper: HelperQueue, signal: &mut Signal) -> Result<()> {
        self.0.adopt(event, helper, signal)
    }
    fn export(&self, signal: &Signal) -> Result<EventHandle> {
        self.0.export(signal)
    }
}

/// The card emulator, and a driver whose notifications come when the test lets them.
pub struct Hardware {
    pub card: EmulatedCard,
    pub on_their_way: VecDeque<Marker>,
    pub arrived: Option<Marker>,
    pub last_written: Option<Marker>,
    /// The epochs that were set up, and the number in the simulator's samples of the next buffer.
    pub epochs: u64,
    pub number: u64,
    pub time: Duration,
}

pub struct HandSource(pub Arc<Mutex<Hardware>>, pub Capabilities);

impl Source for HandSource {
    fn capabilities(&self) -> Capabilities {
        self.1
    }
    fn rewind(&mut self) -> Result<()> {
        self.0.lock().card.rewind()
    }
    fn set_up(&mut self, sequence: u64) -> Result<(Arc<Slots>, Option<Marker>)> {
        let hardware = &mut *self.0.lock();
        // Samples differ between epochs too, and the last epoch's last notification is still to come.
        (hardware.number, hardware.epochs) =
            (sequence + 1000 * hardware.epochs, hardware.epochs + 1);
        (hardware.on_their_way, hardware.arrived) =
            (hardware.last_written.take().into_iter().collect(), None);
        let first = hardware.card.set_up(hardware.number);
        hardware.card.status().take_marker();
        Ok((hardware.card.slots().clone(), Some(first)))
    }
    fn start(&mut self) -> Result<()> {
        let hardware = &mut *self.0.lock();
        hardware.card.start(hardware.time);
        Ok(())
    }
    fn wait(&mut self, _: Marker, _: Duration) -> Result<Notification> {
        Ok(self
            .0
            .lock()
            .arrived
            .take()
            .map_or(Notification::Nothing, Notification::Marker))
    }
    fn overflowed(&mut self) -> Result<bool> {
        Ok(self.0.lock().card.status().overflowed())
    }
    fn stop(&mut self) -> Result<()> {
        self.0.lock().card.stop()
    }
    fn take_metadata(&mut self, marker: Marker) -> Option<SourceMetadata> {
        self.0.lock().card.status().metadata(marker)
    }
}
