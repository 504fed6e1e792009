//! The application's side of the source `external`. It gathers the samples into buffers, one chunk for each.

use std::sync::Arc;
use std::time::Duration;

use super::samples::{Samples, convert_in_place};
use crate::error::{Result, bail};
use crate::os::Mutex;
use crate::protocol::Geometry;
use crate::settings::ExternalFormat;
use crate::source::metadata::SourceMetadata;
use crate::source::staging::{Chunk, FilledChunk, Staged, Staging};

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

/// The buffer that is being filled, and the state of the run.
#[derive(Default)]
struct InputState {
    /// The buffer's memory, once it has any.
    chunk: Option<Chunk>,
    /// The samples that the buffer has so far.
    filled: usize,
    /// Whether the rest of the buffer is lent to the application.
    lent: bool,
    /// Whether a run is going on, so that samples are accepted.
    accepting: bool,
}

/// Takes the application's samples. Any thread may call it, and no call waits while it holds the lock.
pub struct ExternalInput {
    staging: Arc<Staging>,
    /// This lock is taken before the staging's.
    state: Mutex<InputState>,
    geometry: Geometry,
    format: ExternalFormat,
}

impl ExternalInput {
    /// An input that fills the chunks of `staging`, each of which must be as large as a buffer.
    pub(super) fn new(
        staging: Arc<Staging>,
        geometry: Geometry,
        format: ExternalFormat,
    ) -> ExternalInput {
        ExternalInput {
            staging,
            state: Mutex::default(),
            geometry,
            format,
        }
    }

    /// Copies as many of `samples`, from number `first` on, as the current buffer has room for.
    /// Gives the number that it took from each array.
    pub fn push(
        &self,
        samples: Samples,
        first: usize,
        timeout: Duration,
    ) -> Result<Attempt<usize>> {
        self.with_buffer(timeout, |state| {
            if let Samples::Planar(..) = samples {
                self.check_planar(state)?;
            }
            let taken = samples.copy_to(self.unfilled(state), first, self.format);
            self.advance(state, taken * samples.arrays());
            Ok(taken)
        })
    }

    /// Lends the rest of the current buffer to the application. Gives its address, and its length in samples.
    pub fn lend(&self, timeout: Duration) -> Result<Attempt<(u64, usize)>> {
        self.with_buffer(timeout, |state| {
            state.lent = true;
            let unfilled = self.unfilled(state);
            Ok((unfilled.as_mut_ptr() as u64, unfilled.len()))
        })
    }

    /// Takes back what was lent, with `count` samples in it. Says whether the run is still going on.
    pub fn commit(&self, count: usize) -> Result<bool> {
        let mut state = self.state.lock();
        if !state.lent {
            bail!(
                State,
                "no buffer is lent; call gpustream_external_lend first"
            );
        }
        let lent = self.unfilled(&mut state);
        if count > lent.len() {
            bail!(
                Argument,
                "{count} samples were committed, and only {} were lent; commit no more than that",
                lent.len()
            );
        }
        convert_in_place(&mut lent[..count], self.format);
        state.lent = false;
        if state.accepting {
            self.advance(&mut state, count);
        }
        Ok(state.accepting)
    }

    /// Reports that the application's digitizer has overflowed or, if `overflow` is false, that it has ended.
    /// Says whether the run was going on.
    pub fn report(&self, overflow: bool) -> Result<bool> {
        let mut state = self.state.lock();
        if state.lent {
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
        if state.lent {
            bail!(
                State,
                "a buffer of the last run is still lent; give it back with gpustream_external_commit first"
            );
        }
        state.filled = 0;
        state.accepting = false;
        Ok(())
    }

    /// Stops accepting samples. Queues those of the current buffer and then the end, unless the buffer is lent.
    pub(super) fn close(&self) -> Closing {
        let mut state = self.state.lock();
        if !state.accepting {
            return Closing::Done;
        }
        if state.lent && state.filled > 0 {
            state.accepting = false;
            return Closing::NeedsCopy;
        }
        self.end_run(&mut state);
        Closing::Done
    }

    /// Queues a copy of the samples before the lent part of the current buffer, and then the end.
    /// Gives false, and does nothing, if no chunk is free for the copy.
    pub(super) fn try_end_with_copy(&self) -> bool {
        let Some(mut copy) = self.staging.take_free(Duration::ZERO) else {
            return false;
        };
        let state = self.state.lock();
        if let Some(lent) = &state.chunk {
            self.staging.copy_start(&mut copy, lent, state.filled);
        }
        self.queue_chunk(copy, state.filled);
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
        if state.accepting && state.chunk.is_none() {
            drop(state);
            let free_chunk = self.staging.take_free(timeout);
            state = self.state.lock();
            match free_chunk {
                // Another thread has found a chunk in the meantime.
                Some(chunk) if state.chunk.is_some() => self.staging.release(chunk),
                Some(chunk) => state.chunk = Some(chunk),
                None => return Ok(Attempt::TimedOut),
            }
        }
        if state.lent {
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
        if state.filled % 2 == 1 {
            bail!(
                State,
                "the last push ended on channel A; push its B sample first"
            );
        }
        Ok(())
    }

    /// The part of the current buffer that has no samples yet.
    fn unfilled<'a>(&'a self, state: &'a mut InputState) -> &'a mut [i16] {
        match &mut state.chunk {
            Some(chunk) => &mut self.staging.samples(chunk)[state.filled..],
            None => &mut [],
        }
    }

    /// Counts `count` more samples in the current buffer, and queues the buffer if it is full.
    fn advance(&self, state: &mut InputState, count: usize) {
        state.filled += count;
        if state.filled == self.geometry.samples() {
            self.queue_current_buffer(state);
        }
    }

    fn end_run(&self, state: &mut InputState) {
        state.accepting = false;
        self.queue_after_partial_buffer(state, Staged::End(SourceMetadata::default()));
    }

    /// Queues the current buffer if it has any samples, and then `staged`.
    fn queue_after_partial_buffer(&self, state: &mut InputState, staged: Staged) {
        if state.filled > 0 {
            self.queue_current_buffer(state);
        }
        self.staging.queue(staged);
        // A thread that waits for a chunk has to notice if the run has ended.
        self.staging.wake_producer();
    }

    fn queue_current_buffer(&self, state: &mut InputState) {
        let filled = std::mem::take(&mut state.filled);
        if let Some(chunk) = state.chunk.take() {
            self.queue_chunk(chunk, filled);
        }
    }

    /// Queues a buffer that has `filled` samples, with zeros for those that are missing.
    fn queue_chunk(&self, mut chunk: Chunk, filled: usize) {
        self.staging.samples(&mut chunk)[filled..].fill(0);
        self.staging.queue(Staged::Samples(FilledChunk {
            chunk,
            bytes: self.geometry.bytes(),
            metadata: Some(SourceMetadata::ending_at(filled, self.geometry)),
        }));
    }
}
