//! The simulator's samples: a ramp that moves on with each buffer, so that a stale or mixed one can be told.

use super::model::{Feed, Next};
use super::{Note, Wiring};
use crate::device::Pinned;
use crate::error::Result;
use crate::settings::Settings;

/// The ramp's length: a prime, so that no geometry lines up with it.
const PERIOD: u64 = 65521;
/// How far it moves with each buffer.
const STEP: u64 = 32;
const LONGEST_PIECE: usize = 16 << 20;

/// Sample `index` of the buffer with this `sequence`.
pub fn sample(sequence: u64, index: u64) -> i16 {
    (((index % PERIOD + sequence % PERIOD * STEP) % PERIOD) as i32 - 32760) as i16
}

/// Every piece is a part of one long ramp, so making a buffer costs the host nothing.
pub struct Sim {
    ramp: Pinned,
    /// How many periods a piece may start in. DMA is fastest when both sides are aligned alike.
    periods: u64,
    sequence: u64,
}

impl Sim {
    /// Makes the ramp.
    pub fn new(settings: &Settings, wiring: &Wiring) -> Result<Sim> {
        let piece = settings.geometry()?.bytes().min(LONGEST_PIECE);
        let periods = if piece >= 1 << 20 { STEP } else { 1 };
        let ramp = wiring.device.pinned(piece + (periods * PERIOD) as usize * 2)?;
        // SAFETY: the memory is new.
        unsafe { ramp.samples_mut() }.iter_mut().zip(0..).for_each(|(to, index)| *to = sample(0, index));
        Ok(Sim { ramp, periods, sequence: 0 })
    }
}

impl Feed for Sim {
    fn rewind(&mut self) -> Result<()> {
        Ok(())
    }

    fn resume(&mut self, sequence: u64, _: usize) {
        self.sequence = sequence;
    }

    fn next(&mut self, offset: usize, most: usize) -> Next {
        let index = offset as u64 / 2;
        let first = (index + self.sequence % PERIOD * STEP) % PERIOD;
        let mut starts = (0..self.periods).map(|period| first + period * PERIOD);
        let start = starts.find(|start| start % STEP == index % STEP).unwrap_or(first);
        Next::Piece(self.ramp.span().part(start as usize * 2, most.min(LONGEST_PIECE)))
    }

    fn note(&mut self) -> Note {
        self.sequence += 1;
        Note::default()
    }
}
