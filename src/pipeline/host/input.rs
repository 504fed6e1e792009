//! Reads a step's input on the host.

use num_complex::Complex32;

use super::blocks::{Block, BlockFinder, Run};
use super::number::Number;
use super::vectorised::vectorised;
use crate::device::{Device, Span, as_room};
use crate::pipeline::arrays::{ArrayId, Element, Input};

/// The most elements that are copied to the stack at once, to be picked from and cast there.
const STAGED_ELEMENTS: usize = 1024;
/// Elements with no more than so many bytes between them are copied together with what lies between them.
const LONGEST_GAP_BYTES: usize = 64;

/// An input whose elements are numbered in C order, wherever they lie in memory.
///
/// Without a ring, the samples lie in a slot that the card may overwrite meanwhile. Memory is therefore only ever
/// copied, and never borrowed.
pub struct HostInput<'a> {
    device: &'a Device,
    input: &'a Input,
    memory: Span<'a>,
    flags: Option<Span<'a>>,
    first_line: u64,
    even_lines: BlockFinder<'a>,
    odd_lines: BlockFinder<'a>,
    /// The length of the axis of lines, or 1 if there is none.
    lines: usize,
    /// How many elements lie from one index of the axis of lines to the next.
    line_step: usize,
}

impl<'a> HostInput<'a> {
    /// The `input` of the buffer whose first line has the number `first_line`.
    pub fn new(
        device: &'a Device,
        input: &'a Input,
        find_memory: &dyn Fn(ArrayId) -> Span<'a>,
        first_line: u64,
    ) -> HostInput<'a> {
        let axes = &input.shape.axes;
        let axes_within_a_line = &axes[input.line_axis().map_or(0, |axis| axis + 1)..];
        HostInput {
            device,
            input,
            memory: find_memory(input.array),
            flags: input.validity.map(|validity| find_memory(validity.flags)),
            first_line,
            even_lines: BlockFinder::new(input, &input.layout),
            odd_lines: BlockFinder::new(input, input.odd_layout.as_ref().unwrap_or(&input.layout)),
            lines: input.line_axis().map_or(1, |axis| axes[axis].len),
            line_step: axes_within_a_line.iter().map(|axis| axis.len).product(),
        }
    }

    /// The line that holds the element with this number. An input without an axis of lines has only line 0.
    pub fn line_of(&self, element: usize) -> usize {
        element / self.line_step % self.lines
    }

    /// Whether a line is valid.
    pub fn is_valid(&self, line: usize) -> bool {
        let Some(flags) = self.flags else {
            return true;
        };
        let mut flag = [0u32];
        let from = flags.part(self.flag_of(line) * size_of::<u32>(), size_of::<u32>());
        self.device.read_in_place(as_room(&mut flag), from);
        flag != [0]
    }

    /// Fills `to` with the elements from number `first` on. Floats and complex numbers are NaN in an invalid line.
    pub fn read<T: Number>(&self, mut first: usize, mut to: &mut [T]) {
        while !to.is_empty() {
            let line = self.line_of(first);
            let block = self.blocks_of(line).block_at(first, to.len());
            let (values, rest) = to.split_at_mut(block.elements());
            match T::NAN {
                Some(nan) if !self.is_valid(line) => values.fill(nan),
                _ => self.read_block(block, values),
            }
            first += block.elements();
            to = rest;
        }
    }

    /// Fills `to` with rows of `width` consecutive elements. The rows begin at the numbers `first`, `first` + `step`,
    /// and so on.
    pub fn read_rows<T: Number>(&self, first: usize, step: usize, width: usize, to: &mut [T]) {
        if step == width {
            self.read(first, to);
            return;
        }
        for (row, values) in to.chunks_mut(width).enumerate() {
            self.read(first + row * step, values);
        }
    }

    /// The index of a line's valid flag.
    fn flag_of(&self, line: usize) -> usize {
        match self.input.validity {
            Some(validity) => (validity.first as i64 + line as i64 * validity.step) as usize,
            None => line,
        }
    }

    fn blocks_of(&self, line: usize) -> &BlockFinder<'a> {
        if (self.first_line + self.flag_of(line) as u64).is_multiple_of(2) {
            &self.even_lines
        } else {
            &self.odd_lines
        }
    }

    fn read_block<T: Number>(&self, block: Block, to: &mut [T]) {
        let stored = self.input.shape.element;
        let has_long_rows =
            block.rows.len == 1 || block.columns.len * size_of::<T>() > LONGEST_GAP_BYTES;
        if stored == T::ELEMENT && block.columns.stride == 1 && has_long_rows {
            for (row, values) in to.chunks_mut(block.columns.len).enumerate() {
                self.copy(block.start + row as i64 * block.rows.stride, values);
            }
            return;
        }
        match stored {
            Element::U8 => self.read_in_parts::<u8, T>(block, to),
            Element::I16 => self.read_in_parts::<i16, T>(block, to),
            Element::F32 => self.read_in_parts::<f32, T>(block, to),
            Element::F64 => self.read_in_parts::<f64, T>(block, to),
            Element::I64 => unreachable!("no stage reads record headers"),
            Element::Complex => self.read_in_parts::<Complex32, T>(block, to),
        }
    }

    /// Reads a block whose elements are stored as `S`. It copies the memory that a part of the block covers, and picks
    /// the elements from that copy.
    fn read_in_parts<S: Number, T: Number>(&self, block: Block, mut to: &mut [T]) {
        let mut staged = [S::zeroed(); STAGED_ELEMENTS];
        let most_columns = places_to_stage::<S>(block.columns, 1);
        let most_rows = if most_columns == block.columns.len {
            places_to_stage::<S>(block.rows, block.columns.extent())
        } else {
            1
        };
        for row in (0..block.rows.len).step_by(most_rows) {
            let rows = block.rows.first(most_rows.min(block.rows.len - row));
            for column in (0..block.columns.len).step_by(most_columns) {
                let columns = block
                    .columns
                    .first(most_columns.min(block.columns.len - column));
                let start = block.start + row as i64 * rows.stride + column as i64 * columns.stride;
                let part = Block {
                    start: rows.reach_back() + columns.reach_back(),
                    rows,
                    columns,
                };
                let covered = &mut staged[..rows.extent() + columns.extent() - 1];
                self.copy(start - part.start, covered);

                let (values, rest) = to.split_at_mut(part.elements());
                vectorised(
                    #[inline(always)]
                    || pick(covered, part, values),
                );
                to = rest;
            }
        }
    }

    /// Fills `to` with the memory from the place `start` on.
    fn copy<S: Number>(&self, start: i64, to: &mut [S]) {
        let from = self
            .memory
            .part(start as usize * size_of::<S>(), size_of_val(to));
        self.device.read_in_place(as_room(to), from);
    }
}

