//! An array as a stage reads it. A `select` changes only this description, and so costs no pass over memory.

use super::shape::{LINE, Shape};

/// Names a piece of memory that the work on one buffer uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArrayId {
    /// The buffer's samples.
    Samples,
    /// The buffer's valid flags.
    ValidFlags,
    /// The delivered result with this index, which lies in the buffer's ring entry.
    Result(usize),
    /// The output of the step with this index, if that is not delivered.
    Intermediate(usize),
    /// The valid flags that the step with this index writes for its own output.
    FlagsOfStep(usize),
    /// The count of what the step with this index has left out of its output.
    CountOfStep(usize),
    /// The piece with this index of a step's own memory on a GPU. One of its kernels writes it for the next.
    Scratch(usize),
}

/// Where the elements of an input lie in their memory. Both fields count elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// Where the first element lies.
    pub offset: i64,
    /// For each axis, how far each element lies from the one before it. A stride may be negative.
    pub strides: Vec<i64>,
}

impl Layout {
    /// The layout of an array in C order, whose axes have these `lengths`.
    pub fn contiguous(lengths: &[usize]) -> Layout {
        let mut strides = vec![0; lengths.len()];
        let mut stride = 1;
        for (axis, &length) in lengths.iter().enumerate().rev() {
            strides[axis] = stride;
            stride *= length as i64;
        }
        Layout { offset: 0, strides }
    }

    fn slice(&mut self, axis: usize, slice: Slice) {
        self.offset += slice.first as i64 * self.strides[axis];
        self.strides[axis] *= slice.step;
    }
}

/// Which of an array's lines are valid. Line i is valid if the 32-bit word `first` + i × `step` of `flags` is not 0.
/// An array without an axis of lines is valid or invalid as a whole, by the word `first`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Validity {
    /// The memory of the flags.
    pub flags: ArrayId,
    /// The flag of the first line.
    pub first: usize,
    /// How far each line's flag lies from the one before it.
    pub step: i64,
}

impl Validity {
    /// The validity of an array that has one of the `flags` for each of its lines, in order.
    pub fn each_line(flags: ArrayId) -> Validity {
        Validity {
            flags,
            first: 0,
            step: 1,
        }
    }
}

/// Evenly spaced indices along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    /// The first index.
    pub first: usize,
    /// How far each index lies from the one before it.
    pub step: i64,
    /// The number of indices, which is at least 1.
    pub len: usize,
}

/// Whether the number of a line within its epoch is even or odd.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineParity {
    /// The number is even.
    Even,
    /// The number is odd.
    Odd,
}

/// An array that a stage reads.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    /// The memory that the elements lie in.
    pub array: ArrayId,
    /// The number of elements in that memory, which is more than the shape has after a `select`.
    pub stored_elements: usize,
    /// The type and the axes that the stage sees.
    pub shape: Shape,
    /// Where the elements lie.
    pub layout: Layout,
    /// After a `flip`, where the elements of odd lines lie. It differs from `layout` only in the offset and in the
    /// stride of the records. A line's number is the buffer's `first_line` plus the index of the line's flag.
    pub odd_layout: Option<Layout>,
    /// Which lines are valid. With `None`, all are. Floats are already NaN in the memory of an invalid line.
    pub validity: Option<Validity>,
}

impl Input {
    /// All of an `array` that lies in C order.
    pub fn whole(array: ArrayId, shape: Shape, validity: Option<Validity>) -> Input {
        Input {
            array,
            stored_elements: shape.elements(),
            layout: Layout::contiguous(&shape.lengths()),
            odd_layout: None,
            shape,
            validity,
        }
    }

    /// The position of the axis of lines, if there is one.
    pub fn line_axis(&self) -> Option<usize> {
        self.shape.find_axis(LINE)
    }

    /// Keeps only a `slice` of one axis.
    pub fn slice(&mut self, axis: usize, slice: Slice) {
        self.layout.slice(axis, slice);
        if let Some(odd_layout) = &mut self.odd_layout {
            odd_layout.slice(axis, slice);
        }
        if self.line_axis() == Some(axis)
            && let Some(validity) = &mut self.validity
        {
            validity.first = (validity.first as i64 + slice.first as i64 * validity.step) as usize;
            validity.step *= slice.step;
        }
        let sliced = &mut self.shape.axes[axis];
        sliced.start += slice.first as f64 * sliced.step;
        sliced.step *= slice.step as f64;
        sliced.len = slice.len;
    }

    /// The input with only `len` elements along one axis, from the index `first` on.
    pub fn part(&self, axis: usize, first: usize, len: usize) -> Input {
        let mut part = self.clone();
        part.slice(
            axis,
            Slice {
                first,
                step: 1,
                len,
            },
        );
        part
    }

    /// Reverses one axis in the lines of this `parity`.
    pub fn flip(&mut self, axis: usize, parity: LineParity) {
        let len = self.shape.axes[axis].len;
        let reversed = Slice {
            first: len - 1,
            step: -1,
            len,
        };
        let odd_layout = self.odd_layout.get_or_insert_with(|| self.layout.clone());
        match parity {
            LineParity::Even => self.layout.slice(axis, reversed),
            LineParity::Odd => odd_layout.slice(axis, reversed),
        }
    }
}
