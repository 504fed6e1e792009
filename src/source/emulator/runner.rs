//! The thread of a card model that runs free.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::os::FairMutex;

use super::{EmulatedCard, NextStep};
use crate::error::{Result, contain};
use crate::os::{Clock, Monotonic, StallTimer, Wakeup, Worker, back_off};
use crate::source::SourceContext;

/// A sleep overshoots by about this much.
const OVERSHOOT: Duration = Duration::from_micros(150);
/// A feed has no way to wake this thread, so one that has run dry is polled.
const STARVED_SLEEP: Duration = Duration::from_millis(1);

/// Steps the card by the real clock.
pub fn step(card: &mut EmulatedCard) -> Result<NextStep> {
    let wake = card.step(Monotonic.now())?;
    if !card.busy() {
        card.mailbox.landed.fetch_add(1, Ordering::Relaxed);
    }
    Ok(wake)
}

#[derive(Default)]
struct Orders {
    wakeup: Wakeup,
    quit: AtomicBool,
}

pub struct Runner {
    orders: Arc<Orders>,
    worker: Option<Worker>,
    bound: Duration,
}

impl Runner {
    pub fn spawn(card: Arc<FairMutex<EmulatedCard>>, context: &SourceContext) -> Result<Runner> {
        // It wakes well within `watchdog_ms`, so that the engine can tell a slow card from a hung one.
        let (orders, bound) = (Arc::new(Orders::default()), context.device.timeout() / 4);
        let (theirs, engine) = (orders.clone(), context.wakeup.clone());
        let worker = Worker::spawn("gpustream-card", move || {
            run(&card, &theirs, &engine, bound)
        })?;
        Ok(Runner {
            orders,
            worker: Some(worker),
            bound,
        })
    }

    pub fn wake(&self) {
        self.orders.wakeup.wake();
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.orders.quit.store(true, Ordering::Relaxed);
        self.wake();
        // A thread that hangs keeps the card, and so all that it might still write to.
        self.worker.take().map(|worker| worker.join(self.bound));
    }
}

fn run(card: &FairMutex<EmulatedCard>, orders: &Orders, engine: &Wakeup, longest_sleep: Duration) {
    let mut stall_timer = StallTimer::default();
    while !orders.quit.load(Ordering::Relaxed) {
        let Some(mut card) = card.lock_within(longest_sleep) else {
            continue;
        };
        let wake = contain(|| step(&mut card)).unwrap_or_else(|failure| {
            card.mailbox.lock().failure = Some(failure);
            card.halt();
            engine.wake();
            NextStep::After(Duration::MAX)
        });
        let (landed, busy) = (card.mailbox.landed.load(Ordering::Relaxed), card.busy());
        drop(card);
        let waited = stall_timer.stalled_for(landed, Monotonic.now(), Duration::MAX);
        match wake {
            NextStep::Now => {}
            NextStep::Link => back_off(waited),
            NextStep::Starved => orders.wakeup.wait(STARVED_SLEEP),
            NextStep::After(left) if left < OVERSHOOT => std::thread::yield_now(),
            // Pieces are given back to the feed as they land, so they must not wait for a long sleep.
            NextStep::After(left) => orders.wakeup.wait((left - OVERSHOOT).min(if busy {
                STARVED_SLEEP
            } else {
                longest_sleep
            })),
        }
    }
}
