//! The type and the shape of a result.

/// What a result is made of. The numbers are those of the C ABI.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Element {
    /// There is no result.
    #[default]
    None = 0,
    /// `float`.
    F32 = 1,
    /// `double`.
    F64 = 2,
    /// Two floats: the real part, and then the imaginary part.
    Complex = 3,
    /// A byte.
    U8 = 4,
}

impl Element {
    /// The size of one element.
    pub fn bytes(self) -> usize {
        match self {
            Element::None => 0,
            Element::U8 => 1,
            Element::F32 => 4,
            Element::F64 | Element::Complex => 8,
        }
    }

    /// The number of floats that one element is converted to.
    fn floats(self) -> usize {
        match self {
            Element::None => 0,
            Element::U8 | Element::F32 | Element::F64 => 1,
            Element::Complex => 2,
        }
    }
}

/// The type and shape of a result.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// The type of each element.
    pub element: Element,
    /// The length of each axis, the slowest first.
    pub axes: Vec<usize>,
}

impl Shape {
    /// The length of the result in bytes.
    pub fn bytes(&self) -> usize {
        self.elements() * self.element.bytes()
    }

    /// The length of the result once it is converted to floats.
    pub fn floats(&self) -> usize {
        self.elements() * self.element.floats()
    }

    fn elements(&self) -> usize {
        self.axes.iter().product()
    }
}
