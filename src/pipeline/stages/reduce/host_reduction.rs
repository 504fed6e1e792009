//! Shares a reduction out to the host's threads, and keeps its totals from one buffer of a block to the next.
//!
//! The shape alone decides how the work is divided and in which order its parts are joined. The number of threads
//! therefore does not change any bit of the result.

use std::ops::Range;

use bytemuck::Zeroable;

use super::host_rows::RowAdder;
use super::host_tiles::Tiles;
use super::host_totals::Total;
use crate::error::Result;
use crate::os::filled;
use crate::pipeline::arrays::Input;
use crate::pipeline::host::{HostInput, Number, TASK_ELEMENTS, Workspaces, ranges};
use crate::pipeline::job::BlockPosition;

/// If there are fewer tiles than this, the rows of each are divided into parts, to make up to so many tasks.
const WANTED_TASKS: usize = 128;
/// A part has at least so many rows, so that joining the parts costs little.
const FEWEST_ROWS_PER_PART: usize = 64;

/// One thread's working memory.
struct Workspace<A: Total> {
    adder: RowAdder<A>,
    /// The totals of one tile in the present buffer.
    totals: Vec<A>,
    /// The results of one task.
    results: Vec<A::Result>,
}

/// One reduction of an input.
pub struct Reduction<A: Total> {
    tiles: Tiles,
    tiles_per_task: usize,
    rows_per_part: usize,
    /// How many consecutive lines go into each result.
    line_run: usize,
    /// For each run of lines, how many have been valid so far in the block.
    valid_lines: Vec<u64>,
    /// The totals of each part of each tile. It is empty if the tiles are not divided.
    partial_totals: Vec<A>,
    /// The total of each result so far in the block. It is empty if totals are not kept.
    kept_totals: Vec<A>,
    workspaces: Workspaces<Workspace<A>>,
}

impl<A: Total> Reduction<A> {
    /// Allocates the memory to reduce an `input` by these `runs`, which are those of [`super::Reduce`]. A block of
    /// several buffers needs `keeps_totals`.
    pub fn new(
        input: &Input,
        runs: &[usize],
        keeps_totals: bool,
        threads: usize,
    ) -> Result<Reduction<A>> {
        let tiles = Tiles::new(input, runs);
        let rows_per_part = (tiles.rows().div_ceil(WANTED_TASKS.div_ceil(tiles.count())))
            .max(TASK_ELEMENTS / tiles.width())
            .max(FEWEST_ROWS_PER_PART);
        let parts = tiles.rows().div_ceil(rows_per_part);
        let tiles_per_task = (TASK_ELEMENTS / (tiles.rows() * tiles.width())).max(1);

        let (lines, line_run) = match input.line_axis() {
            Some(axis) => (input.shape.axes[axis].len, runs[axis]),
            None => (1, 1),
        };
        let partial_len = if parts > 1 {
            tiles.count() * parts * tiles.results_per_tile()
        } else {
            0
        };
        let kept_len = if keeps_totals {
            tiles.results_of(&(0..tiles.count())).len()
        } else {
            0
        };

        let tasks = tiles.count().div_ceil(tiles_per_task) * parts;
        let workspaces = Workspaces::new(threads, tasks, TASK_ELEMENTS * size_of::<A>(), || {
            Ok(Workspace {
                adder: RowAdder::new(&tiles)?,
                totals: filled(A::EMPTY, tiles.results_per_tile())?,
                results: filled(
                    A::Result::zeroed(),
                    tiles_per_task * tiles.results_per_tile(),
                )?,
            })
        })?;
        Ok(Reduction {
            tiles,
            tiles_per_task,
            rows_per_part,
            line_run,
            valid_lines: filled(0, lines / line_run)?,
            partial_totals: filled(A::EMPTY, partial_len)?,
            kept_totals: filled(A::EMPTY, kept_len)?,
            workspaces,
        })
    }

    /// For each line of the result, how many valid lines have gone into it so far in the block.
    pub fn valid_lines(&self) -> &[u64] {
        &self.valid_lines
    }

    /// The total of each result so far in the block, in C order, if totals are kept.
    pub fn totals(&self) -> &[A] {
        &self.kept_totals
    }

