//! Checks the settings of the spectrum, and gives the shape of its result.

use std::sync::Arc;

use crate::error::{Result, bail};
use crate::pipeline::arrays::{BIN, CHANNEL, Conversion, Element, RECORD, SAMPLE, Shape, Unit};
use crate::pipeline::calibration::{RecordFacts, Resampling, Tables};
use crate::pipeline::operation::{ComputedStage, PlannedStage, StageKind, StageRequest};
use crate::pipeline::stages::convert::decibels_to_byte;
use crate::protocol::KnownSamples;
use crate::settings::{Background, CalibrationSettings, Key, KindKeys, Settings};

/// The row of `spectrum` in the table of kinds.
pub const KIND: StageKind = StageKind {
    name: "spectrum",
    keys: KindKeys {
        keys: &[
            Key::Background,
            Key::BackgroundFile,
            Key::BackgroundValues,
            Key::BackgroundPoly,
            Key::BackgroundFormat,
            Key::BackgroundZero,
            Key::ResampleFile,
            Key::ResampleValues,
            Key::ResamplePoly,
            Key::ResampleFormat,
            Key::ResampleMeaning,
            Key::Interpolation,
            Key::Window,
            Key::WindowFile,
            Key::WindowValues,
            Key::WindowPoly,
            Key::WindowFormat,
            Key::DispersionFile,
            Key::DispersionValues,
            Key::DispersionPoly,
            Key::DispersionFormat,
            Key::CalibrationFormat,
            Key::FftLen,
            Key::SpectrumOutput,
            Key::FirstBin,
            Key::Bins,
            Key::DisplayMinDb,
            Key::DisplayMaxDb,
        ],
        takes_axes: false,
    },
    plan,
};

/// The complex bins of each record. The result has the input's other axes in their order, and then the bins.
#[derive(Clone, Debug)]
pub struct Spectrum {
    /// The position of the axis of samples in the input.
    pub sample_axis: usize,
    /// The calibration.
    pub tables: Arc<Tables>,
    /// The first bin of the result.
    pub first_bin: usize,
    /// The number of bins in the result.
    pub bins: usize,
}

fn plan(request: &mut StageRequest) -> Result<PlannedStage> {
    let input = &request.input.shape;
    let sample_axis = input.require_axis(SAMPLE)?;
    let record = RecordFacts {
        len: input.axes[sample_axis].len,
        channels: input
            .find_axis(CHANNEL)
            .map_or(1, |axis| input.axes[axis].len),
        samples: known_samples(request),
    };
    // The user has already been told of any doubt about a curve that has not changed.
    let curve_is_new = request
        .changes
        .is_none_or(CalibrationSettings::changes_curve);
    let keys = request.keys.values_mut();
    let mut calibration = CalibrationSettings::new(keys);
    let tables = Tables::new(&mut calibration, record, curve_is_new, request.warnings)?;
    if tables.background() == Background::Line {
        input.require_axis(RECORD)?;
    }

    let first_bin = keys.count(Key::FirstBin);
    let bins = count_bins(keys, tables.fft_len(), input.element)?;
    // No later calibration changes these, unless it says so.
    keys.set_key(Key::FftLen, tables.fft_len() as u64)?;
    keys.set_key(Key::Bins, bins as u64)?;

    let spectrum = Spectrum {
        sample_axis,
        tables: Arc::new(tables),
        first_bin,
        bins,
    };
    let shape = spectrum.shape(input)?;
    Ok(PlannedStage::Computed(ComputedStage {
        conversions: output_conversions(keys)?,
        ..ComputedStage::line_by_line(spectrum, shape)
    }))
}

/// What is known of the input's values. That is nothing, unless they are still in the source's codes.
fn known_samples(request: &StageRequest) -> KnownSamples {
    if request.input.shape.unit == Unit::Codes {
        request.stream.samples
    } else {
        KnownSamples::default()
    }
}

/// The number of bins that `keys` ask for. Real input has the first half of the FFT's bins, and complex input all.
fn count_bins(keys: &Settings, fft_len: usize, input: Element) -> Result<usize> {
    let available = match input {
        Element::Complex => fft_len,
        _ => fft_len / 2,
    };
    let first_bin = keys.count(Key::FirstBin);
    let bins = match keys.count(Key::Bins) {
        0 => available.saturating_sub(first_bin).max(1),
        given => given,
    };
    if first_bin + bins > available {
        bail!(
            Value,
            "{bins} bins from first_bin {first_bin} go beyond the {available} of fft_len {fft_len}; ask for fewer"
        );
    }
    Ok(bins)
}

fn output_conversions(keys: &Settings) -> Result<Vec<Conversion>> {
    // The display's range is checked for every output, since a later calibration may rely on it.
    let to_byte = decibels_to_byte(keys)?;
    Ok(match keys.text(Key::SpectrumOutput).as_str() {
        "complex" => Vec::new(),
        "magnitude" => vec![Conversion::Magnitude],
        "power" => vec![Conversion::Power],
        "u8" => vec![Conversion::Decibels, to_byte],
        _ => vec![Conversion::Decibels],
    })
}

impl Spectrum {
    fn shape(&self, input: &Shape) -> Result<Shape> {
        let mut shape = input.clone();
        shape.element = Element::Complex;
        let mut samples = shape.axes.remove(self.sample_axis);
        if self.tables.resampling() != Resampling::None {
            // The points no longer lie at even steps of time.
            samples.unit = Unit::None;
        }
        let mut bins = samples.of_fft(BIN, self.tables.fft_len());
        bins.start = self.first_bin as f64 * bins.step;
        bins.len = self.bins;
        shape.add_axis(bins)?;
        Ok(shape)
    }
}
