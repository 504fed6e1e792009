//! The application's side of the source `external`. It takes pushes, and lends memory.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use once_cell::sync::OnceCell;

use super::current_buffer::CurrentBuffer;
use super::samples::{Samples, convert_in_place};
use super::uploader::Uploader;
use crate::device::{Device, HostSpan};
use crate::error::{Result, bail};
use crate::log::log;
use crate::os::{CopyThreads, Mutex};
use crate::protocol::Geometry;
use crate::settings::ExternalFormat;
use crate::source::metadata::SourceMetadata;
use crate::source::staging::{Chunk, Staged, Staging};

/// Fewer bytes than this are copied even from pinned memory, because that takes less time than a wait for their upload.
const LEAST_UPLOADED_BYTES: usize = 128 << 10;

/// The result of a call that needs room in a buffer.
pub enum Attempt<T> {
    /// There was room, and this is the call's result.
    Done(T),
    /// No buffer was free. This may come before the timeout.
    TimedOut,
    /// The run has ended, or has not begun.
    RunEnded,
}

/// What is left to do after [`ExternalInput::close`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Closing {
    /// Nothing is left to do.
    Done,
    /// The buffer has samples, and the rest of it is lent. [`ExternalInput::try_end_with_copy`] has to queue them.
    NeedsCopy,
}

/// The buffer that is being filled, what is lent, and the state of the run.
struct InputState {
    buffer: CurrentBuffer,
    /// Whether the rest of the buffer is lent to the application. The buffer then has samples, and none on the device.
    rest_is_lent: bool,
    /// The whole chunks that were lent after that, the oldest first.
    lent_chunks: VecDeque<Chunk>,
    /// Whether a run is going on, so that samples are accepted.
    accepting: bool,
}

impl InputState {
    /// Whether the application has any memory that it must give back.
    fn has_lent(&self) -> bool {
        self.rest_is_lent || !self.lent_chunks.is_empty()
    }

    /// The chunks that only a call of the application's can free. If the rest of the buffer is lent, one more is kept
    /// for the copy that a stop would need.
    fn held_chunks(&self) -> usize {
        self.lent_chunks.len()
            + usize::from(self.buffer.filled() > 0)
            + usize::from(self.rest_is_lent)
    }
}

/// Takes the application's samples. Any thread may call it, and no call waits for room while it holds the lock.
pub struct ExternalInput {
    staging: Arc<Staging>,
    /// This lock is taken before the staging's.
    state: Mutex<InputState>,
    geometry: Geometry,
    format: ExternalFormat,
    device: Arc<Device>,
    /// Made by the first large push from pinned memory. It is `None` if the device had no room for it.
    uploader: OnceCell<Option<Uploader>>,
    copy_threads: CopyThreads,
}

impl ExternalInput {
    /// An input that fills the chunks of `staging`, each of which must be as large as a buffer.
    pub(super) fn new(
        staging: Arc<Staging>,
        geometry: Geometry,
        format: ExternalFormat,
        device: Arc<Device>,
    ) -> ExternalInput {
        let state = InputState {
            buffer: CurrentBuffer::new(staging.clone(), geometry),
            rest_is_lent: false,
            lent_chunks: VecDeque::new(),
            accepting: false,
        };
        ExternalInput {
            staging,
            state: Mutex::new(state),
            geometry,
            format,
            uploader: OnceCell::new(),
            copy_threads: CopyThreads::new(device.timeout()),
            device,
        }
    }

    /// Takes as many of `samples`, from number `first` on, as the current buffer has room for, and gives the number that
    /// it took from each array. `pinned` is the same memory as `samples`, if the device can reach that.
    pub fn push(
        &self,
        samples: Samples,
        pinned: Option<HostSpan>,
        first: usize,
        timeout: Duration,
    ) -> Result<Attempt<usize>> {
        self.with_buffer(timeout, |state| {
            if let Samples::Planar(..) = samples {
                self.check_planar(state)?;
            }
            let taken = match self.upload(&mut state.buffer, pinned, first)? {
                Some(uploaded) => uploaded,
                None => samples.copy_to(
                    state.buffer.unfilled(),
                    first,
                    self.format,
                    &self.copy_threads,
                )?,
            };
            state.buffer.advance(taken * samples.arrays());
            Ok(taken)
        })
    }

