//! `BScan`: the spectra of one line, drawn as an image with a column for each record and a row for each bin.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub enum SpectrumOutput {
    Decibels,
    Magnitude,
    Complex,
    Display,
}

use super::axis::Axis;
use super::chart::{Chart, PLOT_HEIGHT, PLOT_WIDTH};

/// The level of a pixel whose bins are all lower, or NaN.
const FLOOR_DB: f32 = -200.0;

/// The spectra of channel A in one line of a buffer's result.
pub struct BScan<'a> {
    /// The whole buffer's result. A complex number takes two floats.
    result: &'a [f32],
    output: SpectrumOutput,
    line: usize,
    records: usize,
    channels: usize,
    bins: usize,
}

impl<'a> BScan<'a> {
    /// `axes` has the result's numbers of lines, records, channels and bins.
    pub fn new(
        result: &'a [f32],
        axes: &[usize],
        output: SpectrumOutput,
        line: usize,
    ) -> BScan<'a> {
        let &[_, records, channels, bins] = axes else {
            unreachable!("a spectrum has four axes")
        };
        BScan {
            result,
            output,
            line,
            records,
            channels,
            bins,
        }
    }

    /// Draws the B-scan, with its bins numbered from `first_bin`.
    pub fn draw(&self, title: &str, first_bin: usize) -> Chart {
        let mut pixels = Vec::new();
        for y in 0..PLOT_HEIGHT {
            for x in 0..PLOT_WIDTH {
                pixels.push(self.pixel_level(x, y));
            }
        }
        let scale = match self.output {
            SpectrumOutput::Display => Axis::new("level", 255.0, 0.0),
            _ => decibel_scale(&pixels),
        };

        let first_bin = first_bin as f64;
        let x_axis = Axis::new("record", 0.0, self.records as f64);
        let y_axis = Axis::new("bin", first_bin, first_bin + self.bins as f64);
        let mut chart = Chart::new(title, x_axis, y_axis);
        chart.draw_image(&pixels, scale);
        chart
    }

    /// The highest level among the records and bins that a pixel covers.
    fn pixel_level(&self, x: i32, y: i32) -> f32 {
        let mut highest = FLOOR_DB;
        for record in covered_by_pixel(x, PLOT_WIDTH, self.records) {
            for bin in covered_by_pixel(y, PLOT_HEIGHT, self.bins) {
                highest = highest.max(self.level(record, bin));
            }
        }
        highest
    }

    /// The level of one bin: from 0 to 255 with `spectrum_output=u8`, and otherwise in decibels.
    fn level(&self, record: usize, bin: usize) -> f32 {
        let spectrum = (self.line * self.records + record) * self.channels;
        let index = spectrum * self.bins + bin;
        match self.output {
            SpectrumOutput::Decibels | SpectrumOutput::Display => self.result[index],
            SpectrumOutput::Magnitude => decibels(self.result[index]),
            SpectrumOutput::Complex => {
                let real = self.result[2 * index];
                let imaginary = self.result[2 * index + 1];
                decibels(real.hypot(imaginary))
            }
        }
    }
}

fn decibels(magnitude: f32) -> f32 {
    20.0 * magnitude.log10()
}

/// The items that `pixel` covers when `items` are spread over `pixels`. A pixel covers at least one.
fn covered_by_pixel(pixel: i32, pixels: i32, items: usize) -> Range<usize> {
    let start = pixel as usize * items / pixels as usize;
    let end = (pixel + 1) as usize * items / pixels as usize;
    start..end.max(start + 1)
}

/// A scale on which the darkest quarter of the pixels is black, and the brightest thousandth is white.
fn decibel_scale(pixels: &[f32]) -> Axis {
    let mut sorted = pixels.to_vec();
    sorted.sort_by(f32::total_cmp);
    let black = sorted[sorted.len() / 4];
    let white = sorted[sorted.len() * 999 / 1000];
    Axis::spanning("dB", [black, white])
}
