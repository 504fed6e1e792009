//! Writes the files of one part of a recording, so that they are sound at every moment.
//!
//! A buffer's data is written first, and then its line of the index. A second thread syncs both, and only then raises
//! the count in the .npy header, which lies within one sector. So the header never counts a buffer that a power cut
//! could undo. That step is called a commit.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::draft::Draft;
use super::index::{Ending, Entry, Start, to_line};
use super::layout::{Array, Layout};
use super::paths::folder_of;
use crate::error::{Error, Result, bail};
use crate::formats::npy::{HEADER_BYTES, header_bytes};
use crate::formats::{failed, open_file, write_at};
use crate::os::{Condvar, Mutex, Task};

const COMMIT_EVERY: Duration = Duration::from_millis(200);
/// The writer may be ahead of the last commit by as much as the disk syncs in this time.
const LEAD_TIME: Duration = Duration::from_millis(400);
const LEAST_LEAD_BYTES: u64 = 32_000_000;

/// An open file, and its name for errors.
struct NamedFile {
    path: PathBuf,
    file: File,
}

impl NamedFile {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        write_at(&self.file, offset, bytes).map_err(|cause| failed("write", &self.path, &cause))
    }

    fn sync(&self) -> Result<()> {
        self.file
            .sync_data()
            .map_err(|cause| failed("write", &self.path, &cause))
    }

    /// Refuses a file that has lost its last name, since all that is written to it is lost.
    fn check_not_deleted(&self) -> Result<()> {
        #[cfg(unix)]
        if self
            .file
            .metadata()
            .is_ok_and(|facts| std::os::unix::fs::MetadataExt::nlink(&facts) == 0)
        {
            bail!(
                File,
                "\"{}\" was deleted or replaced while it was written; record it again",
                self.path.display()
            );
        }
        Ok(())
    }

    /// Refuses a file that its path no longer leads to.
    fn check_in_place(&self) -> Result<()> {
        self.check_not_deleted()?;
        let ours = self.file.try_clone().and_then(same_file::Handle::from_file);
        let ours = ours.map_err(|cause| failed("check", &self.path, &cause))?;
        if !same_file::Handle::from_path(&self.path).is_ok_and(|there| there == ours) {
            bail!(
                File,
                "\"{}\" was moved, deleted or replaced while it was written; if it was moved, it is whole in its new place",
                self.path.display()
            );
        }
        Ok(())
    }
}

#[derive(Default)]
struct Progress {
    written: u64,
    committed: u64,
    /// How many buffers may be written and not yet committed.
    lead: u64,
    closing: bool,
    failure: Option<Error>,
}

/// What the writing thread and the committing thread share.
struct Files {
    arrays: Vec<(Array, NamedFile)>,
    index: NamedFile,
    least_lead: u64,
    progress: Mutex<Progress>,
    changed: Condvar,
}

impl Files {
    fn all(&self) -> impl Iterator<Item = &NamedFile> {
        self.arrays
            .iter()
            .map(|(_, file)| file)
            .chain([&self.index])
    }

    fn sync(&self) -> Result<()> {
        self.all().try_for_each(NamedFile::sync)
    }

    /// Makes the files' names outlast a power cut, on the systems that can sync a folder.
    fn sync_folders(&self) {
        for file in self.all() {
            if let Ok(folder) = open_file(folder_of(&file.path), File::options().read(true)) {
                let _ = folder.sync_all();
            }
        }
    }

    fn commit(&self, count: u64) -> Result<()> {
        self.sync()?;
        for (array, file) in &self.arrays {
            file.write_at(0, &header_bytes(array.descr, count, &array.shape))?;
        }
        Ok(())
    }

    /// The committing thread. It commits every 200 ms, and sooner once the writer has used half of its lead.
    fn keep_committing(&self) {
        self.sync_folders();
        let mut header_unsynced = false;
        loop {
            let may_wait =
                |now: &mut Progress| !now.closing && (now.written - now.committed) * 2 < now.lead;
            let progress =
                self.changed
                    .wait_timeout_while(self.progress.lock(), COMMIT_EVERY, may_wait);
            if progress.closing || progress.failure.is_some() {
                return;
            }
            let count = progress.written;
            let new_buffers = count - progress.committed;
            drop(progress);
            if new_buffers > 0 || header_unsynced {
                self.commit_and_set_lead(count, new_buffers);
            }
            header_unsynced = new_buffers > 0;
        }
    }

    fn commit_and_set_lead(&self, count: u64, new_buffers: u64) {
        let began = Instant::now();
        let committed = self
            .commit(count)
            .and_then(|()| self.all().try_for_each(NamedFile::check_not_deleted));
        let synced_in_lead_time = new_buffers as f64 * LEAD_TIME.div_duration_f64(began.elapsed());
        let mut progress = self.progress.lock();
        match committed {
            Ok(()) => progress.committed = count,
            Err(cause) => progress.failure = Some(cause),
        }
        let longest = (progress.lead * 2).min(1 << 30);
        progress.lead = (synced_in_lead_time as u64)
            .min(longest)
            .max(self.least_lead);
        self.changed.notify_all();
    }

