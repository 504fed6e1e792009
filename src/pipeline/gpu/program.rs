//! The kernels of one step, with their arguments and with the memory that only they use.

use std::cell::{Cell, RefCell};

use crate::codegen::{KernelBody, Type};
use crate::device::KernelLimits;
use crate::error::Result;
use crate::pipeline::arrays::{ArrayId, Axis, Element, Input, Shape, StepArrays, Unit};

/// Arrays of so many elements or more are indexed with 64 bits.
const FEWEST_WIDE_INDICES: usize = 1 << 29;

/// Work that a GPU can do.
pub trait GpuOperation {
    /// Adds the kernels that do the work on these `arrays` to `program`, in the order in which they must run.
    fn on_gpu(&self, arrays: &StepArrays, program: &GpuProgram) -> Result<()>;
}

/// Names a piece of a step's own memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OwnId(pub usize);

/// A piece of a step's own memory.
#[derive(Debug)]
pub enum OwnMemory {
    /// Floats or integers that are computed on the host, as words.
    Table(Vec<u32>),
    /// So many bytes for the step's kernels to write. They keep their content from one job to the next.
    Scratch(usize),
}

impl OwnMemory {
    /// The size of the memory.
    pub fn bytes(&self) -> usize {
        match self {
            OwnMemory::Table(words) => size_of_val(words.as_slice()),
            OwnMemory::Scratch(bytes) => *bytes,
        }
    }
}

/// An array in a step's own memory.
pub struct ScratchArray {
    /// The memory, for a kernel that writes it.
    pub memory: OwnId,
    /// The array as the input of a later kernel.
    pub input: Input,
}

/// What a launch passes for one of a kernel's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    /// The first item of the launch.
    FirstItem,
    /// The item after the launch's last.
    EndItem,
    /// An array of the job.
    Array(ArrayId),
    /// The step's own memory.
    Own(OwnId),
    /// A number that a calibration can change without a new kernel. Its name and number tell it from the others.
    Number {
        /// What the number is for.
        name: (&'static str, usize),
        /// The bits of the integer or the float.
        bits: u32,
    },
    /// 1 if the number of the buffer's first line is odd, and otherwise 0.
    FirstLineParity,
    /// The buffer's index in its block.
    BlockIndex,
    /// 1 if the step adds to what it has kept from the job before, and otherwise 0.
    Continues,
    /// 1 if the step has had an earlier job in this run with the same keys, and otherwise 0.
    FollowsJob,
}

/// A kernel that is ready to be printed.
pub struct GeneratedKernel {
    /// What the kernel does, for reports.
    pub name: &'static str,
    /// The kernel itself.
    pub body: KernelBody,
    /// What a launch passes for each of its parameters.
    pub arguments: Vec<Argument>,
    /// The number of its items.
    pub items: usize,
    /// Whether each group takes items in turn, so that a launch needs only as many groups as run at once. Otherwise
    /// each group takes one item.
    pub takes_items_in_turn: bool,
}

/// The kernels and the memory of one step, while they are being generated.
pub struct GpuProgram {
    limits: KernelLimits,
    /// The elements in the largest array that a kernel of the step indexes.
    largest_array: Cell<usize>,
    kernels: RefCell<Vec<GeneratedKernel>>,
    memories: RefCell<Vec<OwnMemory>>,
}

impl GpuProgram {
    /// An empty program for a step with these `arrays`, on a device with these `limits`.
    pub fn new(limits: KernelLimits, arrays: &StepArrays) -> GpuProgram {
        let largest_array = arrays
            .input
            .stored_elements
            .max(
                arrays
                    .second_input
                    .as_ref()
                    .map_or(0, |input| input.stored_elements),
            )
            .max(arrays.output.shape.elements());
        GpuProgram {
            limits,
            largest_array: Cell::new(largest_array),
            kernels: RefCell::default(),
            memories: RefCell::default(),
        }
    }

    /// What the device allows a kernel.
    pub fn limits(&self) -> KernelLimits {
        self.limits
    }

    /// The type that holds any index into the step's inputs, its output, and its scratch arrays so far.
    pub fn index_type(&self) -> Type {
        index_type_for(self.largest_array.get())
    }

    /// The most precise type of float that the device has.
    pub fn precise_float(&self) -> Type {
        if self.limits.has_doubles {
            Type::F64
        } else {
            Type::F32
        }
    }

    fn add_memory(&self, memory: OwnMemory) -> OwnId {
        let mut memories = self.memories.borrow_mut();
        memories.push(memory);
        OwnId(memories.len() - 1)
    }

    /// Adds so many `bytes` for the kernels to write.
    pub fn add_scratch(&self, bytes: usize) -> OwnId {
        self.add_memory(OwnMemory::Scratch(bytes))
    }

    /// Adds an array with axes of these `lengths`, which one kernel writes and the next reads. Call this before
    /// writing those kernels, since it may widen the type of their indices.
    pub fn add_scratch_array(&self, element: Element, lengths: &[usize]) -> ScratchArray {
        let shape = Shape {
            element,
            axes: lengths.iter().map(|&len| Axis::counting("", len)).collect(),
            unit: Unit::None,
        };
        self.largest_array
            .set(self.largest_array.get().max(shape.elements()));
        let memory = self.add_scratch(shape.bytes());
        ScratchArray {
            memory,
            input: Input::whole(ArrayId::Scratch(memory.0), shape, None),
        }
    }

    /// Adds a table of these `words`.
    pub fn add_table(&self, words: impl IntoIterator<Item = u32>) -> OwnId {
        self.add_memory(OwnMemory::Table(words.into_iter().collect()))
    }

    /// Adds `words` to the end of a table, and gives the index of the first of them.
    pub fn extend_table(&self, table: OwnId, words: impl IntoIterator<Item = u32>) -> usize {
        let OwnMemory::Table(existing) = &mut self.memories.borrow_mut()[table.0] else {
            panic!("the memory is no table");
        };
        let first = existing.len();
        existing.extend(words);
        first
    }

    /// Multiplies each float of a table by `factor`.
    pub fn scale_table(&self, table: OwnId, factor: f64) {
        if let OwnMemory::Table(words) = &mut self.memories.borrow_mut()[table.0] {
            for word in words {
                *word = ((f64::from(f32::from_bits(*word)) * factor) as f32).to_bits();
            }
        }
    }

    /// The size of some of the step's own memory.
    pub fn bytes_of(&self, memory: OwnId) -> usize {
        self.memories.borrow()[memory.0].bytes()
    }

    /// Adds a kernel, which runs after those that have been added before.
    pub fn add_kernel(&self, kernel: GeneratedKernel) {
        self.kernels.borrow_mut().push(kernel);
    }

    /// The kernels in their order, and the memory by its [`OwnId`].
    pub fn finish(self) -> (Vec<GeneratedKernel>, Vec<OwnMemory>) {
        (self.kernels.into_inner(), self.memories.into_inner())
    }
}

/// The type that holds any index into an array of so many `elements`, and the sum of two such indices.
pub fn index_type_for(elements: usize) -> Type {
    if elements < FEWEST_WIDE_INDICES {
        Type::I32
    } else {
        Type::I64
    }
}
