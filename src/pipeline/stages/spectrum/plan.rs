//! Checks the settings of the spectrum, and gives the shape of its result.

use crate::error::{Result, bail};
use crate::pipeline::shape::{Element, Shape};
use crate::protocol::Geometry;
use crate::settings::{SpectrumOutput, SpectrumSettings};

/// What stays the same about a spectrum through every calibration.
#[derive(Clone, Copy, Debug)]
pub struct Transform {
    /// The length of the FFT, which is a power of two.
    pub fft_len: usize,
    /// The first bin of the result.
    pub first_bin: usize,
    /// The number of bins in the result.
    pub bins: usize,
    /// What is given of each bin.
    pub output: SpectrumOutput,
}

impl Transform {
    /// Chooses the bins that `settings` ask for from the first half of an FFT.
    pub fn new(settings: SpectrumSettings, fft_len: usize) -> Result<Transform> {
        let first_bin = settings.first_bin;
        let half = fft_len / 2;
        let remaining_bins = half.saturating_sub(first_bin).max(1);
        let bins = settings.bins.unwrap_or(remaining_bins);
        if first_bin + bins > half {
            bail!(
                Value,
                "{bins} bins from first_bin {first_bin} go beyond the {half} of fft_len {fft_len}; ask for fewer"
            );
        }
        Ok(Transform {
            fft_len,
            first_bin,
            bins,
            output: settings.output,
        })
    }

    /// The result has the bins of each channel of each record.
    pub fn shape(&self, geometry: Geometry) -> Shape {
        let element = match self.output {
            SpectrumOutput::Decibels | SpectrumOutput::Magnitude => Element::F32,
            SpectrumOutput::Complex => Element::Complex,
            SpectrumOutput::Display => Element::U8,
        };
        Shape {
            element,
            axes: vec![
                geometry.lines,
                geometry.records,
                geometry.channels,
                self.bins,
            ],
        }
    }
}
