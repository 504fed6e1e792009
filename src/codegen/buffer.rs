//! Loads and stores. Items that are known to lie side by side, and to be aligned, share one wide instruction.

use std::cell::RefCell;

use super::complex::Complex;
use super::scopes::{Placement, Scopes};
use super::statements::{Address, Op, Operand, Space, Statement, Stored, Type};
use super::value::Value;

/// The most bytes that one instruction loads or stores. Every buffer begins at a multiple of this.
pub const WIDEST_ACCESS: usize = 16;

/// What a buffer is an array of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    /// Bytes.
    U8,
    /// Samples.
    I16,
    /// Numbers that lie in memory as they do in a register.
    Number(Type),
    /// Pairs of floats.
    Complex,
}

impl Item {
    /// The size of one item.
    pub fn bytes(self) -> usize {
        match self {
            Item::U8 => 1,
            Item::I16 => 2,
            Item::Number(kind) => kind.bytes(),
            Item::Complex => 8,
        }
    }

    /// How so many neighbouring items are moved: as which numbers, and as how many of them.
    fn as_numbers(self, items: usize) -> (Stored, usize) {
        match self {
            Item::U8 if items == 1 => (Stored::U8, 1),
            Item::U8 if items == 2 => (Stored::I16, 1),
            Item::I16 if items == 1 => (Stored::I16, 1),
            Item::U8 | Item::I16 => (Stored::Whole(Type::I32), items * self.bytes() / 4),
            Item::Number(kind) => (Stored::Whole(kind), items),
            Item::Complex => (Stored::Whole(Type::F32), 2 * items),
        }
    }
}

/// An item that has been loaded. It is unpacked only when it is used, so that the load need not be waited for before.
#[derive(Clone, Copy)]
pub struct Loaded<'k> {
    item: Item,
    /// The number that holds the item. Only a complex item has an imaginary part.
    number: Complex<'k>,
    /// The position of a byte or a sample within that number, unless it is the whole number.
    part: Option<usize>,
}

impl<'k> Loaded<'k> {
    /// The item in the type `kind`. Of a complex item this is the real part.
    pub fn to(self, kind: Type) -> Value<'k> {
        let word = self.number.re;
        match (self.item, self.part) {
            (Item::I16, Some(half)) if kind == Type::F32 => {
                word.compute(Op::SignedHalf(half), kind, &[])
            }
            (Item::I16, Some(half)) => word.signed_half(half).to(kind),
            (_, Some(byte)) => word.shift_right(8 * byte).and(0xff).to(kind),
            (_, None) => word.to(kind),
        }
    }

    /// The item as floats.
    pub fn complex(self) -> Complex<'k> {
        match self.item {
            Item::Complex => self.number,
            _ => Complex::real(self.to(Type::F32)),
        }
    }

    /// The item as a store takes it, which keeps its bits.
    pub fn unchanged(self) -> Complex<'k> {
        match self.item {
            Item::U8 | Item::I16 => Complex::real(self.to(Type::I32)),
            _ => self.number,
        }
    }
}

/// An array in device memory or in shared memory.
#[derive(Clone, Copy)]
pub struct Buffer<'k> {
    scopes: &'k RefCell<Scopes>,
    space: Space,
    /// Where the array begins in its space, in bytes.
    start: usize,
    item: Item,
    /// The most items in one access. It divides the array's length, so that no access goes beyond the array's end.
    widest: usize,
    /// Where loads are put, if the memory does not change while the kernel runs.
    placement: Option<Placement>,
}

