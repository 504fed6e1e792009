//! `gpustream run --image`: keeps a recent result, and draws it at the end.

mod chart;

use std::io::Read;
use std::time::{Duration, Instant};

use chart::{Axis, Chart, PLOT};
use gpustream::internal::{Buffer, Error, Key, Kind, Result, Stream, Verdict, as_room};

/// Reading every buffer would slow the run.
const EVERY: Duration = Duration::from_millis(200);
const LONGEST_HISTORY: usize = 1 << 16;

pub struct Picture {
    path: String,
    taken: Option<Instant>,
    /// The latest sound result or samples, with their buffer and its first valid line.
    latest: Option<(Vec<f32>, u64, usize)>,
    /// For `levels`: every result, the oldest first.
    history: Vec<Vec<f32>>,
}

fn failed(path: &str, cause: impl std::fmt::Display) -> Error {
    Error {
        kind: Kind::File,
        text: format!("cannot write the picture \"{path}\": {cause}"),
    }
}

fn range(values: impl Iterator<Item = f32>) -> (f64, f64) {
    let (low, high) = values
        .filter(|value| value.is_finite())
        .fold((f32::MAX, f32::MIN), |(low, high), value| {
            (low.min(value), high.max(value))
        });
    if low < high {
        (high.into(), low.into())
    } else {
        (f64::from(low.min(1e9)) + 1.0, f64::from(low.min(1e9)) - 1.0)
    }
}

fn traces(title: &str, across: &str, traces: &[(String, Vec<f32>)]) -> Chart {
    let (top, bottom) = range(traces.iter().flat_map(|trace| trace.1.iter().copied()));
    let mut chart = Chart::new(
        title,
        Axis(across.into(), 0.0, (traces[0].1.len().max(2) - 1) as f64),
        Axis("code".into(), top, bottom),
    );
    traces
        .iter()
        .zip(0..)
        .for_each(|((name, values), place)| chart.trace(name, place, values));
    chart
}

/// A line's spectra of channel A. Where a pixel covers several, it shows the highest.
fn b_scan(stream: &Stream, title: &str, result: &[f32], line: usize) -> Chart {
    let (&[_, records, channels, bins], output) = (
        &stream.shape.axes[..],
        stream.settings.text(Key::SpectrumOutput),
    ) else {
        unreachable!("a spectrum has four axes")
    };
    let level = |record: usize, bin: usize| match (
        &*output,
        ((line * records + record) * channels) * bins + bin,
    ) {
        ("complex", at) => 20.0 * result[2 * at].hypot(result[2 * at + 1]).log10(),
        ("magnitude", at) => 20.0 * result[at].log10(),
        (_, at) => result[at],
    };
    let covered = |pixel: i32, pixels: i32, count: usize| {
        let edge = |pixel: i32| pixel as usize * count / pixels as usize;
        edge(pixel)..edge(pixel + 1).max(edge(pixel) + 1)
    };
    let pixel = |x: i32, y: i32| {
        let all = covered(x, PLOT.x, records)
            .flat_map(|record| covered(y, PLOT.y, bins).map(move |bin| (record, bin)));
        all.map(|(record, bin)| level(record, bin))
            .fold(-200.0, f32::max)
    };
    let mut sorted: Vec<f32> = (0..PLOT.x * PLOT.y)
        .map(|at| pixel(at % PLOT.x, at / PLOT.x))
        .collect();
    sorted.sort_by(f32::total_cmp);
    let (top, bottom) =
        range([sorted[sorted.len() / 4], sorted[sorted.len() * 999 / 1000]].into_iter());
    let first = stream.settings.int(Key::FirstBin) as f64;
    let mut chart = Chart::new(
        title,
        Axis("record".into(), 0.0, records as f64),
        Axis("bin".into(), first, first + bins as f64),
    );
    chart.shade(
        if output == "u8" {
            Axis("level".into(), 255.0, 0.0)
        } else {
            Axis("dB".into(), top, bottom)
        },
        pixel,
    );
    chart
}

