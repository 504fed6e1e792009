//! Finds out whether queues still run commands, or are held up by a DirectGMA signal wait.

use std::time::Duration;

use super::hardware_queues::HARDWARE_QUEUES_VARIABLE;
use super::{commands, events};
use crate::device::handle::{EventHandle, QueueHandle};
use crate::device::info::Info;
use crate::error::{Error, Result, error};
use crate::os::poll_until;

/// Puts a marker on each queue, and says whether they all finished within the timeout.
pub fn queues_answer(queues: &[QueueHandle], timeout: Duration) -> Result<bool> {
    let mut markers = Vec::new();
    let answered = match submit_markers(queues, &mut markers) {
        Ok(()) => poll_until(timeout, || all_finished(&markers)),
        Err(failure) => Err(failure),
    };
    for marker in markers {
        events::release(marker);
    }
    answered
}

fn submit_markers(queues: &[QueueHandle], markers: &mut Vec<EventHandle>) -> Result<()> {
    for &queue in queues {
        markers.push(commands::enqueue_marker(queue)?);
        commands::flush(queue)?;
    }
    Ok(())
}

fn all_finished(markers: &[EventHandle]) -> Result<bool> {
    for &marker in markers {
        if !events::finished(marker)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The error for a queue that did not answer while a signal wait was pending on its device.
pub fn held_up_error(device: &Info, timeout: Duration) -> Error {
    error!(
        Hung,
        "a queue on {} has not answered for {timeout:?}, probably because it shares a hardware queue with a DirectGMA \
         wait, as happens when the program has OpenCL queues of its own; restart the program, and either set \
         adq7_directgma=words or adq_route=host, or raise {HARDWARE_QUEUES_VARIABLE} before it starts",
        device.name
    )
}
