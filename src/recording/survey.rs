//! `gpustream info` and `recover`: what a recording holds, and taking in what a crash left beyond its header's count.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::index::{Entry, Gap, Index, Line, Start};
use super::layout::is_being_written;
use super::paths::{index_path, results_path};
use super::stored_array::StoredArray;
use crate::error::{Result, bail};

/// The most gaps and damaged buffers that are listed.
const MAX_LISTED: usize = 1000;
/// Checksums are made from pieces of this size.
const READ_BYTES: usize = 1 << 20;

fn open_arrays(path: &Path, index: &Index) -> Result<Vec<StoredArray>> {
    let mut arrays = vec![StoredArray::open(path)?];
    if index.start().has_results_file() {
        arrays.push(StoredArray::open(&results_path(path))?);
    }
    Ok(arrays)
}

/// Whether every array has this buffer, with the checksum that its line gives.
fn is_sound(
    arrays: &[StoredArray],
    buffer: u64,
    entry: &Entry,
    scratch: &mut [u8],
) -> Result<bool> {
    for (position, array) in arrays.iter().enumerate() {
        if buffer >= array.present() {
            return Ok(false);
        }
        let checksum = array.checksum(buffer, scratch)?;
        if entry.crc32.get(position) != Some(&checksum) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// What a recording holds.
#[derive(Debug, Default, Serialize)]
pub struct Survey {
    /// The first line of the index.
    pub start: Start,
    /// The shape that the header gives.
    pub shape: Vec<u64>,
    /// The buffers that the header counts and the files hold.
    pub buffers: u64,
    /// The buffers that the header counts and the files lack.
    pub absent: u64,
    /// The buffers that the files hold and the index lacks.
    pub unindexed: u64,
    /// The sound buffers beyond the header's count.
    pub recoverable: u64,
    /// Whether the writer never finished the recording.
    pub cut_short: bool,
    /// The buffer at which the index stops making sense, if it does.
    pub index_damaged_at: Option<u64>,
    /// Whether the recording goes on in another part.
    pub continues: bool,
    /// Why the recorded run failed, if it did.
    pub error: Option<String>,
    /// The time from the first buffer to the last.
    pub seconds: f64,
    /// The number of invalid lines.
    pub invalid_lines: u64,
    /// All that is missing.
    pub missing: Gap,
    /// The first gaps, each with the number of the buffer that follows it.
    pub gaps: Vec<(u64, Gap)>,
    /// The first buffers whose checksums are wrong, if they were verified.
    pub damaged: Option<Vec<u64>>,
}

impl Survey {
    /// Goes through the index from its first buffer, until it ends or stops making sense.
    fn add_lines(&mut self, index: &mut Index, arrays: &[StoredArray]) -> Result<()> {
        let lines = self.lines_in_buffer();
        let mut scratch = vec![0; READ_BYTES];
        let mut first_timestamp_ns = None;
        for buffer in 0.. {
            let is_beyond_count = buffer >= self.buffers;
            match index.next_line()? {
                Line::Buffer(entry) if is_beyond_count => {
                    if !is_sound(arrays, buffer, &entry, &mut scratch)? {
                        break;
                    }
                    self.recoverable += 1;
                }
                Line::Buffer(entry) if entry.valid.len() as u64 == lines => {
                    let first_timestamp_ns = *first_timestamp_ns.get_or_insert(entry.timestamp_ns);
                    self.add_buffer(buffer, &entry, first_timestamp_ns);
                    if let Some(damaged) = &mut self.damaged
                        && damaged.len() < MAX_LISTED
                        && !is_sound(arrays, buffer, &entry, &mut scratch)?
                    {
                        damaged.push(buffer);
                    }
                }
                Line::End(ending) if ending.end == buffer && is_beyond_count => {
                    self.add_gap(buffer, ending.after);
                    break;
                }
                Line::CutShort => break,
                Line::Buffer(_) | Line::End(_) | Line::Damaged => {
                    self.index_damaged_at = Some(buffer);
                    break;
                }
            }
        }
        Ok(())
    }

    fn add_gap(&mut self, buffer: u64, gap: Gap) {
        self.missing = self.missing.and(gap);
        if gap != Gap::default() && self.gaps.len() < MAX_LISTED {
            self.gaps.push((buffer, gap));
        }
    }

    fn add_buffer(&mut self, buffer: u64, entry: &Entry, first_timestamp_ns: u64) {
        self.add_gap(buffer, entry.before);
        self.unindexed -= 1;
        self.invalid_lines += entry.valid.bytes().filter(|&flag| flag != b'1').count() as u64;
        self.seconds = entry.timestamp_ns.saturating_sub(first_timestamp_ns) as f64 / 1e9;
    }

    /// The lines in a buffer. The shape of results does not always have them.
    fn lines_in_buffer(&self) -> u64 {
        #[derive(Deserialize)]
        struct RecordedLines {
            nof_lines_buf: u64,
        }
        match serde_json::from_str::<RecordedLines>(self.start.settings.get()) {
            Ok(recorded) => recorded.nof_lines_buf,
            Err(_) => self.shape[1],
        }
    }
}

/// The main .npy file of the recording that a file belongs to.
pub fn main_file(path: &str) -> Result<PathBuf> {
    if let Some(stem) = path.strip_suffix(".index.jsonl") {
        return Ok(format!("{stem}.npy").into());
    }
    if let Some(stem) = path.strip_suffix(".results.npy")
        && !index_path(Path::new(path)).exists()
    {
        let main = PathBuf::from(format!("{stem}.npy"));
        match Index::open(&main)? {
            Some(index) if index.start().has_results_file() => return Ok(main),
            Some(_) => bail!(
                File,
                "\"{path}\" is left from an older recording than \"{stem}.npy\"; name that file"
            ),
            None => {}
        }
    }
    Ok(path.into())
}

/// Reads the whole index, and with `verify` all the data too.
pub fn survey(path: &Path, verify: bool) -> Result<Survey> {
    let mut index = Index::require(path)?;
    let arrays = open_arrays(path, &index)?;
    let counted = arrays.iter().map(StoredArray::counted).min().unwrap_or(0);
    let buffers = arrays
        .iter()
        .map(StoredArray::present)
        .fold(counted, u64::min);
    let last_line = index.last_line()?;
    let mut survey = Survey {
        start: index.start().clone(),
        shape: arrays[0].shape().to_vec(),
        buffers,
        absent: counted - buffers,
        unindexed: buffers,
        cut_short: matches!(last_line, Line::CutShort),
        damaged: verify.then(Vec::new),
        ..Survey::default()
    };
    survey.add_lines(&mut index, &arrays)?;
    if let Line::End(ending) = last_line {
        // After `recover` has lowered a truncated file's count, only the index knows what the file once held.
        let lost_from_file = ending.end.saturating_sub(buffers + survey.recoverable);
        survey.absent = survey.absent.max(lost_from_file);
        survey.continues = ending.continues;
        survey.error = ending.error;
    }
    Ok(survey)
}

/// Makes the headers count every buffer that is there and sound, and gives that count before and after. It deletes
/// nothing.
pub fn recover(path: &Path) -> Result<(u64, u64)> {
    if is_being_written(&index_path(path)) {
        bail!(
            State,
            "\"{}\" is still being recorded; wait for that to end",
            path.display()
        );
    }
    let survey = survey(path, false)?;
    let count = survey.buffers + survey.recoverable;
    let arrays = open_arrays(path, &Index::require(path)?)?;
    let before = arrays.iter().map(StoredArray::counted).min().unwrap_or(0);
    for array in &arrays {
        if array.counted() != count {
            array.set_count(count)?;
        }
    }
    Ok((before, count))
}
