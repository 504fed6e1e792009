//! A device whose queues run nothing until a test says so.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::device::host::events;
use crate::device::testing::{
    Backend, Block, EventHandle, HelperQueue, Host, PinnedBlock, QueueHandle, RawOp, Shortcut,
    Signal, WordWaits,
};
use crate::device::{Info, Op, OverridePhase, Priority, Span, Step, Usage};
use crate::error::Result;
use crate::os::Mutex;
use crate::protocol::Marker;

/// The address of a word in the host device's memory.
#[derive(Clone, Copy)]
struct Word(u64);

impl Word {
    fn of(span: Span) -> Word {
        Word(span.address())
    }

    fn get(&self) -> &AtomicU32 {
        // SAFETY: the device checked that this is an aligned word, and drains its queues before it frees any memory.
        unsafe { AtomicU32::from_ptr(self.0 as *mut u32) }
    }
}

enum Work {
    /// Operations that nothing comes between, which run only if the word has the value.
    Ops([Option<RawOp>; 2], Option<(Word, u32)>),
    Override {
        word: Word,
        saved: Word,
        value: u32,
        phase: OverridePhase,
    },
    Wait(Word, u32),
    Finish(u64),
}

impl Work {
    fn can_run(&self) -> bool {
        match self {
            Work::Wait(word, value) => Marker(word.get().load(Relaxed))
                .since(Marker(*value))
                .is_some(),
            _ => true,
        }
    }

    fn run(self) {
        match self {
            Work::Ops(ops, only_if) => {
                if only_if.is_none_or(|(word, value)| word.get().load(Relaxed) == value) {
                    for op in ops.into_iter().flatten() {
                        // SAFETY: the device checked the operation, and drains its queues before it frees any memory.
                        unsafe { op.run() };
                    }
                }
            }
            Work::Override {
                word,
                saved,
                value,
                phase,
            } => {
                let is_overridden = word.get().load(Relaxed) == value;
                if phase == OverridePhase::Begin && !is_overridden {
                    saved.get().store(word.get().swap(value, Relaxed), Relaxed);
                }
                if phase == OverridePhase::End && is_overridden {
                    word.get().store(saved.get().load(Relaxed), Relaxed);
                }
            }
            Work::Wait(..) => {}
            Work::Finish(event) => events::finish(event).and(events::free(event)).unwrap(),
        }
    }
}

/// The work on the run loop's queues, in the order of its submission.
#[derive(Default)]
pub struct Backlog {
    has_word_waits: bool,
    /// Each piece of work, with the number of its queue.
    work: Mutex<VecDeque<(u64, Work)>>,
    polls: AtomicU64,
    queues: AtomicU64,
    /// Counts the pieces that have run.
    turns: AtomicU64,
}

impl Backlog {
    /// The backlog of a device that can wait for words, or cannot.
    pub fn new(has_word_waits: bool) -> Backlog {
        Backlog {
            has_word_waits,
            ..Backlog::default()
        }
    }

    /// The run loop's queues are made after the device's own queue and the card's.
    fn is_stalled(&self, queue: QueueHandle) -> bool {
        let last = if self.has_word_waits { 7 } else { 4 };
        (3..=last).contains(&queue.raw())
    }

    fn push(&self, queue: QueueHandle, work: Work) {
        self.work.lock().push_back((queue.raw(), work));
    }

    /// The position of the work to run next. With waits for words, the queues that can run take turns.
    fn choose(&self, work: &VecDeque<(u64, Work)>) -> Option<usize> {
        if !self.has_word_waits {
            return (!work.is_empty()).then_some(0);
        }
        let turn = self.turns.fetch_add(1, Relaxed);
        (0..5).find_map(|offset| {
            let queue = 3 + (turn + offset) % 5;
            let first = work.iter().position(|(other, _)| *other == queue)?;
            work[first].1.can_run().then_some(first)
        })
    }

    /// Runs one operation, and the events that follow it. It says whether there was one that could run.
    pub fn run_one(&self) -> bool {
        let mut work = self.work.lock();
        let Some(position) = self.choose(&work) else {
            return false;
        };
        let (queue, first) = work.remove(position).unwrap();
        first.run();
        while let Some((next_queue, Work::Finish(_))) = work.get(position)
            && *next_queue == queue
        {
            work.remove(position).unwrap().1.run();
        }
        true
    }

    pub fn is_empty(&self) -> bool {
        self.work.lock().is_empty()
    }

    /// How many waits for words are pending.
    pub fn waits(&self) -> usize {
        let work = self.work.lock();
        work.iter()
            .filter(|(_, work)| matches!(work, Work::Wait(..)))
            .count()
    }

    /// A new step begins. One that polls again and again is blocked, and is then let through.
    pub fn new_step(&self) {
        self.polls.store(0, Relaxed);
    }
}

impl WordWaits for Backlog {
    fn wait(&self, queue: QueueHandle, word: Span, value: u32, _flushes: bool) -> Result<()> {
        self.push(queue, Work::Wait(Word::of(word), value));
        Ok(())
    }
}

impl Shortcut for Arc<Backlog> {
    fn submit(&mut self, queue: QueueHandle, steps: &[Step; 3]) -> Result<()> {
        for step in steps {
            let only_if = step.only_if.map(|(word, value)| (Word::of(word), value));
            for op in step.ops() {
                let keep = match (op, step.keep_at) {
                    (Op::Download(_, from), Some(kept)) => Some(RawOp::new(&Op::Copy(kept, from))),
                    _ => None,
                };
                self.push(queue, Work::Ops([Some(RawOp::new(&op)), keep], only_if));
            }
            if let Some(word_override) = step.word_override {
                let work = Work::Override {
                    word: Word::of(word_override.word),
                    saved: Word::of(word_override.saved),
                    value: word_override.value,
                    phase: word_override.phase,
                };
                self.push(queue, work);
            }
        }
        Ok(())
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
        if !self.1.is_stalled(queue) {
            return self.0.submit(queue, ops, signal);
        }
        signal.push(EventHandle::from_raw(events::new_pending()));
        for op in ops {
            self.1
                .push(queue, Work::Ops([Some(RawOp::new(op)), None], None));
        }
        self.1
            .push(queue, Work::Finish(events::retain(signal[0].raw())?));
        Ok(())
    }
    fn word_waits(&self) -> Option<&dyn WordWaits> {
        self.1.has_word_waits.then_some(&*self.1)
    }
    fn new_shortcut(&self) -> Result<Option<Box<dyn Shortcut>>> {
        if !self.1.has_word_waits {
            return Ok(None);
        }
        Ok(Some(Box::new(self.1.clone())))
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
