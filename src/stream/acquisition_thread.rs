//! Starts the acquisition thread, and waits for its end.
//!
//! The thread steps the run loop until the stream is closed, and then frees all of the stream's
//! device memory. A driver that hangs meanwhile therefore holds up no thread of the application.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};

use super::resources_used_by_calls::Resources;
use crate::acquisition::{Pause, RunLoop};
use crate::error::{Error, Kind, Result, contain};
use crate::os::{Clock, Monotonic, StallTimer, Worker, back_off, poll_until, tune_this_thread};
use crate::ring::Shared;
use crate::settings::AcquisitionSettings;

/// A stream's acquisition thread, as the application's side sees it.
pub struct AcquisitionThread {
    worker: Worker,
    shared: Arc<Shared>,
    /// Counts the device's allocations that were freed, which tells a long teardown from a hang.
    free_count: Arc<AtomicU64>,
    /// Says whether the thread has got the priority and the core that were asked for.
    tuning: mpsc::Receiver<Result<()>>,
}

impl AcquisitionThread {
    /// Starts the thread.
    pub fn spawn(
        run_loop: RunLoop,
        shared: Arc<Shared>,
        resources: Arc<Resources>,
        settings: AcquisitionSettings,
    ) -> Result<AcquisitionThread> {
        let free_count = resources.memory().device().free_count();
        let (report_tuning, tuning) = mpsc::channel();
        let thread_shared = shared.clone();
        let worker = Worker::spawn("gpustream", move || {
            let _ = report_tuning.send(tune_this_thread(settings.priority, settings.core));
            let outcome = contain(|| run_and_free(run_loop, &thread_shared, resources));
            thread_shared.notify_readers(|state| state.stream.note_thread_ended(outcome.err()));
        })?;
        Ok(AcquisitionThread {
            worker,
            shared,
            free_count,
            tuning,
        })
    }

    /// Waits until the thread has begun. It is an error if the thread has not got the priority and
    /// the core that were asked for.
    pub fn wait_until_tuned(&self) -> Result<()> {
        let mut outcome = None;
        poll_until::<Error>(self.shared.timeout(), || {
            outcome = self.tuning.try_recv().ok();
            Ok(outcome.is_some())
        })?;
        outcome.unwrap_or_else(|| Err(self.shared.hang_error()))
    }

    /// Waits for the thread to end, for as long as it makes progress. An error says what had to be
    /// leaked, and why. `known_hang` is the error of a thread that was given up for dead earlier.
    pub fn join(self, known_hang: Option<Error>) -> Result<()> {
        // A thread that was given up for dead gets a moment, in case its call has returned since.
        let timeout = match known_hang {
            Some(_) => self.shared.timeout() / 10,
            None => self.shared.timeout(),
        };
        let mut stall_timer = StallTimer::default();
        while !self.worker.finished() {
            let progress =
                self.shared.heartbeat().count() + self.free_count.load(Ordering::Relaxed);
            let waited = stall_timer.stalled_for(progress, Monotonic.now(), timeout);
            if waited > timeout {
                return Err(known_hang.unwrap_or_else(|| self.shared.hang_error()));
            }
            back_off(waited);
        }
        self.worker.join(timeout);
        match self.shared.lock().stream.fault() {
            Some(fault) => Err(fault.clone()),
            None => Ok(()),
        }
    }
}

/// The whole life of the thread.
fn run_and_free(mut run_loop: RunLoop, shared: &Shared, resources: Arc<Resources>) -> Result<()> {
    let device = resources.memory().device().clone();
    while !run_loop.is_finished() {
        match run_loop.step() {
            Pause::None => {}
            Pause::ForDevice(waited) => back_off(waited),
            Pause::UntilWoken(timeout) => shared.wakeup().wait(timeout),
        }
    }

    // Calls that were under way at the close end within their own timeouts.
    poll_until::<Error>(device.timeout(), || {
        shared.heartbeat().beat();
        Ok(resources.has_one_owner())
    })?;

    // The application's own device work may still be reading buffers.
    let events = shared.lock().ring.take_all_events();
    let work_has_ended =
        poll_until::<Error>(device.timeout(), || {
            shared.heartbeat().beat();
            // Work that has failed has ended too.
            Ok(device.abandoned().is_some()
                || events.iter().all(|event| event.finished() != Ok(false)))
        })?;
    if !work_has_ended {
        device.abandon(Kind::Hung, "an event of the application's has not finished");
    }

    drop(events);
    drop(run_loop);
    shared.heartbeat().beat();
    drop(resources);
    match device.abandoned() {
        Some(why) => Err(why.clone()),
        None => Ok(()),
    }
}
