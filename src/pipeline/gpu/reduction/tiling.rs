//! Divides the table of a reduction among threads and groups.

use crate::codegen::WIDEST_ACCESS;
use crate::pipeline::gpu::reader::{Dimension, join_dimensions, product_of_lengths};
use crate::pipeline::gpu::step_kernel::USUAL_THREADS;

/// The most elements that a cell has along either direction.
const LONGEST_CELL: usize = 8;
/// The most cells that a thread loads before it uses the first.
const MOST_LOADS: usize = 16;
/// The most bytes in the cells that a thread loads at once, which bounds its registers.
const MOST_LOADED_BYTES: usize = 128;
/// The most batches of loads that a thread makes in one item, which keeps an item short.
const MOST_BATCHES: usize = 64;
/// A tile of neighbouring results is at least so many cells wide, unless the table is narrower.
const LEAST_TILE_WIDTH: usize = 16;
/// The size of one line of the cache. A tile of neighbouring results is at least this wide too.
const CACHE_LINE_BYTES: usize = 128;
/// The states of slabs that a thread loads before it uses the first.
const STATES_PER_BATCH: usize = 4;

/// The input as a table of cells. A cell is the few neighbouring elements that one thread loads together.
pub struct Table {
    /// The dimensions that lead from one column of cells to the next.
    pub columns: Vec<Dimension>,
    /// The dimensions that lead from one row of cells to the next.
    pub rows: Vec<Dimension>,
    /// The dimension within a cell whose elements go into different results.
    pub cell_results: Dimension,
    /// The dimension within a cell whose elements go into the same result.
    pub cell_terms: Dimension,
    /// Whether neighbouring columns lie closer in memory than neighbouring rows do.
    pub columns_are_adjacent: bool,
    /// The size of a cell.
    pub cell_bytes: usize,
}

impl Table {
    /// The table of a reduction that keeps the dimensions `kept`, and works over those that are `reduced`.
    pub fn new(kept: &[Dimension], reduced: &[Dimension], element_bytes: usize) -> Table {
        let mut columns = join_dimensions(kept);
        let mut rows = join_dimensions(reduced);
        let elements = (WIDEST_ACCESS / element_bytes).min(LONGEST_CELL);
        let cell_results;
        let cell_terms;
        if distance(&columns) < distance(&rows) {
            (cell_results, cell_terms) = cut_cell(&mut columns, &mut rows, elements);
        } else {
            (cell_terms, cell_results) = cut_cell(&mut rows, &mut columns, elements);
        }
        Table {
            columns_are_adjacent: distance(&columns) < distance(&rows),
            cell_bytes: cell_results.len * cell_terms.len * element_bytes,
            columns,
            rows,
            cell_results,
            cell_terms,
        }
    }

    /// How many rows in succession have the same valid flag.
    pub fn rows_per_line(&self) -> usize {
        let within_line = self
            .rows
            .iter()
            .rev()
            .take_while(|dimension| dimension.flag_step == 0);
        within_line.map(|dimension| dimension.len).product()
    }
}

/// How far apart in memory the elements along the innermost of these `dimensions` lie.
fn distance(dimensions: &[Dimension]) -> u64 {
    let innermost = dimensions.iter().rfind(|dimension| dimension.len > 1);
    innermost.map_or(u64::MAX, |dimension| dimension.stride.unsigned_abs())
}

/// Takes a cell of about so many `elements` from the `nearer` dimensions. If the innermost of those is short, the cell
/// takes all of it, and goes on along the `farther` dimensions.
fn cut_cell(
    nearer: &mut Vec<Dimension>,
    farther: &mut [Dimension],
    elements: usize,
) -> (Dimension, Dimension) {
    let innermost = nearer[nearer.len() - 1];
    if innermost.len > LONGEST_CELL || innermost.flag_step != 0 {
        return (cut_run(nearer, elements), Dimension::SINGLE);
    }
    nearer.pop();
    let whole_accesses = (elements >> innermost.len.trailing_zeros()).max(1);
    (innermost, cut_run(farther, whole_accesses))
}

