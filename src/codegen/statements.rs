//! A finished kernel as plain data, which the printers turn into text.

use std::ffi::CStr;

/// The name that every kernel has in its program.
pub const KERNEL_NAME: &CStr = c"run_step";

/// The type of a value in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// The result of a comparison.
    Bool,
    /// A signed integer of 32 bits.
    I32,
    /// A signed integer of 64 bits.
    I64,
    /// A float.
    F32,
    /// A double. Not every OpenCL device has these.
    F64,
}

impl Type {
    /// Whether this is `F32` or `F64`.
    pub fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    /// The size of a number of this type in memory.
    pub fn bytes(self) -> usize {
        match self {
            Type::I64 | Type::F64 => 8,
            _ => 4,
        }
    }
}

/// A register of the kernel. Only the register of a variable is written more than once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register {
    pub number: usize,
    pub kind: Type,
}

/// What an operation takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Register(Register),
    /// A constant integer, or a truth value as 0 or 1.
    Int(i64, Type),
    /// A constant float, as the bits of a double.
    Float(u64, Type),
}

impl Operand {
    pub fn kind(self) -> Type {
        match self {
            Operand::Register(register) => register.kind,
            Operand::Int(_, kind) | Operand::Float(_, kind) => kind,
        }
    }
}

/// An operation whose result depends on nothing but its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Add,
    /// For integers of 32 bits, the difference wraps around.
    Subtract,
    Multiply,
    /// The 64-bit product of two integers of 32 bits.
    MultiplyWide,
    /// a × b + c, for floats.
    MultiplyAdd,
    /// An integer must not be negative, and its divisor must be a constant.
    Divide,
    /// The integer must not be negative, and its divisor must be a constant.
    Remainder,
    /// For floats, a NaN loses to a number.
    Min,
    /// For floats, a NaN loses to a number.
    Max,
    /// The lesser of two floats, or NaN if either is NaN.
    MinOrNan,
    /// The greater of two floats, or NaN if either is NaN.
    MaxOrNan,
    Negate,
    Abs,
    Sqrt,
    /// The logarithm to base 2 of a float, to within about 2⁻²².
    Log2,
    And,
    Or,
    Xor,
    /// The number of bits that are 1 in an `I32`.
    CountBits,
    Not,
    ShiftLeft,
    /// A shift that keeps the sign.
    ShiftRight,
    Less,
    LessOrEqual,
    Equal,
    /// The second operand if the first is true, and otherwise the third.
    Select,
    /// The same number in the result's type. A float is rounded towards 0 to make an integer.
    Convert,
    /// The same bits in the result's type.
    Reinterpret,
    /// The bits of the double that equals a number, as an `I64`. This works on a device without doubles too.
    BitsOfDouble,
    /// One of the two int16 in a word, as an `I32` or an `F32`.
    SignedHalf(usize),
    ThreadIndex,
    GroupIndex,
    GroupCount,
    /// The kernel's parameter with this index, which is a number of 32 bits.
    Parameter(usize),
}

/// Which memory an address lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// The device memory that the kernel's parameter with this index points to.
    Global(usize),
    /// The memory that the threads of one group share.
    Shared,
}

/// The address `index` × `scale` + `offset`, in bytes from the start of a space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub space: Space,
    pub index: Option<Register>,
    pub scale: usize,
    pub offset: i64,
}

/// How one number lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stored {
    /// A byte, which is an `I32` in a register.
    U8,
    /// An int16, which is an `I32` in a register.
    I16,
    /// A number just as it is in a register.
    Whole(Type),
}

/// One step of a kernel.
#[derive(Clone, Debug)]
pub enum Statement {
    Compute {
        result: Register,
        op: Op,
        operands: Vec<Operand>,
    },
    /// Defines a register as the value that an operand has at this point.
    Copy { result: Register, value: Operand },
    /// Gives a variable a new value.
    Assign { variable: Register, value: Operand },
    /// Loads 1, 2 or 4 numbers from an address that is aligned to their total size.
    Load {
        results: Vec<Register>,
        stored: Stored,
        address: Address,
    },
    /// Stores 1, 2 or 4 numbers at an address that is aligned to their total size.
    Store {
        values: Vec<Operand>,
        stored: Stored,
        address: Address,
    },
    /// Adds an `I32` to one in shared memory, atomically. The sum wraps around.
    AddToShared { value: Operand, address: Address },
    /// Waits for all threads of the group, each of which must get here.
    Barrier,
    If {
        condition: Register,
        body: Vec<Statement>,
    },
    /// Runs `body` while `counter` is below `end`, and adds `step` to it after each turn.
    Loop {
        counter: Register,
        end: Operand,
        step: Operand,
        body: Vec<Statement>,
    },
    /// Calls a C function that gives a float, or a `float2`. Its arguments are the pointers and then the values.
    Call {
        results: Vec<Register>,
        function: String,
        pointers: Vec<Space>,
        values: Vec<Operand>,
    },
}

/// What one of a kernel's parameters is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// A number of 32 bits.
    Number(Type),
    /// Memory that nothing in this kernel writes.
    ReadOnly,
    /// Memory that this kernel writes, and may also read.
    Writable,
}

/// A finished kernel.
#[derive(Clone, Debug)]
pub struct KernelBody {
    pub(super) parameters: Vec<Parameter>,
    pub(super) statements: Vec<Statement>,
    /// The type of each register, by its number.
    pub(super) register_types: Vec<Type>,
    /// The threads in each group.
    pub threads: usize,
    /// The shared memory of each group.
    pub shared_bytes: usize,
    /// The most registers that the compiler should give each thread.
    pub register_limit: usize,
    /// The C functions that the kernel calls. A kernel that has any can only be printed as C.
    pub functions: Option<String>,
}
