//! A number in a kernel, and arithmetic on it.
//!
//! Work on constants is done at once. An integer is kept as a register plus a constant, so that neighbouring indices
//! share their register, and the constant becomes the offset of a load. This relies on indices that never overflow.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Rem, Sub};

use super::scopes::{Facts, Scopes};
use super::statements::{Op, Operand, Register, Type};

/// A constant has at most so many known zero bits.
const MOST_ZERO_BITS: u32 = 32;

/// A number or a truth value that a kernel has at run time.
#[derive(Clone, Copy)]
pub struct Value<'k> {
    scopes: &'k RefCell<Scopes>,
    operand: Operand,
    /// What must be added to an integer's register. It is 0 for every other operand.
    addend: i64,
}

/// A value, or a constant of Rust that takes the type of the value that it is combined with.
pub trait Operable<'k>: Copy {
    /// This number with the type of `other`.
    fn like(self, other: Value<'k>) -> Value<'k>;
}

impl<'k> Operable<'k> for Value<'k> {
    fn like(self, other: Value<'k>) -> Value<'k> {
        assert_eq!(self.kind(), other.kind(), "a kernel combines two types");
        self
    }
}

impl<'k> Operable<'k> for i64 {
    fn like(self, other: Value<'k>) -> Value<'k> {
        assert!(
            !other.kind().is_float(),
            "a kernel combines a float and an integer"
        );
        Value::new(other.scopes, Operand::Int(self, other.kind()))
    }
}

impl<'k> Operable<'k> for i32 {
    fn like(self, other: Value<'k>) -> Value<'k> {
        i64::from(self).like(other)
    }
}

impl<'k> Operable<'k> for usize {
    fn like(self, other: Value<'k>) -> Value<'k> {
        (self as i64).like(other)
    }
}

impl<'k> Operable<'k> for f64 {
    fn like(self, other: Value<'k>) -> Value<'k> {
        assert!(
            other.kind().is_float(),
            "a kernel combines an integer and a float"
        );
        Value::new(other.scopes, Operand::Float(self.to_bits(), other.kind()))
    }
}

// What a value is made of.
impl<'k> Value<'k> {
    pub(super) fn new(scopes: &'k RefCell<Scopes>, operand: Operand) -> Value<'k> {
        Value {
            scopes,
            operand,
            addend: 0,
        }
    }

    /// The value's type.
    pub fn kind(self) -> Type {
        self.operand.kind()
    }

    /// A constant with this value's type.
    pub fn constant(self, number: impl Operable<'k>) -> Value<'k> {
        number.like(self)
    }

    /// The value, if it is an integer or a truth value that is known before the kernel runs.
    pub fn known_int(self) -> Option<i64> {
        match self.operand {
            Operand::Int(number, _) => Some(number),
            _ => None,
        }
    }

    /// The value, if it is a float that is known before the kernel runs.
    pub fn known_float(self) -> Option<f64> {
        match self.operand {
            Operand::Float(bits, _) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// Whether the value is a condition that is known never to hold.
    pub fn is_known_false(self) -> bool {
        self.known_int() == Some(0)
    }

    /// An integer as its register, if it has one, and the constant that is added to that.
    pub(super) fn parts(self) -> (Option<Register>, i64) {
        match self.operand {
            Operand::Register(register) => (Some(register), self.addend),
            _ => (None, self.known_int().unwrap_or(0)),
        }
    }

    fn without_addend(self) -> Value<'k> {
        Value { addend: 0, ..self }
    }

    /// What is known of the value's register.
    pub(super) fn register_facts(self) -> Facts {
        match self.operand {
            Operand::Register(register) => *self.scopes.borrow_mut().facts(register),
            _ => Facts {
                greatest: Some(0),
                zero_bits: MOST_ZERO_BITS,
                ..Facts::default()
            },
        }
    }

    /// The least and the greatest that an integer can be, if those are known.
    fn range(self) -> Option<(i64, i64)> {
        let (_, constant) = self.parts();
        Some((constant, constant + self.register_facts().greatest?))
    }

    /// What is known of the whole integer.
    fn facts(self) -> Facts {
        let (_, constant) = self.parts();
        Facts {
            greatest: self
                .range()
                .filter(|&(least, _)| least >= 0)
                .map(|(_, greatest)| greatest),
            zero_bits: self
                .register_facts()
                .zero_bits
                .min(constant.trailing_zeros()),
            ..Facts::default()
        }
    }

    /// The whole value as one operand.
    pub(super) fn operand(self) -> Operand {
        if self.addend == 0 {
            return self.operand;
        }
        let operands = [self.operand, Operand::Int(self.addend, self.kind())];
        let facts = self.facts();
        Operand::Register(
            self.scopes
                .borrow_mut()
                .compute(Op::Add, self.kind(), &operands, facts),
        )
    }

    fn compute_with(self, op: Op, kind: Type, others: &[Value<'k>], facts: Facts) -> Value<'k> {
        let mut operands = vec![self.operand()];
        operands.extend(others.iter().map(|other| other.operand()));
        let result = self.scopes.borrow_mut().compute(op, kind, &operands, facts);
        Value::new(self.scopes, Operand::Register(result))
    }

    pub(super) fn compute(self, op: Op, kind: Type, others: &[Value<'k>]) -> Value<'k> {
        self.compute_with(op, kind, others, Facts::default())
    }

    fn binary(self, op: Op, other: impl Operable<'k>) -> Value<'k> {
        self.compute(op, self.kind(), &[other.like(self)])
    }

    /// Promises that this integer is from 0 to `limit` - 1 wherever it is computed, which simplifies later arithmetic.
    pub fn assume_below(self, limit: usize) -> Value<'k> {
        let whole = self.operand();
        if let Operand::Register(register) = whole {
            self.scopes.borrow_mut().facts(register).greatest = Some(limit as i64 - 1);
        }
        Value::new(self.scopes, whole)
    }
}

// Arithmetic on integers.
impl<'k> Value<'k> {
    fn plus_constant(self, constant: i64) -> Value<'k> {
        match self.known_int() {
            Some(number) => (number + constant).like(self),
            None => Value {
                addend: self.addend + constant,
                ..self
            },
        }
    }

    fn add_integers(self, other: Value<'k>) -> Value<'k> {
        if let Some(constant) = other.known_int() {
            return self.plus_constant(constant);
        }
        if let Some(constant) = self.known_int() {
            return other.plus_constant(constant);
        }
        let mine = self.register_facts();
        let theirs = other.register_facts();
        let facts = Facts {
            greatest: mine.greatest.zip(theirs.greatest).map(|(a, b)| a + b),
            zero_bits: mine.zero_bits.min(theirs.zero_bits),
            ..Facts::default()
        };
        self.without_addend()
            .compute_with(Op::Add, self.kind(), &[other.without_addend()], facts)
            .plus_constant(self.addend + other.addend)
    }

    fn multiply_integers(self, other: Value<'k>) -> Value<'k> {
        match (self.known_int(), other.known_int()) {
            (Some(a), Some(b)) => (a * b).like(self),
            (Some(_), None) => other.multiply_integers(self),
            (None, None) => self.binary(Op::Multiply, other),
            (None, Some(0)) => other,
            (None, Some(1)) => self,
            (None, Some(factor)) => {
                let mine = self.register_facts();
                if let Some((dividend, divisor)) = mine.exact_quotient
                    && factor == divisor
                {
                    return Value::new(self.scopes, dividend).plus_constant(self.addend * factor);
                }
                let facts = Facts {
                    greatest: mine
                        .greatest
                        .filter(|_| factor > 0)
                        .map(|greatest| greatest * factor),
                    zero_bits: mine.zero_bits + factor.trailing_zeros(),
                    ..Facts::default()
                };
                self.without_addend()
                    .compute_with(Op::Multiply, self.kind(), &[other], facts)
                    .plus_constant(self.addend * factor)
            }
        }
    }

    /// The quotient and the remainder of an integer that is not negative.
    pub fn divide(self, divisor: usize) -> (Value<'k>, Value<'k>) {
        let divisor = divisor as i64;
        if divisor == 1 {
            return (self, 0.like(self));
        }
        let Some((least, greatest)) = self.range() else {
            return self.divide_at_run_time(divisor);
        };
        // Whole multiples of the divisor are taken out of the constant, so that neighbouring indices share a division.
        let multiples = least.max(0) / divisor;
        let rest = self.plus_constant(-multiples * divisor);
        if greatest - multiples * divisor < divisor {
            return (multiples.like(self), rest);
        }
        let (quotient, remainder) = rest.divide_at_run_time(divisor);
        (quotient.plus_constant(multiples), remainder)
    }

    fn divide_at_run_time(self, divisor: i64) -> (Value<'k>, Value<'k>) {
        let facts = self.facts();
        let of_quotient = Facts {
            greatest: facts.greatest.map(|greatest| greatest / divisor),
            ..Facts::default()
        };
        let of_remainder = Facts {
            greatest: Some(divisor - 1),
            zero_bits: facts.zero_bits.min(divisor.trailing_zeros()),
            ..Facts::default()
        };
        let divisor = [divisor.like(self)];
        (
            self.compute_with(Op::Divide, self.kind(), &divisor, of_quotient),
            self.compute_with(Op::Remainder, self.kind(), &divisor, of_remainder),
        )
    }

    /// The quotient of an integer that is a multiple of `divisor`. Multiplying it by `divisor` again costs nothing.
    pub fn divide_exactly(self, divisor: usize) -> Value<'k> {
        if divisor == 1 {
            return self;
        }
        let facts = Facts {
            exact_quotient: Some((self.operand(), divisor as i64)),
            ..Facts::default()
        };
        self.compute_with(Op::Divide, self.kind(), &[divisor.like(self)], facts)
    }

    /// This index, or `limit` - 1 if it is not below `limit`.
    pub fn clamp_below(self, limit: usize) -> Value<'k> {
        let last = limit as i64 - 1;
        match self.range() {
            Some((_, greatest)) if greatest <= last => self,
            Some((least, _)) if least >= last => last.like(self),
            _ => self.binary(Op::Min, last).assume_below(limit),
        }
    }

    /// The 64-bit product of two integers of 32 bits.
    pub fn multiply_wide(self, other: Value<'k>) -> Value<'k> {
        self.compute(Op::MultiplyWide, Type::I64, &[other.like(self)])
    }

    /// The integer's bits, moved up by so many places.
    pub fn shift_left(self, bits: usize) -> Value<'k> {
        self.shift(Op::ShiftLeft, bits)
    }

    /// The integer divided by 2 to this power, rounded down.
    pub fn shift_right(self, bits: usize) -> Value<'k> {
        self.shift(Op::ShiftRight, bits)
    }

    /// The bits in which two integers differ.
    pub fn xor(self, other: Value<'k>) -> Value<'k> {
        self.binary(Op::Xor, other)
    }

    /// The number of bits that are 1 in an `I32`.
    pub fn count_bits(self) -> Value<'k> {
        self.compute(Op::CountBits, Type::I32, &[])
    }

    /// The position of the lowest bit that is 1 in an `I32`, and the integer without that bit.
    pub fn take_lowest_bit(self) -> (Value<'k>, Value<'k>) {
        // Subtracting 1 clears that bit, and sets all below it.
        let less_one = self.binary(Op::Subtract, 1);
        let rest = self.and(less_one);
        (less_one.xor(rest).count_bits(), rest)
    }

    fn shift(self, op: Op, bits: usize) -> Value<'k> {
        if bits == 0 {
            return self;
        }
        let bits = Value::new(self.scopes, Operand::Int(bits as i64, Type::I32));
        self.compute(op, self.kind(), &[bits])
    }
}

// Arithmetic on floats.
impl<'k> Value<'k> {
    fn add_floats(self, other: Value<'k>) -> Value<'k> {
        match (self.known_float(), other.known_float()) {
            (Some(a), Some(b)) => return (a + b).like(self),
            (Some(0.0), None) => return other,
            (None, Some(0.0)) => return self,
            _ => {}
        }
        if let Some((a, b)) = other.factors() {
            a.compute(Op::MultiplyAdd, self.kind(), &[b, self])
        } else if let Some((a, b)) = self.factors() {
            a.compute(Op::MultiplyAdd, self.kind(), &[b, other])
        } else {
            self.binary(Op::Add, other)
        }
    }

    /// The two factors of a product. Adding a product to another number takes one instruction.
    fn factors(self) -> Option<(Value<'k>, Value<'k>)> {
        let (a, b) = self.register_facts().product?;
        Some((Value::new(self.scopes, a), Value::new(self.scopes, b)))
    }

    /// A constant 0 makes the product 0, even if the other factor is NaN.
    fn multiply_floats(self, other: Value<'k>) -> Value<'k> {
        match (self.known_float(), other.known_float()) {
            (Some(a), Some(b)) => (a * b).like(self),
            (Some(_), None) => other.multiply_floats(self),
            (None, Some(0.0)) => other,
            (None, Some(1.0)) => self,
            (None, Some(-1.0)) => -self,
            _ => {
                let facts = Facts {
                    product: Some((self.operand, other.operand)),
                    ..Facts::default()
                };
                self.compute_with(Op::Multiply, self.kind(), &[other], facts)
            }
        }
    }

    /// The square root of a float.
    pub fn sqrt(self) -> Value<'k> {
        self.compute(Op::Sqrt, self.kind(), &[])
    }

    /// The logarithm to base 2 of an `F32`.
    pub fn log2(self) -> Value<'k> {
        self.compute(Op::Log2, self.kind(), &[])
    }

    /// The magnitude of a float.
    pub fn abs(self) -> Value<'k> {
        self.compute(Op::Abs, self.kind(), &[])
    }

    /// The lesser of two `F32`, or NaN if either is NaN.
    pub fn min_or_nan(self, other: impl Operable<'k>) -> Value<'k> {
        self.binary(Op::MinOrNan, other)
    }

    /// The greater of two `F32`, or NaN if either is NaN.
    pub fn max_or_nan(self, other: impl Operable<'k>) -> Value<'k> {
        self.binary(Op::MaxOrNan, other)
    }

    /// Whether a float is NaN.
    pub fn is_nan(self) -> Value<'k> {
        self.equals(self).negated()
    }

    /// This float where `is_valid` holds, and otherwise NaN.
    pub fn or_nan_unless(self, is_valid: Value<'k>) -> Value<'k> {
        is_valid.select(self, f64::NAN)
    }
}

// Comparisons, choices and conversions.
impl<'k> Value<'k> {
    fn truth(self, holds: bool) -> Value<'k> {
        Value::new(self.scopes, Operand::Int(holds.into(), Type::Bool))
    }

    /// The lesser of two numbers. A NaN loses to a number.
    pub fn min(self, other: impl Operable<'k>) -> Value<'k> {
        self.binary(Op::Min, other)
    }

    /// The greater of two numbers. A NaN loses to a number.
    pub fn max(self, other: impl Operable<'k>) -> Value<'k> {
        self.binary(Op::Max, other)
    }

    /// Whether this number is less than `other`.
    pub fn is_below(self, other: impl Operable<'k>) -> Value<'k> {
        let other = other.like(self);
        if self.kind().is_float() {
            return self.compute(Op::Less, Type::Bool, &[other]);
        }
        match (self.range(), other.known_int()) {
            (Some((_, greatest)), Some(limit)) if greatest < limit => self.truth(true),
            (Some((least, _)), Some(limit)) if least >= limit => self.truth(false),
            (_, Some(limit)) => {
                let limit = (limit - self.addend).like(self);
                self.without_addend()
                    .compute(Op::Less, Type::Bool, &[limit])
            }
            _ => self.compute(Op::Less, Type::Bool, &[other]),
        }
    }

    /// Whether this number is `other` or more.
    pub fn is_at_least(self, other: impl Operable<'k>) -> Value<'k> {
        if self.kind().is_float() {
            other
                .like(self)
                .compute(Op::LessOrEqual, Type::Bool, &[self])
        } else {
            self.is_below(other).negated()
        }
    }

    /// Whether two numbers are equal.
    pub fn equals(self, other: impl Operable<'k>) -> Value<'k> {
        let other = other.like(self);
        if let Some(number) = other.known_int()
            && let Some((least, greatest)) = self.range()
            && (least == greatest || !(least..=greatest).contains(&number))
        {
            return self.truth(least == number);
        }
        self.compute(Op::Equal, Type::Bool, &[other])
    }

    /// Whether a condition does not hold.
    pub fn negated(self) -> Value<'k> {
        match self.known_int() {
            Some(holds) => self.truth(holds == 0),
            None => self.compute(Op::Not, Type::Bool, &[]),
        }
    }

    /// Whether both conditions hold, or the bits that two integers both have.
    pub fn and(self, other: impl Operable<'k>) -> Value<'k> {
        self.combine_bits(Op::And, other.like(self), 1)
    }

    /// Whether either condition holds, or the bits that either of two integers has.
    pub fn or(self, other: impl Operable<'k>) -> Value<'k> {
        self.combine_bits(Op::Or, other.like(self), 0)
    }

    /// `neutral` is the truth value that leaves the other operand as it is.
    fn combine_bits(self, op: Op, other: Value<'k>, neutral: i64) -> Value<'k> {
        if self.kind() == Type::Bool {
            if let Some(known) = self.known_int() {
                return if known == neutral { other } else { self };
            }
            if let Some(known) = other.known_int() {
                return if known == neutral { self } else { other };
            }
        }
        self.binary(op, other)
    }

    /// `if_true` where this condition holds, and otherwise `if_false`. Both are computed.
    pub fn select(self, if_true: Value<'k>, if_false: impl Operable<'k>) -> Value<'k> {
        let if_false = if_false.like(if_true);
        if let Some(holds) = self.known_int() {
            return if holds != 0 { if_true } else { if_false };
        }
        if if_true.kind().is_float() {
            return self.compute(Op::Select, if_true.kind(), &[if_true, if_false]);
        }
        // The constant of one side is taken out of both, so that neighbouring indices share the choice.
        let (_, constant) = if_true.parts();
        let sides = [if_true, if_false].map(|side| side.plus_constant(-constant));
        let facts = Facts {
            zero_bits: sides[0].facts().zero_bits.min(sides[1].facts().zero_bits),
            ..Facts::default()
        };
        self.compute_with(Op::Select, if_true.kind(), &sides, facts)
            .plus_constant(constant)
    }

    /// The same number in another type. A float is rounded towards 0 to make an integer.
    pub fn to(self, kind: Type) -> Value<'k> {
        if kind == self.kind() {
            return self;
        }
        let known = self
            .known_float()
            .or(self.known_int().map(|number| number as f64));
        match (self.known_int(), known) {
            (Some(number), _) if !kind.is_float() => {
                Value::new(self.scopes, Operand::Int(number, kind))
            }
            (_, Some(number)) if kind.is_float() => {
                Value::new(self.scopes, Operand::Float(number.to_bits(), kind))
            }
            _ if kind == Type::I64 && self.kind() == Type::I32 => self
                .without_addend()
                .compute_with(Op::Convert, kind, &[], self.without_addend().facts())
                .plus_constant(self.addend),
            _ if kind == Type::I32 && self.kind() == Type::I64 => {
                self.compute_with(Op::Convert, kind, &[], self.facts())
            }
            _ => self.compute(Op::Convert, kind, &[]),
        }
    }

    /// One of the two int16 in this word, as an `I32`.
    pub(super) fn signed_half(self, half: usize) -> Value<'k> {
        let facts = Facts {
            half_of: Some((self.operand(), half)),
            ..Facts::default()
        };
        self.compute_with(Op::SignedHalf(half), Type::I32, &[], facts)
    }

    /// The word whose halves are this integer and the `second`, if there is one.
    pub(super) fn word_with(self, second: Value<'k>) -> Option<Value<'k>> {
        let (word, 0) = self.register_facts().half_of? else {
            return None;
        };
        let is_unchanged = self.addend == 0 && second.addend == 0;
        (is_unchanged && second.register_facts().half_of == Some((word, 1)))
            .then(|| Value::new(self.scopes, word))
    }

    /// The same bits in another type of the same size.
    pub fn reinterpret(self, kind: Type) -> Value<'k> {
        self.compute(Op::Reinterpret, kind, &[])
    }

    /// The bits of the double that equals this number. An integer must be less than 2⁵³ in magnitude.
    pub fn bits_of_double(self) -> Value<'k> {
        let number = if self.kind().is_float() {
            self
        } else {
            self.to(Type::I64)
        };
        number.compute(Op::BitsOfDouble, Type::I64, &[])
    }
}

impl<'k, T: Operable<'k>> Add<T> for Value<'k> {
    type Output = Value<'k>;

    fn add(self, other: T) -> Value<'k> {
        if self.kind().is_float() {
            self.add_floats(other.like(self))
        } else {
            self.add_integers(other.like(self))
        }
    }
}

impl<'k, T: Operable<'k>> Sub<T> for Value<'k> {
    type Output = Value<'k>;

    fn sub(self, other: T) -> Value<'k> {
        let other = other.like(self);
        match other.known_int() {
            Some(constant) => self.plus_constant(-constant),
            None if self.kind().is_float() => self.add_floats(-other),
            None => self.binary(Op::Subtract, other),
        }
    }
}

impl<'k, T: Operable<'k>> Mul<T> for Value<'k> {
    type Output = Value<'k>;

    fn mul(self, other: T) -> Value<'k> {
        if self.kind().is_float() {
            self.multiply_floats(other.like(self))
        } else {
            self.multiply_integers(other.like(self))
        }
    }
}

/// Divides an integer that is not negative.
impl<'k> Div<usize> for Value<'k> {
    type Output = Value<'k>;

    fn div(self, divisor: usize) -> Value<'k> {
        self.divide(divisor).0
    }
}

/// The remainder of an integer that is not negative.
impl<'k> Rem<usize> for Value<'k> {
    type Output = Value<'k>;

    fn rem(self, divisor: usize) -> Value<'k> {
        self.divide(divisor).1
    }
}

/// Divides two floats.
impl<'k> Div for Value<'k> {
    type Output = Value<'k>;

    fn div(self, divisor: Value<'k>) -> Value<'k> {
        self.binary(Op::Divide, divisor)
    }
}

impl<'k> Neg for Value<'k> {
    type Output = Value<'k>;

    fn neg(self) -> Value<'k> {
        if !self.kind().is_float() {
            return self.multiply_integers((-1).like(self));
        }
        if let Some(number) = self.known_float() {
            // This gives 0 for 0, where negating would give -0.
            return (0.0 - number).like(self);
        }
        match self.factors() {
            Some((a, b)) => a.multiply_floats(-b),
            None => self.compute(Op::Negate, self.kind(), &[]),
        }
    }
}
