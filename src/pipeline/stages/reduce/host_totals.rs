//! What the host keeps of the elements that go into one result, for each statistic.

use std::ops::{Add, Mul, Sub};

use num_complex::{Complex32, Complex64};

use crate::pipeline::host::Number;

/// What is kept of some elements.
pub trait Total: Copy + Send + Sync + 'static {
    /// The type that the elements are read as.
    type Element: Number;
    /// The type of the result.
    type Result: Number;
    /// The total of no elements.
    const EMPTY: Self;

    /// Adds an element. Its `index` is higher than those of the elements that were added before it.
    fn add(&mut self, element: Self::Element, index: u32);

    /// Adds four elements, whose indices are `index_step` apart.
    #[inline(always)]
    fn add_four(&mut self, elements: [Self::Element; 4], mut index: u32, index_step: u32) {
        for element in elements {
            self.add(element, index);
            index = index.wrapping_add(index_step);
        }
    }

    /// Adds the elements of `other`, whose indices are all too low by `index_offset`.
    fn join(&mut self, other: Self, index_offset: u32);

    /// The statistic of the elements, of which there are `count`. That is at least 1.
    fn result(self, count: u64) -> Self::Result;
}

/// An element that can be summed in a wider type.
pub trait Term: Number {
    /// The type of a sum.
    type Sum: Copy + Send + Sync + Add<Output = Self::Sum>;
    /// The type in which a sum is delivered.
    type Rounded: Number;
    /// The sum of no elements.
    const ZERO: Self::Sum;

    /// The sum of this element alone.
    fn widen(self) -> Self::Sum;

    /// The sum of four elements.
    #[inline(always)]
    fn sum_of_four([a, b, c, d]: [Self; 4]) -> Self::Sum {
        (a.widen() + b.widen()) + (c.widen() + d.widen())
    }

    /// A sum as a complex number.
    fn to_complex(sum: Self::Sum) -> Complex64;
}

impl Term for i16 {
    type Sum = i64;
    type Rounded = f32;
    const ZERO: i64 = 0;

    #[inline(always)]
    fn widen(self) -> i64 {
        self.into()
    }

    /// The elements are summed in 32 bits, of which a vector holds twice as many.
    #[inline(always)]
    fn sum_of_four([a, b, c, d]: [i16; 4]) -> i64 {
        i64::from(i32::from(a) + i32::from(b) + i32::from(c) + i32::from(d))
    }

    #[inline(always)]
    fn to_complex(sum: i64) -> Complex64 {
        Complex64::new(sum as f64, 0.0)
    }
}

macro_rules! float_term {
    ($type:ty) => {
        impl Term for $type {
            type Sum = f64;
            type Rounded = f32;
            const ZERO: f64 = 0.0;

            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn to_complex(sum: f64) -> Complex64 {
                Complex64::new(sum, 0.0)
            }
        }
    };
}

float_term!(f32);
float_term!(f64);

impl Term for Complex32 {
    type Sum = Complex64;
    type Rounded = Complex32;
    const ZERO: Complex64 = Complex64::ZERO;

    #[inline(always)]
    fn widen(self) -> Complex64 {
        Complex64::new(self.re.into(), self.im.into())
    }

    #[inline(always)]
    fn to_complex(sum: Complex64) -> Complex64 {
        sum
    }
}

/// The total for a sum or, if `IS_MEAN`, for a mean.
#[derive(Clone, Copy)]
pub struct Sum<T: Term, const IS_MEAN: bool>(T::Sum);

impl<T: Term, const IS_MEAN: bool> Sum<T, IS_MEAN> {
    /// The sum, before it is rounded to floats.
    pub fn value(self) -> Complex64 {
        T::to_complex(self.0)
    }
}

impl<T: Term, const IS_MEAN: bool> Total for Sum<T, IS_MEAN> {
    type Element = T;
    type Result = T::Rounded;
    const EMPTY: Self = Sum(T::ZERO);

    #[inline(always)]
    fn add(&mut self, element: T, _index: u32) {
        self.0 = self.0 + element.widen();
    }

    #[inline(always)]
    fn add_four(&mut self, elements: [T; 4], _index: u32, _index_step: u32) {
        self.0 = self.0 + T::sum_of_four(elements);
    }

    #[inline(always)]
    fn join(&mut self, other: Self, _index_offset: u32) {
        self.0 = self.0 + other.0;
    }

    #[inline(always)]
    fn result(self, count: u64) -> T::Rounded {
        let value = if IS_MEAN {
            self.value() / count as f64
        } else {
            self.value()
        };
        Complex32::new(value.re as f32, value.im as f32).cast()
    }
}

/// An element that can be compared.
pub trait Real: Number + PartialOrd {
    /// No element is less than this.
    const LEAST: Self;
    /// No element is greater than this.
    const GREATEST: Self;

    /// Whether the element is NaN.
    #[inline(always)]
    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

impl Real for i16 {
    const LEAST: i16 = i16::MIN;
    const GREATEST: i16 = i16::MAX;
}

impl Real for f32 {
    const LEAST: f32 = f32::NEG_INFINITY;
    const GREATEST: f32 = f32::INFINITY;
}

impl Real for f64 {
    const LEAST: f64 = f64::NEG_INFINITY;
    const GREATEST: f64 = f64::INFINITY;
}

/// The total for a minimum or, if `IS_MAX`, for a maximum. Once it is NaN, it stays so.
#[derive(Clone, Copy)]
pub struct Extreme<T, const IS_MAX: bool>(T);

impl<T: Real, const IS_MAX: bool> Total for Extreme<T, IS_MAX> {
    type Element = T;
    type Result = f32;
    const EMPTY: Self = Extreme(if IS_MAX { T::LEAST } else { T::GREATEST });

