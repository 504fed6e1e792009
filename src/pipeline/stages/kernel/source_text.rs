//! Writes the C functions around a user's code. The same text serves CUDA and OpenCL.

use super::plan::UserKernel;
use crate::pipeline::arrays::{Element, Input, Layout, StepArrays};

/// The function that holds the user's code.
pub const FUNCTION_NAME: &str = "compute_element";

/// The parameters through which an input is read. `$` stands for the input's number.
const INPUT_PARAMETERS: &str = "GLOBAL const char *Elements$, GLOBAL const char *Flags$";

/// The functions of C that take one float.
const FUNCTIONS_OF_ONE: [&str; 17] = [
    "acos", "asin", "atan", "ceil", "cos", "exp", "fabs", "floor", "log", "log10", "log2", "rint",
    "round", "sin", "sqrt", "tan", "tanh",
];
/// The functions of C that take two floats.
const FUNCTIONS_OF_TWO: [&str; 6] = ["atan2", "fmax", "fmin", "fmod", "hypot", "pow"];

/// Makes a function of C take any numbers, as floats, under its own name and under that name with an `f` after it.
/// OpenCL lacks the second name, and refuses integers under the first.
fn function_of_floats(name: &str, parameters: &str, arguments: &str) -> String {
    format!(
        "FUNCTION float Float_{name}({parameters}) {{ return {name}({arguments}); }}\n\
         #undef {name}\n#define {name} Float_{name}\n#undef {name}f\n#define {name}f Float_{name}\n"
    )
}

/// All C functions of a user's kernel. The parameters of [`FUNCTION_NAME`] are the elements and the flags of each input,
/// the numbers `p`, the parity of the first line, and the index along each axis of the result. Our own names begin with
/// a capital, so that no axis can have one of them.
pub fn functions(kernel: &UserKernel, arrays: &StepArrays) -> String {
    let mut text = String::from(include_str!("prelude.h"));
    for name in FUNCTIONS_OF_ONE {
        text += &function_of_floats(name, "float x", "x");
    }
    for name in FUNCTIONS_OF_TWO {
        text += &function_of_floats(name, "float x, float y", "x, y");
    }
    let mut parameters = Vec::new();
    let mut constants = String::new();
    let inputs = [
        (Some(&arrays.input), ""),
        (arrays.second_input.as_ref(), "2"),
    ];
    for (input, number) in inputs {
        let Some(input) = input else {
            continue;
        };
        text += &reading_functions(input).replace('$', number);
        parameters.push(INPUT_PARAMETERS.replace('$', number));
        for axis in &input.shape.axes {
            constants += &format!("const int n{number}_{} = {};\n", axis.name, axis.len);
        }
    }
    parameters.push("GLOBAL const char *Parameters, int Parity".into());
    for axis in &arrays.output.shape.axes {
        parameters.push(format!("const int {}", axis.name));
        if arrays.input.shape.find_axis(&axis.name).is_none() {
            constants += &format!("const int n_{} = {};\n", axis.name, axis.len);
        }
    }
    let (returned, missing) = match arrays.output.computed {
        Element::Complex => ("float2", "complex(NAN, NAN)"),
        _ => ("float", "NAN"),
    };
    text += &format!(
        "FUNCTION {returned} {FUNCTION_NAME}({parameters})\n{{\n{constants}\
         GLOBAL const float *p = (GLOBAL const float *)Parameters;\n{{\n\
         #line 1 \"stage.{stage}.code\"\n{code}\n}}\nreturn {missing};\n}}\n#line 1 \"gpustream\"\n",
        parameters = parameters.join(", "),
        stage = kernel.stage,
        code = kernel.code.replace("\r\n", "\n").replace('\r', "\n"),
    );
    text
}

/// The expression for where the element with the clamped indices `I0`, `I1` and so on lies.
fn offset_expression(layout: &Layout) -> String {
    let mut text = format!("(i64){}", layout.offset);
    for (axis, stride) in layout.strides.iter().enumerate() {
        text += &format!(" + I{axis} * (i64){stride}");
    }
    text
}

/// The functions and the macros that read `input`. `$` stands for the input's number.
fn reading_functions(input: &Input) -> String {
    let axes = &input.shape.axes;
    let list = |item: &dyn Fn(usize) -> String| (0..axes.len()).map(item).collect::<String>();
    let index_parameters = list(&|axis| format!(", int I{axis}"));
    let clamps = list(&|axis| format!("I{axis} = min(max(I{axis}, 0), {});\n", axes[axis].len - 1));
    let macro_parameters = list(&|axis| format!(", I{axis}"));
    let macro_parameters = macro_parameters.trim_start_matches(", ");
    let macro_arguments = list(&|axis| format!(", (int)(I{axis})"));

    let line = input
        .line_axis()
        .map_or("0".into(), |axis| format!("I{axis}"));
    let last_line = input.line_axis().map_or(0, |axis| axes[axis].len - 1);
    let flag = input.validity.map_or("0".into(), |flags| {
        format!("({} + Line * {})", flags.first, flags.step)
    });
    let is_valid = match input.validity {
        Some(_) => format!("((GLOBAL const int *)Flags$)[{flag}] != 0"),
        None => "1".into(),
    };
    let mut offset = offset_expression(&input.layout);
    if let Some(odd_layout) = &input.odd_layout {
        offset = format!(
            "(Parity + {flag}) % 2 ? {} : {offset}",
            offset_expression(odd_layout)
        );
    }
    let (stored, returned) = match input.shape.element {
        Element::U8 => ("uchar", "float"),
        Element::I16 => ("short", "float"),
        Element::F32 => ("float", "float"),
        Element::F64 => ("double", "float"),
        Element::I64 => unreachable!("no stage reads record headers"),
        Element::Complex => ("float2", "float2"),
    };
    let mut element = format!("((GLOBAL const {stored} *)Elements$)[{offset}]");
    if input.shape.element.is_integer() {
        // Adding, where choosing would do, lets the compiler take the flag out of the user's loops.
        element += " + (Is_valid$(Flags$, Line) ? 0.0f : NAN)";
    }

    let mut text = format!(
        "FUNCTION int Is_valid$(GLOBAL const char *Flags$, int Line)\n{{\n\
         Line = min(max(Line, 0), {last_line});\nreturn {is_valid};\n}}\n\
         #define valid$(Line) Is_valid$(Flags$, (int)(Line))\n\
         FUNCTION {returned} Read$({INPUT_PARAMETERS}, int Parity{index_parameters})\n{{\n\
         {clamps}int Line = {line};\nreturn {element};\n}}\n"
    );
    let read = format!("Read$(Elements$, Flags$, Parity{macro_arguments})");
    if input.shape.element == Element::Complex {
        text += &format!("#define in$_re({macro_parameters}) ({read}.x)\n");
        text += &format!("#define in$_im({macro_parameters}) ({read}.y)\n");
        text += &format!(
            "#define in$({macro_parameters}) this_input_is_complex_so_use_in$_re_and_in$_im\n"
        );
    } else {
        text += &format!("#define in$({macro_parameters}) {read}\n");
    }
    text
}
