//! Finds where consecutive elements of an input lie in its memory, as blocks of evenly spaced rows and columns.

use crate::pipeline::arrays::{Axis, Input, Layout};

/// Evenly spaced places in memory.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// The number of places.
    pub len: usize,
    /// How many elements each place lies from the one before it.
    pub stride: i64,
}

impl Run {
    const SINGLE: Run = Run { len: 1, stride: 1 };

    /// The number of elements from the lowest place to the highest, both included.
    pub fn extent(self) -> usize {
        (self.len - 1) * self.stride.unsigned_abs() as usize + 1
    }

    /// How far the lowest place lies before the first one.
    pub fn reach_back(self) -> i64 {
        (self.len - 1) as i64 * (-self.stride).max(0)
    }

    /// The first `len` places.
    pub fn first(self, len: usize) -> Run {
        Run { len, ..self }
    }
}

/// Elements that are consecutive in C order, and that lie in memory as a table.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    /// Where the first element lies.
    pub start: i64,
    /// The first elements of the rows.
    pub rows: Run,
    /// The elements of one row.
    pub columns: Run,
}

impl Block {
    /// The number of elements.
    pub fn elements(self) -> usize {
        self.rows.len * self.columns.len
    }
}

/// One layout of an input, in which as many of the last axes as possible are joined into rows and columns. The axis of
/// lines is never joined, so a block lies within one line.
pub struct BlockFinder<'a> {
    layout: &'a Layout,
    /// The axes that are not joined.
    outer_axes: &'a [Axis],
    rows: Run,
    columns: Run,
}

impl<'a> BlockFinder<'a> {
    /// Joins the axes of `input`, whose elements lie in this `layout`.
    pub fn new(input: &'a Input, layout: &'a Layout) -> BlockFinder<'a> {
        let fewest_outer_axes = input.line_axis().map_or(0, |axis| axis + 1);
        let mut outer_axes = input.shape.axes.as_slice();
        let mut join_last_axes = || {
            let mut run = Run::SINGLE;
            while outer_axes.len() > fewest_outer_axes {
                let last = outer_axes.len() - 1;
                let len = outer_axes[last].len;
                let stride = layout.strides[last];
                if len > 1 && run.len == 1 {
                    run.stride = stride;
                } else if len > 1 && stride != run.stride * run.len as i64 {
                    break;
                }
                run.len *= len;
                outer_axes = &outer_axes[..last];
            }
            run
        };
        let columns = join_last_axes();
        let rows = join_last_axes();
        BlockFinder {
            layout,
            outer_axes,
            rows,
            columns,
        }
    }

    /// The largest block of at most `most` elements that begins with the element number `first`.
    pub fn block_at(&self, first: usize, most: usize) -> Block {
        let column = first % self.columns.len;
        let row = first / self.columns.len % self.rows.len;
        let mut start = self.layout.offset;
        start += column as i64 * self.columns.stride + row as i64 * self.rows.stride;
        let mut outer = first / self.columns.len / self.rows.len;
        for (axis, stride) in self.outer_axes.iter().zip(&self.layout.strides).rev() {
            start += (outer % axis.len) as i64 * stride;
            outer /= axis.len;
        }

        let columns = most.min(self.columns.len - column);
        let rows = if columns == self.columns.len {
            (most / columns).min(self.rows.len - row)
        } else {
            1
        };
        Block {
            start,
            rows: self.rows.first(rows),
            columns: self.columns.first(columns),
        }
    }
}
