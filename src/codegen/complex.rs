//! A complex number in a kernel.

use std::f64::consts::{FRAC_PI_2, PI, TAU};
use std::ops::{Add, Mul, Sub};

use super::value::Value;

/// The coefficients of atan(x) / x as a polynomial in x², for x from 0 to 1, the highest first. They are those of
/// formula 4.4.49 in Abramowitz and Stegun's handbook, and are off by 2e-8 at most.
const ARCTANGENT: [f64; 9] = [
    0.002_866_225_7,
    -0.016_165_736_7,
    0.042_909_613_8,
    -0.075_289_640_0,
    0.106_562_639_3,
    -0.142_088_994_4,
    0.199_935_508_5,
    -0.333_331_452_8,
    1.0,
];

/// Two floats. A real number has the constant 0 as its imaginary part, which costs no instructions.
#[derive(Clone, Copy)]
pub struct Complex<'k> {
    /// The real part.
    pub re: Value<'k>,
    /// The imaginary part.
    pub im: Value<'k>,
}

impl<'k> Complex<'k> {
    /// A real number. It may also be an integer, which only loads and stores take.
    pub fn real(re: Value<'k>) -> Complex<'k> {
        let im = if re.kind().is_float() {
            re.constant(0.0)
        } else {
            re.constant(0)
        };
        Complex { re, im }
    }

    /// Whether the number is known to be real.
    pub fn is_real(self) -> bool {
        self.im.known_float() == Some(0.0)
    }

    /// The constant exp(-2πi × `numerator` / `denominator`), with this number's type. Quarter turns are exact.
    pub fn root_of_unity(self, numerator: usize, denominator: usize) -> Complex<'k> {
        let angle = -TAU * (numerator % denominator) as f64 / denominator as f64;
        let is_quarter_turn = (4 * numerator).is_multiple_of(denominator);
        let part = |number: f64| {
            self.re.constant(if is_quarter_turn {
                number.round()
            } else {
                number
            })
        };
        Complex {
            re: part(angle.cos()),
            im: part(angle.sin()),
        }
    }

    /// The number with `change` applied to both parts.
    pub fn map(self, change: impl Fn(Value<'k>) -> Value<'k>) -> Complex<'k> {
        Complex {
            re: change(self.re),
            im: change(self.im),
        }
    }

    /// This number where `condition` holds, and otherwise 0. A number that is known to be real stays so.
    pub fn or_zero_unless(self, condition: Value<'k>) -> Complex<'k> {
        let mut chosen = Complex::real(condition.select(self.re, 0.0));
        if !self.is_real() {
            chosen.im = condition.select(self.im, 0.0);
        }
        chosen
    }

    /// The complex conjugate.
    pub fn conjugate(self) -> Complex<'k> {
        Complex {
            re: self.re,
            im: -self.im,
        }
    }

    /// The number times -i.
    pub fn times_minus_i(self) -> Complex<'k> {
        Complex {
            re: self.im,
            im: -self.re,
        }
    }

    /// This number plus `a` × `b`, in four instructions.
    pub fn plus_product(self, a: Complex<'k>, b: Complex<'k>) -> Complex<'k> {
        Complex {
            re: self.re + a.re * b.re - a.im * b.im,
            im: self.im + a.re * b.im + a.im * b.re,
        }
    }

    /// The square of the magnitude.
    pub fn power(self) -> Value<'k> {
        self.re * self.re + self.im * self.im
    }

    /// The magnitude.
    pub fn magnitude(self) -> Value<'k> {
        if self.is_real() {
            self.re.abs()
        } else {
            self.power().sqrt()
        }
    }

    /// The angle from -π to π, to within 3e-7. It is 0 for 0, and NaN if either part is NaN.
    pub fn phase(self) -> Value<'k> {
        let across = self.re.abs();
        let up = self.im.abs();
        let greater = across.max_or_nan(up);
        let ratio = greater
            .equals(0.0)
            .select(greater, across.min(up) / greater);
        let square = ratio * ratio;
        let mut polynomial = ratio.constant(0.0);
        for coefficient in ARCTANGENT {
            polynomial = polynomial * square + coefficient;
        }
        // The angle within the first eighth of a turn is mirrored into its own eighth.
        let mut angle = polynomial * ratio;
        angle = across.is_below(up).select(-angle + FRAC_PI_2, angle);
        angle = self.re.is_below(0.0).select(-angle + PI, angle);
        self.im.is_below(0.0).select(-angle, angle)
    }
}

impl<'k> Add for Complex<'k> {
    type Output = Complex<'k>;

    fn add(self, other: Complex<'k>) -> Complex<'k> {
        Complex {
            re: self.re + other.re,
            im: self.im + other.im,
        }
    }
}

impl<'k> Sub for Complex<'k> {
    type Output = Complex<'k>;

    fn sub(self, other: Complex<'k>) -> Complex<'k> {
        Complex {
            re: self.re - other.re,
            im: self.im - other.im,
        }
    }
}

impl<'k> Mul for Complex<'k> {
    type Output = Complex<'k>;

    fn mul(self, other: Complex<'k>) -> Complex<'k> {
        Complex::real(self.re.constant(0.0)).plus_product(self, other)
    }
}
