//! Builds one kernel: its parameters, its memory, its branches and its loops.

use std::cell::{Cell, RefCell};

use super::buffer::{Buffer, Item, WIDEST_ACCESS};
use super::complex::Complex;
use super::scopes::{Facts, Scopes};
use super::statements::{KernelBody, Op, Operand, Parameter, Register, Space, Statement, Type};
use super::value::{Operable, Value};

/// A kernel that is being written. A group is a CUDA block or an OpenCL work-group.
pub struct Builder {
    scopes: RefCell<Scopes>,
    parameters: RefCell<Vec<Parameter>>,
    shared_bytes: Cell<usize>,
    threads: usize,
}

/// A number that the kernel can change, as a loop's sum must.
#[derive(Clone, Copy)]
pub struct Variable<'k> {
    builder: &'k Builder,
    register: Register,
}

impl<'k> Variable<'k> {
    /// The number that the variable has at this point.
    pub fn get(self) -> Value<'k> {
        self.builder
            .value(self.builder.copy(Operand::Register(self.register)))
    }

    /// Gives the variable a new number.
    pub fn set(self, value: Value<'k>) {
        assert_eq!(
            value.kind(),
            self.register.kind,
            "a variable keeps its type"
        );
        self.builder.push(Statement::Assign {
            variable: self.register,
            value: value.operand(),
        });
    }
}

impl Builder {
    /// An empty kernel for groups of so many `threads`.
    pub fn new(threads: usize) -> Builder {
        Builder {
            scopes: RefCell::new(Scopes::new()),
            parameters: RefCell::default(),
            shared_bytes: Cell::new(0),
            threads,
        }
    }

    /// Ends the kernel. The compiler should give each thread `register_limit` registers at most.
    pub fn finish(self, register_limit: usize) -> KernelBody {
        let mut scopes = self.scopes.into_inner();
        KernelBody {
            parameters: self.parameters.into_inner(),
            statements: scopes.close_block(),
            register_types: scopes.register_types(),
            threads: self.threads,
            shared_bytes: self.shared_bytes.get(),
            register_limit,
            functions: None,
        }
    }

