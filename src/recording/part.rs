//! Writes one part of a recording, so that its files are sound at every moment. `part_files.rs` explains how.

use std::path::Path;
use std::sync::Arc;

use super::draft::Draft;
use super::index::to_line;
use super::layout::Layout;
use super::lines::{BlockRow, Ending, Entry, Start};
use super::named_file::NamedFile;
use super::part_files::{ArrayFile, PartFiles};
use crate::error::Result;
use crate::formats::npy::header_bytes;
use crate::os::Task;

/// One part that is being written. A recording that is not split has only one.
pub struct Part {
    files: Arc<PartFiles>,
    committer: Option<Task<()>>,
    index_bytes: u64,
    buffers: u64,
    /// The rows of each array.
    rows: Vec<u64>,
    /// The bytes in the rows of all arrays.
    data_bytes: u64,
    /// The positions of the arrays that have a row for each buffer.
    arrays_of_buffers: Vec<usize>,
}

impl Part {
    /// Creates the files of part `number` as drafts, which the caller publishes.
    pub fn create(layout: &Layout, number: u64, start: &Start) -> Result<(Part, Vec<Draft>)> {
        let paths = layout.paths(number);
        let mut drafts = Vec::new();
        let mut create = |path: &Path, content: &[u8]| -> Result<NamedFile> {
            let (draft, file) = Draft::create(path, content)?;
            drafts.push(draft);
            Ok(NamedFile::new(path, file))
        };
        let mut arrays = Vec::new();
        let mut arrays_of_buffers = Vec::new();
        for (position, array) in layout.arrays().iter().enumerate() {
            let header = header_bytes(array.descr, 0, &array.description.row_shape());
            let file = create(&paths[position], &header)?;
            if !array.description.has_blocks() {
                arrays_of_buffers.push(position);
            }
            arrays.push(ArrayFile {
                array: array.clone(),
                file,
            });
        }
        let first_line = to_line(start)?;
        let index = create(&paths[arrays.len()], first_line.as_bytes())?;
        // The lock tells `recover` and other writers that this part is live. On Windows it would shut out readers too.
        if cfg!(unix) {
            index.try_lock();
        }
        let part = Part {
            files: Arc::new(PartFiles::new(arrays, index, layout.mean_buffer_bytes())),
            committer: None,
            index_bytes: first_line.len() as u64,
            buffers: 0,
            rows: vec![0; layout.arrays().len()],
            data_bytes: 0,
            arrays_of_buffers,
        };
        Ok((part, drafts))
    }

    /// Waits until all that was written is on the disk.
    pub fn sync(&self) -> Result<()> {
        self.files.sync()
    }

    /// Starts the committing thread, once the files have their names. The part `before` has measured the disk's speed.
    pub fn start_committing(&mut self, before: Option<&Part>) -> Result<()> {
        if let Some(before) = before {
            self.files.take_lead_from(&before.files);
        }
        let files = self.files.clone();
        let committer = Task::spawn("gpustream-sync", move || {
            files.keep_committing();
            Ok(())
        })?;
        self.committer = Some(committer);
        Ok(())
    }

    /// The bytes in the rows that have been appended.
    pub fn data_bytes(&self) -> u64 {
        self.data_bytes
    }

    /// Appends a buffer: its row of each array that has a row for each buffer, and its line. `data` has the rows by the
    /// arrays' positions. This waits while the disk is too far behind.
    pub fn append_buffer(&mut self, data: &[Vec<u8>], entry: &Entry) -> Result<()> {
        self.files.wait_for_lead()?;
        for &position in &self.arrays_of_buffers {
            self.files
                .write_row(position, self.buffers, &data[position])?;
        }
        self.append_line(&to_line(entry)?)?;
        self.buffers += 1;
        for &position in &self.arrays_of_buffers {
            self.rows[position] = self.buffers;
            self.data_bytes += data[position].len() as u64;
        }
        self.files.note_line(&self.rows);
        Ok(())
    }

    /// Appends a block's row to the array at this `position`, and its `line`, which gets the row's number. It waits
    /// while the disk is too far behind.
    pub fn append_row(&mut self, position: usize, bytes: &[u8], mut line: BlockRow) -> Result<()> {
        self.files.wait_for_lead()?;
        line.row = self.rows[position];
        self.files.write_row(position, line.row, bytes)?;
        self.append_line(&to_line(&line)?)?;
        self.rows[position] += 1;
        self.data_bytes += bytes.len() as u64;
        self.files.note_line(&self.rows);
        Ok(())
    }

    fn append_line(&mut self, line: &str) -> Result<()> {
        self.files
            .index()
            .write_at(self.index_bytes, line.as_bytes())?;
        self.index_bytes += line.len() as u64;
        Ok(())
    }

    /// Commits every whole row, and writes the last line. Without an `ending`, the part counts as cut short.
    pub fn finish(mut self, ending: Option<Ending>) -> Result<()> {
        self.files.stop_committing();
        if let Some(committer) = self.committer.take() {
            committer.wait()?;
        }
        // A sync that has failed once may succeed later without having written anything.
        if let Some(failure) = self.files.take_failure() {
            return Err(failure);
        }
        // A write that failed may have left half a row or half a line.
        self.files.index().try_truncate(self.index_bytes);
        self.files.truncate_arrays(&self.rows);
        self.files.commit(&self.rows)?;
        self.files.sync()?;
        if let Some(ending) = ending {
            let ending = Ending {
                end: self.buffers,
                ..ending
            };
            self.append_line(&to_line(&ending)?)?;
            self.files.index().sync()?;
        }
        self.files.check_in_place()
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        self.files.stop_committing();
        // Closing the file would not unlock it while a forked child has a copy.
        self.files.index().unlock();
    }
}
