//! The names of a recording's files.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::formats::failed;

/// Linux gives up on a chain of symbolic links at this length too.
const MAX_LINKS: usize = 40;
/// What an index has in place of the ending `npy`.
const INDEX_ENDING: &str = "index.jsonl";

/// Follows symbolic links to the file that they name, which need not exist.
pub fn follow_links(path: &Path) -> PathBuf {
    let mut path = path.to_path_buf();
    for _ in 0..MAX_LINKS {
        match std::fs::read_link(&path) {
            Ok(target) => path = folder_of(&path).join(target),
            Err(_) => break,
        }
    }
    path
}

/// The folder that holds `path`.
pub fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if folder != Path::new("") => folder,
        _ => Path::new("."),
    }
}

/// A file that belongs with the .npy file at `path`. If that is a link with no such file beside it, it lies beside the
/// link's target.
fn companion(path: &Path, ending: &str) -> PathBuf {
    let beside = path.with_extension(ending);
    if beside.symlink_metadata().is_ok() {
        beside
    } else {
        follow_links(path).with_extension(ending)
    }
}

/// The index of the recording at `path`.
pub fn index_path(path: &Path) -> PathBuf {
    companion(path, INDEX_ENDING)
}

/// The file of a result: `scan.bscan.npy` has the result `bscan` of the recording `scan.npy`.
pub fn result_path(path: &Path, name: &str) -> PathBuf {
    companion(path, &format!("{name}.npy"))
}

/// A part of a recording that is split: `scan.0007.npy` is part 7 of `scan.npy`.
pub fn part_path(path: &Path, number: u64) -> PathBuf {
    path.with_extension(format!("{number:04}.npy"))
}

/// The numbers of the parts of `path` that have a .npy file of that name or an index, from the lowest up.
pub fn part_numbers(path: &Path) -> Result<Vec<u64>> {
    let mut numbers = numbers_of_parts_with(path, "npy")?;
    numbers.extend(numbers_of_parts_with(path, INDEX_ENDING)?);
    numbers.sort_unstable();
    numbers.dedup();
    Ok(numbers)
}

/// The numbers of the parts of `path` that have a file with this `ending`, from the lowest up.
fn numbers_of_parts_with(path: &Path, ending: &str) -> Result<Vec<u64>> {
    let folder = folder_of(path);
    let listing = std::fs::read_dir(folder).map_err(|cause| failed("list", folder, &cause))?;
    let mut numbers = Vec::new();
    for entry in listing {
        let name = entry
            .map_err(|cause| failed("list", folder, &cause))?
            .file_name();
        if let Some(number) = number_in_name(&name.to_string_lossy(), ending)
            && part_path(path, number).with_extension(ending).file_name() == Some(&name)
        {
            numbers.push(number);
        }
    }
    numbers.sort_unstable();
    Ok(numbers)
}

fn number_in_name(name: &str, ending: &str) -> Option<u64> {
    let stem = name.strip_suffix(ending)?.strip_suffix('.')?;
    let (_, number) = stem.rsplit_once('.')?;
    number.parse().ok()
}

/// Whether `path` ends in .npy, in any case.
pub fn has_npy_ending(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("npy"))
}

/// The files or recordings that `path` stands for: itself, or all its parts if only they exist. A recording of results
/// alone may have no .npy file of its own name, and is then known by its index.
pub fn file_or_parts(path: &Path) -> Vec<PathBuf> {
    if !has_npy_ending(path) || path.exists() || index_path(path).exists() {
        return vec![path.to_path_buf()];
    }
    for ending in ["npy", INDEX_ENDING] {
        // Whoever opens `path` reports a folder that cannot be listed.
        let numbers = numbers_of_parts_with(path, ending).unwrap_or_default();
        if !numbers.is_empty() {
            return numbers
                .into_iter()
                .map(|number| part_path(path, number))
                .collect();
        }
    }
    vec![path.to_path_buf()]
}
