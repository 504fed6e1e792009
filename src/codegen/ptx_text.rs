//! Prints a kernel as PTX, which NVIDIA's driver compiles for its own GPU.

use super::statements::{
    Address, KERNEL_NAME, KernelBody, Op, Operand, Parameter, Register, Space, Statement, Stored,
    Type,
};

/// The first compute capability, times ten, whose `min` and `max` can give NaN.
const FIRST_WITH_MAX_NAN: u32 = 80;
/// The registers of one multiprocessor.
const REGISTERS_PER_UNIT: usize = 1 << 16;
/// Every GPU can run so many groups on one multiprocessor.
const MOST_GROUPS_PER_UNIT: usize = 16;

/// The kernel as PTX for a GPU of this `architecture`, which is its compute capability times ten. Its shared memory
/// must be given to each launch.
pub fn to_ptx(kernel: &KernelBody, architecture: u32) -> String {
    let mut printer = Printer {
        kernel,
        has_max_nan: architecture >= FIRST_WITH_MAX_NAN,
        text: String::new(),
        labels: 0,
    };
    printer.print_head();
    printer.print_statements(&kernel.statements);
    printer.text + "ret;\n}\n"
}

struct Printer<'a> {
    kernel: &'a KernelBody,
    has_max_nan: bool,
    text: String,
    labels: usize,
}

/// The suffix that names a type in arithmetic.
fn suffix(kind: Type) -> &'static str {
    match kind {
        Type::Bool => "pred",
        Type::I32 => "s32",
        Type::I64 => "s64",
        Type::F32 => "f32",
        Type::F64 => "f64",
    }
}

/// The suffix that names a type in operations on bits.
fn bits_suffix(kind: Type) -> String {
    match kind {
        Type::Bool => "pred".into(),
        _ => format!("b{}", 8 * kind.bytes()),
    }
}

fn name(register: Register) -> String {
    format!("%r{}", register.number)
}

fn operand_text(operand: Operand) -> String {
    match operand {
        Operand::Register(register) => name(register),
        Operand::Int(number, _) => number.to_string(),
        Operand::Float(bits, Type::F32) => {
            format!("0f{:08X}", (f64::from_bits(bits) as f32).to_bits())
        }
        Operand::Float(bits, _) => format!("0d{bits:016X}"),
    }
}

/// The suffixes of a load or a store of these `items`, and their text as its operand.
fn access(stored: Stored, items: Vec<String>) -> (String, String) {
    let kind = match stored {
        Stored::U8 => "u8",
        Stored::I16 => "s16",
        Stored::Whole(kind) => suffix(kind),
    };
    match items.len() {
        1 => (kind.into(), items.concat()),
        count => (
            format!("v{count}.{kind}"),
            format!("{{{}}}", items.join(", ")),
        ),
    }
}

/// The instruction that converts between two types.
fn conversion(to: Type, from: Type) -> String {
    let rounding = match (to, from) {
        (Type::F64, Type::F32) => "",
        (Type::F32 | Type::F64, _) => ".rn",
        (_, Type::F32 | Type::F64) => ".rzi",
        _ => "",
    };
    format!("cvt{rounding}.{}.{}", suffix(to), suffix(from))
}

/// The one instruction that does `op` on operands of the type `from`, and gives the type `to`.
fn instruction(op: Op, to: Type, from: Type) -> String {
    // Numbers too small for a normal float count as 0, which saves instructions around each logarithm.
    let typed = match from {
        Type::F32 => "ftz.f32",
        _ => suffix(from),
    };
    let bits = bits_suffix(to);
    match op {
        Op::Add => format!("add.{typed}"),
        Op::Subtract => format!("sub.{typed}"),
        Op::Multiply if from.is_float() => format!("mul.{typed}"),
        Op::Multiply => format!("mul.lo.{typed}"),
        Op::MultiplyWide => "mul.wide.s32".into(),
        Op::MultiplyAdd => format!("fma.rn.{typed}"),
        Op::Divide if from == Type::F32 => format!("div.full.{typed}"),
        Op::Divide => format!("div.rn.{typed}"),

        Op::Min => format!("min.{typed}"),
        Op::Max => format!("max.{typed}"),
        Op::MinOrNan => "min.ftz.NaN.f32".into(),
        Op::MaxOrNan => "max.ftz.NaN.f32".into(),
        Op::Negate => format!("neg.{}", suffix(from)),
        Op::Abs => format!("abs.{}", suffix(from)),
        Op::Sqrt if from == Type::F32 => format!("sqrt.approx.{typed}"),
        Op::Sqrt => format!("sqrt.rn.{typed}"),
        Op::Log2 => format!("lg2.approx.{typed}"),
        Op::And => format!("and.{bits}"),
        Op::Or => format!("or.{bits}"),
        Op::Xor => format!("xor.{bits}"),
        Op::CountBits => "popc.b32".into(),
        Op::Not => format!("not.{bits}"),
        Op::ShiftLeft => format!("shl.{bits}"),
        Op::ShiftRight => format!("shr.{typed}"),
        Op::Less => format!("setp.lt.{typed}"),
        Op::LessOrEqual => format!("setp.le.{typed}"),
        Op::Equal => format!("setp.eq.{typed}"),
        Op::Convert => conversion(to, from),
        _ => format!("mov.{bits}"),
    }
}

