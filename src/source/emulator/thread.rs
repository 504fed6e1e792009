//! The thread that steps an emulated card that runs free.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::card::{EmulatedCard, NextStep};
use crate::error::{Result, contain};
use crate::os::{Clock, FairMutex, Monotonic, StallTimer, Wakeup, Worker, back_off};
use crate::source::context::SourceContext;

/// A sleep overshoots by about this much.
const SLEEP_OVERSHOOT: Duration = Duration::from_micros(150);
/// Neither a provider nor a finished transfer can wake the thread, so they are polled at this interval.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// How the thread is woken and ended.
#[derive(Default)]
struct ThreadControl {
    wakeup: Wakeup,
    quit: AtomicBool,
}

/// The card's thread. Dropping this ends the thread.
pub struct CardThread {
    control: Arc<ThreadControl>,
    worker: Option<Worker>,
    join_timeout: Duration,
}

impl CardThread {
    /// Starts a thread that steps `card`.
    pub fn spawn(
        card: Arc<FairMutex<EmulatedCard>>,
        context: &SourceContext,
    ) -> Result<CardThread> {
        // The thread wakes well within `watchdog_ms`, so that a slow card can be told from a hung one.
        let longest_sleep = context.device.timeout() / 4;
        let control = Arc::new(ThreadControl::default());
        let step_loop = StepLoop {
            card,
            control: control.clone(),
            acquisition_wakeup: context.wakeup.clone(),
            longest_sleep,
        };
        let worker = Worker::spawn("gpustream-card", move || step_loop.run())?;
        Ok(CardThread {
            control,
            worker: Some(worker),
            join_timeout: longest_sleep,
        })
    }

    /// Ends the thread's sleep.
    pub fn wake(&self) {
        self.control.wakeup.wake();
    }
}

impl Drop for CardThread {
    fn drop(&mut self) {
        self.control.quit.store(true, Ordering::Relaxed);
        self.wake();
        // A thread that hangs keeps the card alive, and with it all the memory that it might still write to.
        if let Some(worker) = self.worker.take() {
            worker.join(self.join_timeout);
        }
    }
}

/// What runs on the card's thread.
struct StepLoop {
    card: Arc<FairMutex<EmulatedCard>>,
    control: Arc<ThreadControl>,
    acquisition_wakeup: Arc<Wakeup>,
    longest_sleep: Duration,
}

impl StepLoop {
    fn run(&self) {
        let mut stall_timer = StallTimer::default();
        while !self.control.quit.load(Ordering::Relaxed) {
            let Some(mut card) = self.card.lock_within(self.longest_sleep) else {
                continue;
            };
            let next_step = self.step(&mut card);
            let progress = card.status().progress();
            let busy = card.busy();
            drop(card);

            let stalled = stall_timer.stalled_for(progress, Monotonic.now(), Duration::MAX);
            match next_step {
                NextStep::Now => {}
                NextStep::AfterTransfer => back_off(stalled),
                NextStep::AfterSamples => self.control.wakeup.wait(POLL_INTERVAL),
                NextStep::After(delay) if delay < SLEEP_OVERSHOOT => std::thread::yield_now(),
                NextStep::After(delay) => {
                    // A piece goes back to the provider when its transfer finishes, which must not wait for a long sleep.
                    let limit = if busy {
                        POLL_INTERVAL
                    } else {
                        self.longest_sleep
                    };
                    self.control
                        .wakeup
                        .wait((delay - SLEEP_OVERSHOOT).min(limit));
                }
            }
        }
    }

    /// Takes one step. An error or a panic halts the card, and is passed to the acquisition thread.
    fn step(&self, card: &mut EmulatedCard) -> NextStep {
        match contain(|| card.step_now()) {
            Ok(next_step) => next_step,
            Err(failure) => {
                card.status().set_failure(failure);
                card.halt();
                self.acquisition_wakeup.wake();
                NextStep::After(Duration::MAX)
            }
        }
    }
}
