//! Reads a step's input in a kernel, wherever a `select` has left its elements.

use super::program::Argument;
use super::step_kernel::StepKernel;
use crate::codegen::{Buffer, Complex, Item, Loaded, Type, Value, weighted_digits};
use crate::error::{Result, bail};
use crate::pipeline::arrays::{Element, Input};

/// An axis of an input, or a part of one, or several that follow each other without a gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension {
    /// The number of elements along it.
    pub len: usize,
    /// How far each element lies from the one before it.
    pub stride: i64,
    /// That stride in an odd line.
    pub odd_stride: i64,
    /// How far each element's valid flag lies from that of the one before it.
    pub flag_step: i64,
}

impl Dimension {
    /// A dimension of one element.
    pub const SINGLE: Dimension = Dimension {
        len: 1,
        stride: 0,
        odd_stride: 0,
        flag_step: 0,
    };

    /// Cuts the dimension into runs of `run` elements. It gives the dimension of the runs, and that within one run.
    pub fn split(self, run: usize) -> (Dimension, Dimension) {
        let runs = Dimension {
            len: self.len / run,
            stride: self.stride * run as i64,
            odd_stride: self.odd_stride * run as i64,
            flag_step: self.flag_step * run as i64,
        };
        (runs, Dimension { len: run, ..self })
    }
}

/// A dimension for each axis of `input`.
pub fn dimensions_of(input: &Input) -> Vec<Dimension> {
    let odd_layout = input.odd_layout.as_ref().unwrap_or(&input.layout);
    let mut dimensions = Vec::new();
    for (position, axis) in input.shape.axes.iter().enumerate() {
        let flags = input
            .validity
            .filter(|_| input.line_axis() == Some(position));
        dimensions.push(Dimension {
            len: axis.len,
            stride: input.layout.strides[position],
            odd_stride: odd_layout.strides[position],
            flag_step: flags.map_or(0, |validity| validity.step),
        });
    }
    dimensions
}

/// The same elements in the same order, in as few dimensions as possible. There is always at least one.
pub fn join_dimensions(dimensions: &[Dimension]) -> Vec<Dimension> {
    let mut joined: Vec<Dimension> = Vec::new();
    for &inner in dimensions.iter().filter(|dimension| dimension.len > 1) {
        let Some(outer) = joined.last_mut() else {
            joined.push(inner);
            continue;
        };
        let both = Dimension {
            len: outer.len * inner.len,
            ..inner
        };
        if both.split(inner.len).0 == *outer {
            *outer = both;
        } else {
            joined.push(inner);
        }
    }
    if joined.is_empty() {
        joined.push(Dimension::SINGLE);
    }
    joined
}

/// Cuts `input` into runs of neighbouring elements, of a power of two up to `longest_run`. It gives the dimensions that
/// lead from one run to the next, and that within a run.
pub fn cut_into_runs(input: &Input, longest_run: usize) -> (Vec<Dimension>, Dimension) {
    let mut dimensions = join_dimensions(&dimensions_of(input));
    let innermost = dimensions.pop().unwrap_or(Dimension::SINGLE);
    let (runs, run) = innermost.split(longest_run.min(1 << innermost.len.trailing_zeros()));
    dimensions.push(runs);
    (dimensions, run)
}

/// The number of elements in these `dimensions` together.
pub fn product_of_lengths(dimensions: &[Dimension]) -> usize {
    dimensions.iter().map(|dimension| dimension.len).product()
}

/// Where one element of an input and its valid flag lie.
#[derive(Clone, Copy)]
pub struct Place<'k> {
    offset: Value<'k>,
    odd_offset: Value<'k>,
    flag: Value<'k>,
}

impl<'k> Place<'k> {
    /// The place that lies `flat` elements further, counted in C order through these `dimensions`.
    pub fn moved(self, flat: Value<'k>, dimensions: &[Dimension]) -> Place<'k> {
        let advance = |from: Value<'k>, weight: fn(&Dimension) -> i64| {
            let axes: Vec<(usize, i64)> = dimensions
                .iter()
                .map(|dimension| (dimension.len, weight(dimension)))
                .collect();
            from + weighted_digits(flat, &axes, from.kind())
        };
        Place {
            offset: advance(self.offset, |dimension| dimension.stride),
            odd_offset: advance(self.odd_offset, |dimension| dimension.odd_stride),
            flag: advance(self.flag, |dimension| dimension.flag_step),
        }
    }