    fn value(&self, register: Register) -> Value<'_> {
        Value::new(&self.scopes, Operand::Register(register))
    }

    fn push(&self, statement: Statement) {
        self.scopes.borrow_mut().push(statement);
    }

    /// A new register of the present block, with the value that `value` has at this point.
    fn copy(&self, value: Operand) -> Register {
        let result = self.scopes.borrow_mut().new_register(value.kind());
        self.push(Statement::Copy { result, value });
        result
    }

    fn special(&self, op: Op, kind: Type) -> Value<'_> {
        let register = self
            .scopes
            .borrow_mut()
            .compute(op, kind, &[], Facts::default());
        self.value(register)
    }

    /// A constant of any type.
    pub fn constant(&self, number: f64, kind: Type) -> Value<'_> {
        let operand = if kind.is_float() {
            Operand::Float(number.to_bits(), kind)
        } else {
            Operand::Int(number as i64, kind)
        };
        Value::new(&self.scopes, operand)
    }

    /// A constant `I32`.
    pub fn int(&self, number: usize) -> Value<'_> {
        self.constant(number as f64, Type::I32)
    }

    /// A constant `F32`.
    pub fn float(&self, number: f64) -> Value<'_> {
        self.constant(number, Type::F32)
    }

    /// The condition that always holds.
    pub fn always(&self) -> Value<'_> {
        self.constant(1.0, Type::Bool)
    }

    /// The threads in each group.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// The index of the thread within its group.
    pub fn thread(&self) -> Value<'_> {
        self.special(Op::ThreadIndex, Type::I32)
            .assume_below(self.threads)
    }

    /// The index of the group within its launch.
    pub fn group(&self) -> Value<'_> {
        self.special(Op::GroupIndex, Type::I32)
    }

    /// The number of groups in the launch.
    pub fn groups(&self) -> Value<'_> {
        self.special(Op::GroupCount, Type::I32)
    }

    /// Adds a parameter, and gives its index.
    pub fn add_parameter(&self, parameter: Parameter) -> usize {
        let mut parameters = self.parameters.borrow_mut();
        parameters.push(parameter);
        parameters.len() - 1
    }

    /// The parameter with this index, which must be a number.
    pub fn number_parameter(&self, index: usize) -> Value<'_> {
        let Parameter::Number(kind) = self.parameters.borrow()[index] else {
            panic!("the parameter is no number");
        };
        self.special(Op::Parameter(index), kind)
    }

    /// The `len` items that the parameter with this index points to.
    pub fn buffer_parameter(&self, index: usize, item: Item, len: usize) -> Buffer<'_> {
        let buffer = Buffer::new(&self.scopes, Space::Global(index), 0, item, len);
        match self.parameters.borrow()[index] {
            Parameter::ReadOnly => buffer.read_only(),
            _ => buffer,
        }
    }

    /// Sets aside `len` items of the memory that a group's threads share. They begin with any values.
    pub fn shared(&self, item: Item, len: usize) -> Buffer<'_> {
        let start = self.shared_bytes.get();
        let bytes = (len * item.bytes()).next_multiple_of(WIDEST_ACCESS);
        self.shared_bytes.set(start + bytes);
        Buffer::new(
            &self.scopes,
            Space::Shared,
            start,
            item,
            bytes / item.bytes(),
        )
    }

    /// A variable that begins as `initial`.
    pub fn variable<'k>(&'k self, initial: Value<'k>) -> Variable<'k> {
        Variable {
            builder: self,
            register: self.copy(initial.operand()),
        }
    }

    /// The same `value`, but nothing that is computed from it moves out of the present branch. Use it where a branch is
    /// seldom taken.
    pub fn only_here<'k>(&'k self, value: Value<'k>) -> Value<'k> {
        self.value(self.copy(value.operand()))
    }

    /// Waits for all threads of the group. It must not stand in a branch or a loop that only some of them take.
    pub fn barrier(&self) {
        self.push(Statement::Barrier);
    }

    /// Runs `body` on the threads for which `condition` holds. Its values cannot be used afterwards.
    pub fn when(&self, condition: Value, body: impl FnOnce()) {
        match condition.operand() {
            Operand::Register(condition) => {
                self.scopes.borrow_mut().open_block();
                body();
                let body = self.scopes.borrow_mut().close_block();
                self.push(Statement::If { condition, body });
            }
            _ if condition.is_known_false() => {}
            _ => body(),
        }
    }

    /// Runs `body` with each counter from `start` on, in steps of `step`, that is below `end`.
    pub fn repeat<'k>(
        &'k self,
        start: Value<'k>,
        end: impl Operable<'k>,
        step: impl Operable<'k>,
        body: impl FnOnce(Value<'k>),
    ) {
        let counter = self.variable(start);
        let end = end.like(start).operand();
        let step = step.like(start).operand();
        self.scopes.borrow_mut().open_block();
        body(counter.get());
        let body = self.scopes.borrow_mut().close_block();
        self.push(Statement::Loop {
            counter: counter.register,
            end,
            step,
            body,
        });
    }

    /// Calls a C function with these `buffers` and `values`. It returns a `float2` if `is_complex`, or else a float.
    pub fn call(
        &self,
        function: &str,
        buffers: &[Buffer],
        values: &[Value],
        is_complex: bool,
    ) -> Complex<'_> {
        let re = self.scopes.borrow_mut().new_register(Type::F32);
        let mut results = vec![re];
        let mut returned = Complex::real(self.value(re));
        if is_complex {
            let im = self.scopes.borrow_mut().new_register(Type::F32);
            results.push(im);
            returned.im = self.value(im);
        }
        self.push(Statement::Call {
            results,
            function: function.into(),
            pointers: buffers.iter().map(|buffer| buffer.space()).collect(),
            values: values.iter().map(|value| value.operand()).collect(),
        });
        returned
    }
}
