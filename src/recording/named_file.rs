//! An open file of a recording, which knows its path and so can word its own errors.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::paths::folder_of;
use crate::error::{Result, bail};
use crate::formats::{failed, open_file, write_at};

/// An open file, and its name for errors.
pub struct NamedFile {
    path: PathBuf,
    file: File,
}

impl NamedFile {
    /// Wraps an open file that has, or will have, this `path`.
    pub fn new(path: &Path, file: File) -> NamedFile {
        NamedFile {
            path: path.into(),
            file,
        }
    }

    /// Writes `bytes` at `offset`.
    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        write_at(&self.file, offset, bytes).map_err(|cause| failed("write", &self.path, &cause))
    }

    /// Waits until all that was written is on the disk.
    pub fn sync(&self) -> Result<()> {
        self.file
            .sync_data()
            .map_err(|cause| failed("write", &self.path, &cause))
    }

    /// Makes the file's name outlast a power cut, on the systems that can sync a folder.
    pub fn sync_folder(&self) {
        if let Ok(folder) = open_file(folder_of(&self.path), File::options().read(true)) {
            let _ = folder.sync_all();
        }
    }

    /// Cuts the file to `length` bytes, if that is possible.
    pub fn try_truncate(&self, length: u64) {
        let _ = self.file.set_len(length);
    }

    /// Takes the file's exclusive lock, if that is possible without waiting.
    pub fn try_lock(&self) {
        let _ = self.file.try_lock();
    }

    /// Gives up the file's lock.
    pub fn unlock(&self) {
        let _ = self.file.unlock();
    }

    /// Refuses a file that has lost its last name, since all that is written to it is lost.
    pub fn check_not_deleted(&self) -> Result<()> {
        #[cfg(unix)]
        if let Ok(metadata) = self.file.metadata()
            && std::os::unix::fs::MetadataExt::nlink(&metadata) == 0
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
    pub fn check_in_place(&self) -> Result<()> {
        self.check_not_deleted()?;
        let ours = identity(&self.file).map_err(|cause| failed("check", &self.path, &cause))?;
        let there =
            open_file(&self.path, File::options().read(true)).and_then(|file| identity(&file));
        if there.ok() != Some(ours) {
            bail!(
                File,
                "\"{}\" was moved, deleted or replaced while it was written; if it was moved, it is whole in its new place",
                self.path.display()
            );
        }
        Ok(())
    }
}

/// What tells an open file from every other: its device and its inode.
#[cfg(unix)]
fn identity(file: &File) -> std::io::Result<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    let facts = file.metadata()?;
    Ok((facts.dev(), facts.ino()))
}

/// What tells an open file from the others in its folder. The volume's serial number is left out,
/// because Wine forgets it once an open file has been renamed.
#[cfg(windows)]
fn identity(file: &File) -> std::io::Result<u64> {
    Ok(winapi_util::file::information(file)?.file_index())
}
