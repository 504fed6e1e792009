//! `Excerpt`: a copy on the host of one buffer's array, which gives each element as the number that is drawn.

use gpustream::internal::{Buffer, Element, Error, Kind, Result, Shape, Verdict, as_room};

use super::subject::{Quantity, Subject};
use crate::axes::{LINE, position};

/// The level that a magnitude or a power of 0 is drawn at.
const LOWEST_DECIBELS: f64 = -200.0;

/// How many elements lie between two neighbours along an `axis`.
pub fn stride(shape: &Shape, axis: usize) -> usize {
    shape.axes[axis + 1..].iter().map(|axis| axis.len).product()
}

/// The array is kept in its own type, so that reading it during the run costs only a copy.
pub struct Excerpt {
    element: Element,
    quantity: Quantity,
    bytes: Vec<u8>,
    /// For each line of the array, whether the buffer's flags call it invalid. It is empty if they do not apply.
    is_line_invalid: Vec<bool>,
    line_stride: usize,
}

impl Excerpt {
    /// Allocates room for the `subject`.
    pub fn new(subject: &Subject) -> Result<Excerpt> {
        let length = subject.shape.bytes();
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length).map_err(|_| Error {
            kind: Kind::Memory,
            text: format!(
                "there is not enough memory to draw the {length} bytes of \"{}\"; show a select of it",
                subject.name
            ),
        })?;
        bytes.resize(length, 0);
        Ok(Excerpt {
            element: subject.shape.element,
            quantity: subject.quantity(),
            bytes,
            is_line_invalid: Vec::new(),
            line_stride: 1,
        })
    }

    /// Copies the `subject` from `buffer`. Returns whether the copy is intact.
    pub fn read(&mut self, subject: &Subject, buffer: &Buffer) -> Result<bool> {
        if subject.needs_valid_flags
            && let Some(line_axis) = subject.shape.find_axis(LINE)
        {
            self.read_valid_flags(&subject.shape, line_axis, buffer)?;
        }
        // This read comes last, so its verdict holds for the flags too.
        let verdict = buffer.read_bytes(subject.array, 0, as_room(&mut self.bytes))?;
        Ok(verdict == Verdict::Intact)
    }

    fn read_valid_flags(&mut self, shape: &Shape, line_axis: usize, buffer: &Buffer) -> Result<()> {
        let mut flags = vec![0u32; buffer.stream().facts().geometry.lines];
        buffer.read_valid(as_room(&mut flags))?;
        let lines = &shape.axes[line_axis];
        self.is_line_invalid.clear();
        for line in 0..lines.len {
            let line_of_buffer = position(lines, line) as usize;
            self.is_line_invalid
                .push(flags.get(line_of_buffer) == Some(&0));
        }
        self.line_stride = stride(shape, line_axis);
        Ok(())
    }

    /// The number that is drawn for the element with this index in C order. It is NaN in an invalid line.
    pub fn value(&self, index: usize) -> f64 {
        if self.is_in_invalid_line(index) {
            return f64::NAN;
        }
        let value = self.real_element(index);
        let decibels = match self.quantity {
            Quantity::Value => return value,
            Quantity::Magnitude => 20.0 * value.log10(),
            Quantity::Power => 10.0 * value.log10(),
        };
        // Unlike `max`, this keeps NaN.
        decibels.clamp(LOWEST_DECIBELS, f64::INFINITY)
    }

    /// The element with this index, or its magnitude if it is complex.
    fn real_element(&self, index: usize) -> f64 {
        let float = |index| f64::from(f32::from_ne_bytes(self.item(index)));
        match self.element {
            Element::U8 => self.bytes[index].into(),
            Element::I16 => i16::from_ne_bytes(self.item(index)).into(),
            Element::I64 => i64::from_ne_bytes(self.item(index)) as f64,
            Element::F32 => float(index),
            Element::F64 => f64::from_ne_bytes(self.item(index)),
            Element::Complex => float(2 * index).hypot(float(2 * index + 1)),
        }
    }

    fn is_in_invalid_line(&self, index: usize) -> bool {
        let lines = self.is_line_invalid.len();
        lines > 0 && self.is_line_invalid[index / self.line_stride % lines]
    }

    /// The bytes of the item with this index, if each item has `SIZE` bytes.
    fn item<const SIZE: usize>(&self, index: usize) -> [u8; SIZE] {
        let (items, _) = self.bytes.as_chunks();
        items[index]
    }
}
