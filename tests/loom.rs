//! The handle table in every interleaving, and the hand-over between the engine and its readers in every interleaving
//! that has no more preemptions than its test names: 2, 3 or 4.
//! These are the product's own files, built on loom's locks.
#![allow(dead_code, unused_imports, unused_macros, missing_docs)]

#[path = "../src/engine/delivery.rs"]
mod delivery;
#[path = "../src/error.rs"]
mod error;
#[path = "../src/handles.rs"]
mod handles;
#[path = "../src/engine/hub.rs"]
mod hub;
#[path = "../src/engine/ledger.rs"]
mod ledger;
#[path = "../src/os/mod.rs"]
mod os;
#[path = "../src/protocol/mod.rs"]
mod protocol;
mod sync {
    pub use loom::sync::{Condvar, Mutex, MutexGuard};
}

use std::time::Duration;

use delivery::{Arrival, Cause, Mode, ReaderId};
use hub::{Hub, Outcome, Phase};
use ledger::{Finish, Ledger, Role, Sizes};
use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::sync::atomic::{AtomicBool, Ordering};
use loom::thread::spawn;
use os::Deadline;
use protocol::rules::Verdict;

#[derive(Clone)]
struct Event(Arc<AtomicBool>);

impl Finish for Event {
    fn seen_finished(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }
}

/// loom fails a test in which a place is written while it is read.
struct Ring {
    hub: Hub<Event>,
    places: Vec<UnsafeCell<u64>>,
}

impl Ring {
    fn new(places: usize) -> Arc<Ring> {
        let hub = Hub::new(
            Ledger::new(
                Sizes {
                    own: places,
                    ..Sizes::default()
                },
                Mode::InOrder,
            ),
            Default::default(),
            Default::default(),
            Duration::MAX,
        );
        hub.lock().phase = Phase::Running;
        Arc::new(Ring {
            hub,
            places: (0..places).map(|_| UnsafeCell::new(u64::MAX)).collect(),
        })
    }

    fn produce(&self, buffers: u64) {
        for sequence in 0..buffers {
            let place = {
                let mut state = self.hub.lock();
                state.ledger.sweep();
                state.ledger.reserve(sequence)
            };
            // SAFETY: loom checks it.
            place
                .into_iter()
                .for_each(|place| self.places[place].with_mut(|data| unsafe { *data = sequence }));
            self.hub.announce(|state| match place {
                Some(place) => state.ledger.publish(
                    place,
                    Arrival {
                        sequence,
                        ..Arrival::default()
                    },
                    Event(Arc::new(true.into())),
                ),
                None => state.ledger.lose(sequence, 1, Cause::RingFull),
            });
        }
        self.hub.announce(|state| state.end(None));
    }

    /// Releases each buffer before it reads it, as a kernel on a queue would. Gives the buffers that it knows of.
    fn consume(&self, reader: ReaderId) -> u64 {
        let mut known = 0;
        while let Outcome::Got(got) = self.hub.acquire(reader, Deadline::NEVER).unwrap() {
            let reading = Event(Arc::new(false.into()));
            let mut state = self.hub.lock();
            state
                .ledger
                .add_reading(&got, reading.clone())
                .and(state.ledger.release(&got, Verdict::Intact))
                .unwrap();
            drop(state);
            // SAFETY: loom checks it.
            assert_eq!(
                self.places[got.place].with(|data| unsafe { *data }),
                got.arrival.sequence
            );
            reading.0.store(true, Ordering::Release);
            known += got.lost_before + 1;
            assert_eq!(known, got.arrival.sequence + 1);
        }
        known
    }

    fn sums_close(&self, reader: ReaderId, completed: u64) {
        let counters = self.hub.lock().ledger.counters(reader).unwrap();
        assert_eq!(
            (
                counters.completed,
                counters.delivered + counters.lost.iter().sum::<u64>() + counters.waiting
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
fn a_place_is_never_written_while_it_is_read_and_no_wake_up_is_missed() {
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
fn two_readers_share_places_and_keep_their_own_books() {
    model(2, || {
        let ring = Ring::new(2);
        let newest = ring
            .hub
            .lock()
            .ledger
            .add_reader(Mode::Newest, 1, Role::Application)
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
            .map(|ring| spawn(move || ring.hub.acquire(ReaderId::OWN, Deadline::NEVER)));
        ring.hub.announce(|state| state.cancelled = true);
        assert!(
            waiters
                .map(|waiter| waiter.join().unwrap())
                .iter()
                .all(|outcome| matches!(outcome, Ok(Outcome::Cancelled)))
        );
    });
}
