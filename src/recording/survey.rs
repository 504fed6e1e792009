//! `gpustream info` and `recover`: what a recording holds, and taking in what a crash left beyond its header's count.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::array_survey::{BlockArraySurvey, MAX_LISTED};
use super::index::{Index, Line};
use super::layout::is_being_written;
use super::lines::{BlockRow, Entry, Gap, RESULTS_OF_VERSION_1, Start};
use super::paths::{index_path, result_path};
use super::stored_array::StoredArray;
use crate::error::{Result, bail};
use crate::settings::is_name;

/// Checksums are made from pieces of this size.
const READ_BYTES: usize = 1 << 20;

/// The open .npy files of a recording.
#[derive(Default)]
struct StoredArrays {
    /// Those with a row for each buffer.
    of_buffers: Vec<StoredArray>,
    /// Those with a row for each block.
    of_blocks: Vec<StoredArray>,
}

impl StoredArrays {
    fn open(path: &Path, start: &Start) -> Result<StoredArrays> {
        let mut arrays = StoredArrays::default();
        for (position, file) in start.array_paths(path).iter().enumerate() {
            let description = start.arrays.get(position);
            let array = StoredArray::open(file, description)?;
            if description.is_some_and(|array| array.has_blocks()) {
                arrays.of_blocks.push(array);
            } else {
                arrays.of_buffers.push(array);
            }
        }
        Ok(arrays)
    }

    /// The buffers that all headers count, if any array has a row for each buffer.
    fn counted_buffers(&self) -> Option<u64> {
        self.of_buffers.iter().map(StoredArray::counted).min()
    }

