//! Adds up the rows of one tile, on one thread of the host.

use std::ops::Range;

use bytemuck::Zeroable;

use super::host_tiles::{Tile, Tiles};
use super::host_totals::Total;
use crate::error::Result;
use crate::os::filled;
use crate::pipeline::host::{HostInput, vectorised};

/// The most elements that are read at once. They stay in a core's fastest cache until they are added.
const PIECE_ELEMENTS: usize = 4096;
/// Narrow rows are added side by side, until they fill about so many lanes.
const FEWEST_LANES: usize = 32;

/// The working memory for adding up rows. Each column has a total of its own, called a lane, so that the loop over a
/// row vectorises. The lanes are joined into the results at the end.
pub struct RowAdder<A: Total> {
    piece: Vec<A::Element>,
    lanes: Vec<A>,
}

impl<A: Total> RowAdder<A> {
    /// Allocates the memory for any of the `tiles`.
    pub fn new(tiles: &Tiles) -> Result<RowAdder<A>> {
        Ok(RowAdder {
            piece: filled(A::Element::zeroed(), PIECE_ELEMENTS.max(tiles.width()))?,
            lanes: filled(A::EMPTY, FEWEST_LANES.max(tiles.width()))?,
        })
    }

    /// Adds the valid ones among these `rows` of one of the `tiles` to `totals`, which has one for each of its results.
    pub fn add_rows(
        &mut self,
        input: &HostInput,
        tiles: &Tiles,
        tile: &Tile,
        rows: Range<usize>,
        totals: &mut [A],
    ) {
        let side_by_side = (FEWEST_LANES / tile.width).clamp(1, rows.len());
        let lanes = &mut self.lanes[..side_by_side * tile.width];
        lanes.fill(A::EMPTY);
        let rows_per_piece = self.piece.len() / tile.width;
        let terms = tiles.terms_in_row();

        let mut row = rows.start;
        while row < rows.end {
            let run = tiles.run_at(row, rows_per_piece.min(rows.end - row));
            let first = tile.first + run.offset;
            if input.is_valid(input.line_of(first)) {
                let piece = &mut self.piece[..run.len * tile.width];
                input.read_rows(first, run.step, tile.width, piece);
                vectorised(
                    #[inline(always)]
                    || add_to_lanes(lanes, piece, row * terms, side_by_side * terms),
                );
            }
            row += run.len;
        }

        for (side, lanes_of_row) in lanes.chunks(tile.width).enumerate() {
            for (&lane, destination) in lanes_of_row.iter().zip(tiles.destinations()) {
                totals[destination.result].join(lane, (side * terms + destination.index) as u32);
            }
        }
    }
}

/// Adds the elements of a `piece` to the `lanes` in turn. The index grows by `index_step` after each turn.
#[inline(always)]
fn add_to_lanes<A: Total>(
    lanes: &mut [A],
    piece: &[A::Element],
    first_index: usize,
    index_step: usize,
) {
    // Only argmax uses the index, and its indices fit in 32 bits.
    let mut index = first_index as u32;
    let index_step = index_step as u32;
    let width = lanes.len();
    // Four turns at once load and store each lane a quarter as often.
    let mut fours = piece.chunks_exact(4 * width);
    for turns in &mut fours {
        let [a, b, c, d] = [0, 1, 2, 3].map(|turn| &turns[turn * width..]);
        let columns = a.iter().zip(b).zip(c.iter().zip(d));
        for (lane, ((&a, &b), (&c, &d))) in lanes.iter_mut().zip(columns) {
            lane.add_four([a, b, c, d], index, index_step);
        }
        index = index.wrapping_add(4 * index_step);
    }
    for elements in fours.remainder().chunks(width) {
        for (lane, &element) in lanes.iter_mut().zip(elements) {
            lane.add(element, index);
        }
        index = index.wrapping_add(index_step);
    }
}