    /// This place and the others of a `run` that begins here.
    pub fn run(self, run: Dimension) -> impl Iterator<Item = Place<'k>> {
        (0..run.len).map(move |index| self.moved(self.flag.constant(index), &[run]))
    }
}

/// How the elements of this type lie in memory. A double is moved as its bits, which needs no doubles.
pub fn item_of(element: Element) -> Item {
    match element {
        Element::U8 => Item::U8,
        Element::I16 => Item::I16,
        Element::F32 => Item::Number(Type::F32),
        Element::F64 | Element::I64 => Item::Number(Type::I64),
        Element::Complex => Item::Complex,
    }
}

/// One input of a kernel.
pub struct Reader<'k> {
    kernel: &'k StepKernel<'k>,
    input: &'k Input,
    elements: Buffer<'k>,
}

impl<'k> Reader<'k> {
    /// Gives the `kernel` access to `input`.
    pub fn new(kernel: &'k StepKernel<'k>, input: &'k Input) -> Reader<'k> {
        Reader {
            kernel,
            input,
            elements: kernel.read_array(
                input.array,
                item_of(input.shape.element),
                input.stored_elements,
            ),
        }
    }

    /// Refuses an input that a device cannot compute with, unless it `has_doubles`.
    pub fn check_type(input: &Input, has_doubles: bool) -> Result<()> {
        if input.shape.element == Element::F64 && !has_doubles {
            bail!(
                NoDevice,
                "its input is float64, which this device cannot compute with; use another device, or device=host"
            );
        }
        Ok(())
    }

    /// The place of the input's first element.
    pub fn origin(&self) -> Place<'k> {
        let input = self.input;
        let index = |number: i64| {
            self.kernel
                .constant(number as f64, self.kernel.program().index_type())
        };
        Place {
            offset: index(input.layout.offset),
            odd_offset: index(input.odd_layout.as_ref().unwrap_or(&input.layout).offset),
            flag: self
                .kernel
                .int(input.validity.map_or(0, |validity| validity.first)),
        }
    }

    /// The input's memory.
    pub fn elements(&self) -> Buffer<'k> {
        self.elements
    }

    /// The input's valid flags, if it has any.
    pub fn flags(&self) -> Option<Buffer<'k>> {
        let validity = self.input.validity?;
        Some(
            self.kernel
                .read_array(validity.flags, Item::Number(Type::I32), 1),
        )
    }

    /// Whether the line of a `place` is valid. The flag is loaded outside any branch, so the place must lie within the
    /// input on every thread.
    pub fn is_valid(&self, place: Place<'k>) -> Value<'k> {
        match self.flags() {
            Some(flags) => flags
                .kept_in_registers(true)
                .load(place.flag)
                .to(Type::I32)
                .equals(0)
                .negated(),
            None => self.kernel.always(),
        }
    }

    fn index_of(&self, place: Place<'k>) -> Value<'k> {
        if self.input.odd_layout.is_none() {
            return place.offset;
        }
        let line = self.kernel.int_argument(Argument::FirstLineParity) + place.flag;
        line.and(1).equals(0).select(place.offset, place.odd_offset)
    }

    /// Loads the elements at these `places`, whether their lines are valid or not.
    pub fn load(&self, places: &[Place<'k>]) -> Vec<Loaded<'k>> {
        let indices: Vec<Value> = places.iter().map(|&place| self.index_of(place)).collect();
        self.elements.load_many(&indices)
    }

    /// A `loaded` element as floats.
    pub fn to_floats(&self, loaded: Loaded<'k>) -> Complex<'k> {
        match self.input.shape.element {
            Element::F64 => {
                Complex::real(loaded.to(Type::I64).reinterpret(Type::F64).to(Type::F32))
            }
            _ => loaded.complex(),
        }
    }

    /// Makes a `number` that came from `place` NaN if its line is invalid. Floats are NaN there already.
    pub fn mark_if_invalid(&self, number: Complex<'k>, place: Place<'k>) -> Complex<'k> {
        if !self.input.shape.element.is_integer() {
            return number;
        }
        Complex {
            re: number.re.or_nan_unless(self.is_valid(place)),
            im: number.im,
        }
    }
}
