//! The Rust types of an array's elements, and the casts between them.

use num_complex::{Complex32, Complex64};

use crate::pipeline::arrays::Element;

/// A type that elements are stored as, or read as.
pub trait Number: bytemuck::Pod + Send + Sync {
    /// The kind of element that has this type.
    const ELEMENT: Element;
    /// What stands for an element of an invalid line. An integer has no such value.
    const NAN: Option<Self>;

    /// The number that is nearest to `value`.
    fn from_integer(value: i16) -> Self;

    /// The number that is nearest to `value`.
    fn from_real(value: f64) -> Self;

    /// The number that is nearest to `value`. For a real type, that is the real part.
    #[inline(always)]
    fn from_complex(value: Complex32) -> Self {
        Self::from_real(value.re.into())
    }

    /// This number in another type.
    fn cast<T: Number>(self) -> T;
}

macro_rules! real_number {
    ($type:ty, $element:expr, $nan:expr, $cast_with:ident) => {
        impl Number for $type {
            const ELEMENT: Element = $element;
            const NAN: Option<Self> = $nan;

            #[inline(always)]
            fn from_integer(value: i16) -> Self {
                value as $type
            }

            #[inline(always)]
            fn from_real(value: f64) -> Self {
                value as $type
            }

            #[inline(always)]
            fn cast<T: Number>(self) -> T {
                T::$cast_with(self.into())
            }
        }
    };
}

real_number!(u8, Element::U8, None, from_integer);
real_number!(i16, Element::I16, None, from_integer);
real_number!(f32, Element::F32, Some(f32::NAN), from_real);
real_number!(f64, Element::F64, Some(f64::NAN), from_real);

impl Number for Complex32 {
    const ELEMENT: Element = Element::Complex;
    const NAN: Option<Self> = Some(Complex32::new(f32::NAN, f32::NAN));

    #[inline(always)]
    fn from_integer(value: i16) -> Self {
        Complex32::new(value.into(), 0.0)
    }

    #[inline(always)]
    fn from_real(value: f64) -> Self {
        Complex32::new(value as f32, 0.0)
    }

    #[inline(always)]
    fn from_complex(value: Complex32) -> Self {
        value
    }

    #[inline(always)]
    fn cast<T: Number>(self) -> T {
        T::from_complex(self)
    }
}

/// A complex number of floats as one of doubles.
#[inline(always)]
pub fn widened(number: Complex32) -> Complex64 {
    Complex64::new(number.re.into(), number.im.into())
}

/// The complex number of floats that is nearest to one of doubles.
#[inline(always)]
pub fn narrowed(number: Complex64) -> Complex32 {
    Complex32::new(number.re as f32, number.im as f32)
}
