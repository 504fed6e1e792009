//! Answers the keys `stage.NAME.FACT` that describe a stage's result.

use super::planned::Plan;
use crate::error::{Result, bail};
use crate::pipeline::arrays::Shape;
use crate::settings::{Key, Value, abridged_name, nearest};

/// The facts of a whole array, with the help text of each.
pub const ARRAY_FACTS: [(&str, &str); 7] = [
    (
        "axes",
        "Text: the names of the result's axes, the slowest first, such as `line,record,channel,bin`.",
    ),
    (
        "shape",
        "Text: the lengths of the result's axes, such as `2,512,1,1024`.",
    ),
    (
        "type",
        "The type of the result's elements: a `GPUSTREAM_RESULT_` constant, or as text its name in NumPy.",
    ),
    ("bytes", "The bytes in the result."),
    (
        "floats",
        "The floats in the result, which is the capacity that `gpustream_read_stage` needs.",
    ),
    (
        "unit",
        "Text: the unit of the result's elements, such as `codes`, `V` or `dB`. It is empty if there is none.",
    ),
    (
        "block",
        "The number of buffers in the blocks that the result spans, or 1 if it is of one buffer alone.",
    ),
];

/// The facts of one axis, which are asked for as `stage.NAME.AXIS.FACT`, with the help text of each.
pub const AXIS_FACTS: [(&str, &str); 4] = [
    ("length", "The number of elements along the axis."),
    ("start", "Where the axis's first element lies."),
    (
        "step",
        "How far each element of the axis lies from the one before it.",
    ),
    (
        "unit",
        "Text: the unit of the axis's start and step, such as `s` or `Hz`. It is empty if there is none.",
    ),
];

/// The value of the fact or the key `name` of a `stage`, or of one of the `source_arrays`, such as the samples.
pub fn stage_fact(
    plan: Option<&Plan>,
    source_arrays: &[(&str, &Shape)],
    stage: &str,
    name: &str,
) -> Result<Value> {
    let found = plan.and_then(|plan| plan.stage(stage));
    let of_source = source_arrays.iter().find(|(array, _)| *array == stage);
    let (shape, block) = match (found, of_source) {
        (Some(found), _) => (&found.shape, found.block),
        (None, Some(&(_, shape))) => (shape, 1),
        (None, None) => {
            let mut names: Vec<&str> = source_arrays.iter().map(|&(array, _)| array).collect();
            names.extend(
                plan.iter()
                    .flat_map(|plan| plan.stages())
                    .map(|known| known.name.as_str()),
            );
            bail!(
                Key,
                "there is no stage \"{stage}\"; the nearest is \"{}\"",
                nearest(stage, names)
            );
        }
    };
    let value = array_fact(shape, block, name)
        .or_else(|| axis_fact(shape, name))
        .or_else(|| found?.keys.get(name));
    if let Some(value) = value {
        return Ok(value);
    }

    let mut known: Vec<String> = ARRAY_FACTS
        .iter()
        .map(|(fact, _)| fact.to_string())
        .collect();
    for axis in &shape.axes {
        known.extend(
            AXIS_FACTS
                .iter()
                .map(|(fact, _)| format!("{}.{fact}", axis.name)),
        );
    }
    if let Some(found) = found {
        known.extend(found.kind.keys.all().map(Key::name).map(String::from));
    }
    bail!(
        Key,
        "stage \"{stage}\" has no key or fact \"{}\"; the nearest is \"{}\"",
        abridged_name(name),
        nearest(name, known.iter().map(String::as_str))
    )
}

fn array_fact(shape: &Shape, block: u64, name: &str) -> Option<Value> {
    Some(match name {
        "axes" => Value::Text(shape.names_text()),
        "shape" => Value::Text(shape.lengths_text()),
        "type" => Value::Named(shape.element as i64, shape.element.name()),
        "bytes" => Value::from(shape.bytes() as u64),
        "floats" => Value::from(shape.floats() as u64),
        "unit" => Value::from(shape.unit.symbol()),
        "block" => Value::from(block),
        _ => return None,
    })
}

fn axis_fact(shape: &Shape, name: &str) -> Option<Value> {
    let (axis_name, fact) = name.split_once('.')?;
    let axis = &shape.axes[shape.find_axis(axis_name)?];
    Some(match fact {
        "length" => Value::from(axis.len as u64),
        "start" => Value::Real(axis.start),
        "step" => Value::Real(axis.step),
        "unit" => Value::from(axis.unit.symbol()),
        _ => return None,
    })
}
