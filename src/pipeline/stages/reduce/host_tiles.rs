//! Divides the input of a reduction so that the host can add whole rows of elements at once.
//!
//! Each axis is split into a kept dimension, which counts its runs, and a reduced one, which counts within a run. The
//! last dimensions make a row, which is a range of consecutive elements within one line. A tile is all the rows that go
//! into the same results. The results of consecutive tiles are consecutive.

use std::ops::Range;

use crate::pipeline::arrays::Input;

/// The most elements in a row.
const WIDEST_ROW: usize = 1024;
/// A row takes in a reduced dimension only if it then has no more elements than this. A longer one is faster to add up
/// as rows.
const WIDEST_REDUCED_ROW: usize = 32;

/// One dimension of the input.
#[derive(Clone, Copy, Debug)]
struct Dimension {
    len: usize,
    /// How many elements lie from one index to the next.
    step: usize,
    is_reduced: bool,
    /// Whether all its indices lie in the same line.
    is_within_line: bool,
}

/// Where one element of a row goes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Destination {
    /// The result, counted from the first one of the tile.
    pub result: usize,
    /// The element's index among those of its row that go into that result.
    pub index: usize,
}

/// The rows that go into some consecutive results.
#[derive(Clone, Debug)]
pub struct Tile {
    /// The number of the first element of the first row.
    pub first: usize,
    /// The number of elements in each row.
    pub width: usize,
    /// The numbers of the results.
    pub results: Range<usize>,
}

/// Evenly spaced rows of a tile that lie in the same line.
#[derive(Clone, Copy, Debug)]
pub struct RowRun {
    /// How many elements the first of the rows lies after the tile's first row.
    pub offset: usize,
    /// How many elements lie from one row to the next.
    pub step: usize,
    /// The number of rows.
    pub len: usize,
}

/// The tiles of one reduction.
pub struct Tiles {
    /// The kept dimensions that are no part of a row, the fastest first.
    kept: Vec<Dimension>,
    /// The reduced dimensions that are no part of a row, the fastest first.
    reduced: Vec<Dimension>,
    /// The elements in a whole row. A row that is too wide is cut into strips, each of which belongs to another tile.
    whole_width: usize,
    /// The elements in each strip but the last.
    strip_width: usize,
    /// How many elements of a row go into each result.
    terms_in_row: usize,
    destinations: Vec<Destination>,
}

impl Tiles {
    /// The tiles of an `input` in which, for each axis, so many consecutive indices go into one result as `runs` says.
    pub fn new(input: &Input, runs: &[usize]) -> Tiles {
        let dimensions = find_dimensions(input, runs);
        let mut in_row = 0;
        let mut whole_width = 1;
        let mut strip_width = 1;
        for dimension in &dimensions {
            let width = whole_width * dimension.len;
            let is_too_wide = dimension.is_reduced && width > WIDEST_REDUCED_ROW;
            if is_too_wide || !dimension.is_within_line {
                break;
            }
            let strips = dimension.len.div_ceil(WIDEST_ROW / whole_width);
            strip_width = whole_width * dimension.len.div_ceil(strips);
            whole_width = width;
            in_row += 1;
            if strips > 1 {
                break;
            }
        }

        let (row, others) = dimensions.split_at(in_row);
        let (reduced, kept) = others.iter().partition(|dimension| dimension.is_reduced);
        let reduced_in_row = row.iter().filter(|dimension| dimension.is_reduced);
        Tiles {
            kept,
            reduced,
            whole_width,
            strip_width,
            terms_in_row: reduced_in_row.map(|dimension| dimension.len).product(),
            destinations: (0..strip_width)
                .map(|column| destination(row, column))
                .collect(),
        }
    }

    /// The number of tiles.
    pub fn count(&self) -> usize {
        self.strips() * product_of_lengths(&self.kept)
    }

    /// The number of rows in each tile.
    pub fn rows(&self) -> usize {
        product_of_lengths(&self.reduced)
    }

    /// The most elements in a row of a tile.
    pub fn width(&self) -> usize {
        self.strip_width
    }

    /// The most results of a tile.
    pub fn results_per_tile(&self) -> usize {
        self.strip_width / self.terms_in_row
    }

    /// How many elements of a row go into each result.
    pub fn terms_in_row(&self) -> usize {
        self.terms_in_row
    }

    /// Where each element of a row goes.
    pub fn destinations(&self) -> &[Destination] {
        &self.destinations
    }

    /// The tile with this `number`.
    pub fn tile(&self, number: usize) -> Tile {
        let outer = number / self.strips();
        let first_column = number % self.strips() * self.strip_width;
        let width = self.strip_width.min(self.whole_width - first_column);
        let first_result = (outer * self.whole_width + first_column) / self.terms_in_row;
        Tile {
            first: offset_of(&self.kept, outer) + first_column,
            width,
            results: first_result..first_result + width / self.terms_in_row,
        }
    }

    /// The numbers of the results of some consecutive `tiles`.
    pub fn results_of(&self, tiles: &Range<usize>) -> Range<usize> {
        self.tile(tiles.start).results.start..self.tile(tiles.end - 1).results.end
    }

    /// The longest run of at most `most` rows that begins with this `row`.
    pub fn run_at(&self, row: usize, most: usize) -> RowRun {
        let offset = offset_of(&self.reduced, row);
        match self.reduced.first() {
            Some(fastest) if fastest.is_within_line => RowRun {
                offset,
                step: fastest.step,
                len: most.min(fastest.len - row % fastest.len),
            },
            _ => RowRun {
                offset,
                step: 0,
                len: 1,
            },
        }
    }

    fn strips(&self) -> usize {
        self.whole_width.div_ceil(self.strip_width)
    }
}

/// The dimensions of `input`, the fastest first. Neighbours of the same sort are joined.
fn find_dimensions(input: &Input, runs: &[usize]) -> Vec<Dimension> {
    let mut dimensions: Vec<Dimension> = Vec::new();
    let mut step = 1;
    for (position, axis) in input.shape.axes.iter().enumerate().rev() {
        let is_within_line = input
            .line_axis()
            .is_none_or(|line_axis| position > line_axis);
        for (len, is_reduced) in [(runs[position], true), (axis.len / runs[position], false)] {
            match dimensions.last_mut() {
                _ if len == 1 => {}
                Some(last)
                    if last.is_reduced == is_reduced && last.is_within_line == is_within_line =>
                {
                    last.len *= len;
                }
                _ => dimensions.push(Dimension {
                    len,
                    step,
                    is_reduced,
                    is_within_line,
                }),
            }
            step *= len;
        }
    }
    dimensions
}

fn product_of_lengths(dimensions: &[Dimension]) -> usize {
    dimensions.iter().map(|dimension| dimension.len).product()
}

/// How many elements lie before the place with this `number`, where places are counted through the `dimensions` alone.
fn offset_of(dimensions: &[Dimension], mut number: usize) -> usize {
    let mut offset = 0;
    for dimension in dimensions {
        offset += number % dimension.len * dimension.step;
        number /= dimension.len;
    }
    offset
}

/// Where the element in this `column` goes, in a row with these `dimensions`.
fn destination(dimensions: &[Dimension], column: usize) -> Destination {
    let mut found = Destination::default();
    for dimension in dimensions.iter().rev() {
        let counted = if dimension.is_reduced {
            &mut found.index
        } else {
            &mut found.result
        };
        *counted = *counted * dimension.len + column / dimension.step % dimension.len;
    }
    found
}