/// The instructions for the quotient or the remainder of an integer that is not negative and a constant. The driver's
/// compiler would use a general division, which takes about twenty instructions.
fn divide_integers(op: Op, result: Register, operands: &[Operand]) -> String {
    let [dividend, Operand::Int(divisor, kind)] = *operands else {
        panic!("a kernel divides integers only by constants");
    };
    let to = name(result);
    let dividend = operand_text(dividend);
    let bits = 8 * kind.bytes() as u32;
    let shift = divisor.unsigned_abs().next_power_of_two().ilog2();
    if divisor.count_ones() == 1 {
        return match op {
            Op::Divide => format!("shr.u{bits} {to}, {dividend}, {shift};"),
            _ => format!("and.b{bits} {to}, {dividend}, {};", divisor - 1),
        };
    }
    // The dividend's top bit is 0, so multiplying by this reciprocal, which is rounded up, gives the exact quotient.
    let reciprocal = (1u128 << (bits - 1 + shift)).div_ceil(divisor as u128);
    let quotient = format!(
        "mul.hi.u{bits} {to}, {dividend}, {reciprocal:#x};\nshr.u{bits} {to}, {to}, {};",
        shift - 1
    );
    match op {
        Op::Divide => quotient,
        _ => format!(
            "{quotient}\nmad.lo.s{bits} {to}, {to}, {}, {dividend};",
            -divisor
        ),
    }
}

