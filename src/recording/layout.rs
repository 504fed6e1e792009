//! Which files a new recording will have, and which old files it would replace.

use std::fs::TryLockError;
use std::path::{Path, PathBuf};

use super::array::Array;
use super::draft::Draft;
use super::index::Index;
use super::lines::{RESULTS_OF_VERSION_1, array_paths};
use super::paths::{
    file_or_parts, follow_links, has_npy_ending, index_path, part_numbers, part_path, result_path,
};
use crate::error::{Result, bail};
use crate::formats::npy::{HEADER_BYTES, Header};
use crate::formats::{failed, open_file, open_regular};

/// The files of a recording that is to be made.
#[derive(Clone, Debug)]
pub struct Layout {
    path: PathBuf,
    version: u64,
    arrays: Vec<Array>,
    part_bytes: Option<u64>,
    overwrite: bool,
    replayed: Option<PathBuf>,
}

impl Layout {
    /// Describes a recording of these `arrays` at `path`, in parts of `part_bytes` unless that is 0. The file that
    /// is being `replayed` is never replaced. This does not touch the disk.
    pub fn new(
        path: &Path,
        version: u64,
        arrays: Vec<Array>,
        part_bytes: u64,
        overwrite: bool,
        replayed: Option<&Path>,
    ) -> Result<Layout> {
        if !has_npy_ending(path) {
            bail!(
                Value,
                "the recording \"{}\" would be a .npy file; give it that ending",
                path.display()
            );
        }
        // The host may change its working directory while the recording is being written.
        let path = std::path::absolute(path).map_err(|cause| failed("create", path, &cause))?;
        Ok(Layout {
            path,
            version,
            arrays,
            part_bytes: (part_bytes > 0).then_some(part_bytes),
            overwrite,
            replayed: replayed.map(PathBuf::from),
        })
    }

    /// The format version.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The array in each .npy file.
    pub fn arrays(&self) -> &[Array] {
        &self.arrays
    }

    /// The bytes that one buffer adds to all .npy files together, on average. It is at least 1.
    pub(super) fn mean_buffer_bytes(&self) -> u64 {
        let share_of_buffer =
            |array: &Array| (array.row_bytes as u64).div_ceil(array.description.buffers_per_row);
        self.arrays.iter().map(share_of_buffer).sum()
    }

    /// Whether the recording is split into parts.
    pub(super) fn has_parts(&self) -> bool {
        self.part_bytes.is_some()
    }

    /// Whether a part that has so many `bytes` in its rows must end before the next buffer. That buffer may be the last
    /// of its blocks, and so may add a row to every array.
    pub(super) fn part_is_full(&self, bytes: u64) -> bool {
        let Some(limit) = self.part_bytes else {
            return false;
        };
        let most_added: u64 = self.arrays.iter().map(|array| array.row_bytes as u64).sum();
        bytes > 0 && bytes + most_added > limit
    }

    /// Where a part is written: a path for each array, and then the index. Links have been followed.
    pub(super) fn paths(&self, part: u64) -> Vec<PathBuf> {
        let main = if self.has_parts() {
            part_path(&self.path, part)
        } else {
            self.path.clone()
        };
        let descriptions = self.arrays.iter().map(|array| &array.description);
        let names: Vec<&str> = descriptions.map(|array| array.name.as_str()).collect();
        let mut paths = array_paths(&main, self.version, &names);
        paths.push(index_path(&main));
        paths.iter().map(|path| follow_links(path)).collect()
    }

    /// Refuses a recording that could not be made, and leaves the disk as it was. Another recording may still be
    /// writing to the same path: it can end before this one starts.
    pub fn check(&self) -> Result<()> {
        self.replaceable_files(0)?;
        Draft::create(&self.paths(0)[0], b"")?;
        Ok(())
    }

    /// The existing files that must go when a part appears. It is an error if any of them may not be replaced now.
    pub(super) fn files_to_replace(&self, part: u64) -> Result<Vec<PathBuf>> {
        let files = self.replaceable_files(part)?;
        if let Some(file) = files.iter().find(|file| is_being_written(file)) {
            let name = file.display();
            bail!(
                File,
                "\"{name}\" is still being recorded; record to another path, or end that recording first"
            );
        }
        Ok(files)
    }

    /// The existing files in a part's way. It is an error if the settings do not allow replacing one of them.
    fn replaceable_files(&self, part: u64) -> Result<Vec<PathBuf>> {
        let mut files = self.paths(part);
        if part == 0 {
            files.extend(self.other_files_of_old_recording()?);
        }
        files.retain(|file| file.exists());
        files.sort();
        files.dedup();
        // An error names a .npy file rather than its index.
        files.sort_by_key(|file| file.extension() == Some("jsonl".as_ref()));
        if files.is_empty() {
            return Ok(files);
        }
        let replayed = self.replayed_files();
        for file in &files {
            self.check_replaceable(file, &replayed)?;
        }
        Ok(files)
    }

    /// The files that would pass for a part of the new recording if they stayed.
    fn other_files_of_old_recording(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        let mut old_recordings = vec![self.path.clone()];
        if self.has_parts() {
            for number in part_numbers(&self.path)? {
                let part = part_path(&self.path, number);
                // Only a file whose index calls it a part is removed: scan.2024.npy may be another recording.
                if !self.overwrite || is_part(&part) {
                    old_recordings.push(part);
                }
            }
        }
        for old in old_recordings {
            if self.overwrite {
                files.extend(result_files(&old).iter().map(|file| follow_links(file)));
            }
            files.push(follow_links(&index_path(&old)));
            files.push(follow_links(&old));
        }
        Ok(files)
    }

    fn replayed_files(&self) -> Vec<PathBuf> {
        let Some(replayed) = &self.replayed else {
            return Vec::new();
        };
        let with_indexes = file_or_parts(replayed)
            .into_iter()
            .flat_map(|file| [index_path(&file), file]);
        with_indexes
            .filter_map(|file| file.canonicalize().ok())
            .collect()
    }

    fn check_replaceable(&self, file: &Path, replayed: &[PathBuf]) -> Result<()> {
        let name = file.display();
        if let Ok(canonical) = file.canonicalize()
            && replayed.contains(&canonical)
        {
            bail!(File, "\"{name}\" is being replayed; record to another path");
        }
        if !self.overwrite || !file.is_file() {
            bail!(
                File,
                "\"{name}\" exists; choose another path, or set recording_overwrite=1"
            );
        }

        Ok(())
    }
}

/// Whether a writer, in this process or another, holds the lock on this index.
pub(super) fn is_being_written(index: &Path) -> bool {
    let Ok(file) = open_file(index, std::fs::File::options().read(true)) else {
        return false;
    };
    let locked = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    // A child that is forked at this moment would otherwise keep our own lock.
    let _ = file.unlock();
    locked
}

fn is_part(path: &Path) -> bool {
    matches!(Index::open(path), Ok(Some(index)) if index.start().part.is_some())
}

/// The files of results that belong to the existing recording at `path`.
fn result_files(path: &Path) -> Vec<PathBuf> {
    let mut files = vec![result_path(path, RESULTS_OF_VERSION_1)];
    if let Ok(Some(index)) = Index::open(path) {
        files.extend(index.start().array_paths(path));
    }
    // A file with an index of its own is a recording's main file.
    files.retain(|file| has_our_header(file) && !index_path(file).exists());
    files
}

fn has_our_header(path: &Path) -> bool {
    let Ok((file, length)) = open_regular(path) else {
        return false;
    };
    let header = Header::read(&file, length, &path.to_string_lossy());
    matches!(header, Ok(Some(header)) if header.data == HEADER_BYTES)
}