impl Picture {
    /// Refuses now, rather than after the run, a path that cannot be written or that holds anything but a picture.
    pub fn new(path: &str) -> Result<Picture> {
        let (existed, mut start) = (std::fs::exists(path).unwrap_or(false), Vec::new());
        let file = std::fs::OpenOptions::new()
            .read(true)
            .append(true)
            .create(true)
            .open(path);
        file.and_then(|file| file.take(4).read_to_end(&mut start))
            .map_err(|cause| failed(path, format!("{cause}; check its folder")))?;
        if !existed {
            let _ = std::fs::remove_file(path);
        } else if !start.is_empty() && start != b"\x89PNG" {
            return Err(failed(path, "it exists and is no PNG; choose another name"));
        }
        Ok(Picture {
            path: path.into(),
            taken: None,
            latest: None,
            history: Vec::new(),
        })
    }

    /// Reads the buffer, if it is time to.
    pub fn see(&mut self, buffer: &Buffer) -> Result<()> {
        let (stream, arrival) = (&buffer.stream, buffer.delivery.arrival);
        let (levels, last) = (
            stream.settings.text(Key::Process) == "levels",
            Some(arrival.sequence + 1) == stream.length,
        );
        if !levels && !last && self.taken.is_some_and(|taken| taken.elapsed() < EVERY) {
            return Ok(());
        }
        let (mut valid, mut values) = (
            vec![0u32; stream.geometry.lines],
            vec![0f32; stream.shape.floats()],
        );
        buffer.read_valid(as_room(&mut valid))?;
        let Some(line) = valid.iter().position(|&flag| flag == 1) else {
            return Ok(());
        };
        let verdict = if values.is_empty() {
            let mut samples = vec![0i16; stream.geometry.samples()];
            let verdict = buffer.read_samples(as_room(&mut samples))?;
            values = samples[line * stream.geometry.line_samples()..]
                [..stream.geometry.record_samples()]
                .iter()
                .map(|&sample| sample.into())
                .collect();
            verdict
        } else {
            buffer.read_floats(as_room(&mut values))?
        };
        if verdict == Verdict::Intact {
            self.history.drain(
                ..if self.history.len() == LONGEST_HISTORY {
                    LONGEST_HISTORY / 2
                } else {
                    0
                },
            );
            self.history.extend(levels.then(|| values.clone()));
            (self.taken, self.latest) =
                (Some(Instant::now()), Some((values, arrival.sequence, line)));
        }
        Ok(())
    }

    pub fn save(&self, stream: &Stream) -> Result<()> {
        let (values, sequence, line) = self
            .latest
            .as_ref()
            .ok_or_else(|| failed(&self.path, "no sound buffer with a valid line came"))?;
        let (channels, width) = (stream.geometry.channels, stream.geometry.record_samples());
        let names = ["A", "B"].into_iter().take(channels).enumerate();
        let record = |title: String, record: &[f32]| {
            let of = |(channel, name): (usize, &str)| {
                (
                    name.into(),
                    record
                        .iter()
                        .skip(channel)
                        .step_by(channels)
                        .copied()
                        .collect(),
                )
            };
            traces(&title, "sample", &names.clone().map(of).collect::<Vec<_>>())
        };
        let chart = match &*stream.settings.text(Key::Process) {
            "spectrum" => b_scan(
                stream,
                &format!("Spectra of buffer {sequence}, line {line}, channel A"),
                values,
                *line,
            ),
            "average" if values.len() > width => record(
                format!("Mean record of buffer {sequence}, line {line}"),
                &values[line * width..][..width],
            ),
            "average" => record(format!("Mean record at buffer {sequence}"), values),
            "levels" => {
                let of = |(field, at): (&str, usize), (channel, name): (usize, &str)| {
                    (
                        format!("{name} {field}"),
                        self.history
                            .iter()
                            .map(|levels| levels[channel * levels.len() / channels + at])
                            .collect(),
                    )
                };
                let all = [("max", 1), ("rms", 3), ("mean", 2), ("min", 0)]
                    .into_iter()
                    .flat_map(|field| names.clone().map(move |name| (field, name)));
                traces(
                    &format!("Levels up to buffer {sequence}"),
                    "buffer taken",
                    &all.map(|(field, name)| of(field, name)).collect::<Vec<_>>(),
                )
            }
            _ => record(
                format!("First record of buffer {sequence}, line {line}"),
                values,
            ),
        };
        std::fs::write(
            &self.path,
            chart.png().map_err(|cause| failed(&self.path, cause))?,
        )
        .map_err(|cause| failed(&self.path, cause))
    }
}