    fn stop_committing(&self) {
        self.progress.lock().closing = true;
        self.changed.notify_all();
    }
}

/// One part that is being written. A recording that is not split has only one.
pub struct Part {
    files: Arc<Files>,
    committer: Option<Task<()>>,
    index_bytes: u64,
    buffers: u64,
}

impl Part {
    /// Creates the files of part `number` as drafts, which the caller publishes.
    pub fn create(layout: &Layout, number: u64, start: &Start) -> Result<(Part, Vec<Draft>)> {
        let paths = layout.paths(number);
        let mut drafts = Vec::new();
        let mut create = |path: &PathBuf, content: &[u8]| -> Result<NamedFile> {
            let (draft, file) = Draft::create(path, content)?;
            drafts.push(draft);
            Ok(NamedFile {
                path: path.clone(),
                file,
            })
        };
        let mut arrays = Vec::new();
        for (array, path) in layout.arrays().iter().zip(&paths) {
            let file = create(path, &header_bytes(array.descr, 0, &array.shape))?;
            arrays.push((array.clone(), file));
        }
        let first_line = to_line(start)?;
        let index = create(&paths[arrays.len()], first_line.as_bytes())?;
        // The lock tells `recover` and other writers that this part is live. On Windows it would shut out readers too.
        if cfg!(unix) {
            let _ = index.file.try_lock();
        }
        let least_lead = (LEAST_LEAD_BYTES / layout.buffer_bytes()).max(2);
        let progress = Mutex::new(Progress {
            lead: least_lead,
            ..Progress::default()
        });
        let files = Arc::new(Files {
            arrays,
            index,
            least_lead,
            progress,
            changed: Condvar::default(),
        });
        Ok((
            Part {
                files,
                committer: None,
                index_bytes: first_line.len() as u64,
                buffers: 0,
            },
            drafts,
        ))
    }

    /// Waits until all that was written is on the disk.
    pub fn sync(&self) -> Result<()> {
        self.files.sync()
    }

    /// Starts the committing thread, once the files have their names. The part `before` has measured the disk's speed.
    pub fn start_committing(&mut self, before: Option<&Part>) -> Result<()> {
        if let Some(before) = before {
            let lead = before.files.progress.lock().lead;
            self.files.progress.lock().lead = lead;
        }
        let files = self.files.clone();
        let committer = Task::spawn("gpustream-sync", move || {
            files.keep_committing();
            Ok(())
        })?;
        self.committer = Some(committer);
        Ok(())
    }

    /// How many buffers have been appended.
    pub fn buffers(&self) -> u64 {
        self.buffers
    }

    /// Appends a buffer: its bytes for each array, and its line. It waits while the disk is too far behind.
    pub fn append(&mut self, data: &[Vec<u8>], entry: &Entry) -> Result<()> {
        self.wait_for_lead()?;
        for ((array, file), bytes) in self.files.arrays.iter().zip(data) {
            file.write_at(HEADER_BYTES + self.buffers * array.bytes as u64, bytes)?;
        }
        self.append_line(&to_line(entry)?)?;
        self.buffers += 1;
        self.files.progress.lock().written = self.buffers;
        self.files.changed.notify_all();
        Ok(())
    }

    fn wait_for_lead(&self) -> Result<()> {
        let mut progress = self.files.progress.lock();
        loop {
            if let Some(failure) = &progress.failure {
                return Err(failure.clone());
            }
            if progress.written - progress.committed < progress.lead {
                return Ok(());
            }
            progress = self.files.changed.wait(progress);
        }
    }

    fn append_line(&mut self, line: &str) -> Result<()> {
        self.files
            .index
            .write_at(self.index_bytes, line.as_bytes())?;
        self.index_bytes += line.len() as u64;
        Ok(())
    }

    /// Commits every whole buffer, and writes the last line. Without an `ending`, the part counts as cut short.
    pub fn finish(mut self, ending: Option<Ending>) -> Result<()> {
        self.files.stop_committing();
        if let Some(committer) = self.committer.take() {
            committer.wait()?;
        }
        // A sync that has failed once may succeed later without having written anything.
        if let Some(failure) = self.files.progress.lock().failure.take() {
            return Err(failure);
        }
        // A write that failed may have left half a buffer or half a line.
        let _ = self.files.index.file.set_len(self.index_bytes);
        for (array, named) in &self.files.arrays {
            let _ = named
                .file
                .set_len(HEADER_BYTES + self.buffers * array.bytes as u64);
        }
        self.files.commit(self.buffers)?;
        self.files.sync()?;
        if let Some(ending) = ending {
            self.append_line(&to_line(&Ending {
                end: self.buffers,
                ..ending
            })?)?;
            self.files.index.sync()?;
        }
        self.files.all().try_for_each(NamedFile::check_in_place)
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        self.files.stop_committing();
        // Closing the file would not unlock it while a forked child has a copy.
        let _ = self.files.index.file.unlock();
    }
}
