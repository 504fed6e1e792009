//! `Peak`: a mirror's height and width in the library's own spectrum.

use std::sync::Arc;

use gpustream::internal::{
    Buffer, BufferArray, Deadline, Error, Kind, Outcome, Pusher, ReaderId, Result, Samples,
    Settings, Stream, Value, as_room, open_stream,
};

use super::curves::Curves;
use super::fringe::Fringe;
use super::numbers::{index_of_greatest, median, spread_indices};
use super::records::Record;

/// At most this many records are averaged for one peak.
const MOST_AVERAGED: usize = 64;
/// A peak is looked for this far beyond the frequencies that its fringe has.
const FREQUENCY_MARGIN: f64 = 4.0;
/// The width is measured at half the amplitude, which is this many decibels below the top.
const HALF_AMPLITUDE_DB: f64 = 6.02;
/// A peak is compared with its surroundings up to this many cycles in a record to either side.
const SURROUNDINGS: f64 = 16.0;
/// A peak that is alone has this fraction of the power of those surroundings.
const LEAST_OWN_POWER: f64 = 0.8;
/// Noise could be taken for other reflectors next to a peak that is less than this far above it.
const LEAST_JUDGED_DB: f64 = 30.0;

pub struct Peak {
    pub bin: usize,
    pub height_db: f64,
    /// The full width at half the amplitude, in bins.
    pub width: f64,
    /// The bin at which `levels_db` begins.
    pub first_bin: usize,
    /// The spectrum around the peak.
    pub levels_db: Vec<f64>,
    /// Whether there are other reflectors close to the peak, as in a scattering sample.
    pub is_crowded: bool,
}

/// Measures the peak of each fringe, with `curves` applied. `settings` has the spectrum's other keys.
pub fn measure(
    fringes: &[&Fringe],
    curves: &Curves,
    settings: &Settings,
    fft_len: usize,
) -> Result<Vec<Peak>> {
    let record_len = curves.resample.len();
    let mut settings = settings.clone();
    let fixed = [
        ("source", "external"),
        ("device", "host"),
        ("host_threads", "1"),
        ("nof_rec_line", "1"),
        ("nof_lines_buf", "1"),
        ("process", "spectrum"),
        ("background", "mean"),
        ("spectrum_output", "power"),
    ];
    for (key, value) in fixed {
        settings.set(key, value)?;
    }
    settings.set("record_len", record_len.to_string().as_str())?;
    settings.set("fft_len", fft_len.to_string().as_str())?;
    settings.set(
        "resample_values",
        Value::Array(curves.resample.clone().into()),
    )?;
    settings.set(
        "dispersion_values",
        Value::Array(curves.dispersion.clone().into()),
    )?;

    let stream = open_stream(settings)?;
    stream.start()?;
    let bins_per_cycle = fft_len as f64 / (record_len - 1) as f64;
    let mut peaks = Vec::new();
    for fringe in fringes {
        let levels_db = mean_spectrum(&stream, fringe.shown, fft_len / 2)?;
        let (lowest, highest) = curves.frequency_range(fringe);
        let bin = |frequency: f64| ((frequency * bins_per_cycle) as usize).min(levels_db.len() - 1);
        let first_bin = bin((lowest - FREQUENCY_MARGIN).max(FREQUENCY_MARGIN));
        let last_bin = bin(highest + FREQUENCY_MARGIN).max(first_bin);
        let mut peak = describe_peak(&levels_db[first_bin..=last_bin], first_bin);
        peak.is_crowded = is_crowded(&peak, &levels_db, bins_per_cycle);
        peaks.push(peak);
    }
    stream.close()?;
    Ok(peaks)
}

/// The mean power of some of the `records` in each of so many `bins`, in decibels.
fn mean_spectrum(stream: &Arc<Stream>, records: &[Record], bins: usize) -> Result<Vec<f64>> {
    let chosen = spread_indices(records.len(), MOST_AVERAGED);
    let mut powers = vec![0f32; bins];
    let mut means = vec![0.0; bins];
    for &index in &chosen {
        let samples = Samples::Interleaved(&records[index].samples);
        Pusher::new(stream)?.push(samples, Deadline::NEVER, &mut 0)?;
        let Outcome::Got(buffer) = Buffer::acquire(stream, ReaderId::OWN, Deadline::NEVER)? else {
            return Err(Error {
                kind: Kind::Internal,
                text: "the stream that measures the peaks ended early; please report it".into(),
            });
        };
        buffer.read_floats(BufferArray::Result(0), as_room(&mut powers))?;
        buffer.release()?;
        for (mean, &power) in means.iter_mut().zip(&powers) {
            *mean += f64::from(power) / chosen.len() as f64;
        }
    }
    Ok(means
        .into_iter()
        .map(|power| 10.0 * power.log10())
        .collect())
}

fn describe_peak(levels_db: &[f64], first_bin: usize) -> Peak {
    let top = index_of_greatest(levels_db);
    let half_db = levels_db[top] - HALF_AMPLITUDE_DB;
    let first = levels_db
        .iter()
        .position(|&level| level >= half_db)
        .unwrap_or(top);
    let last = levels_db
        .iter()
        .rposition(|&level| level >= half_db)
        .unwrap_or(top);
    // This is how far the peak reaches from a bin that is inside it towards its neighbour outside.
    let overhang = |inside: usize, outside: usize| {
        (levels_db[inside] - half_db) / (levels_db[inside] - levels_db[outside])
    };
    let mut width = (last - first) as f64;
    if first > 0 {
        width += overhang(first, first - 1);
    }
    if last + 1 < levels_db.len() {
        width += overhang(last, last + 1);
    }
    Peak {
        bin: first_bin + top,
        height_db: levels_db[top],
        width,
        first_bin,
        levels_db: levels_db.to_vec(),
        is_crowded: false,
    }
}

/// Whether much of the power around `peak`, in a whole spectrum with these `levels_db`, is not its own.
fn is_crowded(peak: &Peak, levels_db: &[f64], bins_per_cycle: f64) -> bool {
    let noise_db = median(levels_db.to_vec());
    if peak.height_db - noise_db < LEAST_JUDGED_DB {
        return false;
    }
    let power_within = |reach: f64| -> f64 {
        let first = peak.bin.saturating_sub(reach as usize);
        let last = (peak.bin + reach as usize).min(levels_db.len() - 1);
        levels_db[first..=last]
            .iter()
            .map(|level_db| 10f64.powf(level_db / 10.0))
            .sum()
    };
    power_within(peak.width.ceil()) < LEAST_OWN_POWER * power_within(SURROUNDINGS * bins_per_cycle)
}