    /// Whether every array has this buffer, with the checksum that its line gives.
    fn has_buffer(&self, buffer: u64, entry: &Entry, scratch: &mut [u8]) -> Result<bool> {
        for (position, array) in self.of_buffers.iter().enumerate() {
            match entry.crc32.get(position) {
                Some(&crc32) if array.has_row(buffer, crc32, scratch)? => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }
}

/// What a recording holds.
#[derive(Debug, Default, Serialize)]
pub struct Survey {
    /// The first line of the index.
    pub start: Start,
    /// The shape that the header of the first array gives.
    pub shape: Vec<u64>,
    /// The buffers that the header counts and the files hold. If all rows span blocks, the buffers that the index has.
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
    /// The arrays that have a row for each block.
    pub block_arrays: Vec<BlockArraySurvey>,
}

impl Survey {
    /// Goes through the index from its first buffer, until it ends or stops making sense.
    fn add_lines(&mut self, index: &mut Index, arrays: &StoredArrays) -> Result<()> {
        let lines_in_buffer = self.lines_in_buffer();
        let mut scratch = vec![0; READ_BYTES];
        let mut first_timestamp_ns = None;
        let mut buffer = 0;
        loop {
            let is_beyond_count = buffer >= self.buffers;
            // The lines after a buffer that cannot be recovered matter only for the rows of blocks.
            let follows_unsound_buffer = buffer > self.buffers + self.recoverable;
            let makes_sense = match index.next_line()? {
                Line::Buffer(entry) if is_beyond_count => {
                    if !follows_unsound_buffer && arrays.has_buffer(buffer, &entry, &mut scratch)? {
                        self.recoverable += 1;
                    }
                    buffer += 1;
                    true
                }
                Line::Buffer(entry) if Some(entry.valid.len() as u64) == lines_in_buffer => {
                    let first_timestamp_ns = *first_timestamp_ns.get_or_insert(entry.timestamp_ns);
                    self.add_buffer(buffer, &entry, first_timestamp_ns);
                    if let Some(damaged) = &mut self.damaged
                        && damaged.len() < MAX_LISTED
                        && !arrays.has_buffer(buffer, &entry, &mut scratch)?
                    {
                        damaged.push(buffer);
                    }
                    buffer += 1;
                    true
                }
                Line::Row(row) => self.add_row(&row, arrays, &mut scratch)?,
                Line::End(_) if follows_unsound_buffer => return Ok(()),
                Line::End(ending) if ending.end == buffer && is_beyond_count => {
                    self.add_gap(buffer, ending.after);
                    return Ok(());
                }
                Line::CutShort => return Ok(()),
                Line::Buffer(_) | Line::End(_) | Line::Damaged => false,
            };
            if !makes_sense {
                self.index_damaged_at = (!follows_unsound_buffer).then_some(buffer);
                return Ok(());
            }
        }
    }

    /// Adds the line of a block's row. It gives false if that is not the next row of an array.
    fn add_row(
        &mut self,
        row: &BlockRow,
        arrays: &StoredArrays,
        scratch: &mut [u8],
    ) -> Result<bool> {
        for (survey, array) in self.block_arrays.iter_mut().zip(&arrays.of_blocks) {
            if survey.expects(row) {
                survey.add_row(row, array, scratch)?;
                return Ok(true);
            }
        }
        Ok(false)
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
    fn lines_in_buffer(&self) -> Option<u64> {
        #[derive(Deserialize)]
        struct RecordedLines {
            nof_lines_buf: u64,
        }
        match serde_json::from_str::<RecordedLines>(self.start.settings.get()) {
            Ok(recorded) => Some(recorded.nof_lines_buf),
            Err(_) => self.shape.get(1).copied(),
        }
    }
}

/// The name of the recording that a file belongs to.
pub fn main_file(path: &str) -> Result<PathBuf> {
    if let Some(stem) = path.strip_suffix(".index.jsonl") {
        return Ok(format!("{stem}.npy").into());
    }
    let stem_and_name = path
        .strip_suffix(".npy")
        .and_then(|rest| rest.rsplit_once('.'));
    if let Some((stem, name)) = stem_and_name
        && is_name(name)
        && !index_path(Path::new(path)).exists()
    {
        let main = PathBuf::from(format!("{stem}.npy"));
        let Some(index) = Index::open(&main)? else {
            return Ok(path.into());
        };
        let files = index.start().array_paths(&main);
        if files.contains(&result_path(&main, name)) {
            return Ok(main);
        }
        if name == RESULTS_OF_VERSION_1 {
            bail!(
                File,
                "\"{path}\" is left from an older recording than \"{stem}.npy\"; name that file"
            );
        }
    }
    Ok(path.into())
}

/// The number of buffers' lines before the index ends or stops making sense. This also rewinds.
fn count_indexed_buffers(index: &mut Index) -> Result<u64> {
    let mut buffers = 0;
    while let Line::Buffer(_) = index.next_line_skipping_rows()? {
        buffers += 1;
    }
    index.rewind()?;
    Ok(buffers)
}

/// Reads the whole index, and with `verify` all the data too.
pub fn survey(path: &Path, verify: bool) -> Result<Survey> {
    let mut index = Index::require(path)?;
    let start = index.start().clone();
    let arrays = StoredArrays::open(path, &start)?;
    let counted = match arrays.counted_buffers() {
        Some(counted) => counted,
        None => count_indexed_buffers(&mut index)?,
    };
    let present = arrays.of_buffers.iter().map(StoredArray::present);
    let buffers = present.fold(counted, u64::min);
    let descriptions = start.arrays.iter().filter(|array| array.has_blocks());
    let block_arrays = descriptions
        .zip(&arrays.of_blocks)
        .map(|(description, array)| BlockArraySurvey::new(description, array, verify))
        .collect();
    let first_array = match start.arrays.first() {
        Some(first) if first.has_blocks() => &arrays.of_blocks[0],
        _ => &arrays.of_buffers[0],
    };
    let last_line = index.last_line()?;
    let mut survey = Survey {
        start,
        shape: first_array.shape().to_vec(),
        buffers,
        absent: counted - buffers,
        unindexed: buffers,
        cut_short: matches!(last_line, Line::CutShort),
        damaged: verify.then(Vec::new),
        block_arrays,
        ..Survey::default()
    };
    survey.add_lines(&mut index, &arrays)?;
    if let Line::End(ending) = last_line {
        // After `recover` has lowered a truncated file's count, only the index knows what the file once held.
        if !arrays.of_buffers.is_empty() {
            let lost_from_file = ending.end.saturating_sub(buffers + survey.recoverable);
            survey.absent = survey.absent.max(lost_from_file);
        }
        for array in &mut survey.block_arrays {
            array.note_finished_recording();
        }
        survey.continues = ending.continues;
        survey.error = ending.error;
    }
    Ok(survey)
}

/// A count before and after `recover`.
pub struct Recount {
    /// The array whose rows are counted, or `None` for the count of buffers.
    pub array: Option<String>,
    /// The count that the headers had.
    pub before: u64,
    /// The count that they have now.
    pub after: u64,
}

/// Makes the headers count every row that is there and sound. It gives the count of buffers, and then that of each
/// array with a row for each block. It deletes nothing.
pub fn recover(path: &Path) -> Result<Vec<Recount>> {
    if is_being_written(&index_path(path)) {
        bail!(
            State,
            "\"{}\" is still being recorded; wait for that to end",
            path.display()
        );
    }
    let survey = survey(path, false)?;
    let arrays = StoredArrays::open(path, &survey.start)?;
    let buffers = survey.buffers + survey.recoverable;
    for array in &arrays.of_buffers {
        array.set_count(buffers)?;
    }
    let mut recounts = vec![Recount {
        array: None,
        before: arrays.counted_buffers().unwrap_or(buffers),
        after: buffers,
    }];
    for (found, array) in survey.block_arrays.into_iter().zip(&arrays.of_blocks) {
        let rows = found.rows + found.recoverable;
        array.set_count(rows)?;
        recounts.push(Recount {
            array: Some(found.name),
            before: array.counted(),
            after: rows,
        });
    }
    Ok(recounts)
}
