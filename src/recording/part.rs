//! Writes one part of a recording, so that its files are sound at every moment. `part_files.rs` explains how.

use std::path::Path;
use std::sync::Arc;

use super::draft::Draft;
use super::index::{Ending, Entry, Start, to_line};
use super::layout::Layout;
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
        for (array, path) in layout.arrays().iter().zip(&paths) {
            let file = create(path, &header_bytes(array.descr, 0, &array.shape))?;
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
            files: Arc::new(PartFiles::new(arrays, index, layout.buffer_bytes())),
            committer: None,
            index_bytes: first_line.len() as u64,
            buffers: 0,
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

    /// How many buffers have been appended.
    pub fn buffers(&self) -> u64 {
        self.buffers
    }

    /// Appends a buffer: its bytes for each array, and its line. It waits while the disk is too far behind.
    pub fn append(&mut self, data: &[Vec<u8>], entry: &Entry) -> Result<()> {
        self.files.wait_for_lead()?;
        self.files.write_buffer(self.buffers, data)?;
        self.append_line(&to_line(entry)?)?;
        self.buffers += 1;
        self.files.set_written(self.buffers);
        Ok(())
    }

    fn append_line(&mut self, line: &str) -> Result<()> {
        self.files
            .index()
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
        if let Some(failure) = self.files.take_failure() {
            return Err(failure);
        }
        // A write that failed may have left half a buffer or half a line.
        self.files.index().try_truncate(self.index_bytes);
        self.files.truncate_arrays(self.buffers);
        self.files.commit(self.buffers)?;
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
