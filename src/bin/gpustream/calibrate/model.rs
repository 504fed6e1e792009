//! `Model`: the wavenumber and the dispersion along the record, fitted to the phases of mirrors at several depths.

use std::f64::consts::PI;

use num_complex::Complex64;

use super::baseband::{NODES, node_positions};
use super::fringe::Fringe;
use super::least_squares::LeastSquares;
use super::numbers::fit_line;
use super::polynomial::{Polynomial, TERMS, decaying_sizes, term_values};

/// The terms from degree 2 on are fitted. A constant or a straight line changes no peak's shape.
const CURVED_TERMS: usize = TERMS - 2;
/// The expected size of the wavenumber's quadratic term. The wavenumber itself runs from about -1 to 1.
const EXPECTED_CHIRP: f64 = 0.1;
/// The expected size of the dispersion's quadratic term, in radians.
const EXPECTED_DISPERSION: f64 = 50.0;
/// How quickly the terms may shrink with their degree. The fit takes the one that explains the phases best.
const DECAYS: [f64; 5] = [0.1, 0.2, 0.3, 0.45, 0.6];
const ITERATIONS: usize = 4;
/// The wavenumber of a real source rises with at least this slope, where an even sweep has 1.
pub const LEAST_SLOPE: f64 = 0.1;

/// The side of zero delay that a mirror is on. The dispersion has opposite signs on the two sides.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    /// The side that the model's dispersion corrects.
    Corrected,
    Other,
}

impl Side {
    pub fn sign(self) -> f64 {
        match self {
            Side::Corrected => 1.0,
            Side::Other => -1.0,
        }
    }

    pub fn opposite(self) -> Side {
        match self {
            Side::Corrected => Side::Other,
            Side::Other => Side::Corrected,
        }
    }
}

pub struct Model {
    /// The wavenumber, in a unit and with a sign that make it rise from about -1 to 1.
    pub wavenumber: Polynomial,
    /// The dispersion's phase, in radians.
    pub dispersion: Polynomial,
}

impl Model {
    /// Fits a model to two or more `mirrors`.
    pub fn fit(mirrors: &[(&Fringe, Side)]) -> Model {
        let mut model = Model {
            wavenumber: Polynomial::new(vec![0.0, 1.0]),
            dispersion: Polynomial::new(Vec::new()),
        };
        for iteration in 0..ITERATIONS {
            model = model.improve(mirrors, iteration > 0);
        }
        model
    }

    /// Takes one Gauss-Newton step. If this model `is_fitted` already, mirrors that miss it get less weight.
    fn improve(&self, mirrors: &[(&Fringe, Side)], is_fitted: bool) -> Model {
        let positions = node_positions();
        let wavenumbers = self.wavenumber.values(&positions);
        let dispersions = self.dispersion.values(&positions);
        let terms: Vec<[f64; TERMS]> = positions.iter().map(|&x| term_values(x)).collect();

        let mut fit = LeastSquares::new(2 * CURVED_TERMS);
        for (fringe, side) in mirrors {
            let weights = &fringe.weights;
            let without_dispersion =
                |node: usize| side.sign() * fringe.phases[node] - dispersions[node];
            let corrected: Vec<f64> = (0..NODES).map(without_dispersion).collect();
            let line = fit_line(&wavenumbers, &corrected, weights);
            let depth = line.slope;
            let misses = line.residuals.iter().zip(weights);
            let misfit = misses
                .map(|(miss, weight)| weight * miss * miss)
                .sum::<f64>()
                / NODES as f64;
            let distrust = if is_fitted { misfit.max(1.0) } else { 1.0 };

            // Each mirror has its own depth and starting phase, so those two are removed from every list.
            let curved_part = |values: Vec<f64>| fit_line(&wavenumbers, &values, weights).residuals;
            let term_at_nodes =
                |degree: usize| terms.iter().map(|of_node| of_node[degree]).collect();
            let curved_terms: Vec<Vec<f64>> =
                (2..TERMS).map(term_at_nodes).map(curved_part).collect();
            let unexplained =
                |node: usize| side.sign() * fringe.phases[node] - depth * positions[node];
            let targets = curved_part((0..NODES).map(unexplained).collect());
            for node in 0..NODES {
                let mut factors = [0.0; 2 * CURVED_TERMS];
                for (index, term) in curved_terms.iter().enumerate() {
                    factors[index] = depth * term[node];
                    factors[CURVED_TERMS + index] = term[node];
                }
                fit.observe(&factors, targets[node], weights[node] / distrust);
            }
        }

        let solve = |decay: f64| {
            let chirp_sizes = decaying_sizes(EXPECTED_CHIRP, decay);
            let dispersion_sizes = decaying_sizes(EXPECTED_DISPERSION, decay);
            fit.solve(&[chirp_sizes, dispersion_sizes].concat())
        };
        let solutions = DECAYS.into_iter().map(solve);
        let best = solutions.max_by(|one, other| one.evidence.total_cmp(&other.evidence));
        let unknowns = best.expect("there is a solution for each decay").unknowns;
        let (chirp, dispersion) = unknowns.split_at(CURVED_TERMS);
        Model {
            wavenumber: Polynomial::new([&[0.0, 1.0], chirp].concat()),
            dispersion: Polynomial::new([&[0.0, 0.0], dispersion].concat()),
        }
    }

    /// Whether the wavenumber rises wherever `fringe` has light.
    pub fn is_monotonic_over(&self, fringe: &Fringe) -> bool {
        fringe
            .lit_positions()
            .into_iter()
            .all(|x| self.wavenumber.slope(x) >= LEAST_SLOPE)
    }

    /// The fraction of its ideal height that `fringe` reaches under this model, if it is on this `side`.
    /// For an aliased mirror, `sampling_frequency` is the frequency that it was subtracted from. Otherwise it is 0.
    pub fn agreement(&self, fringe: &Fringe, side: Side, sampling_frequency: f64) -> f64 {
        let positions = node_positions();
        let corrected = |&x: &f64| {
            let phase = fringe.smooth_phase.value(x) - PI * sampling_frequency * x;
            side.sign() * phase - self.dispersion.value(x)
        };
        let phases: Vec<f64> = positions.iter().map(corrected).collect();
        let line = fit_line(
            &self.wavenumber.values(&positions),
            &phases,
            &fringe.weights,
        );
        let misses = line.residuals.iter().zip(&fringe.weights);
        let sum: Complex64 = misses
            .map(|(&miss, weight)| Complex64::cis(miss) * weight)
            .sum();
        sum.norm() / fringe.strength()
    }
}
