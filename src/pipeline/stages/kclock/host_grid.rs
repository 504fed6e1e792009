//! The grid of phases that all sweeps of a run share, on the host. Phases are in turns.

/// The phases of a good sweep's first, middle and last used samples.
#[derive(Clone, Copy)]
pub struct Landmarks {
    pub first: f64,
    pub middle: f64,
    pub last: f64,
}

/// The phases at which sweeps are resampled.
#[derive(Clone, Copy)]
pub struct Grid {
    /// The mean phase of the middles of the sweeps that decided the grid.
    original_middle: f64,
    /// The mean phase of the middles of the latest sweeps.
    middle: f64,
    /// The phase of the first point.
    first: f64,
    /// How far each point lies from the one before it.
    step: f64,
}

/// The mean of `number` over some `sweeps`, of which there must be at least one.
fn mean(sweeps: impl Iterator<Item = Landmarks>, number: impl Fn(Landmarks) -> f64) -> f64 {
    let mut sum = 0.0;
    let mut count = 0.0;
    for sweep in sweeps {
        sum += number(sweep);
        count += 1.0;
    }
    sum / count
}

/// The whole turns by which `phase` lies above `reference`, to the nearest one.
fn whole_turns(phase: f64, reference: f64) -> f64 {
    (phase - reference + 0.5).floor()
}

impl Grid {
    /// The grid of so many `points` after a buffer with these good `sweeps`. There is none until a sweep has been good.
    pub fn after(
        earlier: Option<Grid>,
        sweeps: impl Iterator<Item = Landmarks> + Clone,
        points: usize,
    ) -> Option<Grid> {
        let Some(first_sweep) = sweeps.clone().next() else {
            return earlier;
        };
        let reference = earlier.map_or(first_sweep.middle, |grid| grid.middle);
        let mut middle = mean(sweeps.clone(), |sweep| {
            sweep.middle - whole_turns(sweep.middle, reference)
        });
        if let Some(grid) = earlier {
            // A drift is followed for one turn at most, so that the grid stays within the records.
            middle -= (middle - grid.original_middle).trunc();
            return Some(Grid { middle, ..grid });
        }
        let span = mean(sweeps.clone(), |sweep| sweep.last - sweep.first);
        Some(Grid {
            original_middle: middle,
            middle,
            first: middle - mean(sweeps, |sweep| sweep.middle - sweep.first),
            step: span / (points - 1) as f64,
        })
    }

    /// The phase of a `point`, counted in the same turns as a `sweep` is.
    pub fn phase_of(&self, point: usize, sweep: Landmarks) -> f64 {
        self.first + whole_turns(sweep.middle, self.middle) + point as f64 * self.step
    }
}
