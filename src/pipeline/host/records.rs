//! Reads and writes whole records on the host. Here a record is all the elements along one axis, which may be any axis.

use std::ops::Range;

use super::input::HostInput;
use super::number::Number;
use super::output::HostOutput;
use super::vectorised::vectorised;
use super::workspaces::{TASK_ELEMENTS, ranges};
use crate::pipeline::arrays::Shape;

/// The most elements that are transposed on the stack at once.
const STAGED_ELEMENTS: usize = 2048;
/// The most interleaved records that are transposed at once.
const WIDEST_STRIP: usize = 64;
/// A batch has at least so many interleaved records, so that it uses whole cache lines.
const FEWEST_INTERLEAVED: usize = 32;
/// A batch has more elements than this only if it is a single record.
const MOST_BATCH_ELEMENTS: usize = 1 << 21;

/// An array, seen as its records along one axis. The records are numbered in the C order of the other axes.
#[derive(Clone, Copy, Debug)]
pub struct Records {
    count: usize,
    len: usize,
    /// How many consecutive records are interleaved, which is the product of the later axes' lengths.
    interleaved: usize,
}

/// Consecutive records that are interleaved with each other.
struct Strip {
    /// The number of the first element of the first record.
    first: usize,
    /// The number of records.
    width: usize,
}

impl Records {
    /// The records along the `axis` at this position, in an array of this `shape`.
    pub fn along(shape: &Shape, axis: usize) -> Records {
        let len = shape.axes[axis].len;
        Records {
            count: shape.elements() / len,
            len,
            interleaved: shape.axes[axis + 1..].iter().map(|axis| axis.len).product(),
        }
    }

    /// The number of records.
    pub fn count(self) -> usize {
        self.count
    }

    /// The number of elements in each record.
    pub fn len(self) -> usize {
        self.len
    }

    /// The number of the first element of a `record`.
    pub fn first_element(self, record: usize) -> usize {
        record / self.interleaved * self.interleaved * self.len + record % self.interleaved
    }

    /// How many elements lie from one element of a record to the next.
    pub fn step(self) -> usize {
        self.interleaved
    }

    /// The most records in a batch, which is what one thread should read or write at once.
    pub fn batch_len(self) -> usize {
        let for_whole_cache_lines = self.interleaved.min(FEWEST_INTERLEAVED);
        let mut records = (TASK_ELEMENTS / self.len).max(for_whole_cache_lines);
        if records > self.interleaved {
            records -= records % self.interleaved;
        }
        records
            .min(MOST_BATCH_ELEMENTS / self.len)
            .clamp(1, self.count)
    }

    /// The numbers of the records in each batch.
    pub fn batches(self) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
        ranges(self.count, self.batch_len())
    }

    /// Fills `to` with whole records of `input`, one after another, from the record number `first` on.
    pub fn read<T: Number>(self, input: &HostInput, mut first: usize, mut to: &mut [T]) {
        if self.interleaved == 1 {
            input.read(first * self.len, to);
            return;
        }
        let mut staged = [T::zeroed(); STAGED_ELEMENTS];
        while !to.is_empty() {
            let strip = self.strip_at(first, to.len() / self.len);
            let (records, rest) = to.split_at_mut(strip.width * self.len);
            // Where few records are interleaved, one read of them all is faster than a read for each row.
            let (skipped, read_width) = if self.interleaved <= WIDEST_STRIP {
                (first % self.interleaved, self.interleaved)
            } else {
                (0, strip.width)
            };
            for rows in ranges(self.len, STAGED_ELEMENTS / read_width) {
                let table = &mut staged[..rows.len() * read_width];
                let start = strip.first - skipped + rows.start * self.interleaved;
                input.read_rows(start, self.interleaved, read_width, table);
                vectorised(
                    #[inline(always)]
                    || {
                        for (column, record) in records.chunks_mut(self.len).enumerate() {
                            let part = &mut record[rows.clone()];
                            deinterleave(table, read_width, skipped + column, part);
                        }
                    },
                );
            }
            first += strip.width;
            to = rest;
        }
    }

    /// Writes whole records, which lie one after another in `from`, to `output` from the record number `first` on.
    pub fn write<T: Number>(self, output: &HostOutput, mut first: usize, mut from: &[T]) {
        if self.interleaved == 1 {
            output.write(first * self.len, from);
            return;
        }
        let mut staged = [T::zeroed(); STAGED_ELEMENTS];
        while !from.is_empty() {
            let strip = self.strip_at(first, from.len() / self.len);
            let (records, rest) = from.split_at(strip.width * self.len);
            for rows in ranges(self.len, STAGED_ELEMENTS / strip.width) {
                let table = &mut staged[..rows.len() * strip.width];
                for (column, record) in records.chunks(self.len).enumerate() {
                    for (row, &value) in table
                        .chunks_exact_mut(strip.width)
                        .zip(&record[rows.clone()])
                    {
                        row[column] = value;
                    }
                }
                let start = strip.first + rows.start * self.interleaved;
                output.write_rows(start, self.interleaved, strip.width, table);
            }
            first += strip.width;
            from = rest;
        }
    }

    /// The widest strip of at most `most` records that begins with this `record`.
    fn strip_at(self, record: usize, most: usize) -> Strip {
        let interleaved_from_here = self.interleaved - record % self.interleaved;
        Strip {
            first: self.first_element(record),
            width: most.min(interleaved_from_here).min(WIDEST_STRIP),
        }
    }
}

/// Fills `to` with one `column` of a `table` whose rows have this `width`.
#[inline(always)]
pub fn deinterleave<T: Copy>(table: &[T], width: usize, column: usize, to: &mut [T]) {
    macro_rules! copy {
        ($width:expr, $column:expr) => {
            for (value, row) in to.iter_mut().zip(table.chunks_exact($width)) {
                *value = row[$column];
            }
        };
    }
    // The commonest widths are constants in loops of their own, so that the compiler can vectorise those.
    match (width, column) {
        (2, 0) => copy!(2, 0),
        (2, _) => copy!(2, 1),
        (4, _) => copy!(4, column),
        _ => copy!(width, column),
    }
}