    /// Reduces one buffer. It gives `write` each run of results, after the number of the first one.
    pub fn run(
        &mut self,
        input: &HostInput,
        block: BlockPosition,
        write: &(dyn Fn(usize, &[A::Result]) + Sync),
    ) {
        self.count_valid_lines(input, block);
        self.add_up_parts(input);

        let tiles = &self.tiles;
        let terms_per_buffer = tiles.rows() * tiles.terms_in_row();
        let terms_per_line = (terms_per_buffer / self.line_run) as u64;
        // Only argmax uses the index, and its indices fit in 32 bits.
        let first_index = (block.index * terms_per_buffer as u64) as u32;
        let partial_len = self.partial_totals.len() / tiles.count();

        let mut remaining_totals = self.kept_totals.as_mut_slice();
        let tasks = ranges(tiles.count(), self.tiles_per_task).map(|numbers| {
            let results = tiles.results_of(&numbers);
            let kept = remaining_totals.split_off_mut(..results.len());
            (numbers, results, kept)
        });
        self.workspaces
            .share(tasks, |workspace, (numbers, results, mut kept)| {
                for number in numbers {
                    let tile = tiles.tile(number);
                    let in_task =
                        tile.results.start - results.start..tile.results.end - results.start;
                    let totals = &mut workspace.totals[..in_task.len()];
                    totals.fill(A::EMPTY);
                    if partial_len == 0 {
                        workspace
                            .adder
                            .add_rows(input, tiles, &tile, 0..tiles.rows(), totals);
                    } else {
                        let parts = &self.partial_totals[number * partial_len..][..partial_len];
                        join_parts(parts.chunks(tiles.results_per_tile()), totals);
                    }
                    if let Some(kept) = &mut kept {
                        join_with_block(
                            &mut kept[in_task.clone()],
                            block.continues,
                            first_index,
                            totals,
                        );
                    }
                    let valid_lines = self.valid_lines[input.line_of(tile.first) / self.line_run];
                    find_results(
                        totals,
                        valid_lines * terms_per_line,
                        &mut workspace.results[in_task],
                    );
                }
                write(results.start, &workspace.results[..results.len()]);
            });
    }

    fn count_valid_lines(&mut self, input: &HostInput, block: BlockPosition) {
        if !block.continues {
            self.valid_lines.fill(0);
        }
        for (run, count) in self.valid_lines.iter_mut().enumerate() {
            let lines = run * self.line_run..(run + 1) * self.line_run;
            *count += lines.filter(|&line| input.is_valid(line)).count() as u64;
        }
    }

    /// Finds the partial totals, if the tiles are divided into parts.
    fn add_up_parts(&mut self, input: &HostInput) {
        if self.partial_totals.is_empty() {
            return;
        }
        let tiles = &self.tiles;
        let parts_of = |number: usize| {
            ranges(tiles.rows(), self.rows_per_part).map(move |rows: Range<usize>| (number, rows))
        };
        let totals_of_parts = self.partial_totals.chunks_mut(tiles.results_per_tile());
        let tasks = (0..tiles.count()).flat_map(parts_of).zip(totals_of_parts);
        self.workspaces
            .share(tasks, |workspace, ((number, rows), totals)| {
                totals.fill(A::EMPTY);
                workspace
                    .adder
                    .add_rows(input, tiles, &tiles.tile(number), rows, totals);
            });
    }
}

fn join_parts<'a, A: Total>(parts: impl Iterator<Item = &'a [A]>, totals: &mut [A]) {
    for part in parts {
        for (total, &partial) in totals.iter_mut().zip(part) {
            total.join(partial, 0);
        }
    }
}

/// Adds the `totals` of a buffer to those that are `kept` for its block, and then makes them the totals of the block.
fn join_with_block<A: Total>(kept: &mut [A], continues: bool, first_index: u32, totals: &mut [A]) {
    if !continues {
        kept.fill(A::EMPTY);
    }
    for (of_block, total) in kept.iter_mut().zip(totals) {
        of_block.join(*total, first_index);
        *total = *of_block;
    }
}

/// Fills `results` from `totals`, each of which has `count` valid elements.
fn find_results<A: Total>(totals: &[A], count: u64, results: &mut [A::Result]) {
    if count == 0 {
        results.fill(A::Result::NAN.expect("results are floats"));
        return;
    }
    for (result, total) in results.iter_mut().zip(totals) {
        *result = total.result(count);
    }
}
