//! Prints a kernel as C, for OpenCL. A kernel that calls a user's C function is printed so for CUDA too.

use super::statements::{
    Address, KERNEL_NAME, KernelBody, Op, Operand, Parameter, Register, Space, Statement, Stored,
    Type,
};

/// The compiler that C is printed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// OpenCL C 1.2.
    OpenCl,
    /// NVRTC. Only a kernel without shared memory, and without 64-bit vectors, can be printed for it.
    Cuda,
}

/// The names of a vector's components.
const COMPONENTS: [&str; 4] = ["x", "y", "z", "w"];

/// The kernel as a whole program in C.
pub fn to_c(kernel: &KernelBody, dialect: Dialect) -> String {
    let mut text = String::from(match dialect {
        Dialect::OpenCl => include_str!("prelude_opencl.h"),
        Dialect::Cuda => include_str!("prelude_cuda.h"),
    });
    text += kernel.functions.as_deref().unwrap_or_default();
    text += &head(kernel, dialect);
    if kernel.shared_bytes > 0 {
        text += &format!(
            "__local float4 shared_memory[{}];\n",
            kernel.shared_bytes / 16
        );
    }
    print_statements(&mut text, &kernel.statements);
    text + "}\n"
}

fn head(kernel: &KernelBody, dialect: Dialect) -> String {
    let threads = kernel.threads;
    let (qualifiers, restrict) = match dialect {
        Dialect::OpenCl => (
            format!("__kernel __attribute__((reqd_work_group_size({threads}, 1, 1)))"),
            "restrict",
        ),
        Dialect::Cuda => (
            format!("extern \"C\" __global__ __launch_bounds__({threads})"),
            "__restrict__",
        ),
    };
    let declare = |(index, parameter): (usize, &Parameter)| match parameter {
        Parameter::Number(kind) => format!("{} p{index}", type_name(*kind)),
        Parameter::ReadOnly => format!("GLOBAL const char *{restrict} p{index}"),
        Parameter::Writable => format!("GLOBAL char *p{index}"),
    };
    let declarations: Vec<String> = kernel.parameters.iter().enumerate().map(declare).collect();
    format!(
        "{qualifiers} void {}({})\n{{\n",
        KERNEL_NAME.to_string_lossy(),
        declarations.join(", ")
    )
}

fn type_name(kind: Type) -> &'static str {
    match kind {
        Type::Bool => "bool",
        Type::I32 => "int",
        Type::I64 => "i64",
        Type::F32 => "float",
        Type::F64 => "double",
    }
}

/// The type that holds `count` numbers as they lie in memory.
fn stored_type(stored: Stored, count: usize) -> String {
    match (stored, count) {
        (Stored::U8, _) => "uchar".into(),
        (Stored::I16, _) => "short".into(),
        (Stored::Whole(kind), 1) => type_name(kind).into(),
        (Stored::Whole(Type::I64), _) => format!("long{count}"),
        (Stored::Whole(kind), _) => format!("{}{count}", type_name(kind)),
    }
}

fn name(register: Register) -> String {
    format!("r{}", register.number)
}

fn operand_text(operand: Operand) -> String {
    match operand {
        Operand::Register(register) => name(register),
        Operand::Int(i64::MIN, _) => format!("((i64){} - 1)", i64::MIN + 1),
        Operand::Int(number, kind) => format!("(({}){number})", type_name(kind)),
        Operand::Float(bits, Type::F32) => {
            format!(
                "as_float((int){:#x})",
                (f64::from_bits(bits) as f32).to_bits()
            )
        }
        Operand::Float(bits, _) => format!("as_double((i64){bits:#x})"),
    }
}

/// The memory at `address`, as an lvalue of the type `kind`.
fn place(address: Address, kind: &str) -> String {
    let Address { scale, offset, .. } = address;
    let index = address.index.map_or("0".into(), name);
    match address.space {
        Space::Shared => format!(
            "*(__local {kind} *)((__local char *)shared_memory + {index} * {scale} + {offset})"
        ),
        Space::Global(parameter) => {
            format!("*(GLOBAL {kind} *)(p{parameter} + (i64){index} * {scale} + {offset})")
        }
    }
}

/// Defines `results` as `value`, or as the components of `value` if there are several.
fn define(results: &[Register], kind: &str, value: &str) -> String {
    if let [result] = *results {
        return format!("{} {} = {value};", type_name(result.kind), name(result));
    }
    let vector = format!("v{}", results[0].number);
    let mut text = format!("{kind} {vector} = {value};");
    for (result, component) in results.iter().zip(COMPONENTS) {
        text += &format!(
            " {} {} = {vector}.{component};",
            type_name(result.kind),
            name(*result)
        );
    }
    text
}

