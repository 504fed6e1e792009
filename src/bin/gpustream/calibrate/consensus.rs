//! Finds the model that explains the most depths, and says how each depth relates to it.
//!
//! Any two depths give a model. It is the right one if the other depths agree with it.

use super::fringe::Fringe;
use super::model::{Model, Side};
use super::numbers::spread_indices;

/// Two mirrors give a model only if their frequencies differ by this much.
pub const LEAST_SEPARATION: f64 = 16.0;
/// Pairs are made from at most this many depths.
const MOST_PAIRED_DEPTHS: usize = 7;
/// A mirror agrees with a model if it reaches this fraction of its ideal height.
const LEAST_AGREEMENT: f64 = 0.8;
const REFITS: usize = 2;

/// How a mirror relates to a model.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Used(Side),
    /// The mirror agrees only if it is beyond the Nyquist frequency.
    Aliased,
    Disagrees,
}

pub struct Consensus {
    pub model: Model,
    /// The role of each fringe.
    pub roles: Vec<Role>,
}

/// Returns `None` if no model explains at least half of the `fringes`.
///
/// Two depths alone fit equally well on one side of zero delay and on both, so `both_sides` says which to prefer.
pub fn find(fringes: &[Fringe], record_len: usize, both_sides: bool) -> Option<Consensus> {
    let mut model = best_pair_model(fringes, record_len, both_sides)?;
    let mut roles = Vec::new();
    for _ in 0..REFITS {
        roles = fringes
            .iter()
            .map(|fringe| judge(&model, fringe, record_len).0)
            .collect();
        correct_the_usual_side(&mut roles, fringes);
        let used = used_mirrors(fringes, &roles);
        if used.len() < 2 {
            return None;
        }
        model = Model::fit(&used);
    }
    let disagreeing = roles
        .iter()
        .filter(|&&role| role == Role::Disagrees)
        .count();
    (2 * disagreeing <= fringes.len()).then_some(Consensus { model, roles })
}

/// The fringes that the model is fitted to, each with its side.
pub fn used_mirrors<'a>(fringes: &'a [Fringe<'a>], roles: &[Role]) -> Vec<(&'a Fringe<'a>, Side)> {
    let mut used = Vec::new();
    for (fringe, role) in fringes.iter().zip(roles) {
        if let Role::Used(side) = role {
            used.push((fringe, *side));
        }
    }
    used
}

fn best_pair_model(fringes: &[Fringe], record_len: usize, both_sides: bool) -> Option<Model> {
    /// A pair on the preferred sides gains this many votes. One more mirror that agrees outweighs it.
    const PREFERENCE: f64 = 0.25;
    let preferred_side = if both_sides {
        Side::Other
    } else {
        Side::Corrected
    };
    let paired = spread_indices(fringes.len(), MOST_PAIRED_DEPTHS);
    let mut best_model = None;
    let mut most_votes = 0.0;
    for &first in &paired {
        for &second in &paired {
            let shallow = &fringes[first];
            let deep = &fringes[second];
            if deep.frequency - shallow.frequency < LEAST_SEPARATION {
                continue;
            }
            for side in [Side::Corrected, Side::Other] {
                let model = Model::fit(&[(shallow, Side::Corrected), (deep, side)]);
                if !model.is_monotonic_over(deep) {
                    continue;
                }
                let mut votes: f64 = fringes
                    .iter()
                    .map(|fringe| judge(&model, fringe, record_len).1)
                    .sum();
                if side == preferred_side {
                    votes += PREFERENCE;
                }
                if votes > most_votes {
                    most_votes = votes;
                    best_model = Some(model);
                }
            }
        }
    }
    best_model
}

/// The role that explains `fringe` best, and the fringe's vote for the `model`, which is about 1 if it agrees fully.
fn judge(model: &Model, fringe: &Fringe, record_len: usize) -> (Role, f64) {
    let sampling_frequency = (record_len - 1) as f64;
    // Noise can make a weak mirror fit the other side a little better, so that side must win by more.
    let other_side_plausibility = 0.95 - 20.0 / fringe.strength();
    // The last number favours the simpler explanation, where two fit equally well.
    let explanations = [
        (Role::Used(Side::Corrected), Side::Corrected, 0.0, 1.0),
        (
            Role::Used(Side::Other),
            Side::Other,
            0.0,
            other_side_plausibility,
        ),
        (Role::Aliased, Side::Other, sampling_frequency, 0.6),
        (Role::Aliased, Side::Corrected, sampling_frequency, 0.5),
    ];
    // Among models with as many mirrors, the one with the stronger mirrors wins.
    let strength_factor = 1.0 + 0.01 * fringe.strength().log10();
    let mut best_role = Role::Disagrees;
    let mut best_vote = 0.0;
    for (role, side, sampling_frequency, plausibility) in explanations {
        let agreement = model.agreement(fringe, side, sampling_frequency);
        let vote = plausibility * strength_factor * agreement.powi(4);
        if agreement >= LEAST_AGREEMENT && vote > best_vote {
            best_role = role;
            best_vote = vote;
        }
    }
    (best_role, best_vote)
}

/// Makes the side with more depths the corrected one. If both have as many, it is the side of the earliest record.
fn correct_the_usual_side(roles: &mut [Role], fringes: &[Fringe]) {
    let used = used_mirrors(fringes, roles);
    let balance: f64 = used.iter().map(|(_, side)| side.sign()).sum();
    let earliest = used
        .iter()
        .min_by_key(|(fringe, _)| (fringe.file, fringe.shown[0].number));
    let earliest_is_other = earliest.is_some_and(|(_, side)| *side == Side::Other);
    if balance < 0.0 || (balance == 0.0 && earliest_is_other) {
        for role in roles {
            if let Role::Used(side) = role {
                *side = side.opposite();
            }
        }
    }
}
