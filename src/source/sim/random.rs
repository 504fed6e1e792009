//! The random numbers of the simulator's signals.

use std::f32::consts::TAU;

use rustfft::num_complex::Complex32;

/// A linear congruential generator. Each signal has fixed seeds, so that it is the same in every run.
pub struct Random {
    state: u64,
}

impl Random {
    /// Generators with the same `seed` give the same numbers.
    pub fn new(seed: u64) -> Random {
        Random { state: seed }
    }

    /// A number that is uniform between 0 and 1, and never 0.
    pub fn uniform(&mut self) -> f32 {
        self.state = self
            .state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        ((self.state >> 40) as f32 + 0.5) / (1 << 24) as f32
    }

    /// A nearly normal number with mean 0 and standard deviation 1. It is never farther than 3 from 0.
    ///
    /// A sum of three uniform numbers is much quicker to make than an exactly normal one.
    pub fn normal(&mut self) -> f32 {
        let sum = self.uniform() + self.uniform() + self.uniform();
        2.0 * (sum - 1.5)
    }

    /// The echo of many small scatterers. Its phase is uniform, and its mean power is 1.
    pub fn speckle(&mut self) -> Complex32 {
        let magnitude = (-self.uniform().ln()).sqrt();
        let phase = TAU * self.uniform();
        Complex32::from_polar(magnitude, phase)
    }

    /// The code that a digitizer gives for `value`, with noise whose standard deviation is `noise` codes.
    pub fn noisy_code(&mut self, value: f32, noise: f32) -> i16 {
        let noisy = value + noise * self.normal();
        // The cast rounds towards 0, so half a code is added to the magnitude first.
        (noisy + 0.5f32.copysign(noisy)) as i16
    }
}
