//! The SDK's trace files. They are the only place where the SDK says why it has refused a call.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::error::{Result, bail};
use crate::os::Mutex;

/// The name of each trace file begins so.
const FILE_PREFIX: &str = "spd_";
/// No more than so many bytes are read from the end of a file.
const TAIL_BYTES: u64 = 4096;
/// An error quotes so many lines at most.
const QUOTED_LINES: usize = 2;
/// Each line is cut to so many characters.
const LONGEST_LINE: usize = 200;

/// A folder of trace files, and how far they have been read.
pub struct Trace {
    folder: PathBuf,
    /// Removes a folder of our own when it is dropped.
    _temporary: Option<TempDir>,
    read_bytes: Mutex<HashMap<PathBuf, u64>>,
}

impl Trace {
    /// The trace in a `folder` of the user's. What it holds so far is never quoted.
    pub fn in_folder(folder: &str) -> Result<Trace> {
        if !Path::new(folder).is_dir() {
            bail!(
                File,
                "adq_trace_folder \"{folder}\" is not a folder; create it, or leave the key out"
            );
        }
        let trace = Trace {
            folder: folder.into(),
            _temporary: None,
            read_bytes: Mutex::default(),
        };
        trace.new_lines();
        Ok(trace)
    }

    /// A trace in a new temporary folder, if one can be made.
    pub fn temporary() -> Option<Trace> {
        let folder = TempDir::with_prefix("gpustream-trace-").ok()?;
        Some(Trace {
            folder: folder.path().into(),
            _temporary: Some(folder),
            read_bytes: Mutex::default(),
        })
    }

    /// The folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The SDK's reason for the call that has just failed, to follow the words "... failed". It is empty if the SDK
    /// has written none.
    pub fn reason(&self) -> String {
        let lines = self.new_lines();
        let last_lines = &lines[lines.len().saturating_sub(QUOTED_LINES)..];
        if last_lines.is_empty() {
            return String::new();
        }
        format!(" (the SDK says: {})", last_lines.join(" "))
    }

    /// The lines that have been written since the last call. A file that cannot be read has none.
    fn new_lines(&self) -> Vec<String> {
        let mut read_bytes = self.read_bytes.lock();
        let mut lines = Vec::new();
        for file in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let is_file = file.file_type().is_ok_and(|kind| kind.is_file());
            if !is_file || !file.file_name().to_string_lossy().starts_with(FILE_PREFIX) {
                continue;
            }
            let position = read_bytes.entry(file.path()).or_default();
            let text = read_tail(&file.path(), position).unwrap_or_default();
            let written = text.lines().map(str::trim).filter(|line| !line.is_empty());
            lines.extend(written.map(|line| format!("{line:.LONGEST_LINE$}")));
        }
        lines
    }
}

/// Reads the end of a file, but nothing before `position`, which is moved to the end.
fn read_tail(path: &Path, position: &mut u64) -> io::Result<String> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    if length < *position {
        // The SDK has begun the file anew.
        *position = 0;
    }
    let start = length.saturating_sub(TAIL_BYTES).max(*position);
    *position = length;
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(length - start).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