fn print_statements(text: &mut String, statements: &[Statement]) {
    for statement in statements {
        let line = match statement {
            Statement::Compute {
                result,
                op,
                operands,
            } => define(&[*result], "", &expression(*op, result.kind, operands)),
            Statement::Copy { result, value } => define(&[*result], "", &operand_text(*value)),
            Statement::Assign { variable, value } => {
                format!("{} = {};", name(*variable), operand_text(*value))
            }
            Statement::Load {
                results,
                stored,
                address,
            } => {
                let kind = stored_type(*stored, results.len());
                define(results, &kind, &place(*address, &format!("const {kind}")))
            }
            Statement::Store {
                values,
                stored,
                address,
            } => {
                let kind = stored_type(*stored, values.len());
                let texts: Vec<String> = values.iter().copied().map(operand_text).collect();
                let maker = if values.len() > 1 {
                    format!("make_{kind}")
                } else {
                    String::new()
                };
                format!(
                    "{} = {maker}({});",
                    place(*address, &kind),
                    texts.join(", ")
                )
            }
            Statement::AddToShared { value, address } => {
                format!(
                    "atomic_add(&{}, {});",
                    place(*address, "int"),
                    operand_text(*value)
                )
            }
            // The fence for device memory is for kernels that work in place.
            Statement::Barrier => "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);".into(),
            Statement::If { condition, body } => {
                *text += &format!("if ({}) {{\n", name(*condition));
                print_statements(text, body);
                "}".into()
            }
            Statement::Loop {
                counter,
                end,
                step,
                body,
            } => {
                let counter = name(*counter);
                let end = operand_text(*end);
                *text += &format!(
                    "#pragma unroll 1\nfor (; {counter} < {end}; {counter} += {}) {{\n",
                    operand_text(*step)
                );
                print_statements(text, body);
                "}".into()
            }
            Statement::Call {
                results,
                function,
                pointers,
                values,
            } => {
                let mut arguments = Vec::new();
                for pointer in pointers {
                    if let Space::Global(parameter) = pointer {
                        arguments.push(format!("p{parameter}"));
                    }
                }
                arguments.extend(values.iter().copied().map(operand_text));
                define(
                    results,
                    "float2",
                    &format!("{function}({})", arguments.join(", ")),
                )
            }
        };
        *text += &line;
        *text += "\n";
    }
}

/// The expression for `op`, whose result has the type `to`.
fn expression(op: Op, to: Type, operands: &[Operand]) -> String {
    let text = |position: usize| {
        operands
            .get(position)
            .copied()
            .map(operand_text)
            .unwrap_or_default()
    };
    let [a, b, c] = [0, 1, 2].map(text);
    let from = operands.first().map_or(to, |operand| operand.kind());
    let for_floats = if from.is_float() { "f" } else { "" };
    match op {
        Op::Add => format!("{a} + {b}"),
        Op::Subtract if to == Type::I32 => format!("(int)((uint){a} - (uint){b})"),
        Op::Subtract => format!("{a} - {b}"),
        Op::Multiply => format!("{a} * {b}"),
        Op::MultiplyWide => format!("(i64){a} * (i64){b}"),
        Op::MultiplyAdd if to == Type::F32 => format!("mad({a}, {b}, {c})"),
        Op::MultiplyAdd => format!("fma({a}, {b}, {c})"),
        Op::Divide if to == Type::I32 => format!("(int)((uint){a} / (uint){b})"),
        Op::Divide => format!("{a} / {b}"),
        Op::Remainder if to == Type::I32 => format!("(int)((uint){a} % (uint){b})"),
        Op::Remainder => format!("{a} % {b}"),
        Op::Min => format!("{for_floats}min({a}, {b})"),
        Op::Max => format!("{for_floats}max({a}, {b})"),
        Op::MinOrNan => format!("{a} < {b} || {a} != {a} ? {a} : {b}"),
        Op::MaxOrNan => format!("{a} > {b} || {a} != {a} ? {a} : {b}"),
        Op::Negate => format!("-{a}"),
        Op::Abs => format!("fabs({a})"),
        Op::Sqrt => format!("sqrt({a})"),
        Op::Log2 => format!("native_log2({a})"),
        Op::And => format!("{a} & {b}"),
        Op::Or => format!("{a} | {b}"),
        Op::Xor => format!("{a} ^ {b}"),
        Op::CountBits => format!("popcount({a})"),
        Op::Not => format!("!{a}"),
        Op::ShiftLeft => format!("{a} << {b}"),
        Op::ShiftRight => format!("{a} >> {b}"),
        Op::Less => format!("{a} < {b}"),
        Op::LessOrEqual => format!("{a} <= {b}"),
        Op::Equal => format!("{a} == {b}"),
        Op::Select => format!("{a} ? {b} : {c}"),
        Op::Convert => format!("({}){a}", type_name(to)),
        Op::Reinterpret if to == Type::I64 => format!("as_long({a})"),
        Op::Reinterpret => format!("as_{}({a})", type_name(to)),
        Op::BitsOfDouble if from == Type::F64 => format!("as_long({a})"),
        Op::BitsOfDouble if from == Type::F32 => format!("bits_of_widened_float({a})"),
        Op::BitsOfDouble => format!("bits_of_scaled_integer({a}, 0)"),
        Op::SignedHalf(half) => format!("(short)({a} >> {})", 16 * half),
        Op::ThreadIndex => "(int)get_local_id(0)".into(),
        Op::GroupIndex => "(int)get_group_id(0)".into(),
        Op::GroupCount => "(int)get_num_groups(0)".into(),
        Op::Parameter(index) => format!("p{index}"),
    }
}
