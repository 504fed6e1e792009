//! Chooses the radices of an FFT within one group, and how many threads and transforms the group has.

use super::butterflies::prime_factors;
use super::layout::{GroupSize, Pass, SharedLayout, passes};
use crate::device::KernelLimits;
use crate::pipeline::gpu::step_kernel::register_limit;

/// The most points that a thread transforms at once, and so the greatest prime factor of a length.
pub const GREATEST_RADIX: usize = 32;
/// The most points that a thread has in one pass.
const MOST_POINTS_PER_THREAD: usize = 40;
/// The number of points at which a thread's registers are used best.
const BEST_POINTS_PER_THREAD: f64 = 16.0;
/// The registers that a thread needs besides those for its points.
const OTHER_REGISTERS: usize = 24;
/// Moving a point through shared memory costs about as much as so many instructions.
const EXCHANGE_COST: f64 = 8.0;
/// The threads in a warp.
const WARP: usize = 32;
/// The size of a complex number.
const POINT_BYTES: usize = 8;
/// So many neighbouring complex numbers fill one line of the cache.
const POINTS_PER_CACHE_LINE: usize = 16;
/// A group has more threads than this only if one transform, or a run of neighbouring transforms, needs them.
const USUAL_MOST_THREADS: usize = 256;
/// Several groups with this much shared memory fit on a compute unit.
const USUAL_MOST_SHARED_BYTES: usize = 72 << 10;

/// What a group has to do.
#[derive(Clone, Copy, Debug)]
pub struct DesignRequest {
    /// The length of each transform.
    pub len: usize,
    /// Whether each transform is followed by a filter and a second transform.
    pub convolves: bool,
    /// Whether the same point of neighbouring transforms lies side by side in the input.
    pub reads_across: bool,
    /// Whether the same bin of neighbouring transforms lies side by side in the output.
    pub writes_across: bool,
    /// The shared memory that each transform needs at another time, which may be the same memory.
    pub other_shared_bytes: usize,
    /// What the device allows.
    pub limits: KernelLimits,
}

/// How a group does its transforms.
#[derive(Clone, Debug)]
pub struct Design {
    pub(super) len: usize,
    pub(super) passes: Vec<Pass>,
    pub(super) layout: SharedLayout,
    /// The threads and the transforms of a group.
    pub size: GroupSize,
    /// About how many instructions one transform takes.
    pub cost: f64,
}

/// Radices and a group's size that would work.
struct Candidate {
    radices: Vec<usize>,
    size: GroupSize,
    cost: f64,
}

impl Design {
    /// The cheapest design for `request`. There is none if the transform is too long for a group, or if its length
    /// has a prime factor above [`GREATEST_RADIX`].
    pub fn choose(request: DesignRequest) -> Option<Design> {
        let mut candidates = Vec::new();
        if request.len * POINT_BYTES <= request.limits.shared_bytes {
            for radices in factorisations(request.len, GREATEST_RADIX) {
                add_candidates(&mut candidates, request, radices);
            }
        }
        let best = candidates
            .into_iter()
            .min_by(|a, b| a.cost.total_cmp(&b.cost))?;
        let passes = passes(
            best.radices.len(),
            request.convolves,
            request.reads_across,
            request.writes_across,
        );
        // Padding may add an eighth, or a little more to a short transform.
        let room = request.limits.shared_bytes / POINT_BYTES / best.size.transforms;
        let longest_stride = room.min(request.len + request.len / 8 + POINTS_PER_CACHE_LINE);
        Some(Design {
            len: request.len,
            layout: SharedLayout::choose(&best.radices, &passes, best.size, longest_stride),
            passes,
            size: best.size,
            cost: best.cost * request.len as f64,
        })
    }

    pub(super) fn radix(&self, pass: &Pass) -> usize {
        self.layout.digits[pass.digit].0
    }

    /// How many butterflies each thread does in a `pass`. Some threads may have none in the last round.
    pub(super) fn rounds(&self, pass: &Pass) -> usize {
        (self.len / self.radix(pass)).div_ceil(self.size.threads_per_transform)
    }

    /// The points that each thread takes in the first pass.
    pub fn input_points(&self) -> usize {
        self.rounds(&self.passes[0]) * self.radix(&self.passes[0])
    }

    /// The registers that a thread needs for its greatest butterfly, and for all that is not a table.
    pub fn working_registers(&self) -> usize {
        // A butterfly with odd factors cannot work in place.
        let registers_of = |radix: usize| {
            if radix.is_power_of_two() {
                2 * radix
            } else {
                3 * radix + 8
            }
        };
        self.passes
            .iter()
            .map(|pass| registers_of(self.radix(pass)))
            .fold(0, usize::max)
            + OTHER_REGISTERS
    }