    /// Uploads as many `pinned` samples, from number `first` on, as the current buffer has room for, and gives their
    /// number. It gives `None` if they have to be copied instead.
    fn upload(
        &self,
        buffer: &mut CurrentBuffer,
        pinned: Option<HostSpan>,
        first: usize,
    ) -> Result<Option<usize>> {
        let Some(pinned) = pinned else {
            return Ok(None);
        };
        let offset = first * size_of::<i16>();
        let bytes = (pinned.bytes() - offset).min(buffer.room() * size_of::<i16>());
        if bytes < LEAST_UPLOADED_BYTES || self.format != ExternalFormat::TwosComplement {
            return Ok(None);
        }
        let Some(uploader) = self.uploader() else {
            return Ok(None);
        };
        buffer.upload(uploader, pinned.part(offset, bytes))?;
        Ok(Some(bytes / size_of::<i16>()))
    }

    fn uploader(&self) -> Option<&Uploader> {
        let make = || {
            Uploader::new(
                &self.device,
                self.staging.chunk_count(),
                self.geometry.bytes(),
            )
            .inspect_err(|cause| {
                log!(
                    Warning,
                    "pushes from pinned memory are copied, since {cause}"
                )
            })
            .ok()
        };
        self.uploader.get_or_init(make).as_ref()
    }

    /// Lends memory to the application: the rest of the current buffer, or else a whole chunk. Gives its address, and
    /// its length in samples.
    pub fn lend(&self, timeout: Duration) -> Result<Attempt<(u64, usize)>> {
        let mut state = self.state.lock();
        if !state.accepting {
            return Ok(Attempt::RunEnded);
        }
        if state.buffer.filled() > 0 && !state.buffer.has_uploaded_samples() && !state.has_lent() {
            state.rest_is_lent = true;
            return Ok(Attempt::Done(describe_lent(state.buffer.unfilled())));
        }
        self.check_may_lend(&state)?;
        let unused = state.buffer.take_unused_chunk();
        drop(state);

        let Some(mut chunk) = unused.or_else(|| self.staging.take_free(timeout)) else {
            return Ok(Attempt::TimedOut);
        };
        // Another thread may have lent a chunk, or ended the run, in the meantime.
        let mut state = self.state.lock();
        let may_lend = self.check_may_lend(&state);
        if may_lend.is_err() || !state.accepting {
            self.staging.release(chunk);
            return may_lend.map(|()| Attempt::RunEnded);
        }
        let lent = describe_lent(self.staging.samples(&mut chunk));
        state.lent_chunks.push_back(chunk);
        Ok(Attempt::Done(lent))
    }

    /// Refuses a loan that would wait for good.
    fn check_may_lend(&self, state: &InputState) -> Result<()> {
        let count = self.staging.chunk_count();
        if state.held_chunks() >= count {
            bail!(
                State,
                "none of the {count} external_buffers is left to lend; give the oldest loan back with \
                 gpustream_external_commit first, or raise external_buffers"
            );
        }
        Ok(())
    }

    /// Takes back what was lent first, with `count` samples in it. Says whether the run is still going on.
    pub fn commit(&self, count: usize) -> Result<bool> {
        let mut state = self.state.lock();
        let lent = if state.rest_is_lent {
            state.buffer.unfilled()
        } else if let Some(oldest) = state.lent_chunks.front_mut() {
            self.staging.samples(oldest)
        } else {
            bail!(
                State,
                "no buffer is lent; call gpustream_external_lend first"
            );
        };
        if count > lent.len() {
            bail!(
                Argument,
                "{count} samples were committed, and only {} were lent; commit no more than that",
                lent.len()
            );
        }
        convert_in_place(&mut lent[..count], self.format, &self.copy_threads)?;

        let accepted = if state.accepting { count } else { 0 };
        if state.rest_is_lent {
            state.rest_is_lent = false;
            state.buffer.advance(accepted);
        } else if let Some(chunk) = state.lent_chunks.pop_front() {
            state.buffer.append_chunk(chunk, accepted);
        }
        Ok(state.accepting)
    }

