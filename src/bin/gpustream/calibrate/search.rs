//! Looks for a mirror in blocks of consecutive records.
//!
//! Nothing says how long the mirror stays at one depth, so blocks of several lengths are tried. Single records suit a
//! mirror that moves, and long blocks suit a weak one. Whatever all blocks have in common is a fixed pattern.

use std::rc::Rc;

use realfft::RealFftPlanner;
use rustfft::FftPlanner;

use super::background::Background;
use super::candidates::{Block, Candidate, SAME_DEPTH, SHARED_POWER, best_at_each_depth};
use super::fringe::Fringe;
use super::numbers::{least, median, spread_indices};
use super::records::{FileRecords, Record};
use super::ridge::Ridge;
use super::spectrogram::{FRAMES, Spectrogram};

const BLOCK_LENGTHS: [usize; 6] = [1, 4, 16, 64, 256, 1024];
/// The files share this many blocks of each length between them.
const MOST_BLOCKS: usize = 64;
/// At each depth, this many blocks of each length are tried before that depth is given up.
const ATTEMPTS: usize = 2;

pub struct Findings<'a> {
    /// One fringe for each depth, from the shallowest to the deepest.
    pub fringes: Vec<Fringe<'a>>,
    /// For each file, the numbers of the single records that were examined and had no mirror.
    pub blank_records: Vec<Vec<u64>>,
    /// The frequency of the strongest peak, whether or not it is a fixed pattern.
    pub strongest_frequency: Option<f64>,
}

pub fn search(files: &[FileRecords]) -> Findings<'_> {
    let mut real_planner = RealFftPlanner::new();
    let mut planner = FftPlanner::new();
    let mut candidates = Vec::new();
    let mut single_records = Vec::new();
    let mut strongest_frequency = None;
    let longest_file = files.iter().map(|file| file.kept.len()).max().unwrap_or(0);

    for length in BLOCK_LENGTHS {
        if longest_file <= length / 4 {
            break;
        }
        let blocks = make_blocks(files, length, &mut real_planner);
        let ridges = find_ridges(&blocks);
        strongest_frequency = find_any_peak(&blocks[0].spectrogram).or(strongest_frequency);
        candidates.extend(measure_ridges(ridges, &blocks, &mut planner));
        if length == 1 {
            single_records = blocks;
        }
    }

    let mut blank_records = vec![Vec::new(); files.len()];
    for block in single_records {
        let is_in_block =
            |candidate: &Candidate| candidate.ridge.share_in(&block.spectrogram) >= SHARED_POWER;
        if !candidates.iter().any(is_in_block) {
            blank_records[block.file].push(block.records[0].number);
        }
    }
    Findings {
        fringes: best_at_each_depth(candidates, &mut planner),
        blank_records,
        strongest_frequency,
    }
}

/// Blocks of about this `length`, spread evenly over each file.
fn make_blocks<'a>(
    files: &'a [FileRecords],
    length: usize,
    planner: &mut RealFftPlanner<f64>,
) -> Vec<Rc<Block<'a>>> {
    let share = (MOST_BLOCKS / files.len()).max(1);
    let mut blocks = Vec::new();
    for (file, FileRecords { kept, .. }) in files.iter().enumerate() {
        let count = kept.len().div_ceil(length);
        for index in spread_indices(count, share) {
            let records = &kept[index * kept.len() / count..(index + 1) * kept.len() / count];
            let spectrogram = Spectrogram::new(records, planner);
            blocks.push(Rc::new(Block {
                file,
                records,
                spectrogram,
            }));
        }
    }
    blocks
}

/// For each frame and bin, the value that `choose` picks from the powers of all blocks.
fn common_power(blocks: &[Rc<Block>], choose: impl Fn(Vec<f64>) -> f64) -> Vec<Vec<f64>> {
    let bins = blocks[0].spectrogram.powers[0].len();
    let mut common = vec![Vec::new(); FRAMES];
    for (frame, of_frame) in common.iter_mut().enumerate() {
        for bin in 0..bins {
            let powers = blocks
                .iter()
                .map(|block| block.spectrogram.powers[frame][bin]);
            of_frame.push(choose(powers.collect()));
        }
    }
    common
}

/// The ridges of all blocks, each with its block, from the strongest to the weakest.
fn find_ridges<'a>(blocks: &[Rc<Block<'a>>]) -> Vec<(Rc<Block<'a>>, Ridge)> {
    // The least power misses a fixed pattern if one block is dark. The median hides a depth that most blocks have.
    let commons = [
        common_power(blocks, |powers| least(&powers)),
        common_power(blocks, median),
    ];
    let mut ridges = Vec::new();
    for block in blocks {
        for common in &commons {
            if let Some(ridge) = Ridge::find(&block.spectrogram, common) {
                ridges.push((block.clone(), ridge));
            }
        }
    }
    ridges.sort_by(|(_, one), (_, other)| other.strength().total_cmp(&one.strength()));
    ridges
}

/// The frequency of a peak that stands well above the noise, and above the lower frequencies next to it.
fn find_any_peak(spectrogram: &Spectrogram) -> Option<f64> {
    const NEIGHBOUR_BINS: usize = 8;
    let mut from_lower_bins = spectrogram.powers.clone();
    for (frame, powers) in spectrogram.powers.iter().enumerate() {
        for bin in 1..powers.len() {
            let lower = least(&powers[bin.saturating_sub(NEIGHBOUR_BINS)..bin]);
            from_lower_bins[frame][bin] = lower + spectrogram.noise[frame];
        }
    }
    let ridge = Ridge::find(spectrogram, &from_lower_bins)?;
    (ridge.points.len() >= FRAMES / 3).then(|| ridge.frequency())
}

fn measure_ridges<'a>(
    ridges: Vec<(Rc<Block<'a>>, Ridge)>,
    blocks: &[Rc<Block<'a>>],
    planner: &mut FftPlanner<f64>,
) -> Vec<Candidate<'a>> {
    let mut candidates: Vec<Candidate> = Vec::new();
    let mut tried: Vec<f64> = Vec::new();
    for (block, ridge) in ridges {
        let frequency = ridge.frequency();
        let is_near = |other: f64| (other - frequency).abs() < SAME_DEPTH;
        let attempts = tried.iter().filter(|&&other| is_near(other)).count();
        let is_found = candidates
            .iter()
            .any(|found| is_near(found.ridge.frequency()));
        if is_found || attempts >= ATTEMPTS {
            continue;
        }
        tried.push(frequency);
        let Some(background) = background(&block, &ridge, blocks) else {
            continue;
        };
        if let Some(fringe) =
            Fringe::measure(block.file, block.records, &ridge, &background, planner)
        {
            candidates.push(Candidate {
                fringe,
                block,
                ridge,
                background,
            });
        }
    }
    candidates
}

/// The background of `block`, from the blocks that do not have its `ridge`. If all have it, it is a fixed pattern.
fn background(block: &Block, ridge: &Ridge, blocks: &[Rc<Block>]) -> Option<Background> {
    let mut others: Vec<&Record> = Vec::new();
    for other in blocks {
        if ridge.share_in(&other.spectrogram) < SHARED_POWER {
            others.extend(other.records);
        }
    }
    (!others.is_empty()).then(|| Background::new(block.records, &others))
}
