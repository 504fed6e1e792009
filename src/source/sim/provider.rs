//! Gives the simulator's signal to the card emulator.

use super::{echoes, fringes, pulses, ramp, sweeps, tones, volume};
use crate::device::Pinned;
use crate::error::{Result, bail};
use crate::protocol::Geometry;
use crate::settings::{SimSettings, SimSignal};
use crate::source::context::SourceContext;
use crate::source::emulator::{Provided, SampleProvider};
use crate::source::metadata::SourceMetadata;
use crate::source::piece::Piece;

const LONGEST_PIECE_BYTES: usize = 16 << 20;
/// The most samples in the scene of the fringes.
const LONGEST_SCENE: usize = 4 << 20;
/// DMA is fastest when both sides have the same offset from a multiple of this many samples.
const ALIGNMENT: u64 = 32;
/// Pieces of at least this size are worth the memory that aligning them takes.
const LEAST_ALIGNED_BYTES: usize = 1 << 20;

/// How the signal repeats. The lengths are in samples.
#[derive(Clone, Copy)]
struct Repetition {
    /// The length after which the signal repeats.
    period: u64,
    /// How far the signal moves on with each buffer.
    step: u64,
    /// The number of periods in which a piece may start. With several, one can be chosen for its alignment.
    start_periods: u64,
}

impl Repetition {
    fn of_ramp(piece_bytes: usize) -> Repetition {
        Repetition {
            period: ramp::PERIOD,
            step: ramp::STEP,
            start_periods: if piece_bytes >= LEAST_ALIGNED_BYTES {
                ALIGNMENT
            } else {
                1
            },
        }
    }

    /// The scene is one line if that fits, and moves on by one record with each buffer.
    fn of_fringes(geometry: Geometry) -> Result<Repetition> {
        let record_samples = geometry.record_samples();
        let records = geometry.records.max(2).min(LONGEST_SCENE / record_samples);
        if records < 2 {
            bail!(
                Value,
                "sim_signal=fringes takes a record_len of up to {} with stream_channels={}; shorten the records",
                LONGEST_SCENE / 2 / geometry.channels,
                geometry.channels
            );
        }
        Ok(Repetition {
            period: (records * record_samples) as u64,
            step: record_samples as u64,
            start_periods: 1,
        })
    }

    /// The signal repeats after so many `records`, and each buffer continues where the one before it ended.
    fn of_records(records: usize, geometry: Geometry) -> Repetition {
        let period = records * geometry.record_samples();
        Repetition {
            period: period as u64,
            step: (geometry.samples() % period) as u64,
            start_periods: 1,
        }
    }

    /// Where in the signal a piece starts, if its first sample is number `index` of the buffer `sequence`.
    fn start_of(&self, sequence: u64, index: u64) -> u64 {
        let earliest = (index + sequence % self.period * self.step) % self.period;
        let mut candidates = (0..self.start_periods).map(|period| earliest + period * self.period);
        let aligned = candidates.find(|start| start % ALIGNMENT == index % ALIGNMENT);
        aligned.unwrap_or(earliest)
    }
}

/// The simulator. Every piece is a part of one signal that repeats, so making a buffer costs the host nothing.
pub struct Sim {
    signal: Pinned,
    repetition: Repetition,
    /// The sequence of the buffer that is being written.
    sequence: u64,
}

impl Sim {
    /// Generates the signal in pinned memory.
    pub fn new(settings: &SimSettings, context: &SourceContext) -> Result<Sim> {
        let geometry = settings.geometry;
        let piece_bytes = geometry.bytes().min(LONGEST_PIECE_BYTES);
        let repetition = match settings.signal {
            SimSignal::Ramp => Repetition::of_ramp(piece_bytes),
            SimSignal::Fringes => Repetition::of_fringes(geometry)?,
            SimSignal::Sweeps => {
                Repetition::of_records(sweeps::period_records(geometry)?, geometry)
            }
            SimSignal::Volume => {
                Repetition::of_records(volume::period_records(geometry)?, geometry)
            }
            SimSignal::Pulses => {
                Repetition::of_records(pulses::period_records(geometry)?, geometry)
            }
            SimSignal::Echoes => {
                Repetition::of_records(echoes::period_records(geometry)?, geometry)
            }
            SimSignal::Tones => Repetition::of_records(tones::period_records(geometry)?, geometry),
        };
        let start_samples = (repetition.start_periods * repetition.period) as usize;
        let signal = context.device.pinned(start_samples * 2 + piece_bytes)?;

        // SAFETY: the memory has just been allocated, so neither the device nor another thread uses it.
        let samples = unsafe { signal.samples_mut() };
        let (first_period, rest) = samples.split_at_mut(repetition.period as usize);
        match settings.signal {
            SimSignal::Ramp => ramp::fill(first_period),
            SimSignal::Fringes => fringes::fill(first_period, geometry),
            SimSignal::Sweeps => sweeps::fill(first_period, geometry),
            SimSignal::Volume => volume::fill(first_period, geometry),
            SimSignal::Pulses => pulses::fill(first_period, geometry),
            SimSignal::Echoes => echoes::fill(first_period, geometry),
            SimSignal::Tones => tones::fill(first_period, geometry),
        }
        for period in rest.chunks_mut(first_period.len()) {
            period.copy_from_slice(&first_period[..period.len()]);
        }
        Ok(Sim {
            signal,
            repetition,
            sequence: 0,
        })
    }
}

impl SampleProvider for Sim {
    fn rewind(&mut self) -> Result<()> {
        Ok(())
    }

    fn begin_epoch(&mut self, sequence: u64, _abandoned_bytes: usize) {
        self.sequence = sequence;
    }

    fn next_piece(&mut self, offset: usize, max_bytes: usize) -> Provided {
        let start = self.repetition.start_of(self.sequence, offset as u64 / 2);
        let bytes = max_bytes.min(LONGEST_PIECE_BYTES);
        let piece = self.signal.span().part(start as usize * 2, bytes);
        Provided::Piece(Piece::OnHost(piece.owned()))
    }

    fn complete_buffer(&mut self) -> Option<SourceMetadata> {
        self.sequence += 1;
        Some(SourceMetadata::default())
    }
}
