//! `gpustream info` and `recover`: what a recording holds, and taking in what a crash left beyond its header's count.

use std::fs::File;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::index::{Entry, Gap, Index, Line, Start};
use super::layout::is_being_written;
use super::paths::{index_path, results_path};
use crate::error::{Result, bail};
use crate::formats::npy::{HEADER_BYTES, Header, header_bytes};
use crate::formats::{failed, open_file, open_regular, read_at, write_at};

/// The most gaps and damaged buffers that are listed.
const MAX_LISTED: usize = 1000;
const READ_BYTES: usize = 1 << 20;

/// One .npy file of a recording.
struct StoredArray {
    path: PathBuf,
    file: File,
    header: Header,
    buffer_bytes: u64,
    /// How many whole buffers the file has, whatever its header says.
    present: u64,
}

impl StoredArray {
    fn open(path: &Path) -> Result<StoredArray> {
        let (file, length) = open_regular(path)?;
        let header = Header::read(&file, length, &path.to_string_lossy())?;
        let header = header.filter(|header| header.shape.len() > 1 && !header.fortran);
        let element_bytes = header.as_ref().and_then(Header::element_bytes);
        let (Some(header), Some(element_bytes)) = (header, element_bytes) else {
            bail!(
                File,
                "\"{}\" is no longer as it was recorded; restore it",
                path.display()
            )
        };
        let buffer_bytes = (header.shape[1..].iter().product::<u64>() * element_bytes).max(1);
        let present = (length - header.data) / buffer_bytes;
        Ok(StoredArray {
            path: path.into(),
            file,
            header,
            buffer_bytes,
            present,
        })
    }

    fn counted(&self) -> u64 {
        self.header.shape[0]
    }

    fn checksum(&self, buffer: u64, scratch: &mut [u8]) -> Result<u32> {
        let mut hasher = crc32fast::Hasher::new();
        let start = self.header.data + buffer * self.buffer_bytes;
        for done in (0..self.buffer_bytes).step_by(scratch.len()) {
            let count = (self.buffer_bytes - done).min(scratch.len() as u64) as usize;
            let piece = &mut scratch[..count];
            read_at(&self.file, start + done, piece)
                .map_err(|cause| failed("read", &self.path, &cause))?;
            hasher.update(piece);
        }
        Ok(hasher.finalize())
    }

    fn set_count(&self, count: u64) -> Result<()> {
        if self.header.data != HEADER_BYTES {
            bail!(
                File,
                "\"{}\" has been saved anew since it was recorded; recover the original",
                self.path.display()
            );
        }
        let write = || {
            let file = open_file(&self.path, File::options().write(true))?;
            write_at(
                &file,
                0,
                &header_bytes(&self.header.descr, count, &self.header.shape[1..]),
            )?;
            file.sync_data()
        };
        write().map_err(|cause| failed("write", &self.path, &cause))
    }
}

fn open_arrays(path: &Path, index: &Index) -> Result<Vec<StoredArray>> {
    let mut arrays = vec![StoredArray::open(path)?];
    if index.start().holds == "both" {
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
        if buffer >= array.present
            || Some(&array.checksum(buffer, scratch)?) != entry.crc32.get(position)
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// What a recording holds.
#[derive(Debug, Default, Serialize)]
pub struct Survey {
    /// The first line of its index.
    pub start: Start,
    /// The shape that its header gives.
    pub shape: Vec<u64>,
    /// The buffers that its header counts and its files hold.
    pub buffers: u64,
    /// The buffers that its header counts and its files lack.
    pub absent: u64,
    /// The buffers that its files hold and its index lacks.
    pub unindexed: u64,
    /// The sound buffers beyond its header's count.
    pub recoverable: u64,
    /// Whether its writer never finished it.
    pub cut_short: bool,
    /// The buffer at which its index stops making sense, if it does.
    pub index_damaged_at: Option<u64>,
    /// Whether it goes on in another part.
    pub continues: bool,
    /// Why the recorded run failed, if it did.
    pub error: Option<String>,
    /// The time from its first buffer to its last.
    pub seconds: f64,
    /// The number of its invalid lines.
    pub invalid_lines: u64,
    /// All that is missing.
    pub missing: Gap,
    /// The first gaps, each with the number of the buffer that follows it.
    pub gaps: Vec<(u64, Gap)>,
    /// The first buffers whose checksums are wrong, if they were verified.
    pub damaged: Option<Vec<u64>>,
}

impl Survey {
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
        struct Geometry {
            nof_lines_buf: u64,
        }
        match serde_json::from_str::<Geometry>(self.start.settings.get()) {
            Ok(geometry) => geometry.nof_lines_buf,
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
            Some(index) if index.start().holds == "both" => return Ok(main),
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
        .map(|array| array.present)
        .fold(counted, u64::min);
    let last_line = index.last_line()?;
    let mut survey = Survey {
        start: index.start().clone(),
        shape: arrays[0].header.shape.clone(),
        buffers,
        absent: counted - buffers,
        unindexed: buffers,
        cut_short: matches!(last_line, Line::CutShort),
        damaged: verify.then(Vec::new),
        ..Survey::default()
    };
    let lines = survey.lines_in_buffer();
    let mut scratch = vec![0; READ_BYTES];
    let mut first_timestamp_ns = None;
    for buffer in 0.. {
        match index.next_line()? {
            Line::Buffer(entry) if buffer >= buffers => {
                if !is_sound(&arrays, buffer, &entry, &mut scratch)? {
                    break;
                }
                survey.recoverable += 1;
            }
            Line::Buffer(entry) if entry.valid.len() as u64 == lines => {
                survey.add_buffer(
                    buffer,
                    &entry,
                    *first_timestamp_ns.get_or_insert(entry.timestamp_ns),
                );
                if let Some(damaged) = &mut survey.damaged
                    && damaged.len() < MAX_LISTED
                    && !is_sound(&arrays, buffer, &entry, &mut scratch)?
                {
                    damaged.push(buffer);
                }
            }
            Line::End(ending) if ending.end == buffer && buffer >= buffers => {
                survey.add_gap(buffer, ending.after);
                break;
            }
            Line::CutShort => break,
            Line::Buffer(_) | Line::End(_) | Line::Damaged => {
                survey.index_damaged_at = Some(buffer);
                break;
            }
        }
    }
    if let Line::End(ending) = last_line {
        // After `recover` has lowered a truncated file's count, only the index knows what the file once held.
        survey.absent = survey
            .absent
            .max(ending.end.saturating_sub(buffers + survey.recoverable));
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