/// How many places of a `run` to copy at once, if each place covers `extent` elements of the type `S`.
fn places_to_stage<S>(run: Run, extent: usize) -> usize {
    let distance = run.stride.unsigned_abs() as usize;
    if distance > extent + LONGEST_GAP_BYTES / size_of::<S>() {
        return 1;
    }
    run.len.min((STAGED_ELEMENTS - extent) / distance + 1)
}

/// Fills `to` with the elements of a `block` of `from`.
#[inline(always)]
fn pick<S: Number, T: Number>(from: &[S], block: Block, to: &mut [T]) {
    for (row, values) in to.chunks_exact_mut(block.columns.len).enumerate() {
        let start = block.start + row as i64 * block.rows.stride;
        // The commonest strides are constants in loops of their own, so that the compiler can vectorise those.
        match block.columns.stride {
            1 => pick_every::<1, S, T>(&from[start as usize..], values),
            2 => pick_every::<2, S, T>(&from[start as usize..], values),
            stride => {
                for (column, value) in values.iter_mut().enumerate() {
                    *value = from[(start + column as i64 * stride) as usize].cast();
                }
            }
        }
    }
}

#[inline(always)]
fn pick_every<const STRIDE: usize, S: Number, T: Number>(from: &[S], to: &mut [T]) {
    for (value, group) in to.iter_mut().zip(from.as_chunks::<STRIDE>().0) {
        *value = group[0].cast();
    }
    // `from` may end with the last element that is wanted, which is then in no whole group.
    let last = to.len() - 1;
    to[last] = from[last * STRIDE].cast();
}
