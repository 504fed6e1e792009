//! `Picture`: keeps a recent result during the run, and writes the PNG file at the end.

use std::fmt::Display;
use std::fs::{self, OpenOptions};
use std::io::{self, Read};
use std::time::{Duration, Instant};

use gpustream::internal::{Buffer, Error, Kind, ProcessKind, Result, Stream, Verdict, as_room};

use super::b_scan::BScan;
use super::chart::Chart;
use super::traces;

/// The least time between two buffers that are read. Reading every buffer would slow the run.
const READ_INTERVAL: Duration = Duration::from_millis(200);
/// The most buffers whose levels are kept. At this number, the older half is dropped.
const MAX_HISTORY: usize = 1 << 16;
const PNG_SIGNATURE: &[u8] = b"\x89PNG";

/// What was read from one intact buffer.
struct Excerpt {
    /// The buffer's result. If the stream makes no results, this is the first record of `line`.
    values: Vec<f32>,
    /// The buffer's sequence number.
    sequence: u64,
    /// The buffer's first valid line.
    line: usize,
    read_at: Instant,
}

impl Excerpt {
    /// Reads `buffer`. Returns `None` if it has no valid line, or is not intact.
    fn read(stream: &Stream, buffer: &Buffer) -> Result<Option<Excerpt>> {
        let geometry = stream.facts().geometry;
        let mut valid = vec![0u32; geometry.lines];
        buffer.read_valid(as_room(&mut valid))?;
        let Some(line) = valid.iter().position(|&flag| flag == 1) else {
            return Ok(None);
        };

        let mut values = vec![
            0f32;
            stream
                .facts()
                .process_shape()
                .map_or(0, |shape| shape.floats())
        ];
        let verdict;
        if values.is_empty() {
            let mut samples = vec![0i16; geometry.samples()];
            verdict = buffer.read_samples(as_room(&mut samples))?;
            let start = line * geometry.line_samples();
            let record = &samples[start..start + geometry.record_samples()];
            values = record.iter().copied().map(f32::from).collect();
        } else {
            verdict = buffer.read_floats(
                stream.facts().require_process_result()?,
                as_room(&mut values),
            )?;
        }
        if verdict != Verdict::Intact {
            return Ok(None);
        }
        Ok(Some(Excerpt {
            values,
            sequence: buffer.delivery().metadata.sequence,
            line,
            read_at: Instant::now(),
        }))
    }
}

fn write_error(path: &str, cause: impl Display) -> Error {
    Error {
        kind: Kind::File,
        text: format!("cannot write the picture \"{path}\": {cause}"),
    }
}

/// Opens `path` for writing without changing what it holds, and reads as many bytes as a PNG's signature has.
/// A file that does not exist is created.
fn open_and_read_signature(path: &str) -> io::Result<Vec<u8>> {
    let file = OpenOptions::new()
        .read(true)
        .append(true)
        .create(true)
        .open(path)?;
    let mut signature = Vec::new();
    file.take(PNG_SIGNATURE.len() as u64)
        .read_to_end(&mut signature)?;
    Ok(signature)
}

/// The picture of a run.
pub struct Picture {
    path: String,
    latest: Option<Excerpt>,
    /// With `process=levels`, every buffer's result, the oldest first.
    history: Vec<Vec<f32>>,
}

impl Picture {
    /// Refuses now, rather than after the run, a path that cannot be written or that holds anything but a picture.
    pub fn new(path: &str) -> Result<Picture> {
        let existed = fs::exists(path).unwrap_or(false);
        let signature = open_and_read_signature(path)
            .map_err(|cause| write_error(path, format!("{cause}; check its folder")))?;
        if !existed {
            let _ = fs::remove_file(path);
        } else if !signature.is_empty() && signature != PNG_SIGNATURE {
            return Err(write_error(
                path,
                "it exists and is no PNG; choose another name",
            ));
        }
        Ok(Picture {
            path: path.into(),
            latest: None,
            history: Vec::new(),
        })
    }

    /// Reads `buffer` if the last read was long enough ago. A run's last buffer is always read, and so are all levels.
    pub fn update(&mut self, stream: &Stream, process: ProcessKind, buffer: &Buffer) -> Result<()> {
        let keeps_history = process == ProcessKind::Levels;
        let is_last = stream.facts().run_length == Some(buffer.delivery().metadata.sequence + 1);
        if !keeps_history && !is_last && self.has_recent_excerpt() {
            return Ok(());
        }
        let Some(excerpt) = Excerpt::read(stream, buffer)? else {
            return Ok(());
        };
        if keeps_history {
            if self.history.len() == MAX_HISTORY {
                self.history.drain(..MAX_HISTORY / 2);
            }
            self.history.push(excerpt.values.clone());
        }
        self.latest = Some(excerpt);
        Ok(())
    }

    fn has_recent_excerpt(&self) -> bool {
        match &self.latest {
            Some(latest) => latest.read_at.elapsed() < READ_INTERVAL,
            None => false,
        }
    }

    /// Draws what was kept, and writes the file.
    pub fn save(&self, stream: &Stream, process: ProcessKind) -> Result<()> {
        let Some(latest) = &self.latest else {
            return Err(write_error(
                &self.path,
                "no sound buffer with a valid line came",
            ));
        };
        let chart = self.draw(stream, process, latest);
        let png = chart
            .to_png()
            .map_err(|cause| write_error(&self.path, cause))?;
        fs::write(&self.path, png).map_err(|cause| write_error(&self.path, cause))
    }

    fn draw(&self, stream: &Stream, process: ProcessKind, latest: &Excerpt) -> Chart {
        let Excerpt {
            values,
            sequence,
            line,
            ..
        } = latest;
        let channels = stream.facts().geometry.channels;
        let record_samples = stream.facts().geometry.record_samples();
        match process {
            ProcessKind::None => {
                let title = format!("First record of buffer {sequence}, line {line}");
                traces::draw_record(&title, values, channels)
            }
            ProcessKind::Levels => {
                let title = format!("Levels up to buffer {sequence}");
                traces::draw_levels(&title, &self.history, channels)
            }
            // The result has a mean record for each line.
            ProcessKind::Average if values.len() > record_samples => {
                let title = format!("Mean record of buffer {sequence}, line {line}");
                let start = line * record_samples;
                traces::draw_record(&title, &values[start..start + record_samples], channels)
            }
            ProcessKind::Average => {
                let title = format!("Mean record at buffer {sequence}");
                traces::draw_record(&title, values, channels)
            }
            ProcessKind::Spectrum => {
                let output = super::b_scan::SpectrumOutput::Decibels;
                let first_bin = 0;
                let title = format!("Spectra of buffer {sequence}, line {line}, channel A");
                BScan::new(
                    values,
                    &stream.facts().process_shape().unwrap().lengths(),
                    output,
                    *line,
                )
                .draw(&title, first_bin)
            }
        }
    }
}
