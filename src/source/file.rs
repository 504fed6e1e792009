//! The source `file`: a thread reads ahead into a few pinned chunks, which the card model plays.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::os::Mutex;

use super::emulator;
use super::history::History;
use super::playlist::{OpenFile, Playlist};
use super::staging::{Item, Outlet, Producer, Staging};
use super::{Source, SourceContext, SourceMetadata};
use crate::error::{Result, bail, contain};
use crate::formats::SampleFile;
use crate::os::Worker;
use crate::protocol::Geometry;
use crate::settings::{Key, Settings};

const CHUNKS: usize = 4;
const LONGEST_CHUNK: usize = 4 << 20;
/// A wait for a buffer's recorded time is cut into sleeps of this length, so that a stop is noticed.
const LONGEST_SLEEP: Duration = Duration::from_millis(20);

pub fn open(
    playlist: Playlist,
    settings: &Settings,
    context: &SourceContext,
) -> Result<Box<dyn Source>> {
    let geometry = settings.geometry()?;
    let staging = Staging::new(CHUNKS, geometry.bytes().min(LONGEST_CHUNK), context)?;
    let verified_path = playlist.has_index().then(|| settings.text(Key::File));
    let reader = Arc::new(Reader {
        playlist: Mutex::new(playlist),
        staging: staging.clone(),
        geometry,
        looped: settings.on(Key::FileLoop),
        paced: settings.on(Key::FileRecordedPace),
        quit: AtomicBool::new(false),
    });
    let player = Player {
        reader,
        worker: None,
        bound: context.device.timeout() / 2,
    };
    emulator::open(
        Box::new(Outlet::new(Box::new(player), staging, verified_path)),
        settings,
        context,
    )
}

struct Reader {
    playlist: Mutex<Playlist>,
    staging: Arc<Staging>,
    geometry: Geometry,
    looped: bool,
    paced: bool,
    quit: AtomicBool,
}

impl Reader {
    /// Plays the whole run, and gives the note of its end.
    fn run(&self) -> Result<SourceMetadata> {
        let mut playlist = self.playlist.lock();
        let mut history = History::default();
        loop {
            let began = Instant::now();
            history.begin_pass();
            let completed = playlist.play_each(|file| self.play_file(file, &mut history, began))?;
            if !completed || !self.looped {
                return Ok(history.last_note());
            }
        }
    }

    /// Passes on every buffer of a file. Says whether to go on.
    fn play_file(
        &self,
        file: &mut OpenFile,
        history: &mut History,
        pass_began: Instant,
    ) -> Result<bool> {
        if let Some(index) = &mut file.index {
            index.rewind()?;
        }
        let buffer_samples = self.geometry.samples() as u64;
        for buffer in 0..file.samples.samples().div_ceil(buffer_samples) {
            let first = buffer * buffer_samples;
            let present = (file.samples.samples() - first).min(buffer_samples) as usize;
            let mut note = SourceMetadata::ending_at(present, self.geometry);
            if let Some(index) = &mut file.index {
                let recorded_time =
                    history.annotate(index, buffer, self.geometry.lines, &mut note)?;
                self.keep_pace(pass_began, recorded_time);
            }
            if !self.read_buffer(&mut file.samples, first, present, note)? {
                return Ok(false);
            }
        }
        if let Some(index) = &mut file.index {
            history.end_file(index)?;
        }
        Ok(true)
    }

    fn keep_pace(&self, pass_began: Instant, recorded_time: Duration) {
        while self.paced
            && pass_began.elapsed() < recorded_time
            && !self.quit.load(Ordering::Relaxed)
        {
            std::thread::sleep(
                recorded_time
                    .saturating_sub(pass_began.elapsed())
                    .min(LONGEST_SLEEP),
            );
        }
    }

    /// Passes on a buffer of which the file has the `present` samples from `first`. Says whether to go on.
    fn read_buffer(
        &self,
        file: &mut SampleFile,
        first: u64,
        present: usize,
        mut note: SourceMetadata,
    ) -> Result<bool> {
        let samples = self.geometry.samples();
        let mut done = 0;
        while done < samples {
            if self.quit.load(Ordering::Relaxed) {
                return Ok(false);
            }
            let Some(mut chunk) = self.staging.take(Duration::from_millis(50)) else {
                continue;
            };
            let room = self.staging.samples(&mut chunk);
            let count = room.len().min(samples - done);
            let (real, padding) =
                room[..count].split_at_mut(present.saturating_sub(done).min(count));
            padding.fill(0);
            if let Err(cause) = file.read(first + done as u64, real) {
                self.staging.put_back(chunk);
                return Err(cause);
            }
            done += count;
            self.staging.pass(Item::Samples(
                chunk,
                count * 2,
                (done == samples).then(|| std::mem::take(&mut note)),
            ));
        }
        Ok(true)
    }
}

struct Player {
    reader: Arc<Reader>,
    worker: Option<Worker>,
    bound: Duration,
}

impl Player {
    /// Says whether the reading thread has gone. If not, `quit` stays set for good.
    fn dismiss(&mut self) -> bool {
        let stuck = self.reader.quit.swap(true, Ordering::Relaxed);
        self.reader.staging.wake();
        !stuck
            && self
                .worker
                .take()
                .is_none_or(|worker| worker.join(self.bound))
    }
}

impl Drop for Player {
    fn drop(&mut self) {
        self.dismiss();
    }
}

impl Producer for Player {
    fn halt(&mut self) -> Result<()> {
        if !self.dismiss() {
            bail!(
                Hung,
                "a read of the file has not returned; check its disk or network share, and open the stream anew"
            );
        }
        Ok(())
    }

    fn begin(&mut self) -> Result<()> {
        self.reader.quit.store(false, Ordering::Relaxed);
        let reader = self.reader.clone();
        let run = move || {
            reader
                .staging
                .pass(contain(|| reader.run()).map_or_else(Item::Failure, Item::End))
        };
        self.worker = Some(Worker::spawn("gpustream-file", run)?);
        Ok(())
    }
}
