//! Files that are written under a hidden name, and then take the place of old files all together or not at all.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::paths::folder_of;
use crate::error::Result;
use crate::formats::{failed, open_file, write_at};

/// Calls `make` with an unused hidden name in the folder of `path`. The file is deleted when the name is dropped.
fn hidden_beside<T>(
    path: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<(T, TempPath)> {
    let made = tempfile::Builder::new()
        .prefix(".gpustream")
        .make_in(folder_of(path), make)?;
    Ok(made.into_parts())
}

/// The two names of a file that has not been published. Dropping this deletes the file.
pub struct Draft {
    hidden: TempPath,
    path: PathBuf,
}

impl Draft {
    /// Creates a hidden file with this `content`, which will be published as `path`.
    pub fn create(path: &Path, content: &[u8]) -> Result<(Draft, File)> {
        let create =
            |hidden: &Path| open_file(hidden, File::options().write(true).create_new(true));
        let (file, hidden) =
            hidden_beside(path, create).map_err(|cause| failed("create", path, &cause))?;
        write_at(&file, 0, content).map_err(|cause| failed("write", path, &cause))?;
        let draft = Draft {
            hidden,
            path: path.into(),
        };
        Ok((draft, file))
    }
}

/// Moves the `old` files aside, and gives the `drafts` their names. After an error the old files are back in place.
///
/// Dropping the result deletes the old files, which takes seconds if they are large.
pub fn publish(drafts: Vec<Draft>, old: &[PathBuf]) -> Result<Vec<TempPath>> {
    let mut moved_aside = Vec::new();
    let mut published = Vec::new();
    let Err(failure) = rename_all(drafts, old, &mut moved_aside, &mut published) else {
        return Ok(moved_aside);
    };
    for path in published {
        let _ = std::fs::remove_file(path);
    }
    for (hidden, path) in moved_aside.into_iter().zip(old) {
        if let Err(stuck) = hidden.persist(path) {
            // A hidden file is better than a deleted one.
            let _ = stuck.path.keep();
        }
    }
    Err(failure)
}

fn rename_all(
    drafts: Vec<Draft>,
    old: &[PathBuf],
    moved_aside: &mut Vec<TempPath>,
    published: &mut Vec<PathBuf>,
) -> Result<()> {
    for path in old {
        let moved = hidden_beside(path, |hidden| std::fs::rename(path, hidden));
        let ((), hidden) = moved.map_err(|cause| failed("replace", path, &cause))?;
        moved_aside.push(hidden);
    }
    for Draft { hidden, path } in drafts {
        hidden
            .persist_noclobber(&path)
            .map_err(|cause| failed("create", &path, &cause.error))?;
        published.push(path);
    }
    Ok(())
}
