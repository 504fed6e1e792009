//! Brings the engine's findings to the readers, in order, once the device has finished with each buffer.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::delivery::{Arrival, Cause};
use super::mill::{Latest, Mill};
use super::pool::Pool;
use super::{EVENTS, Hub, SharedEvent};
use crate::device::{Event, Priority, Queue};
use crate::error::Result;
use crate::log::{Throttle, log};
use crate::os::StallTimer;
use crate::pipeline::Plan;
use crate::settings::Settings;

enum Finding {
    Lost {
        first: u64,
        count: u64,
        cause: Cause,
    },
    Sound {
        place: usize,
        arrival: Arrival,
        writing: SharedEvent,
        submitted: Instant,
    },
}

/// The findings that are on their way.
pub struct Post {
    /// Before `pool`, so that it has stopped before that is freed.
    pub mill: Option<Mill>,
    /// Where they go.
    pub hub: Arc<Hub>,
    /// Where their buffers are.
    pub pool: Arc<Pool>,
    queue: Queue,
    findings: VecDeque<Finding>,
    published: u64,
    stall_timer: StallTimer,
    /// The cause of the present run of losses, so that it is logged once.
    losing: Option<Cause>,
    /// For each cause, when its losses were last logged.
    throttles: [Throttle; 6],
}

impl Post {
    /// Allocates its queue, and all that a plan needs. Kernels must not hold up the ring's copy, so they are not urgent.
    pub fn new(
        hub: Arc<Hub>,
        pool: Arc<Pool>,
        plan: Option<&Plan>,
        settings: &Settings,
        latest: Latest,
    ) -> Result<Post> {
        let queue = pool.device.queue(if plan.is_none() {
            Priority::Urgent
        } else {
            Priority::Normal
        })?;
        let mill = plan
            .map(|plan| Mill::new(plan, &pool, &queue, settings, latest))
            .transpose()?;
        Ok(Post {
            findings: VecDeque::with_capacity(2 * pool.places() + 1),
            mill,
            hub,
            pool,
            queue,
            published: 0,
            stall_timer: StallTimer::default(),
            losing: None,
            throttles: Default::default(),
        })
    }

    /// Begins a run.
    pub fn begin(&mut self) {
        self.losing = None;
        self.throttles = Default::default();
        if let Some(mill) = &mut self.mill {
            mill.begin();
        }
    }

    /// Nobody gets these `count` buffers.
    pub fn lost(&mut self, first: u64, count: u64, cause: Cause) {
        if count > 0
            && self.losing.replace(cause) != Some(cause)
            && self.throttles[cause as usize].allows()
        {
            let why = match cause {
                Cause::RingFull | Cause::Skipped => {
                    "the ring is full; release buffers sooner, or raise ring_buffers"
                }
                Cause::Overflow => "the card overflowed",
                Cause::Late if self.pool.device.is_host() => {
                    "the engine was late; use larger buffers or a lower rate, and leave it a free core"
                }
                Cause::Late => {
                    "the engine was late; use larger buffers, and keep allocations and long kernels off the GPU"
                }
                Cause::Device => "the stream failed",
                Cause::Recorded => "they are missing from the recording",
            };
            log!(
                Warning,
                "buffers are lost from {first} on: {why}. The counters have all losses, which are logged every 10 s at most"
            );
        }
        match self.findings.back_mut() {
            _ if count == 0 => {}
            Some(Finding::Lost {
                count: so_far,
                cause: same,
                ..
            }) if *same == cause => *so_far += count,
            _ => self.findings.push_back(Finding::Lost {
                first,
                count,
                cause,
            }),
        }
    }

    /// The buffer in `place` is sound. `copied` is the event of its inspection.
    pub fn sound(
        &mut self,
        place: usize,
        mut arrival: Arrival,
        valid: impl Fn(usize) -> bool,
        copied: Event,
    ) -> Result<()> {
        let submitted = Instant::now();
        let (invalid_lines, update) = self.pool.set_valid(place, valid);
        (arrival.invalid_lines, self.losing) = (invalid_lines, None);
        let writing = update.map_or(Ok(copied), |update| self.queue.submit(&[update]));
        let (pool, geometry) = (&self.pool, self.pool.geometry);
        let writing = match (
            &mut self.mill,
            pool.samples(place, arrival.live_marker.slot()),
            pool.result(place),
        ) {
            (Some(mill), Some(samples), Some(result)) if writing.is_ok() => {
                let records =
                    (geometry.lines as u64 - u64::from(invalid_lines)) * geometry.records as u64;
                let event = mill.submit(
                    &self.queue,
                    [samples.span(), pool.valid(place).span(), result],
                    records,
                    &mut arrival,
                );
                pool.set_calibration(place, mill.calibration());
                event
            }
            _ => writing,
        };
        let writing = writing.inspect_err(|_| self.discard(place, arrival.sequence))?;
        self.findings.push_back(Finding::Sound {
            place,
            arrival,
            writing: EVENTS.share(writing),
            submitted,
        });
        Ok(())
    }

    fn discard(&mut self, place: usize, sequence: u64) {
        self.pool.forget_valid(place);
        self.hub.lock().ledger.cancel(place);
        self.lost(sequence, 1, Cause::Device);
    }

    /// Publishes what is ready. If something is not, says for how long nothing has been.
    pub fn advance(&mut self, now: Duration) -> Result<Option<Duration>> {
        while let Some(finding) = self.findings.front() {
            if let Finding::Sound { writing, .. } = finding
                && !writing.finished()?
            {
                let waited =
                    self.stall_timer
                        .stalled_for(self.published, now, self.pool.device.timeout());
                return if waited > self.pool.device.timeout() {
                    Err(self.pool.device.timeout_error())
                } else {
                    Ok(Some(waited))
                };
            }
            if let (
                Finding::Sound {
                    arrival, submitted, ..
                },
                Some(mill),
            ) = (finding, &mut self.mill)
            {
                mill.finished(arrival, submitted.elapsed());
            }
            self.published += 1;
            self.hub.announce(|state| match self.findings.pop_front() {
                Some(Finding::Lost {
                    first,
                    count,
                    cause,
                }) => state.ledger.lose(first, count, cause),
                // A direct buffer whose epoch has ended could only be torn.
                Some(Finding::Sound { place, arrival, .. })
                    if self.pool.direct && arrival.generation != state.checks.generation =>
                {
                    state.ledger.cancel(place);
                    state.ledger.lose(
                        arrival.sequence,
                        1,
                        state.checks.ended_by.unwrap_or(Cause::Late),
                    );
                }
                Some(Finding::Sound {
                    place,
                    arrival,
                    writing,
                    ..
                }) => state.ledger.publish(place, arrival, writing),
                None => {}
            });
        }
        Ok(None)
    }

    /// After a failure: counts all that is not ready as lost.
    pub fn give_up(&mut self) {
        for finding in std::mem::take(&mut self.findings) {
            match finding {
                Finding::Sound {
                    place,
                    arrival,
                    writing,
                    ..
                } if !writing.seen_finished() => self.discard(place, arrival.sequence),
                ready => self.findings.push_back(ready),
            }
        }
        let _ = self.advance(Duration::ZERO);
    }
}