    #[inline(always)]
    fn add(&mut self, element: T, _index: u32) {
        let is_beyond = if IS_MAX {
            element > self.0
        } else {
            element < self.0
        };
        self.0 = if is_beyond | element.is_nan() {
            element
        } else {
            self.0
        };
    }

    #[inline(always)]
    fn join(&mut self, other: Self, _index_offset: u32) {
        self.add(other.0, 0);
    }

    #[inline(always)]
    fn result(self, _count: u64) -> f32 {
        self.0.cast()
    }
}

/// The total for the index of the first greatest element. NaN counts as greater than every number.
#[derive(Clone, Copy)]
pub struct ArgMax<T> {
    greatest: T,
    index: u32,
}

/// The index in the total of no elements.
const NO_INDEX: u32 = u32::MAX;

#[inline(always)]
fn exceeds<T: Real>(element: T, other: T) -> bool {
    (element > other) | (element.is_nan() & !other.is_nan())
}

impl<T: Real> Total for ArgMax<T> {
    type Element = T;
    type Result = f32;
    const EMPTY: Self = ArgMax {
        greatest: T::LEAST,
        index: NO_INDEX,
    };

    #[inline(always)]
    fn add(&mut self, element: T, index: u32) {
        let is_new = exceeds(element, self.greatest) | (self.index == NO_INDEX);
        self.greatest = if is_new { element } else { self.greatest };
        self.index = if is_new { index } else { self.index };
    }

    #[inline(always)]
    fn join(&mut self, mut other: Self, index_offset: u32) {
        other.index = other.index.saturating_add(index_offset);
        let is_first_of_equals =
            other.index < self.index && !exceeds(self.greatest, other.greatest);
        if exceeds(other.greatest, self.greatest) || is_first_of_equals {
            *self = other;
        }
    }

    #[inline(always)]
    fn result(self, _count: u64) -> f32 {
        self.index as f32
    }
}

/// The total for the variance of integers, which is exact.
#[derive(Clone, Copy)]
pub struct IntegerVariance {
    sum: i64,
    squares: i64,
}

impl Total for IntegerVariance {
    type Element = i16;
    type Result = f32;
    const EMPTY: Self = IntegerVariance { sum: 0, squares: 0 };

    #[inline(always)]
    fn add(&mut self, element: i16, _index: u32) {
        self.sum += i64::from(element);
        self.squares += i64::from(i32::from(element) * i32::from(element));
    }

    #[inline(always)]
    fn join(&mut self, other: Self, _index_offset: u32) {
        self.sum += other.sum;
        self.squares += other.squares;
    }

    #[inline(always)]
    fn result(self, count: u64) -> f32 {
        let scaled = i128::from(count) * i128::from(self.squares) - i128::from(self.sum).pow(2);
        (scaled as f64 / (count as f64).powi(2)) as f32
    }
}

/// A real or complex double.
pub trait Double: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<f64, Output = Self> {
    /// The real part of this number times the conjugate of `other`.
    fn dot(self, other: Self) -> f64;
}

impl Double for f64 {
    #[inline(always)]
    fn dot(self, other: f64) -> f64 {
        self * other
    }
}

impl Double for Complex64 {
    #[inline(always)]
    fn dot(self, other: Complex64) -> f64 {
        self.re * other.re + self.im * other.im
    }
}

/// The total for the variance of floats. It sums their distances from the first of them, so that an offset costs no
/// digits.
#[derive(Clone, Copy)]
pub struct FloatVariance<T: Term> {
    count: f64,
    origin: T::Sum,
    distances: T::Sum,
    squared_distances: f64,
}

impl<T: Term<Sum: Double>> Total for FloatVariance<T> {
    type Element = T;
    type Result = f32;
    const EMPTY: Self = FloatVariance {
        count: 0.0,
        origin: T::ZERO,
        distances: T::ZERO,
        squared_distances: 0.0,
    };

    #[inline(always)]
    fn add(&mut self, element: T, _index: u32) {
        self.origin = if self.count == 0.0 {
            element.widen()
        } else {
            self.origin
        };
        let distance = element.widen() - self.origin;
        self.count += 1.0;
        self.distances = self.distances + distance;
        self.squared_distances += distance.dot(distance);
    }

    #[inline(always)]
    fn join(&mut self, other: Self, _index_offset: u32) {
        if self.count == 0.0 {
            *self = other;
        } else if other.count > 0.0 {
            let shift = other.origin - self.origin;
            let shifted = other.distances + shift * other.count;
            self.count += other.count;
            self.distances = self.distances + shifted;
            self.squared_distances +=
                other.squared_distances + shift.dot(other.distances + shifted);
        }
    }

    #[inline(always)]
    fn result(self, _count: u64) -> f32 {
        let mean_distance = self.distances * self.count.recip();
        (self.squared_distances / self.count - mean_distance.dot(mean_distance)) as f32
    }
}