/// Takes a run from the innermost of the `dimensions`. Its length is a power of two up to `longest`. All elements of a
/// run have the same valid flag.
fn cut_run(dimensions: &mut [Dimension], longest: usize) -> Dimension {
    let innermost = &mut dimensions[dimensions.len() - 1];
    if innermost.flag_step != 0 {
        return Dimension::SINGLE;
    }
    let (runs, run) = innermost.split(longest.min(1 << innermost.len.trailing_zeros()));
    *innermost = runs;
    run
}

/// How the cells of a table are divided among threads and groups.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    /// The columns of cells.
    pub columns: usize,
    /// The rows of cells.
    pub rows: usize,
    /// The results in each column.
    pub results_per_column: usize,
    /// Whether neighbouring threads take neighbouring columns, rather than neighbouring rows.
    pub columns_are_adjacent: bool,
    /// The columns in a tile. It is a power of two.
    pub tile_width: usize,
    /// The threads that share one column of a tile. It is a power of two.
    pub threads_per_column: usize,
    /// The cells that a thread loads in one batch.
    pub loads: usize,
    /// The rows in a slab, which are a whole number of batches.
    pub slab_rows: usize,
}

impl Tiling {
    /// The tiling of `table` on a device that runs so many `groups` at once.
    pub fn of_table(table: &Table, groups: usize) -> Tiling {
        let least_width = (CACHE_LINE_BYTES / table.cell_bytes)
            .next_power_of_two()
            .max(LEAST_TILE_WIDTH);
        let mut tiling = Tiling::in_one_slab(
            product_of_lengths(&table.columns),
            product_of_lengths(&table.rows),
            table.columns_are_adjacent.then_some(least_width),
            (MOST_LOADED_BYTES / table.cell_bytes).clamp(1, MOST_LOADS),
        );
        tiling.results_per_column = table.cell_results.len;
        let batches = tiling.slab_rows / tiling.batch_rows();
        let slabs = (groups / tiling.tiles()).max(1);
        tiling.slab_rows = batches.div_ceil(slabs).min(MOST_BATCHES) * tiling.batch_rows();
        tiling
    }

    /// The tiling of the kernel that joins the states of the slabs of this tiling.
    pub fn of_slabs(self) -> Tiling {
        Tiling::in_one_slab(
            self.results(),
            self.slabs(),
            Some(LEAST_TILE_WIDTH),
            STATES_PER_BATCH,
        )
    }

    /// `least_width` is given if the columns are adjacent.
    fn in_one_slab(
        columns: usize,
        rows: usize,
        least_width: Option<usize>,
        most_loads: usize,
    ) -> Tiling {
        let columns_are_adjacent = least_width.is_some();
        let least_width = least_width.unwrap_or(1).min(columns.next_power_of_two());
        let threads_per_column = rows
            .div_ceil(most_loads)
            .next_power_of_two()
            .min(USUAL_THREADS / least_width);
        let loads = rows.div_ceil(threads_per_column).min(most_loads);
        Tiling {
            columns,
            rows,
            results_per_column: 1,
            columns_are_adjacent,
            tile_width: USUAL_THREADS / threads_per_column,
            threads_per_column,
            loads,
            slab_rows: rows.next_multiple_of(threads_per_column * loads),
        }
    }

    /// The rows that a group loads in one batch.
    pub fn batch_rows(self) -> usize {
        self.threads_per_column * self.loads
    }

    /// The tiles across the table.
    pub fn tiles(self) -> usize {
        self.columns.div_ceil(self.tile_width)
    }

    /// The slabs down the table.
    pub fn slabs(self) -> usize {
        self.rows.div_ceil(self.slab_rows)
    }

    /// The number of results.
    pub fn results(self) -> usize {
        self.columns * self.results_per_column
    }
}