    /// The registers that a thread needs to keep all its twiddle factors.
    pub fn twiddle_registers(&self) -> usize {
        let mut registers = 0;
        for pass in &self.passes[1..] {
            let radix = self.radix(pass);
            let factors = if radix.is_power_of_two() {
                radix / 2
            } else {
                radix - 1
            };
            registers += 2 * factors * self.rounds(pass);
        }
        registers
    }

    /// The complex numbers of shared memory that the passes exchange their points through.
    pub fn exchanged_points(&self) -> usize {
        match self.passes.len() {
            1 => 0,
            _ => self.layout.transform_stride * self.size.transforms,
        }
    }
}

/// Every way to write `number` as a product of factors from `greatest` down to 2, each no greater than the one before.
fn factorisations(number: usize, greatest: usize) -> Vec<Vec<usize>> {
    let mut all = Vec::new();
    if number <= greatest {
        all.push(vec![number]);
    }
    for first in (2..=greatest.min(number / 2)).rev() {
        if number.is_multiple_of(first) {
            for rest in factorisations(number / first, first) {
                all.push([vec![first], rest].concat());
            }
        }
    }
    all
}

/// About how many instructions each point takes in a pass of this `radix`.
fn pass_cost(radix: usize) -> f64 {
    let of_factor = |factor: usize| {
        if factor == 2 {
            3.0
        } else {
            factor as f64 + 4.0
        }
    };
    EXCHANGE_COST + prime_factors(radix).into_iter().map(of_factor).sum::<f64>()
}

/// Adds a candidate for each sensible number of threads that can do these `radices`.
fn add_candidates(candidates: &mut Vec<Candidate>, request: DesignRequest, radices: Vec<usize>) {
    let len = request.len;
    let mut thread_counts = Vec::new();
    for &radix in &radices {
        for rounds in 1..=MOST_POINTS_PER_THREAD / radix {
            thread_counts.push((len / radix).div_ceil(rounds));
        }
    }
    thread_counts.sort_unstable();
    thread_counts.dedup();

    for threads in thread_counts {
        let points_in = |radix: usize| (len / radix).div_ceil(threads) * radix;
        let most_points = radices
            .iter()
            .map(|&radix| points_in(radix))
            .fold(0, usize::max);
        let Some((size, size_penalty)) = choose_size(request, threads, most_points) else {
            continue;
        };
        // Threads without a butterfly count as if they had one.
        let cost_of =
            |&radix: &usize| pass_cost(radix) * (points_in(radix) * threads) as f64 / len as f64;
        let register_penalty =
            1.0 + 0.1 * (most_points as f64 / BEST_POINTS_PER_THREAD).log2().abs();
        candidates.push(Candidate {
            cost: radices.iter().map(cost_of).sum::<f64>() * register_penalty * size_penalty,
            radices: radices.clone(),
            size,
        });
    }
}

/// The best size of a group in which each transform has so many `threads` with so many `points` each, if any size is
/// possible. It comes with the factor by which it is slower than an ideal size.
fn choose_size(request: DesignRequest, threads: usize, points: usize) -> Option<(GroupSize, f64)> {
    let limits = request.limits;
    let goes_across = request.reads_across || request.writes_across;
    let bytes_per_transform = (request.len * POINT_BYTES).max(request.other_shared_bytes);
    let mut best: Option<(GroupSize, f64)> = None;
    for transforms in 1..=USUAL_MOST_THREADS {
        let size = GroupSize {
            threads_per_transform: threads,
            transforms,
        };
        let bytes = transforms * bytes_per_transform;
        let is_possible = points <= MOST_POINTS_PER_THREAD
            && size.threads() <= limits.threads
            && bytes <= limits.shared_bytes
            && 3 * points + OTHER_REGISTERS <= register_limit(size.threads(), 1);
        if !is_possible {
            break;
        }
        if goes_across && !transforms.is_power_of_two() {
            continue;
        }
        let mut penalty = size.threads().next_multiple_of(WARP) as f64 / size.threads() as f64;
        // Smaller groups wait less at their barriers.
        penalty *=
            1.0 + 0.15 * size.threads().div_ceil(WARP) as f64 / (USUAL_MOST_THREADS / WARP) as f64;
        if goes_across && transforms < POINTS_PER_CACHE_LINE {
            penalty *= 1.0 + 2.0 / transforms as f64;
        }
        if bytes > USUAL_MOST_SHARED_BYTES {
            penalty *= 1.3;
        }
        if best.is_none_or(|(_, least)| penalty < least) {
            best = Some((size, penalty));
        }
    }
    best
}
