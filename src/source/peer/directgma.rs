//! The route to an AMD GPU that uses DirectGMA's own marker waits.
//!
//! A wait passes once the marker is greater than or equal to its value. Each epoch therefore gets fresh slots and a
//! queue of its own, so that no old marker can pass a new wait, and an epoch ends before its markers wrap.
//! One wait is pending at a time, and it is polled.
//!
//! The last wait of an epoch never passes, and keeps one of the device's few hardware queues. `device/opencl/hardware_queues.rs`
//! refuses an epoch for which none is left.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::resident::make_resident;
use super::route::{MarkerDriver, Route};
use super::signal_queue::{SignalQueue, WaitSignal, find_wait_signal, sweep_parked};
use super::targets::{GpuMaker, Targets};
use crate::device::opencl::{event_finished, held_up_error, queues_answer};
use crate::device::{Device, Usage};
use crate::error::{Result, bail};
use crate::os::{back_off, poll_until};
use crate::protocol::{Geometry, Marker};
use crate::source::interface::Notification;
use crate::source::slots::Slots;

/// The most waits that a process may leave pending. Each keeps a queue and one slot's memory.
const MAX_PARKED: usize = 32;
/// With so many hardware queues, a stream with stages can leave the most waits pending.
pub const ENOUGH_HARDWARE_QUEUES: usize = MAX_PARKED + 2;
/// How long a wait may take to pass when its marker has been written already.
const GRACE: Duration = Duration::from_micros(200);
/// A wait that is still pending after this long is taken to show that its marker has not been written.
const LONG_GRACE: Duration = Duration::from_millis(1);
/// An epoch ends this many buffers before the markers wrap.
const WRAP_MARGIN: u32 = 1 << 20;

/// The slots and the queue of one epoch.
struct EpochSlots {
    /// Declared before `slots`, so that the queue is released or parked before the memory is freed.
    queue: SignalQueue,
    slots: Arc<Slots>,
    targets: Targets,
}

/// AMD DirectGMA with its marker waits.
pub struct DirectGma {
    device: Arc<Device>,
    geometry: Geometry,
    first_marker: Marker,
    wait_signal: WaitSignal,
    epoch: Option<EpochSlots>,
    /// Whether the card has been started on `epoch`.
    started: bool,
}

impl DirectGma {
    /// Finds the extension's wait function. The slots are allocated for each epoch.
    pub fn new(
        device: &Arc<Device>,
        geometry: Geometry,
        first_marker: Option<Marker>,
    ) -> Result<DirectGma> {
        let Some(first_marker) = first_marker.filter(|marker| marker.0 != 0) else {
            bail!(
                Value,
                "DirectGMA can only wait for a known marker above 0; set adq7_first_marker to the card's first"
            );
        };
        let wait_signal = find_wait_signal(device)?;
        Ok(DirectGma {
            device: device.clone(),
            geometry,
            first_marker,
            wait_signal,
            epoch: None,
            started: false,
        })
    }

    fn allocate_epoch(&self) -> Result<EpochSlots> {
        let parked = sweep_parked();
        if parked >= MAX_PARKED {
            bail!(
                Limit,
                "DirectGMA cannot cancel a wait, so each stop and restart leaves one behind, and this process has reached \
                 the cap of {MAX_PARKED}; restart the program, and either set adq7_directgma=words or adq_route=host, or \
                 remove the cause of any overflows"
            );
        }
        let slots = Arc::new(Slots::new(&self.device, self.geometry, Usage::Peer)?);
        let queue = SignalQueue::new(&self.device, self.wait_signal, self.first_marker)?;
        let resident = make_resident(&self.device, queue.raw(), &slots, parked)?;
        let mut targets = Targets::new(&slots, resident.memory, GpuMaker::Amd);
        targets.redirect_markers(resident.signals);
        Ok(EpochSlots {
            queue,
            slots,
            targets,
        })
    }

