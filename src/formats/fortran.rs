//! Reads an array that is stored with its first axis fastest, in C order, in bounded memory.

use std::fs::File;
use std::io;

use super::read_at;

const CACHE_BYTES: u64 = 16 << 20;
/// Reading this much that is not wanted is cheaper than another call.
const CHEAP_GAP: u64 = 4096;

/// A "row" is everything at one index of the first axis. In the file, neighbouring rows lie side by side,
/// so a block of rows is read at once, a short run for each of its columns.
pub struct Transposer {
    shape: Vec<u64>,
    row_len: u64,
    /// The elements that are cached, in C order, and the index of the first.
    cache: Vec<[u8; 2]>,
    first: u64,
}

impl Transposer {
    pub fn new(shape: &[u64]) -> Transposer {
        Transposer { shape: shape.into(), row_len: shape[1..].iter().product(), cache: Vec::new(), first: 0 }
    }

    /// Where in the file's order the first row has this column.
    fn stored(&self, mut column: u64) -> u64 {
        let mut stride: u64 = self.shape.iter().product();
        self.shape[1..].iter().rev().fold(0, |at, &axis| {
            stride /= axis;
            let index = column % axis;
            column /= axis;
            at + index * stride
        })
    }

    fn load(&mut self, file: &File, data: u64, element: u64) -> io::Result<()> {
        let (row, column, room) = (element / self.row_len, element % self.row_len, CACHE_BYTES / 2);
        let rows = if self.row_len <= room / 8 { (room / self.row_len).min(self.shape[0] - row) } else { 1 };
        let columns =
            if self.row_len <= room / 8 { 0..self.row_len } else { column..self.row_len.min(column + room / 8) };
        let width = (columns.end - columns.start) as usize;
        self.cache.clear();
        let mut block = vec![[0; 2]; rows as usize * width];

        let mut runs: Vec<(u64, usize)> = columns.clone().map(|column| self.stored(column) + row).zip(0..).collect();
        runs.sort_unstable();
        let mut bytes = Vec::new();
        for near in runs.chunk_by(|a, b| (b.0 - a.0 - rows) * 2 <= CHEAP_GAP).flat_map(|near| near.chunks(256)) {
            let start = near[0].0;
            bytes.resize((near[near.len() - 1].0 - start + rows) as usize * 2, 0);
            read_at(file, data + start * 2, &mut bytes)?;
            for &(at, column) in near {
                let run = &bytes.as_chunks::<2>().0[(at - start) as usize..][..rows as usize];
                run.iter().enumerate().for_each(|(row, element)| block[row * width + column] = *element);
            }
        }
        (self.cache, self.first) = (block, row * self.row_len + columns.start);
        Ok(())
    }

    /// Fills `to` with the elements from `first` on. The array begins at byte `data` of the file.
    pub fn read(&mut self, file: &File, data: u64, mut first: u64, mut to: &mut [[u8; 2]]) -> io::Result<()> {
        while !to.is_empty() {
            if !(self.first..self.first + self.cache.len() as u64).contains(&first) {
                self.load(file, data, first)?;
            }
            let cached = &self.cache[(first - self.first) as usize..];
            let (now, later) = to.split_at_mut(cached.len().min(to.len()));
            now.copy_from_slice(&cached[..now.len()]);
            (first, to) = (first + now.len() as u64, later);
        }
        Ok(())
    }
}
