//! Reads an array that is stored with its first axis fastest, in C order, in bounded memory.
//!
//! A "row" is everything at one index of the first axis, and a "column" is one place within a row. In the file,
//! neighbouring rows lie side by side. So a block of rows is read at once, as one short run for each of its columns.

use std::ops::Range;

use super::stored::StoredSamples;
use crate::error::Result;

const CACHE_SAMPLES: u64 = 8 << 20;
/// A longer row is cached a part at a time.
const MOST_COLUMNS: u64 = CACHE_SAMPLES / 8;
/// Reading so many samples that are not wanted is cheaper than another call.
const CHEAP_GAP: u64 = 2048;
const MOST_RUNS_IN_A_READ: usize = 256;

/// The samples of one column in a block of rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ColumnRun {
    /// The place of the run's first sample in the file's order.
    stored_at: u64,
    /// The run's column, counted from the block's first.
    column: usize,
}

/// The part of the array that is cached at once.
struct CachedBlock {
    rows: Range<u64>,
    columns: Range<u64>,
}

/// An array in Fortran order, with a cache of the block that was read last.
pub struct Transposer {
    shape: Vec<u64>,
    /// The byte at which the array begins.
    offset: u64,
    row_len: u64,
    /// The cached samples, in C order.
    cache: Vec<i16>,
    first_cached: u64,
}

impl Transposer {
    /// Reads the array of this `shape` that begins at byte `offset`.
    pub fn new(shape: &[u64], offset: u64) -> Transposer {
        let row_len = shape[1..].iter().product();
        Transposer {
            shape: shape.into(),
            offset,
            row_len,
            cache: Vec::new(),
            first_cached: 0,
        }
    }

    /// The place in the file's order at which the first row has this column.
    fn stored_at(&self, mut column: u64) -> u64 {
        let mut stride: u64 = self.shape.iter().product();
        let mut place = 0;
        for &axis in self.shape[1..].iter().rev() {
            stride /= axis;
            place += column % axis * stride;
            column /= axis;
        }
        place
    }

    /// The block that holds `sample`.
    fn block_of(&self, sample: u64) -> CachedBlock {
        let row = sample / self.row_len;
        let column = sample % self.row_len;
        if self.row_len > MOST_COLUMNS {
            return CachedBlock {
                rows: row..row + 1,
                columns: column..self.row_len.min(column + MOST_COLUMNS),
            };
        }
        CachedBlock {
            rows: row..self.shape[0].min(row + CACHE_SAMPLES / self.row_len),
            columns: 0..self.row_len,
        }
    }

    fn load_block(&mut self, stored: &mut StoredSamples, sample: u64) -> Result<()> {
        let CachedBlock { rows, columns } = self.block_of(sample);
        let height = rows.end - rows.start;
        let width = (columns.end - columns.start) as usize;
        // The old block is freed first, so that only one is in memory at a time.
        self.cache = Vec::new();
        let mut block = vec![0; height as usize * width];

        let run_of = |column: usize| ColumnRun {
            stored_at: self.stored_at(columns.start + column as u64) + rows.start,
            column,
        };
        let mut runs: Vec<ColumnRun> = (0..width).map(run_of).collect();
        runs.sort_unstable();
        let lie_close =
            |a: &ColumnRun, b: &ColumnRun| b.stored_at - a.stored_at - height <= CHEAP_GAP;
        let mut samples = Vec::new();
        for together in runs
            .chunk_by(lie_close)
            .flat_map(|close| close.chunks(MOST_RUNS_IN_A_READ))
        {
            let start = together[0].stored_at;
            let end = together[together.len() - 1].stored_at + height;
            samples.resize((end - start) as usize, 0);
            stored.read(self.offset, start, &mut samples)?;
            for run in together {
                let column = &samples[(run.stored_at - start) as usize..][..height as usize];
                for (row, &sample) in column.iter().enumerate() {
                    block[row * width + run.column] = sample;
                }
            }
        }
        self.cache = block;
        self.first_cached = rows.start * self.row_len + columns.start;
        Ok(())
    }

    /// Fills `codes` with the samples from `first` on, in C order.
    pub fn read(
        &mut self,
        stored: &mut StoredSamples,
        mut first: u64,
        mut codes: &mut [i16],
    ) -> Result<()> {
        while !codes.is_empty() {
            if !(self.first_cached..self.first_cached + self.cache.len() as u64).contains(&first) {
                self.load_block(stored, first)?;
            }
            let cached = &self.cache[(first - self.first_cached) as usize..];
            let count = cached.len().min(codes.len());
            codes[..count].copy_from_slice(&cached[..count]);
            codes = &mut codes[count..];
            first += count as u64;
        }
        Ok(())
    }
}