    /// Whether the card, which has stopped, wrote no marker in its last epoch. That epoch's slots and its pending wait
    /// can then serve the next one.
    fn wrote_no_marker(&mut self) -> Result<bool> {
        let Some(epoch) = &mut self.epoch else {
            return Ok(false);
        };
        if epoch.queue.next_marker() != self.first_marker {
            return Ok(false);
        }
        let wait = epoch.queue.pending_wait(&epoch.slots)?;
        let passed = poll_until(LONG_GRACE, || event_finished(wait.event))?;
        Ok(!passed)
    }

    /// Checks that the pending wait holds up none of the stream's other queues.
    fn check_other_queues(&self) -> Result<()> {
        let timeout = self.device.timeout();
        if queues_answer(&self.device.shared_queues(), timeout)? {
            return Ok(());
        }
        let failure = held_up_error(self.device.info(), timeout);
        // Freeing memory or releasing the queues would wait for the queue that is held up.
        self.device
            .abandon(failure.kind, "a DirectGMA wait holds up a queue");
        Err(failure)
    }

    /// The marker at which an epoch has to end, so that the markers do not wrap.
    fn marker_limit(&self) -> u32 {
        let until_wrap = u32::MAX - self.first_marker.0;
        u32::MAX - WRAP_MARGIN.min(until_wrap / 2)
    }
}

impl Route for DirectGma {
    fn slots_for_epoch(&mut self) -> Result<(Arc<Slots>, Targets)> {
        let was_started = std::mem::take(&mut self.started);
        if was_started && self.wrote_no_marker() != Ok(true) {
            // The old slots are freed first, to make room in the aperture.
            self.epoch = None;
        }
        let epoch = match self.epoch.take() {
            Some(unused) => unused,
            None => self.allocate_epoch()?,
        };
        let epoch = self.epoch.insert(epoch);
        Ok((epoch.slots.clone(), epoch.targets))
    }

    /// Checks that the first wait does not pass at once. The extension does not say what a fresh marker holds, and
    /// an old value would pass the waits for buffers that are not there. Then checks that the wait holds up nothing else.
    fn before_start(&mut self) -> Result<()> {
        self.started = true;
        let Some(epoch) = &mut self.epoch else {
            return Ok(());
        };
        let wait = epoch.queue.pending_wait(&epoch.slots)?;
        if poll_until(LONG_GRACE, || event_finished(wait.event))? {
            bail!(
                Card,
                "a DirectGMA wait passed before the card had started; set adq7_directgma=words or adq_route=host"
            );
        }
        self.check_other_queues()
    }

    /// Goes through the waits that pass at once, so as to report the latest marker.
    fn wait(&mut self, _: &dyn MarkerDriver, _: Marker, timeout: Duration) -> Result<Notification> {
        let marker_limit = self.marker_limit();
        let Some(epoch) = &mut self.epoch else {
            return Ok(Notification::Nothing);
        };
        let began = Instant::now();
        let mut latest = None;
        while epoch.queue.next_marker().0 < marker_limit {
            let wait = epoch.queue.pending_wait(&epoch.slots)?;
            if event_finished(wait.event)? {
                let marker = epoch.queue.advance();
                // A card that writes markers faster than the waits pass must not keep this call from returning.
                if began.elapsed() > timeout + 50 * GRACE {
                    return Ok(Notification::Marker(marker));
                }
                latest = Some(marker);
                continue;
            }
            let caught_up = wait.submitted_at.elapsed() > GRACE;
            if caught_up && (latest.is_some() || began.elapsed() >= timeout) {
                return Ok(latest.map_or(Notification::Nothing, Notification::Marker));
            }
            back_off(wait.submitted_at.elapsed());
        }
        Ok(match latest {
            Some(marker) => Notification::Marker(marker),
            None => Notification::Restart("DirectGMA cannot wait past the wrap of the markers"),
        })
    }
}
