//! Chooses one fringe for each depth, from all the fringes that were measured.

use std::rc::Rc;

use rustfft::FftPlanner;

use super::background::Background;
use super::baseband::Baseband;
use super::fringe::Fringe;
use super::numbers::significance;
use super::records::Record;
use super::ridge::Ridge;
use super::spectrogram::Spectrogram;

/// Two mirrors whose frequencies differ by less than this are at the same depth.
pub const SAME_DEPTH: f64 = 3.0;
/// A block has another block's mirror if it has this fraction of that mirror's power.
pub const SHARED_POWER: f64 = 0.3;
/// A fringe of this strength is exact enough. Beyond it a shorter block is better, as it is less likely to mix depths.
const AMPLE_STRENGTH: f64 = 1e4;
/// A mirror whose phase is known already is seen in other records if it has this significance there.
const LEAST_KNOWN_SIGNIFICANCE: f64 = 10.0;

/// Consecutive records of one file.
pub struct Block<'a> {
    pub file: usize,
    pub records: &'a [Record],
    pub spectrogram: Spectrogram,
}

/// A fringe, with what it was measured from.
pub struct Candidate<'a> {
    pub fringe: Fringe<'a>,
    pub block: Rc<Block<'a>>,
    pub ridge: Ridge,
    pub background: Background,
}

impl Candidate<'_> {
    /// A rank that is higher for a better candidate.
    fn rank(&self) -> (u64, i64, u64) {
        let strength = self.fringe.strength();
        let shortness = -(self.block.records.len() as i64);
        (
            strength.min(AMPLE_STRENGTH) as u64,
            shortness,
            strength as u64,
        )
    }

    /// Whether the spectrogram of `other` has this candidate's ridge.
    fn has_ridge_in(&self, other: &Candidate) -> bool {
        self.ridge.share_in(&other.block.spectrogram) >= SHARED_POWER
    }

    /// Whether the records of `other` have this candidate's mirror. It tells closer depths apart than a ridge does.
    fn has_mirror_in(&self, other: &Candidate, planner: &mut FftPlanner<f64>) -> bool {
        let baseband =
            |records| Baseband::new(records, &self.background.samples, &self.fringe.smooth_phase);
        let own_power = baseband(self.fringe.shown).peak_power(planner);
        let of_other = baseband(other.fringe.shown);
        let power = of_other.peak_power(planner);
        let noise = of_other.noise(planner);
        let is_significant =
            significance(power / noise, other.fringe.shown.len()) >= LEAST_KNOWN_SIGNIFICANCE;
        is_significant && power - noise >= SHARED_POWER * (own_power - noise)
    }
}

/// The best fringe at each depth, from the shallowest to the deepest.
pub fn best_at_each_depth<'a>(
    mut candidates: Vec<Candidate<'a>>,
    planner: &mut FftPlanner<f64>,
) -> Vec<Fringe<'a>> {
    candidates.sort_by_key(Candidate::rank);
    candidates.reverse();

    // A peak that every candidate's block has is a fixed pattern, or else the files have one depth only.
    let is_everywhere = |one: &Candidate| candidates.iter().all(|other| one.has_ridge_in(other));
    let mut is_fixed: Vec<bool> = candidates.iter().map(is_everywhere).collect();
    if !is_fixed.is_empty() && !is_fixed.contains(&false) {
        is_fixed[0] = false;
    }

    let mut best: Vec<Candidate> = Vec::new();
    for (candidate, is_fixed) in candidates.into_iter().zip(is_fixed) {
        // Records that have a better candidate's mirror can add only a harmonic of it, or a worse estimate.
        let is_repeated_by = |better: &Candidate| {
            let distance = (better.fringe.frequency - candidate.fringe.frequency).abs();
            distance < SAME_DEPTH
                || (better.has_ridge_in(&candidate) && better.has_mirror_in(&candidate, planner))
        };
        if !is_fixed && !best.iter().any(is_repeated_by) {
            best.push(candidate);
        }
    }
    let mut fringes: Vec<Fringe> = best.into_iter().map(|candidate| candidate.fringe).collect();
    fringes.sort_by(|one, other| one.frequency.total_cmp(&other.frequency));
    fringes
}