    /// Reports that the application's digitizer has overflowed or, if `overflow` is false, that it has ended.
    /// Says whether the run was going on.
    pub fn report(&self, overflow: bool) -> Result<bool> {
        let mut state = self.state.lock();
        if state.has_lent() {
            bail!(
                State,
                "a buffer is lent; give it back with gpustream_external_commit first, with 0 samples if need be"
            );
        }
        if !state.accepting {
            return Ok(false);
        }
        if overflow {
            self.queue_after_partial_buffer(&mut state, Staged::Overflow);
        } else {
            self.end_run(&mut state);
        }
        Ok(true)
    }

    /// Starts to accept samples.
    pub(super) fn begin_run(&self) {
        self.state.lock().accepting = true;
    }

    /// Stops accepting samples, and forgets those of the current buffer.
    pub(super) fn discard_run(&self) -> Result<()> {
        let mut state = self.state.lock();
        if state.has_lent() {
            bail!(
                State,
                "a buffer of the last run is still lent; give it back with gpustream_external_commit first"
            );
        }
        state.buffer.discard();
        state.accepting = false;
        Ok(())
    }

    /// Stops accepting samples. Queues those of the current buffer and then the end, unless the buffer is lent.
    pub(super) fn close(&self) -> Closing {
        let mut state = self.state.lock();
        if !state.accepting {
            return Closing::Done;
        }
        if state.rest_is_lent {
            state.accepting = false;
            return Closing::NeedsCopy;
        }
        self.end_run(&mut state);
        Closing::Done
    }

    /// Queues a copy of the samples before the lent part of the current buffer, and then the end.
    /// Gives false, and does nothing, if no chunk is free for the copy.
    pub(super) fn try_end_with_copy(&self) -> bool {
        let Some(copy) = self.staging.take_free(Duration::ZERO) else {
            return false;
        };
        self.state.lock().buffer.queue_copy(copy);
        self.staging.queue(Staged::End(SourceMetadata::default()));
        true
    }

    /// Runs `work` under the lock, once the current buffer has a chunk. Waits up to `timeout` for a free one.
    fn with_buffer<T>(
        &self,
        timeout: Duration,
        work: impl FnOnce(&mut InputState) -> Result<T>,
    ) -> Result<Attempt<T>> {
        let mut state = self.state.lock();
        if state.accepting && !state.buffer.has_chunk() && !state.has_lent() {
            drop(state);
            let free_chunk = self.staging.take_free(timeout);
            state = self.state.lock();
            let Some(chunk) = free_chunk else {
                return Ok(Attempt::TimedOut);
            };
            // Another thread may have found a chunk in the meantime.
            state.buffer.offer_chunk(chunk);
        }
        if state.has_lent() {
            bail!(
                State,
                "a buffer is lent; give it back with gpustream_external_commit first"
            );
        }
        if !state.accepting {
            return Ok(Attempt::RunEnded);
        }
        Ok(Attempt::Done(work(&mut state)?))
    }

    fn check_planar(&self, state: &InputState) -> Result<()> {
        if self.geometry.channels != 2 {
            bail!(
                State,
                "planar samples need stream_channels=2, and this stream has {}; use gpustream_external_push, which takes \
                 any number of channels, interleaved",
                self.geometry.channels
            );
        }
        if state.buffer.filled() % 2 == 1 {
            bail!(
                State,
                "the last push ended on channel A; push its B sample first"
            );
        }
        Ok(())
    }

    fn end_run(&self, state: &mut InputState) {
        state.accepting = false;
        self.queue_after_partial_buffer(state, Staged::End(SourceMetadata::default()));
    }

    /// Queues the current buffer if it has any samples, and then `staged`.
    fn queue_after_partial_buffer(&self, state: &mut InputState, staged: Staged) {
        state.buffer.queue_unless_empty();
        self.staging.queue(staged);
        // A thread that waits for a chunk has to notice if the run has ended.
        self.staging.wake_producer();
    }
}

/// The address of memory that is lent, and its length in samples.
fn describe_lent(samples: &mut [i16]) -> (u64, usize) {
    (samples.as_mut_ptr() as u64, samples.len())
}
