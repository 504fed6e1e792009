//! Checks the settings of a user's kernel, and gives the shape of its result.

use crate::error::{Result, bail};
use crate::formats::read_text;
use crate::pipeline::arrays::{Axis, Element, Input, LINE, Shape, Unit};
use crate::pipeline::operation::{
    ComputedStage, PlannedStage, StageKind, StageRequest, ValidLines,
};
use crate::settings::{Key, KindKeys, Settings, Value, abridged_name, is_name};

/// The row of `kernel` in the table of kinds.
pub const KIND: StageKind = StageKind {
    name: "kernel",
    keys: KindKeys {
        keys: &[
            Key::Code,
            Key::CodeFile,
            Key::Shape,
            Key::ParameterValues,
            Key::SecondInput,
            Key::OutputType,
        ],
        takes_axes: false,
    },
    plan,
};

/// The most bytes in a kernel's code.
const LONGEST_CODE: usize = 1 << 20;
/// The most axes of a kernel's result.
const MOST_AXES: usize = 8;
/// The most elements along an axis of a kernel's result, so that an index fits in an `int`.
const LONGEST_AXIS: usize = 1 << 30;
/// The names that the code already has for other things, and the keywords of C, C++ and OpenCL that an axis might be
/// named after.
const RESERVED_NAMES: &str = "p in in2 valid complex bool break case char class const constant continue default delete do \
    double else float for global half if int kernel local long new private register return short signed static \
    switch this union unsigned void while";

/// A user's kernel.
#[derive(Clone, Debug)]
pub struct UserKernel {
    /// The name of the kernel's stage.
    pub stage: String,
    /// The body of the function that computes one element.
    pub code: String,
    /// The numbers that the code reads as `p[k]`.
    pub parameters: Vec<f32>,
    /// Whether each line of the result is one line of the input, and so is NaN if that line is invalid.
    pub follows_lines: bool,
}

fn plan(request: &mut StageRequest) -> Result<PlannedStage> {
    let input = request.input;
    let code = read_code(request.keys.values_mut())?;
    let keys = request.keys.values();
    let shape = Shape {
        element: match keys.text(Key::OutputType).as_str() {
            "complex64" => Element::Complex,
            _ => Element::F32,
        },
        axes: read_axes(keys, input, request.second_input)?,
        unit: Unit::None,
    };
    let numbers = keys.numbers(Key::ParameterValues);
    let parameters = numbers.iter().map(|&number| number as f32).collect();

    let follows_lines = shape.find_axis(LINE).is_some() == input.line_axis().is_some();
    let kernel = UserKernel {
        stage: request.name.into(),
        code,
        parameters,
        follows_lines,
    };
    let mut stage = ComputedStage::line_by_line(kernel, shape);
    if !follows_lines {
        stage.lines = ValidLines::All;
    }
    Ok(PlannedStage::Computed(stage))
}

/// The kernel's code. The text of a file replaces the file's name in `keys`.
fn read_code(keys: &mut Settings) -> Result<String> {
    if let Some(path) = keys.given(Key::CodeFile).map(Value::to_string) {
        if keys.given(Key::Code).is_some() {
            bail!(Value, "code and code_file are both set; leave one out");
        }
        let text = read_text(&path, LONGEST_CODE as u64, "shorten the code")?;
        keys.set_key(Key::Code, Value::Text(text))?;
        keys.set_key(Key::CodeFile, "")?;
    }
    let code = keys.text(Key::Code);
    if code.len() > LONGEST_CODE {
        bail!(
            Limit,
            "the code has {} bytes, and the limit is {LONGEST_CODE}; give long tables as parameter_values",
            code.len()
        );
    }
    if code.contains('\0') {
        bail!(Value, "the code holds a zero byte; save it as plain text");
    }
    if !code.contains("return") {
        bail!(
            Value,
            "the kernel has no code that returns anything; set code or code_file to the body of a C function, such \
             as \"return 2 * in(line, record, sample, channel);\""
        );
    }
    Ok(code)
}

/// The axes that the key `shape` lists.
fn read_axes(keys: &Settings, input: &Input, second_input: Option<&Input>) -> Result<Vec<Axis>> {
    if keys.given(Key::Shape).is_none() {
        return Ok(input.shape.axes.clone());
    }
    let mut axes: Vec<Axis> = Vec::new();
    for item in keys.text(Key::Shape).split(',').map(str::trim) {
        let axis = match item.split_once('=') {
            Some((name, length)) => new_axis(name.trim(), length.trim(), input)?,
            None => inherited_axis(item, input, second_input)?,
        };
        if axes.iter().any(|earlier| earlier.name == axis.name) {
            bail!(
                Value,
                "shape names the axis \"{}\" twice; name it once",
                axis.name
            );
        }
        if axes.len() == MOST_AXES {
            bail!(
                Limit,
                "shape has more than {MOST_AXES} axes; join some of them"
            );
        }
        axes.push(axis);
    }
    Ok(axes)
}

/// The axis with this name in the input, or else in the second input.
fn inherited_axis(name: &str, input: &Input, second_input: Option<&Input>) -> Result<Axis> {
    if input.shape.find_axis(name).is_none()
        && let Some(second) = second_input
        && let Some(axis) = second.shape.find_axis(name)
    {
        return Ok(second.shape.axes[axis].clone());
    }
    Ok(input.shape.axes[input.shape.require_axis(name)?].clone())
}

fn new_axis(name: &str, length: &str, input: &Input) -> Result<Axis> {
    let is_a_key_of_select = [Key::Kind, Key::Input, Key::Keep, Key::Flip]
        .map(Key::name)
        .contains(&name);
    if !is_name(name)
        || RESERVED_NAMES.split(' ').any(|reserved| reserved == name)
        || is_a_key_of_select
    {
        bail!(
            Value,
            "\"{}\" cannot be the name of an axis; choose a word that means nothing else in C, of small letters, digits and underscores",
            abridged_name(name)
        );
    }
    if name == LINE && input.line_axis().is_some() {
        bail!(
            Value,
            "a new axis \"line\" would be taken for the input's lines; write line alone, or choose another name"
        );
    }
    match length.parse() {
        Ok(len @ 1..=LONGEST_AXIS) => Ok(Axis::counting(name, len)),
        _ => bail!(
            Value,
            "the axis \"{name}\" cannot have the length \"{}\"; give a whole number from 1 to {LONGEST_AXIS}",
            abridged_name(length)
        ),
    }
}
