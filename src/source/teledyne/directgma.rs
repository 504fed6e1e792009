//! AMD DirectGMA: resident buffers, and waits that are "greater or equal" and cannot be cancelled.
//!
//! Each epoch gets fresh slots and a queue of its own, so no old marker can pass a new wait. One wait
//! is pending at a time, and it is polled. An epoch ends before its markers wrap.

use std::ptr::null;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::os::Mutex;
use cl3::command_queue as queues;

use super::card::Targets;
use super::resident::{Cl, extension, make_resident};
use super::{Card, Route, targets};
use crate::device::opencl::{event_finished, failed, release_event};
use crate::device::{Device, Usage};
use crate::error::{Result, bail};
use crate::os::{back_off, poll_until};
use crate::protocol::{Geometry, Marker};
use crate::source::{Notice, Slots};

/// The most waits that a process may leave pending. Each keeps a queue and one slot's memory.
pub const MAX_PARKED: usize = 32;
/// How long a wait for a marker that has landed may take to pass.
const GRACE: Duration = Duration::from_micros(200);
/// An epoch ends this many buffers before the wrap.
const WRAP_MARGIN: u32 = 1 << 20;

type WaitSignal = unsafe extern "C" fn(Cl, Cl, u32, u32, *const Cl, *mut u64) -> i32;

/// Queues with a wait that may never pass. Releasing one could block, so they are kept until it has.
static PARKED: Mutex<Vec<(u64, u64)>> = Mutex::new(Vec::new());

fn release_queue(queue: u64) {
    // SAFETY: the reference is ours, and the queue has no wait pending.
    let _ = unsafe { queues::release_command_queue(queue as _) };
}

/// Frees what has passed since, and counts the rest.
fn parked() -> usize {
    let mut waits = std::mem::take(&mut *PARKED.lock());
    for (queue, event) in waits.extract_if(.., |wait| event_finished(wait.1) == Ok(true)) {
        release_event(event);
        release_queue(queue);
    }
    let mut all = PARKED.lock();
    all.append(&mut waits);
    all.len()
}

struct Wait {
    marker: Marker,
    event: u64,
    since: Instant,
}

/// One epoch's slots and queue.
struct Resident {
    slots: Arc<Slots>,
    targets: Targets,
    queue: u64,
    pending: Option<Wait>,
    next: Marker,
}

impl Drop for Resident {
    fn drop(&mut self) {
        match self.pending.take() {
            Some(wait) => PARKED.lock().push((self.queue, wait.event)),
            None => release_queue(self.queue),
        }
        parked();
    }
}

/// The route to an AMD GPU.
pub struct DirectGma {
    device: Arc<Device>,
    geometry: Geometry,
    first: Marker,
    wait_signal: WaitSignal,
    resident: Option<Resident>,
    used: bool,
}

impl DirectGma {
    /// Finds the extension's functions.
    pub fn new(
        device: &Arc<Device>,
        geometry: Geometry,
        first: Option<Marker>,
    ) -> Result<DirectGma> {
        let Some(first) = first.filter(|first| first.0 != 0) else {
            bail!(
                Value,
                "DirectGMA can only wait for a known marker above 0; set adq7_first_marker to the card's first"
            );
        };
        // SAFETY: this is the signature in the extension's specification.
        let wait_signal = unsafe { extension(device, c"clEnqueueWaitSignalAMD") }?;
        Ok(DirectGma {
            device: device.clone(),
            geometry,
            first,
            wait_signal,
            resident: None,
            used: false,
        })
    }

    fn make_resident(&self) -> Result<Resident> {
        let parked = parked();
        if parked >= MAX_PARKED {
            bail!(
                Limit,
                "DirectGMA cannot cancel a wait, so each stop and restart leaves one behind, and this process has reached \
                 the cap of {MAX_PARKED}; restart the program, and remove the cause of any overflows"
            );
        }
        let (slots, info) = (
            Arc::new(Slots::new(&self.device, self.geometry, Usage::Peer)?),
            self.device.info(),
        );
        // SAFETY: the device is one of the context's.
        let queue =
            unsafe { queues::create_command_queue(info.context.pointer(), info.id as _, 0) };
        let queue = queue.map_err(failed("clCreateCommandQueue"))? as u64;
        let unset = targets(&slots, [0; 3], None, 1);
        let mut resident = Resident {
            slots: slots.clone(),
            targets: unset,
            queue,
            pending: None,
            next: self.first,
        };
        let (bus, markers) = make_resident(&self.device, queue, &slots, parked)?;
        resident.targets = targets(&slots, bus, Some(markers), 1);
        Ok(resident)
    }
}

impl Resident {
    /// The wait for the next marker, which is submitted if need be.
    fn wait(&mut self, wait_signal: WaitSignal) -> Result<&Wait> {
        let wait = match self.pending.take() {
            Some(wait) => return Ok(self.pending.insert(wait)),
            None => {
                let (buffer, mut event) = (self.slots.data[self.next.slot().index()].raw(), 0);
                // SAFETY: the queue is ours and the buffer is resident.
                match unsafe {
                    wait_signal(
                        self.queue as _,
                        buffer as _,
                        self.next.0,
                        0,
                        null(),
                        &mut event,
                    )
                } {
                    0 => self.pending.insert(Wait {
                        marker: self.next,
                        event,
                        since: Instant::now(),
                    }),
                    code => return Err(failed("clEnqueueWaitSignalAMD")(code)),
                }
            }
        };
        queues::flush(self.queue as _).map_err(failed("clFlush"))?;
        Ok(wait)
    }
}

impl Route for DirectGma {
    fn slots(&mut self) -> Result<(Arc<Slots>, Targets)> {
        let unused = self
            .resident
            .take()
            .filter(|_| !std::mem::take(&mut self.used));
        let resident = unused.map_or_else(|| self.make_resident(), Ok)?;
        let resident = self.resident.insert(resident);
        Ok((resident.slots.clone(), resident.targets))
    }

    /// The extension does not say what a fresh marker holds, and an old one would pass waits for buffers that are not there.
    fn starting(&mut self) -> Result<()> {
        self.used = true;
        let Some(resident) = &mut self.resident else {
            return Ok(());
        };
        let event = resident.wait(self.wait_signal)?.event;
        if poll_until(5 * GRACE, || event_finished(event))? {
            bail!(
                Card,
                "a DirectGMA wait passed before the card had started; set adq7_directgma=words"
            );
        }
        Ok(())
    }

    fn wait(&mut self, _: &Card, _: Marker, timeout: Duration) -> Result<Notice> {
        let Some(resident) = &mut self.resident else {
            return Ok(Notice::Nothing);
        };
        let last = u32::MAX - WRAP_MARGIN.min((u32::MAX - self.first.0) / 2);
        let (began, mut latest) = (Instant::now(), None);
        while resident.next.0 < last {
            let &Wait {
                marker,
                event,
                since,
            } = resident.wait(self.wait_signal)?;
            if event_finished(event)? {
                release_event(event);
                (resident.pending, resident.next, latest) = (None, marker.plus(1), Some(marker));
                if began.elapsed() > timeout + 50 * GRACE {
                    break;
                }
            } else if since.elapsed() > GRACE && (latest.is_some() || began.elapsed() >= timeout) {
                return Ok(latest.map_or(Notice::Nothing, Notice::Marker));
            } else {
                back_off(since.elapsed());
            }
        }
        Ok(latest.map_or(
            Notice::Restart("DirectGMA cannot wait past the wrap of the markers"),
            Notice::Marker,
        ))
    }
}
