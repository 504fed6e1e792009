//! `Plane`: the part of an array that is drawn, which has one or two axes.

use gpustream::internal::Shape;

use super::arrangement::Arrangement;
use super::excerpt::{Excerpt, stride};
use super::units::describe_hidden_axes;
use crate::axes::LINE;

/// All elements along the axes that are drawn. Along each other axis it has the first, but the first valid line.
pub struct Plane<'a> {
    excerpt: &'a Excerpt,
    shape: &'a Shape,
    arrangement: Arrangement,
    /// The index of the line that is shown, if the lines are not drawn.
    line: usize,
    /// The index in the array of the plane's first element.
    offset: usize,
    lengths: [usize; 2],
    strides: [usize; 2],
}

impl<'a> Plane<'a> {
    pub fn new(excerpt: &'a Excerpt, shape: &'a Shape, arrangement: Arrangement) -> Plane<'a> {
        let first = arrangement.first_axis();
        let second = arrangement.second_axis();
        let mut plane = Plane {
            excerpt,
            shape,
            arrangement,
            line: 0,
            offset: 0,
            lengths: [
                shape.axes[first].len,
                second.map_or(1, |axis| shape.axes[axis].len),
            ],
            strides: [
                stride(shape, first),
                second.map_or(0, |axis| stride(shape, axis)),
            ],
        };
        if let Some(line_axis) = shape.find_axis(LINE)
            && !plane.draws(line_axis)
        {
            plane.move_to_first_valid_line(line_axis);
        }
        plane
    }

    fn draws(&self, axis: usize) -> bool {
        self.arrangement.first_axis() == axis || self.arrangement.second_axis() == Some(axis)
    }

    /// If no line has a finite value, the plane ends at the last.
    fn move_to_first_valid_line(&mut self, line_axis: usize) {
        let last_line = self.shape.axes[line_axis].len - 1;
        while self.line < last_line && !self.values().any(f64::is_finite) {
            self.line += 1;
            self.offset += stride(self.shape, line_axis);
        }
    }

    /// The value at these indices along the arrangement's first and second axis.
    pub fn value(&self, first: usize, second: usize) -> f64 {
        let index = self.offset + first * self.strides[0] + second * self.strides[1];
        self.excerpt.value(index)
    }

    /// All values, in no particular order.
    pub fn values(&self) -> impl Iterator<Item = f64> {
        let [firsts, seconds] = self.lengths;
        (0..firsts).flat_map(move |first| (0..seconds).map(move |second| self.value(first, second)))
    }

    /// Says where the plane lies along the axes that are not drawn, such as "line 1" and "channel A".
    pub fn describe_place(&self) -> Vec<String> {
        describe_hidden_axes(self.shape, |axis| self.draws(axis), self.line)
    }
}
