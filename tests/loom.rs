//! The handle table in every interleaving, and the hand-over between the acquisition thread and its readers in every interleaving
//! that has no more preemptions than its test names: 2, 3 or 4.
//! These are the product's own files, built on loom's locks.
#![allow(dead_code, unused_imports, unused_macros, missing_docs)]

#[path = "../src/error.rs"]
mod error;
#[path = "../src/handles.rs"]
mod handles;
#[path = "../src/os/mod.rs"]
mod os;
#[path = "../src/protocol/mod.rs"]
mod protocol;
/// The files of the ring that need no device.
#[path = "../src/ring"]
mod ring {
    pub mod acquired_entry;
    pub mod buffer_metadata;
    pub mod counters;
    pub mod entry;
    pub mod free_entries;
    pub mod overflow_check_requests;
    pub mod reader_bit_mask;
    pub mod reader_state;
    pub mod ring_state;
    pub mod shared_lock;
    pub mod stream_state;
    pub mod wait_outcome;
}
mod sync {
    pub use loom::sync::{Condvar, Mutex, MutexGuard};
}

use std::time::Duration;

use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::sync::atomic::{AtomicBool, Ordering};
use loom::thread::spawn;
use os::Deadline;
use protocol::Verdict;
use ring::buffer_metadata::BufferMetadata;
use ring::counters::LossCause;
use ring::entry::RingEvent;
use ring::free_entries::RingSizes;
use ring::reader_state::{ReaderId, ReaderMode};
use ring::ring_state::{ReaderRole, RingState};
use ring::shared_lock::SharedLock;
use ring::wait_outcome::Outcome;

#[derive(Clone)]
struct Event(Arc<AtomicBool>);

impl RingEvent for Event {
    fn seen_finished(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }
}

/// loom fails a test in which an entry is written while it is read.
struct Ring {
    shared: SharedLock<Event>,
    entries: Vec<UnsafeCell<u64>>,
}

impl Ring {
    fn new(entries: usize) -> Arc<Ring> {
        let shared = SharedLock::new(
            RingState::new(
                RingSizes {
                    own: entries,
                    ..RingSizes::default()
                },
                ReaderMode::InOrder,
            ),
            Default::default(),
            Default::default(),
            Duration::MAX,
        );
        shared.lock().stream.request_start();
        shared.lock().stream.note_card_armed();
        Arc::new(Ring {
            shared,
            entries: (0..entries).map(|_| UnsafeCell::new(u64::MAX)).collect(),
        })
    }

    fn produce(&self, buffers: u64) {
        for sequence in 0..buffers {
            let entry = {
                let mut state = self.shared.lock();
                state.ring.free_finished_entries();
                state.ring.reserve(sequence)
            };
            if let Some(entry) = entry {
                // SAFETY: loom fails the test if another thread uses the cell at the same time.
                self.entries[entry].with_mut(|data| unsafe { *data = sequence });
            }
            self.shared.notify_readers(|state| match entry {
                Some(entry) => state.ring.publish(
                    entry,
                    BufferMetadata {
                        sequence,
                        ..BufferMetadata::default()
                    },
                    Event(Arc::new(true.into())),
                ),
                None => state.ring.publish_loss(sequence, 1, LossCause::RingFull),
            });
        }
        self.shared.notify_readers(|state| state.stream.end(None));
    }

    /// Releases each buffer before it reads it, as a kernel on a queue would. Gives the buffers that it knows of.
    fn consume(&self, reader: ReaderId) -> u64 {
        let mut known = 0;
        while let Outcome::Got(got) = self.shared.acquire(reader, Deadline::NEVER).unwrap() {
            let reading = Event(Arc::new(false.into()));
            let mut state = self.shared.lock();
            state
                .ring
                .add_reading_event(&got, reading.clone())
                .and(state.ring.release(&got, Verdict::Intact))
                .unwrap();
            drop(state);
            // SAFETY: loom fails the test if another thread writes to the cell at the same time.
            let written = self.entries[got.entry].with(|data| unsafe { *data });
            assert_eq!(written, got.metadata.sequence);
            reading.0.store(true, Ordering::Release);
            known += got.lost_before + 1;
            assert_eq!(known, got.metadata.sequence + 1);
        }
        known
    }

    fn sums_close(&self, reader: ReaderId, completed: u64) {
        let counters = self.shared.lock().ring.counters(reader).unwrap();
        assert_eq!(
            (
                counters.completed,
                counters.delivered + counters.lost.total() + counters.waiting
            ),
            (completed, completed)
        );
    }
}

/// Runs `test` in every interleaving that has at most so many preemptions.
fn model(preemptions: usize, test: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.check(test);
}

#[test]
fn of_two_threads_that_free_a_handle_one_succeeds_and_its_number_is_not_used_again() {
    loom::model(|| {
        let table = Arc::new(handles::Table::default());
        let handle = table.insert(7);
        let free = |table: Arc<handles::Table<i32>>| {
            move || (table.remove_if(handle, |_| true), table.insert(8))
        };
        let threads = [spawn(free(table.clone())), spawn(free(table.clone()))];
        assert!(matches!(table.with(handle, |entry| *entry), None | Some(7)));
        let [a, b] = threads.map(|thread| thread.join().unwrap());
        assert_eq!(a.0.xor(b.0), Some(7));
        assert!(a.1 != b.1 && a.1 != handle && b.1 != handle);
    });
}

#[test]
fn an_entry_is_never_written_while_it_is_read_and_no_wake_up_is_missed() {
    model(4, || {
        let ring = Ring::new(1);
        let theirs = ring.clone();
        let reader = spawn(move || theirs.consume(ReaderId::OWN));
        ring.produce(3);
        assert!(reader.join().unwrap() >= 1);
        ring.sums_close(ReaderId::OWN, 3);
    });
}

#[test]
fn two_readers_share_entries_and_keep_their_own_counters() {
    model(2, || {
        let ring = Ring::new(2);
        let newest = ring
            .shared
            .lock()
            .ring
            .add_reader(ReaderMode::Newest, 1, ReaderRole::Application)
            .unwrap();
        let readers = [ReaderId::OWN, newest]
            .map(|id| (id, ring.clone()))
            .map(|(id, ring)| spawn(move || ring.consume(id)));
        ring.produce(2);
        assert!(
            readers
                .map(|reader| reader.join().unwrap())
                .iter()
                .all(|&known| known >= 1)
        );
        [ReaderId::OWN, newest]
            .into_iter()
            .for_each(|id| ring.sums_close(id, 2));
    });
}

#[test]
fn a_cancel_wakes_every_waiter() {
    model(3, || {
        let ring = Ring::new(1);
        let waiters = [ring.clone(), ring.clone()]
            .map(|ring| spawn(move || ring.shared.acquire(ReaderId::OWN, Deadline::NEVER)));
        ring.shared.notify_readers(|state| state.stream.cancel());
        assert!(
            waiters
                .map(|waiter| waiter.join().unwrap())
                .iter()
                .all(|outcome| matches!(outcome, Ok(Outcome::Cancelled)))
        );
    });
}
