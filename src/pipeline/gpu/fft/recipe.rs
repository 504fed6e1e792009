//! Decides how a transform of any length is computed, and makes the tables for that.
//!
//! A length whose prime factors are all small is transformed as it is. Any other becomes a convolution, by Bluestein's
//! method: with c(n) = exp(-πi n² / N), bin k is c(k) times the sum of x(n) c(n) × conj(c(k - n)). That convolution
//! needs only as many points as there are inputs and wanted bins together.

use std::f64::consts::PI;
use std::ops::Range;

use rustfft::FftPlanner;
use rustfft::num_complex::Complex64;

use super::butterflies::prime_factors;
use super::design::{Design, DesignRequest, GREATEST_RADIX};
use crate::codegen::{Complex, Item, Value};
use crate::device::KernelLimits;
use crate::error::Result;
use crate::os::filled;
use crate::pipeline::gpu::program::{GpuProgram, OwnId};
use crate::pipeline::gpu::step_kernel::StepKernel;

/// The length of a convolution is a power of two times one of these.
const ODD_FACTORS: [usize; 7] = [1, 3, 5, 7, 9, 15, 25];
/// The cost of each point of a convolution that needs several kernels. It is more than twice that of any other.
const LONG_COST_PER_POINT: usize = 500;

/// A forward FFT without scaling, of weighted points that are padded with zeros.
pub struct Transform<'a> {
    /// The length of the FFT.
    pub fft_len: usize,
    /// The number of points before the padding.
    pub points: usize,
    /// Gives the factor of each of those points. With `None`, every factor is 1.
    pub weight: Option<&'a dyn Fn(usize) -> Complex64>,
    /// The first bin that is wanted.
    pub first_bin: usize,
    /// The number of bins that are wanted.
    pub bins: usize,
    /// Whether the phases of the bins are wanted, and not only their magnitudes.
    pub needs_phase: bool,
}

/// How a transform is computed.
pub struct Recipe {
    /// The length of the FFTs that are really done.
    pub len: usize,
    points: usize,
    /// The factor of each point, and then one 0 for all of the padding.
    weights: Option<OwnId>,
    /// The index of the first wanted bin among those that come out.
    first_bin: usize,
    bins: usize,
    /// For a convolution, the FFT of its filter, divided by its length.
    filter: Option<Vec<Complex64>>,
    /// For a convolution whose phases are wanted, the factor of each wanted bin.
    bin_factors: Option<OwnId>,
    /// Whether the second transform of a convolution must be conjugated, which makes it an inverse.
    conjugates: bool,
}

/// A complex number as it lies in a table.
pub fn to_words(number: Complex64) -> [u32; 2] {
    [(number.re as f32).to_bits(), (number.im as f32).to_bits()]
}

impl Recipe {
    /// The recipe for `transform`. Its tables are added to `program`.
    pub fn new(program: &GpuProgram, transform: &Transform) -> Result<Recipe> {
        let convolves = has_large_factor(transform.fft_len);
        let mut recipe = Recipe {
            len: transform.fft_len,
            points: transform.points,
            weights: None,
            first_bin: transform.first_bin,
            bins: transform.bins,
            filter: None,
            bin_factors: None,
            conjugates: convolves && transform.needs_phase,
        };
        if convolves || transform.weight.is_some() || transform.points < transform.fft_len {
            let weight_of = |point: usize| {
                let weight = transform
                    .weight
                    .map_or(Complex64::ONE, |weight| weight(point));
                if convolves {
                    weight * chirp(point as i64, transform.fft_len)
                } else {
                    weight
                }
            };
            let weights = (0..transform.points)
                .map(weight_of)
                .chain([Complex64::ZERO]);
            recipe.weights = Some(program.add_table(weights.flat_map(to_words)));
        }
        if convolves {
            recipe.len = convolution_len(transform.points + transform.bins - 1, program.limits());
            recipe.first_bin = 0;
            recipe.filter = Some(filter_bins(transform, recipe.len)?);
            if transform.needs_phase {
                let factor_of = |bin: usize| {
                    to_words(chirp((transform.first_bin + bin) as i64, transform.fft_len))
                };
                recipe.bin_factors =
                    Some(program.add_table((0..transform.bins).flat_map(factor_of)));
            }
        }
        Ok(recipe)
    }

    /// The recipe for a circular convolution with `taps`, which has a point for each tap. Its bins are the elements at
    /// these `outputs`.
    pub fn of_convolution(
        program: &GpuProgram,
        taps: &[Complex64],
        outputs: Range<usize>,
    ) -> Result<Recipe> {
        let points = taps.len();
        let mut len = points;
        let mut weights = None;
        if has_large_factor(points) {
            // A longer convolution of the padded points gives the same, if the taps repeat for the negative lags.
            len = convolution_len(2 * points - 1, program.limits());
            let factors = std::iter::repeat_n(Complex64::ONE, points).chain([Complex64::ZERO]);
            weights = Some(program.add_table(factors.flat_map(to_words)));
        }
        let last_lag = points as i64 - 1;
        let tap_at = |lag: i64| taps[lag.rem_euclid(points as i64) as usize];
        Ok(Recipe {
            len,
            points,
            weights,
            first_bin: outputs.start,
            bins: outputs.len(),
            filter: Some(bins_of_taps(-last_lag..last_lag + 1, tap_at, len)?),
            bin_factors: None,
            conjugates: true,
        })
    }

    /// Whether each transform is followed by a filter and a second transform.
    pub fn convolves(&self) -> bool {
        self.filter.is_some()
    }

