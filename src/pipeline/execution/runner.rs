//! Hands intact buffers from the acquisition thread to the pipeline's thread, and takes back their events.
//!
//! Stages are submitted from a thread of their own, so that they never delay the copy of the next slot.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use super::omission_counts::OmissionCounts;
use super::submitter::{BufferToProcess, JobTime, SubmittedResults, Submitter};
use crate::device::Device;
use crate::error::{Kind, Result, contain};
use crate::os::{Mutex, Worker};
use crate::ring::Omissions;

/// A buffer on its way to the pipeline's thread.
struct Request {
    number: u64,
    buffer: BufferToProcess,
    begins_run: bool,
    earlier_time: Option<JobTime>,
}

/// What has become of a request.
struct Reply {
    number: u64,
    outcome: Result<SubmittedResults>,
}

/// Both channels have a fixed capacity, so that sending allocates nothing. Dropping them ends the thread.
struct Connection {
    requests: SyncSender<Request>,
    replies: Receiver<Reply>,
    thread: Worker,
}

/// The acquisition thread's side of the pipeline. None of its methods waits.
pub struct PipelineRunner {
    device: Arc<Device>,
    /// This is `None` only during the drop.
    connection: Option<Connection>,
    /// The pipeline's thread works with this. It is kept here too, so that the acquisition thread frees it.
    _submitter: Arc<Mutex<Submitter>>,
    counts: Option<Arc<OmissionCounts>>,
    next_number: u64,
    /// The replies to earlier requests are no longer wanted.
    first_wanted: u64,
    begins_run: bool,
    earlier_time: Option<JobTime>,
}

impl PipelineRunner {
    /// Starts the pipeline's thread, for a ring with so many `entries`.
    pub(super) fn start(
        submitter: Submitter,
        counts: Option<Arc<OmissionCounts>>,
        device: &Arc<Device>,
        entries: usize,
    ) -> Result<PipelineRunner> {
        // After a failure, each entry can have one request that is no longer wanted, and one that is.
        let (requests, requests_of_thread) = sync_channel(2 * entries);
        let (replies_of_thread, replies) = sync_channel(2 * entries);
        let submitter = Arc::new(Mutex::new(submitter));
        let submitter_of_thread = submitter.clone();
        let thread = Worker::spawn("gpustream-stage", move || {
            serve(
                &mut submitter_of_thread.lock(),
                requests_of_thread,
                replies_of_thread,
            );
        })?;
        Ok(PipelineRunner {
            device: device.clone(),
            connection: Some(Connection {
                requests,
                replies,
                thread,
            }),
            _submitter: submitter,
            counts,
            next_number: 0,
            first_wanted: 0,
            begins_run: true,
            earlier_time: None,
        })
    }

    /// Begins a run.
    pub fn begin_run(&mut self) {
        self.begins_run = true;
    }

    /// Asks for the results of a buffer to be made.
    pub fn request(&mut self, buffer: BufferToProcess) -> Result<()> {
        let request = Request {
            number: self.next_number,
            buffer,
            begins_run: self.begins_run,
            earlier_time: self.earlier_time.take(),
        };
        match &self.connection {
            Some(connection) if connection.requests.try_send(request).is_ok() => {}
            _ => return Err(self.device.timeout_error()),
        }
        self.next_number += 1;
        self.begins_run = false;
        Ok(())
    }

    /// The answer to the oldest request that has not been answered, if its work has been submitted by now.
    pub fn poll(&mut self) -> Option<Result<SubmittedResults>> {
        let mut replies = self.connection.as_ref()?.replies.try_iter();
        let reply = replies.find(|reply| reply.number >= self.first_wanted)?;
        Some(reply.outcome)
    }

    /// What the stages have left out of the results in a ring `entry`, which must be ready.
    pub fn omissions_of(&self, entry: usize) -> Omissions {
        match &self.counts {
            Some(counts) => counts.read(entry),
            None => Omissions::default(),
        }
    }

    /// Gives up on all requests that have not been answered.
    pub fn abandon_requests(&mut self) {
        self.first_wanted = self.next_number;
    }

    /// Notes that the results of a buffer whose lines were all valid were ready `time` after their request.
    pub fn note_finished(&mut self, calibration: u64, time: Duration) {
        self.earlier_time = Some(JobTime { calibration, time });
    }
}

/// Answers requests until either channel closes. A panic in a job becomes that job's error.
fn serve(submitter: &mut Submitter, requests: Receiver<Request>, replies: SyncSender<Reply>) {
    for request in requests {
        if request.begins_run {
            submitter.begin_run();
        }
        if let Some(time) = request.earlier_time {
            submitter.note_time(time);
        }
        let reply = Reply {
            number: request.number,
            outcome: contain(|| submitter.submit(request.buffer)),
        };
        if replies.send(reply).is_err() {
            return;
        }
    }
}

impl Drop for PipelineRunner {
    fn drop(&mut self) {
        let Some(connection) = self.connection.take() else {
            return;
        };
        drop(connection.requests);
        drop(connection.replies);
        if !connection.thread.join(self.device.timeout()) {
            self.device
                .abandon(Kind::Hung, "the processing of a buffer has not finished");
        }
    }
}
