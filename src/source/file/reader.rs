//! Reads the buffers of a playlist into the staging memory.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::history::ReplayHistory;
use super::open_file::OpenFile;
use super::playlist::Playlist;
use crate::error::{Result, contain};
use crate::formats::SampleFile;
use crate::os::Mutex;
use crate::settings::ReplaySettings;
use crate::source::metadata::SourceMetadata;
use crate::source::staging::{Chunk, FilledChunk, Staged, Staging};

/// A wait for a buffer's recorded time is cut into sleeps of this length, so that a request to quit is noticed.
const LONGEST_SLEEP: Duration = Duration::from_millis(20);
/// A wait for a free chunk is cut into waits of this length, so that a request to quit is noticed.
const LONGEST_CHUNK_WAIT: Duration = Duration::from_millis(50);

/// The work of the reading thread. Its methods give `ControlFlow::Break` when it has been asked to quit.
pub struct FileReader {
    /// The reading thread holds this lock for the whole run.
    playlist: Mutex<Playlist>,
    staging: Arc<Staging>,
    settings: ReplaySettings,
    quit: AtomicBool,
}

impl FileReader {
    /// A reader that queues the buffers of `playlist` in `staging`.
    pub fn new(playlist: Playlist, staging: Arc<Staging>) -> FileReader {
        FileReader {
            settings: playlist.settings().clone(),
            playlist: Mutex::new(playlist),
            staging,
            quit: AtomicBool::new(false),
        }
    }

    /// Asks [`run`](Self::run) to return soon, and says whether it had been asked already.
    pub fn request_quit(&self) -> bool {
        let already_asked = self.quit.swap(true, Ordering::Relaxed);
        self.staging.wake_producer();
        already_asked
    }

    /// Withdraws the request to quit, before a new run.
    pub fn withdraw_quit(&self) {
        self.quit.store(false, Ordering::Relaxed);
    }

    fn should_quit(&self) -> bool {
        self.quit.load(Ordering::Relaxed)
    }

    /// Queues every buffer of a run, and then its end or its failure.
    pub fn run(&self) {
        let ending = match contain(|| self.read_all_passes()) {
            Ok(metadata) => Staged::End(metadata),
            Err(cause) => Staged::Failure(cause),
        };
        self.staging.queue(ending);
    }

    /// Goes through the playlist once, or again and again if it is looped. Gives the metadata of the end.
    fn read_all_passes(&self) -> Result<SourceMetadata> {
        let mut playlist = self.playlist.lock();
        let mut history = ReplayHistory::default();
        loop {
            let pass_began = Instant::now();
            history.begin_pass();
            let pass =
                playlist.for_each_file(|file| self.read_file(file, &mut history, pass_began))?;
            if pass.is_break() || !self.settings.looped {
                return Ok(history.end_metadata());
            }
        }
    }

    /// Queues every buffer of one file.
    fn read_file(
        &self,
        file: &mut OpenFile,
        history: &mut ReplayHistory,
        pass_began: Instant,
    ) -> Result<ControlFlow<()>> {
        if let Some(index) = &mut file.index {
            index.rewind()?;
        }
        let geometry = self.settings.geometry;
        let buffer_samples = geometry.samples() as u64;
        for buffer in 0..file.buffers(geometry) {
            let first = buffer * buffer_samples;
            let present = (file.samples.samples() - first).min(buffer_samples) as usize;
            let mut metadata = SourceMetadata::ending_at(present, geometry);
            if let Some(index) = &mut file.index {
                let recorded = history.next_buffer(index, buffer, geometry.lines)?;
                metadata.set_recorded(recorded.facts);
                if self.settings.recorded_pace {
                    self.sleep_until(pass_began, recorded.time);
                }
            }
            if self
                .read_buffer(&mut file.samples, first, present, metadata)?
                .is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
        }
        if let Some(index) = &mut file.index {
            history.end_file(index)?;
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Sleeps until `time` has passed since `origin`, or until it is asked to quit.
    fn sleep_until(&self, origin: Instant, time: Duration) {
        while origin.elapsed() < time && !self.should_quit() {
            let left = time.saturating_sub(origin.elapsed());
            std::thread::sleep(left.min(LONGEST_SLEEP));
        }
    }

    /// Queues one buffer. The file has its first `present` samples, from number `first` on, and the rest are zeros.
    fn read_buffer(
        &self,
        file: &mut SampleFile,
        first: u64,
        present: usize,
        metadata: SourceMetadata,
    ) -> Result<ControlFlow<()>> {
        let buffer_samples = self.settings.geometry.samples();
        let mut metadata = Some(metadata);
        let mut done = 0;
        while done < buffer_samples {
            let Some(mut chunk) = self.wait_for_chunk() else {
                return Ok(ControlFlow::Break(()));
            };
            let samples = self.staging.samples(&mut chunk);
            let count = samples.len().min(buffer_samples - done);
            let count_in_file = present.saturating_sub(done).min(count);
            samples[count_in_file..count].fill(0);
            if let Err(cause) = file.read(first + done as u64, &mut samples[..count_in_file]) {
                self.staging.release(chunk);
                return Err(cause);
            }
            done += count;
            self.staging.queue(Staged::Samples(FilledChunk {
                on_device: None,
                chunk,
                bytes: count * 2,
                metadata: if done == buffer_samples {
                    metadata.take()
                } else {
                    None
                },
            }));
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Waits for a free chunk. Gives `None` if it is asked to quit.
    fn wait_for_chunk(&self) -> Option<Chunk> {
        while !self.should_quit() {
            if let Some(chunk) = self.staging.take_free(LONGEST_CHUNK_WAIT) {
                return Some(chunk);
            }
        }
        None
    }
}
