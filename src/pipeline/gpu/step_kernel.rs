//! One kernel of a step while it is being written: its items, and the arguments that its parameters stand for.

use std::cell::{Cell, RefCell};
use std::ops::Deref;

use super::program::{Argument, GeneratedKernel, GpuProgram, OwnId};
use crate::codegen::{Buffer, Builder, Item, Parameter, Type, Value};
use crate::error::{Result, bail};
use crate::pipeline::arrays::ArrayId;

/// The threads in a group, for a kernel that has no reason to choose another number.
pub const USUAL_THREADS: usize = 256;
/// The registers of one compute unit.
const REGISTERS_PER_UNIT: usize = 1 << 16;
/// The most registers that a thread can have.
const MOST_REGISTERS: usize = 255;
/// A kernel has fewer items than this, so that an item plus the number of groups fits in 32 bits.
const MOST_ITEMS: usize = 1 << 30;

/// The registers that each thread can have if so many `groups` of so many `threads` are to share a compute unit.
pub fn register_limit(threads: usize, groups: usize) -> usize {
    // A unit has four parts, each of which gives whole warps of 32 threads their registers in steps of 8.
    let warps = (threads.div_ceil(32) * groups).next_multiple_of(4);
    (REGISTERS_PER_UNIT / (32 * warps) / 8 * 8).min(MOST_REGISTERS)
}

/// A [`Builder`] that knows the step and the program that its kernel belongs to.
pub struct StepKernel<'p> {
    builder: Builder,
    program: &'p GpuProgram,
    items: usize,
    arguments: RefCell<Vec<Argument>>,
    takes_items_in_turn: Cell<bool>,
}

impl Deref for StepKernel<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl<'p> StepKernel<'p> {
    /// Begins a kernel that has so many `items`, each for one group of so many `threads`.
    pub fn new(program: &'p GpuProgram, threads: usize, items: usize) -> Result<StepKernel<'p>> {
        if items >= MOST_ITEMS {
            bail!(
                Value,
                "a buffer makes {items} pieces of work, and a kernel takes fewer than 2^30; use smaller buffers"
            );
        }
        Ok(StepKernel {
            builder: Builder::new(threads),
            program,
            items,
            arguments: RefCell::default(),
            takes_items_in_turn: Cell::new(false),
        })
    }

    /// Ends the kernel. The compiler should give each thread `register_limit` registers at most.
    pub fn finish(self, name: &'static str, register_limit: usize) -> GeneratedKernel {
        GeneratedKernel {
            name,
            body: self.builder.finish(register_limit),
            arguments: self.arguments.into_inner(),
            items: self.items,
            takes_items_in_turn: self.takes_items_in_turn.get(),
        }
    }

    /// The program that the kernel belongs to.
    pub fn program(&self) -> &'p GpuProgram {
        self.program
    }

    /// The index of the parameter that stands for `argument`. It is added at its first use.
    fn parameter(&self, argument: Argument, parameter: Parameter) -> usize {
        let mut arguments = self.arguments.borrow_mut();
        if let Some(index) = arguments.iter().position(|known| *known == argument) {
            return index;
        }
        arguments.push(argument);
        self.builder.add_parameter(parameter)
    }

    /// An `argument` that is an integer.
    pub fn int_argument(&self, argument: Argument) -> Value<'_> {
        self.number_parameter(self.parameter(argument, Parameter::Number(Type::I32)))
    }

    /// An integer that a calibration can change without a new kernel.
    pub fn int_setting(&self, name: &'static str, number: i32) -> Value<'_> {
        self.int_argument(Argument::Number {
            name: (name, 0),
            bits: number.cast_unsigned(),
        })
    }

    /// A float that a calibration can change without a new kernel. `name` must tell it from the kernel's others.
    pub fn float_setting(&self, name: (&'static str, usize), number: f32) -> Value<'_> {
        let argument = Argument::Number {
            name,
            bits: number.to_bits(),
        };
        self.number_parameter(self.parameter(argument, Parameter::Number(Type::F32)))
    }

    /// An array of the job, with `len` items, that this kernel only reads.
    pub fn read_array(&self, array: ArrayId, item: Item, len: usize) -> Buffer<'_> {
        if let ArrayId::Scratch(memory) = array {
            return self.read_own(OwnId(memory), item);
        }
        self.buffer_parameter(
            self.parameter(Argument::Array(array), Parameter::ReadOnly),
            item,
            len,
        )
    }

    /// An array of the job, with `len` items, that this kernel writes.
    pub fn write_array(&self, array: ArrayId, item: Item, len: usize) -> Buffer<'_> {
        self.buffer_parameter(
            self.parameter(Argument::Array(array), Parameter::Writable),
            item,
            len,
        )
    }

    /// Some of the step's own memory, which this kernel only reads.
    pub fn read_own(&self, memory: OwnId, item: Item) -> Buffer<'_> {
        self.own(memory, item, Parameter::ReadOnly)
    }

    /// Some of the step's own memory, which this kernel writes and may read.
    pub fn write_own(&self, memory: OwnId, item: Item) -> Buffer<'_> {
        self.own(memory, item, Parameter::Writable)
    }

    fn own(&self, memory: OwnId, item: Item, parameter: Parameter) -> Buffer<'_> {
        let len = self.program.bytes_of(memory) / item.bytes();
        self.buffer_parameter(self.parameter(Argument::Own(memory), parameter), item, len)
    }

    /// The item of this group. In a kernel whose groups take items in turn, it is the group's first.
    pub fn item(&self) -> Value<'_> {
        (self.int_argument(Argument::FirstItem) + self.group()).assume_below(self.items)
    }

    /// Makes each group take items in turn, so that what does not depend on the item is computed only once. `work`
    /// gets each item, and the group's next one. After the group's last item, that is some other item of the launch.
    pub fn for_each_item<'k>(&'k self, work: impl FnOnce(Value<'k>, Value<'k>)) {
        self.takes_items_in_turn.set(true);
        let end = self.int_argument(Argument::EndItem);
        self.repeat(self.item(), end, self.groups(), |item| {
            let next = (item + self.groups()).min(end - 1);
            work(item.assume_below(self.items), next.assume_below(self.items));
        });
    }
}
