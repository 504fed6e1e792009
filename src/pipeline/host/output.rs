//! Writes a step's output on the host.

use super::conversions::convert;
use super::number::Number;
use super::vectorised::vectorised;
use crate::device::{Device, Span};
use crate::pipeline::arrays::{ArrayId, Element, Output};

/// The most elements that are converted on the stack at once.
const CONVERTED_ELEMENTS: usize = 512;

/// An output whose elements are numbered in C order. Each write does the output's conversions.
pub struct HostOutput<'a> {
    device: &'a Device,
    output: &'a Output,
    memory: Span<'a>,
    flags: Option<Span<'a>>,
    count: Option<Span<'a>>,
}

/// Rows of `width` consecutive elements, which begin at the numbers `first`, `first` + `step`, and so on.
#[derive(Clone, Copy)]
struct Rows {
    first: usize,
    step: usize,
    width: usize,
}

impl<'a> HostOutput<'a> {
    /// The `output` of one job.
    pub fn new(
        device: &'a Device,
        output: &'a Output,
        find_memory: &dyn Fn(ArrayId) -> Span<'a>,
    ) -> HostOutput<'a> {
        HostOutput {
            device,
            output,
            memory: find_memory(output.array),
            flags: output.flags.map(find_memory),
            count: output.count.map(find_memory),
        }
    }

    /// Writes `values` as the elements from number `first` on. `T` must be the type that the step computes.
    pub fn write<T: Number>(&self, first: usize, values: &[T]) {
        self.write_rows(first, values.len(), values.len(), values);
    }

    /// Writes `values` as rows of `width` consecutive elements. The rows begin at the numbers `first`, `first` + `step`,
    /// and so on.
    pub fn write_rows<T: Number>(&self, first: usize, step: usize, width: usize, values: &[T]) {
        assert_eq!(T::ELEMENT, self.output.computed);
        let rows = if step == width {
            Rows {
                first,
                step: 0,
                width: values.len(),
            }
        } else {
            Rows { first, step, width }
        };
        if self.output.conversions.is_empty() {
            self.store(rows, 0, values);
        } else {
            vectorised(
                #[inline(always)]
                || self.convert_and_store(rows, values),
            );
        }
    }

    /// Writes the valid flag of one of the output's lines, if the output has flags of its own.
    pub fn write_flag(&self, line: usize, is_valid: bool) {
        if let Some(flags) = self.flags {
            let flag = u32::from(is_valid).to_ne_bytes();
            let to = flags.part(line * flag.len(), flag.len());
            self.device.write_in_place(to, &flag);
        }
    }

    /// Writes how many things the step has left out of this output.
    pub fn write_count(&self, count: u64) {
        let to = self.count.expect("the step can leave things out");
        self.device.write_in_place(to, &count.to_le_bytes());
    }

    #[inline(always)]
    fn convert_and_store<T: Number>(&self, rows: Rows, values: &[T]) {
        let mut floats = [0.0; CONVERTED_ELEMENTS];
        let mut bytes = [0u8; CONVERTED_ELEMENTS];
        for (index, piece) in values.chunks(CONVERTED_ELEMENTS).enumerate() {
            let done = index * CONVERTED_ELEMENTS;
            let floats = &mut floats[..piece.len()];
            convert(&self.output.conversions, piece, floats);
            if self.output.shape.element == Element::U8 {
                for (byte, &float) in bytes.iter_mut().zip(floats.iter()) {
                    // The cast saturates, and turns NaN into 0.
                    *byte = (float + 0.5) as u8;
                }
                self.store(rows, done, &bytes[..piece.len()]);
            } else {
                self.store(rows, done, floats);
            }
        }
    }

    /// Copies `values` to the `rows`, after the elements that are already `done`.
    fn store<T: Number>(&self, rows: Rows, mut done: usize, mut values: &[T]) {
        while !values.is_empty() {
            let column = done % rows.width;
            let first = rows.first + done / rows.width * rows.step + column;
            let (run, rest) = values.split_at(values.len().min(rows.width - column));
            let to = self.memory.part(first * size_of::<T>(), size_of_val(run));
            self.device.write_in_place(to, bytemuck::cast_slice(run));
            done += run.len();
            values = rest;
        }
    }
}