impl Printer<'_> {
    fn line(&mut self, line: String) {
        self.text += &line;
        self.text += "\n";
    }

    fn print_head(&mut self) {
        let kernel = self.kernel;
        self.text += if self.has_max_nan {
            ".version 7.0\n.target sm_80\n"
        } else {
            ".version 6.0\n.target sm_50\n"
        };
        self.text += ".address_size 64\n.extern .shared .align 16 .b8 shared_memory[];\n";
        let declare = |(index, parameter): (usize, &Parameter)| match parameter {
            Parameter::Number(kind) => format!(".param .{} p{index}", suffix(*kind)),
            _ => format!(".param .u64 p{index}"),
        };
        let declarations: Vec<String> = kernel.parameters.iter().enumerate().map(declare).collect();
        self.line(format!(
            ".visible .entry {}({})",
            KERNEL_NAME.to_string_lossy(),
            declarations.join(", ")
        ));
        // Given a number of registers alone, the compiler may choose far fewer, and spill.
        let groups =
            REGISTERS_PER_UNIT / (kernel.register_limit * kernel.threads.next_multiple_of(32));
        self.line(format!(
            ".maxntid {}\n.minnctapersm {}\n{{",
            kernel.threads,
            groups.clamp(1, MOST_GROUPS_PER_UNIT)
        ));

        // These registers hold what one statement needs between its instructions.
        self.text +=
            ".reg .pred %test;\n.reg .b16 %half<2>;\n.reg .f64 %double;\n.reg .s64 %address;\n";
        self.text += ".reg .s32 %shared, %in_shared;\n";
        for (number, &kind) in kernel.register_types.iter().enumerate() {
            self.line(format!(".reg .{} %r{number};", suffix(kind)));
        }
        self.text += "mov.u32 %shared, shared_memory;\n";
        for (index, parameter) in kernel.parameters.iter().enumerate() {
            if !matches!(parameter, Parameter::Number(_)) {
                self.line(format!(".reg .u64 %base{index};"));
                self.line(format!("ld.param.u64 %base{index}, [p{index}];"));
                self.line(format!("cvta.to.global.u64 %base{index}, %base{index};"));
            }
        }
    }

    fn print_statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            self.print_statement(statement);
        }
    }

    fn print_statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Compute {
                result,
                op,
                operands,
            } => self.print_computation(*result, *op, operands),
            Statement::Copy { result, value }
            | Statement::Assign {
                variable: result,
                value,
            } => {
                self.line(format!(
                    "mov.{} {}, {};",
                    suffix(result.kind),
                    name(*result),
                    operand_text(*value)
                ));
            }
            Statement::Load {
                results,
                stored,
                address,
            } => {
                let space = match address.space {
                    Space::Shared => "shared",
                    Space::Global(index)
                        if self.kernel.parameters[index] == Parameter::ReadOnly =>
                    {
                        "global.nc"
                    }
                    Space::Global(_) => "global",
                };
                let (suffixes, items) =
                    access(*stored, results.iter().copied().map(name).collect());
                let place = self.print_address(*address);
                self.line(format!("ld.{space}.{suffixes} {items}, {place};"));
            }
            Statement::Store {
                values,
                stored,
                address,
            } => {
                let space = if address.space == Space::Shared {
                    "shared"
                } else {
                    "global"
                };
                let (suffixes, items) =
                    access(*stored, values.iter().copied().map(operand_text).collect());
                let place = self.print_address(*address);
                self.line(format!("st.{space}.{suffixes} {place}, {items};"));
            }
            Statement::AddToShared { value, address } => {
                let place = self.print_address(*address);
                self.line(format!(
                    "red.shared.add.s32 {place}, {};",
                    operand_text(*value)
                ));
            }
            Statement::Barrier => self.text += "bar.sync 0;\n",
            Statement::If { condition, body } => {
                let label = self.new_label();
                self.line(format!("@!{} bra after{label};", name(*condition)));
                self.print_statements(body);
                self.line(format!("after{label}:"));
            }
            Statement::Loop {
                counter,
                end,
                step,
                body,
            } => {
                let label = self.new_label();
                let kind = suffix(counter.kind);
                let counter = name(*counter);
                let test = format!("setp.lt.{kind} %test, {counter}, {};", operand_text(*end));
                self.line(format!(
                    "{test}\n@!%test bra after{label};\nagain{label}:\n.pragma \"nounroll\";"
                ));
                self.print_statements(body);
                self.line(format!(
                    "add.{kind} {counter}, {counter}, {};",
                    operand_text(*step)
                ));
                self.line(format!("{test}\n@%test bra again{label};\nafter{label}:"));
            }
            Statement::Call { .. } => {
                panic!("a kernel that calls C functions cannot be printed as PTX")
            }
        }
    }

    fn new_label(&mut self) -> usize {
        self.labels += 1;
        self.labels
    }

    /// Prints the instructions that compute an address, and gives the operand that then stands for it.
    fn print_address(&mut self, address: Address) -> String {
        let Address { scale, offset, .. } = address;
        let base = match address.space {
            Space::Shared => "%shared".to_string(),
            Space::Global(index) => format!("%base{index}"),
        };
        let (sum, multiply_add) = match (address.space, address.index.map(|index| index.kind)) {
            (Space::Shared, _) => ("%in_shared", "mad.lo.s32"),
            (_, Some(Type::I64)) => ("%address", "mad.lo.s64"),
            _ => ("%address", "mad.wide.s32"),
        };
        let index = address.index.map_or("0".into(), name);
        self.line(format!("{multiply_add} {sum}, {index}, {scale}, {base};"));
        if i32::try_from(offset).is_ok() {
            return format!("[{sum}+{offset}]");
        }
        self.line(format!("add.s64 {sum}, {sum}, {offset};"));
        format!("[{sum}]")
    }

    fn print_computation(&mut self, result: Register, op: Op, operands: &[Operand]) {
        let to = name(result);
        let kind = suffix(result.kind);
        let from = operands
            .first()
            .map_or(result.kind, |operand| operand.kind());
        let texts: Vec<String> = operands.iter().copied().map(operand_text).collect();
        let line = match op {
            Op::ThreadIndex => format!("mov.u32 {to}, %tid.x;"),
            Op::GroupIndex => format!("mov.u32 {to}, %ctaid.x;"),
            Op::GroupCount => format!("mov.u32 {to}, %nctaid.x;"),
            Op::Parameter(index) => format!("ld.param.{kind} {to}, [p{index}];"),
            Op::Select => format!(
                "selp.{kind} {to}, {}, {}, {};",
                texts[1], texts[2], texts[0]
            ),
            Op::Divide | Op::Remainder if !from.is_float() => divide_integers(op, result, operands),
            Op::SignedHalf(half) => {
                let rounding = if result.kind.is_float() { ".rn" } else { "" };
                format!(
                    "mov.b32 {{%half0, %half1}}, {};\ncvt{rounding}.{kind}.s16 {to}, %half{half};",
                    texts[0]
                )
            }
            Op::BitsOfDouble if from != Type::F64 => {
                format!(
                    "{} %double, {};\nmov.b64 {to}, %double;",
                    conversion(Type::F64, from),
                    texts[0]
                )
            }
            Op::MinOrNan | Op::MaxOrNan if !self.has_max_nan => {
                let extreme = if op == Op::MinOrNan { "min" } else { "max" };
                let both = texts.join(", ");
                format!(
                    "setp.nan.f32 %test, {both};\n{extreme}.f32 {to}, {both};\nselp.f32 {to}, 0f7FC00000, {to}, %test;"
                )
            }
            _ => format!(
                "{} {to}, {};",
                instruction(op, result.kind, from),
                texts.join(", ")
            ),
        };
        self.line(line);
    }
}
