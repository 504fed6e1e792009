//! The files of one part of a recording, as the writing thread and the committing thread share them.
//!
//! A row's data is written first, and then its line of the index. The committing thread syncs both, and only then
//! raises the count in the .npy header, which lies within one sector. That step is called a commit. The header thus
//! never counts a row that a power cut could undo.
//!
//! The writer may be only so many lines of the index ahead of the last commit. That number is called its lead.

use std::time::{Duration, Instant};

use super::array::Array;
use super::named_file::NamedFile;
use crate::error::{Error, Result};
use crate::formats::npy::{HEADER_BYTES, header_bytes};
use crate::os::{Condvar, Mutex};

const COMMIT_EVERY: Duration = Duration::from_millis(200);
/// The lead is as many lines as the disk syncs in this time.
const LEAD_TIME: Duration = Duration::from_millis(400);
/// The lead is never less than the lines of so many bytes of data, or two lines.
const LEAST_LEAD_BYTES: u64 = 32_000_000;
/// The lead is never more than so many lines.
const LONGEST_LEAD: u64 = 1 << 30;

/// One .npy file of a part.
pub struct ArrayFile {
    pub array: Array,
    pub file: NamedFile,
}

/// Where a row begins in the file of `array`.
fn row_offset(array: &Array, row: u64) -> u64 {
    HEADER_BYTES + row * array.row_bytes as u64
}

#[derive(Default)]
struct CommitProgress {
    /// The rows of each array that have their data and their lines.
    rows: Vec<u64>,
    /// The lines of the index that have been written, after its first.
    written: u64,
    /// How many of those lines have been committed.
    committed: u64,
    /// How many lines may be written and not yet committed.
    lead: u64,
    closing: bool,
    failure: Option<Error>,
}

impl CommitProgress {
    fn uncommitted(&self) -> u64 {
        self.written - self.committed
    }
}

/// The open files of a part, and how far they are written and committed.
pub struct PartFiles {
    arrays: Vec<ArrayFile>,
    index: NamedFile,
    least_lead: u64,
    progress: Mutex<CommitProgress>,
    changed: Condvar,
}

impl PartFiles {
    /// Takes over files that hold no buffer yet. On average, a buffer has `buffer_bytes` in all `arrays` together.
    pub fn new(arrays: Vec<ArrayFile>, index: NamedFile, buffer_bytes: u64) -> PartFiles {
        let least_lead = (LEAST_LEAD_BYTES / buffer_bytes).max(2);
        let progress = CommitProgress {
            rows: vec![0; arrays.len()],
            lead: least_lead,
            ..CommitProgress::default()
        };
        PartFiles {
            arrays,
            index,
            least_lead,
            progress: Mutex::new(progress),
            changed: Condvar::default(),
        }
    }

    /// The part's index.
    pub fn index(&self) -> &NamedFile {
        &self.index
    }

    fn all(&self) -> impl Iterator<Item = &NamedFile> {
        let array_files = self.arrays.iter().map(|array| &array.file);
        array_files.chain([&self.index])
    }

    /// Starts with the lead of the part `before`, which has already measured the disk's speed.
    pub fn take_lead_from(&self, before: &PartFiles) {
        let lead = before.progress.lock().lead;
        self.progress.lock().lead = lead;
    }

    /// Waits until the lead allows another line to be written. It gives the error of a commit that has failed.
    pub fn wait_for_lead(&self) -> Result<()> {
        let mut progress = self.progress.lock();
        loop {
            if let Some(failure) = &progress.failure {
                return Err(failure.clone());
            }
            if progress.uncommitted() < progress.lead {
                return Ok(());
            }
            progress = self.changed.wait(progress);
        }
    }

    /// Writes one `row` of the array at this `position`.
    pub fn write_row(&self, position: usize, row: u64, bytes: &[u8]) -> Result<()> {
        let ArrayFile { array, file } = &self.arrays[position];
        file.write_at(row_offset(array, row), bytes)
    }

    /// Tells the committing thread that one more line has been written, and that the arrays now have so many `rows`.
    pub fn note_line(&self, rows: &[u64]) {
        let mut progress = self.progress.lock();
        progress.written += 1;
        progress.rows.copy_from_slice(rows);
        drop(progress);
        self.changed.notify_all();
    }

    /// Cuts the .npy files off after so many `rows`, if that is possible.
    pub fn truncate_arrays(&self, rows: &[u64]) {
        for (ArrayFile { array, file }, &count) in self.arrays.iter().zip(rows) {
            file.try_truncate(row_offset(array, count));
        }
    }

    /// Waits until all that was written is on the disk.
    pub fn sync(&self) -> Result<()> {
        for file in self.all() {
            file.sync()?;
        }
        Ok(())
    }

    /// Syncs the files, and then makes the headers count so many `rows`. The headers themselves are not yet synced.
    pub fn commit(&self, rows: &[u64]) -> Result<()> {
        self.sync()?;
        for (ArrayFile { array, file }, &count) in self.arrays.iter().zip(rows) {
            let header = header_bytes(array.descr, count, &array.description.row_shape());
            file.write_at(0, &header)?;
        }
        Ok(())
    }

    /// Refuses files that their paths no longer lead to.
    pub fn check_in_place(&self) -> Result<()> {
        for file in self.all() {
            file.check_in_place()?;
        }
        Ok(())
    }

    /// The body of the committing thread. It commits every 200 ms, and sooner once the writer has used half of its lead.
    pub fn keep_committing(&self) {
        for file in self.all() {
            file.sync_folder();
        }
        let may_wait = |progress: &mut CommitProgress| {
            !progress.closing && progress.uncommitted() * 2 < progress.lead
        };
        let mut header_unsynced = false;
        loop {
            let progress = self.progress.lock();
            let progress = self
                .changed
                .wait_timeout_while(progress, COMMIT_EVERY, may_wait);
            if progress.closing || progress.failure.is_some() {
                return;
            }
            let rows = progress.rows.clone();
            let new_lines = progress.uncommitted();
            drop(progress);
            if new_lines > 0 || header_unsynced {
                self.commit_and_set_lead(&rows, new_lines);
            }
            header_unsynced = new_lines > 0;
        }
    }

    fn commit_and_set_lead(&self, rows: &[u64], new_lines: u64) {
        let began = Instant::now();
        let outcome = self.commit_and_check(rows);
        let synced_in_lead_time = new_lines as f64 * LEAD_TIME.div_duration_f64(began.elapsed());
        let mut progress = self.progress.lock();
        match outcome {
            Ok(()) => progress.committed += new_lines,
            Err(cause) => progress.failure = Some(cause),
        }
        let longest = (progress.lead * 2).min(LONGEST_LEAD);
        progress.lead = (synced_in_lead_time as u64)
            .min(longest)
            .max(self.least_lead);
        self.changed.notify_all();
    }

    /// Commits so many `rows`, and then refuses files that have been deleted.
    fn commit_and_check(&self, rows: &[u64]) -> Result<()> {
        self.commit(rows)?;
        for file in self.all() {
            file.check_not_deleted()?;
        }
        Ok(())
    }

    /// Tells the committing thread to end. This does not wait for it.
    pub fn stop_committing(&self) {
        self.progress.lock().closing = true;
        self.changed.notify_all();
    }

    /// The error of the commit that failed, if one did.
    pub fn take_failure(&self) -> Option<Error> {
        self.progress.lock().failure.take()
    }
}