    /// Multiplies the weights by `factor`, for a kernel whose points are too large by its inverse.
    pub fn scale_weights(&self, program: &GpuProgram, factor: f64) {
        program.scale_table(self.weights.expect("the transform has weights"), factor);
    }

    /// Adds the table of a convolution's filter to `program`. Its entry i is that of the bin `bin_at(i)`.
    pub fn add_filter(
        &self,
        program: &GpuProgram,
        bin_at: impl Fn(usize) -> usize,
    ) -> Option<OwnId> {
        let filter = self.filter.as_ref()?;
        Some(program.add_table((0..self.len).flat_map(|entry| to_words(filter[bin_at(entry)]))))
    }

    /// The index of the input's point that stands at `index` of the transform. In the padding it is that of the last
    /// point, or `None` if all threads are in the padding.
    pub fn input_index<'k>(&self, index: Value<'k>) -> Option<Value<'k>> {
        (!index.is_below(self.points).is_known_false()).then(|| index.clamp_below(self.points))
    }

    /// The point at `index` of the transform, from the input's point at its [`input_index`](Self::input_index). With
    /// `keeps`, a kernel that takes items in turn has its weights in registers.
    pub fn weigh<'k>(
        &self,
        kernel: &'k StepKernel<'k>,
        index: Value<'k>,
        point: Option<Complex<'k>>,
        keeps: bool,
    ) -> Complex<'k> {
        let Some(point) = point else {
            return Complex::real(kernel.float(0.0));
        };
        let Some(weights) = self.weights else {
            return point;
        };
        let table = kernel
            .read_own(weights, Item::Complex)
            .kept_in_registers(keeps);
        point * table.load(index.clamp_below(self.points + 1)).complex()
    }

    /// A bin of a convolution's first transform, times the entry at `index` of its `filter`. The result is conjugated,
    /// so that a second forward transform gives the conjugate of the inverse.
    pub fn filter<'k>(
        kernel: &'k StepKernel<'k>,
        filter: Option<OwnId>,
        index: Value<'k>,
        bin: Complex<'k>,
    ) -> Complex<'k> {
        let filter = filter.expect("only a convolution filters");
        (bin * kernel.read_own(filter, Item::Complex).load(index).complex()).conjugate()
    }

    /// If the `value` that comes out at `index` is a wanted bin, this calls `store` with its position among those.
    pub fn finish_bin<'k>(
        &self,
        kernel: &'k StepKernel<'k>,
        index: Value<'k>,
        value: Complex<'k>,
        store: impl FnOnce(Value<'k>, Complex<'k>),
    ) {
        let is_wanted = index
            .is_at_least(self.first_bin)
            .and(index.is_below(self.first_bin + self.bins));
        kernel.when(is_wanted, || {
            let bin = index - self.first_bin;
            let mut value = value;
            if self.conjugates {
                value = value.conjugate();
            }
            if let Some(factors) = self.bin_factors {
                value = value * kernel.read_own(factors, Item::Complex).load(bin).complex();
            }
            store(bin, value);
        });
    }
}

/// exp(-πi `index`² / `fft_len`).
fn chirp(index: i64, fft_len: usize) -> Complex64 {
    let half_turns = (index * index) % (2 * fft_len as i64);
    Complex64::cis(-PI * half_turns as f64 / fft_len as f64)
}

/// Whether `len` has a prime factor that is too large for one pass.
fn has_large_factor(len: usize) -> bool {
    prime_factors(len)
        .last()
        .is_some_and(|&greatest| greatest > GREATEST_RADIX)
}

/// The convenient lengths from `least` up to twice that.
pub fn convenient_lengths(least: usize) -> [usize; ODD_FACTORS.len()] {
    ODD_FACTORS.map(|odd| odd * least.div_ceil(odd).next_power_of_two())
}

/// About how many instructions a convolution of `len` points takes.
pub fn convolution_cost(len: usize, limits: KernelLimits) -> usize {
    let design = Design::choose(DesignRequest {
        len,
        convolves: true,
        reads_across: false,
        writes_across: false,
        other_shared_bytes: 0,
        limits,
    });
    design.map_or(len * LONG_COST_PER_POINT, |design| design.cost as usize)
}

/// The cheapest length of `least` or more.
fn convolution_len(least: usize, limits: KernelLimits) -> usize {
    let lengths = convenient_lengths(least).into_iter();
    lengths
        .min_by_key(|&len| convolution_cost(len, limits))
        .unwrap_or(least)
}

/// The filter of Bluestein's convolution of `len` points.
fn filter_bins(transform: &Transform, len: usize) -> Result<Vec<Complex64>> {
    let lags = 1 - transform.points as i64..transform.bins as i64;
    let tap_at = |lag: i64| chirp(lag + transform.first_bin as i64, transform.fft_len).conj();
    bins_of_taps(lags, tap_at, len)
}

/// The FFT of `len` points of a filter that has a tap at each of these `lags`, divided by `len`.
fn bins_of_taps(
    lags: Range<i64>,
    tap_at: impl Fn(i64) -> Complex64,
    len: usize,
) -> Result<Vec<Complex64>> {
    let mut filter = filled(Complex64::ZERO, len)?;
    for lag in lags {
        filter[lag.rem_euclid(len as i64) as usize] = tap_at(lag) / len as f64;
    }
    FftPlanner::new().plan_fft_forward(len).process(&mut filter);
    Ok(filter)
}