impl<'k> Buffer<'k> {
    pub(super) fn new(
        scopes: &'k RefCell<Scopes>,
        space: Space,
        start: usize,
        item: Item,
        len: usize,
    ) -> Buffer<'k> {
        Buffer {
            scopes,
            space,
            start,
            item,
            widest: (WIDEST_ACCESS / item.bytes()).min(1 << len.trailing_zeros().min(4)),
            placement: None,
        }
    }

    pub(super) fn read_only(self) -> Buffer<'k> {
        Buffer {
            placement: Some(Placement::Here),
            ..self
        }
    }

    pub(super) fn space(self) -> Space {
        self.space
    }

    /// With `keeps`, each load of this read-only buffer is made as early as its index is known, outside any loop or
    /// branch that the index does not depend on. The index must then be within the buffer on every thread.
    pub fn kept_in_registers(self, keeps: bool) -> Buffer<'k> {
        assert!(
            self.placement.is_some(),
            "only memory that never changes can be loaded early"
        );
        Buffer {
            placement: Some(if keeps {
                Placement::Outermost
            } else {
                Placement::Here
            }),
            ..self
        }
    }

    /// The same memory as an array of `len` other items.
    pub fn as_items(self, item: Item, len: usize) -> Buffer<'k> {
        Buffer {
            placement: self.placement,
            ..Buffer::new(self.scopes, self.space, self.start, item, len)
        }
    }

    fn address(self, index: Value<'k>) -> Address {
        // In shared memory the bytes are counted by an operation of their own, which can then move out of a loop.
        let (index, scale) = match self.space {
            Space::Shared => (index * self.item.bytes(), 1),
            Space::Global(_) => (index, self.item.bytes()),
        };
        let (register, constant) = index.parts();
        Address {
            space: self.space,
            index: register,
            scale,
            offset: self.start as i64 + constant * scale as i64,
        }
    }

    /// The most items that an aligned access near `index` can have.
    fn alignment(self, index: Value<'k>) -> usize {
        self.widest
            .min(1 << index.register_facts().zero_bits.min(4))
    }

    /// The item at `index`.
    pub fn load(self, index: Value<'k>) -> Loaded<'k> {
        self.load_run(index, 1)[0]
    }

    /// The items at `indices`.
    pub fn load_many(self, indices: &[Value<'k>]) -> Vec<Loaded<'k>> {
        let mut found: Vec<Option<Loaded>> = vec![None; indices.len()];
        for (position, &index) in indices.iter().enumerate() {
            if found[position].is_some() {
                continue;
            }
            let neighbours = neighbours_of(index, indices, self.alignment(index));
            let (_, constant) = index.parts();
            let lies_in_same_run =
                |width: i64, other: i64| other.div_euclid(width) == constant.div_euclid(width);
            let mut width = 1;
            while !neighbours
                .iter()
                .all(|&(_, other)| lies_in_same_run(width, other))
            {
                width *= 2;
            }
            let run = self.load_run(index - constant.rem_euclid(width), width as usize);
            for (neighbour, other) in neighbours {
                found[neighbour] = Some(run[other.rem_euclid(width) as usize]);
            }
        }
        found.into_iter().flatten().collect()
    }

    /// Loads so many `items` from the index `first` on, which must be a multiple of their number.
    fn load_run(self, first: Value<'k>, items: usize) -> Vec<Loaded<'k>> {
        let (stored, count) = self.item.as_numbers(items);
        let address = self.address(first);
        let registers = self
            .scopes
            .borrow_mut()
            .load(address, stored, count, self.placement);
        let number =
            |position: usize| Value::new(self.scopes, Operand::Register(registers[position]));
        let items_per_number = items.div_ceil(count);
        let loaded = |position: usize| Loaded {
            item: self.item,
            number: match self.item {
                Item::Complex => Complex {
                    re: number(2 * position),
                    im: number(2 * position + 1),
                },
                _ => Complex::real(number(position / items_per_number)),
            },
            part: (items_per_number > 1).then_some(position % items_per_number),
        };
        (0..items).map(loaded).collect()
    }

    /// Stores a real number at `index`. A byte or a sample is given as an `I32`.
    pub fn store(self, index: Value<'k>, value: Value<'k>) {
        self.store_run(index, &[Complex::real(value)]);
    }

    /// Stores each of the `values` at its own one of the `indices`.
    pub fn store_many(self, indices: &[Value<'k>], values: &[Complex<'k>]) {
        let mut is_stored = vec![false; indices.len()];
        for (position, &index) in indices.iter().enumerate() {
            if is_stored[position] {
                continue;
            }
            let mut width = self.alignment(index);
            let mut run = neighbours_of(index, indices, width);
            while run.len() < width {
                width /= 2;
                run = neighbours_of(index, indices, width);
            }
            run.sort_by_key(|&(_, constant)| constant);
            run.truncate(width);
            let run_values: Vec<Complex> = run
                .iter()
                .map(|&(neighbour, _)| values[neighbour])
                .collect();
            self.store_run(indices[run[0].0], &run_values);
            for (neighbour, _) in run {
                is_stored[neighbour] = true;
            }
        }
    }

    fn store_run(self, first: Value<'k>, items: &[Complex<'k>]) {
        let (stored, count) = self.item.as_numbers(items.len());
        let mut values = Vec::new();
        for in_one_number in items.chunks(items.len().div_ceil(count)) {
            match self.item {
                Item::Complex => {
                    values.extend([in_one_number[0].re.operand(), in_one_number[0].im.operand()])
                }
                _ => values.push(pack(in_one_number, 8 * self.item.bytes()).operand()),
            }
        }
        let address = self.address(first);
        self.scopes.borrow_mut().push(Statement::Store {
            values,
            stored,
            address,
        });
    }

    /// Adds an `I32` to the one at `index` of shared memory, atomically. The sum wraps around.
    pub fn add_atomically(self, index: Value<'k>, value: Value<'k>) {
        assert_eq!(
            self.space,
            Space::Shared,
            "no kernel may use a global atomic"
        );
        let statement = Statement::AddToShared {
            value: value.operand(),
            address: self.address(index),
        };
        self.scopes.borrow_mut().push(statement);
    }
}

/// Those of the `indices` that are known to lie in the same aligned run of `width` items as `index` does. Each is given
/// as its position among the `indices`, and its constant.
fn neighbours_of(index: Value, indices: &[Value], width: usize) -> Vec<(usize, i64)> {
    let (register, constant) = index.parts();
    let mut neighbours = Vec::new();
    for (position, other) in indices.iter().enumerate() {
        let (other_register, other_constant) = other.parts();
        if other_register == register
            && other_constant.div_euclid(width as i64) == constant.div_euclid(width as i64)
        {
            neighbours.push((position, other_constant));
        }
    }
    neighbours
}

/// Joins `items` of so many `bits` each into one number, the first in its lowest bits.
fn pack<'k>(items: &[Complex<'k>], bits: usize) -> Value<'k> {
    if let [only] = items {
        return only.re;
    }
    if let [first, second] = items
        && let Some(word) = first.re.word_with(second.re)
    {
        return word;
    }
    let low_bits = |item: &Complex<'k>| item.re.and((1 << bits) - 1);
    let mut word = low_bits(&items[0]);
    for (position, item) in items.iter().enumerate().skip(1) {
        word = word.or(low_bits(item).shift_left(position * bits));
    }
    word
}
