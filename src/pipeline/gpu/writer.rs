//! Writes a step's output in a kernel, and does its conversions on the way.

use std::f64::consts::LOG10_2;

use super::reader::item_of;
use super::step_kernel::StepKernel;
use crate::codegen::{Buffer, Complex, Item, Type, Value};
use crate::pipeline::arrays::{Conversion, Element, LINE, LOWEST_DECIBELS, Output};

/// The output of a kernel.
pub struct Writer<'k> {
    kernel: &'k StepKernel<'k>,
    output: &'k Output,
    elements: Buffer<'k>,
}

impl<'k> Writer<'k> {
    /// Gives the `kernel` access to `output`.
    pub fn new(kernel: &'k StepKernel<'k>, output: &'k Output) -> Writer<'k> {
        Writer {
            kernel,
            output,
            elements: kernel.write_array(
                output.array,
                item_of(output.shape.element),
                output.shape.elements(),
            ),
        }
    }

    /// The index of the element at `position` along an `axis` of the output. `record` counts in C order through the
    /// other axes.
    pub fn index_along(&self, axis: usize, record: Value<'k>, position: Value<'k>) -> Value<'k> {
        let lengths = self.output.shape.lengths();
        let inner_elements: usize = lengths[axis + 1..].iter().product();
        let (outer, inner) = record.divide(inner_elements);
        (outer * lengths[axis] + position.to(record.kind())) * inner_elements + inner
    }

    /// Converts a `value` of the type that the step computes, and stores it at `index`.
    pub fn store(&self, index: Value<'k>, value: Complex<'k>) {
        self.store_many(&[index], &[value]);
    }

    /// Stores a `value` like [`store`](Self::store), but as NaN unless it `is_valid`. If the step computes floats, the
    /// imaginary part is left out.
    pub fn store_or_nan(&self, index: Value<'k>, value: Complex<'k>, is_valid: Value<'k>) {
        let mut marked = Complex::real(value.re.or_nan_unless(is_valid));
        if self.output.computed == Element::Complex {
            marked.im = value.im.or_nan_unless(is_valid);
        }
        self.store(index, marked);
    }

    /// Converts `values` of the type that the step computes, and stores each at its own one of the `indices`.
    pub fn store_many(&self, indices: &[Value<'k>], values: &[Complex<'k>]) {
        let converted: Vec<Complex> = values.iter().map(|&value| self.convert(value)).collect();
        self.elements.store_many(indices, &converted);
    }

    /// Writes the valid flag of the line of the element at `index`, if that is the line's first element, and if the
    /// output has flags of its own.
    pub fn store_flag(&self, index: Value<'k>, is_valid: Value<'k>) {
        let Some(flags) = self.output.flags else {
            return;
        };
        let shape = &self.output.shape;
        let line_axis = shape.find_axis(LINE);
        let lines = line_axis.map_or(1, |axis| shape.axes[axis].len);
        let inner_axes = &shape.axes[line_axis.map_or(0, |axis| axis + 1)..];
        let (line, within_line) = index.divide(inner_axes.iter().map(|axis| axis.len).product());
        self.kernel
            .when(within_line.equals(0).and(line.is_below(lines)), || {
                let flags = self
                    .kernel
                    .write_array(flags, Item::Number(Type::I32), lines);
                flags.store(line, is_valid.select(self.kernel.int(1), 0));
            });
    }

    fn convert(&self, mut value: Complex<'k>) -> Complex<'k> {
        for (position, &conversion) in self.output.conversions.iter().enumerate() {
            let setting = |name: &'static str, number: f32| {
                self.kernel.float_setting((name, position), number)
            };
            value = Complex::real(match conversion {
                Conversion::Magnitude => value.magnitude(),
                Conversion::Power => value.power(),
                Conversion::Decibels => decibels(value),
                Conversion::Phase => value.phase(),
                Conversion::Volts { gain, offset } => {
                    value.re * setting("gain", gain) + setting("offset", offset)
                }
                Conversion::Byte { floor, gain } => {
                    let level = (value.re - setting("floor", floor)) * setting("gain", gain) + 0.5;
                    // `max` turns NaN into 0.
                    level.max(0.0).min(255.0).to(Type::I32)
                }
            });
        }
        value
    }
}

fn decibels(value: Complex) -> Value {
    let level = if value.is_real() {
        value.re.abs().log2() * (20.0 * LOG10_2)
    } else {
        value.power().log2() * (10.0 * LOG10_2)
    };
    level.max_or_nan(f64::from(LOWEST_DECIBELS))
}
