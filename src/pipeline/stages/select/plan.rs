//! Checks the settings of a selection, and describes the part of the input that it chooses.

use super::slices::parse_slice;
use crate::error::{Result, bail};
use crate::pipeline::arrays::{ArrayId, Input, LINE, LineParity, RECORD};
use crate::pipeline::operation::{PlannedStage, StageKind, StageRequest};
use crate::settings::{Key, KindKeys, abridged_name, nearest};

/// The row of `select` in the table of kinds.
pub const KIND: StageKind = StageKind {
    name: "select",
    keys: KindKeys {
        keys: &[Key::Flip],
        takes_axes: true,
    },
    plan,
};

/// Copies each element of the input to the output. Without conversions the elements keep their type and their bits.
/// With conversions they are read as floats or as complex numbers, which are NaN in an invalid line.
#[derive(Clone, Copy, Debug)]
pub struct CopyElements;

fn plan(request: &mut StageRequest) -> Result<PlannedStage> {
    let mut view = request.input.clone();
    for (name, text) in request.keys.axes() {
        let axis = find_axis(&view, name)?;
        let slice = parse_slice(text, &view.shape.axes[axis])?;
        view.slice(axis, slice);
    }
    match request.keys.values().text(Key::Flip).as_str() {
        "odd" => flip(&mut view, LineParity::Odd)?,
        "even" => flip(&mut view, LineParity::Even)?,
        _ => {}
    }
    Ok(PlannedStage::View(view))
}

/// The position of the axis that the key `name` selects from.
fn find_axis(input: &Input, name: &str) -> Result<usize> {
    if let Some(axis) = input.shape.find_axis(name) {
        return Ok(axis);
    }
    let mut known: Vec<&str> = KIND.keys.all().map(Key::name).collect();
    known.extend(input.shape.axes.iter().map(|axis| axis.name.as_str()));
    bail!(
        Key,
        "\"{}\" is no key of select, and no axis of the input, which has {}; the nearest is \"{}\"",
        abridged_name(name),
        input.shape.names_text(),
        nearest(name, known)
    )
}

fn flip(view: &mut Input, parity: LineParity) -> Result<()> {
    view.shape.require_axis(LINE)?;
    let record_axis = view.shape.require_axis(RECORD)?;
    if view
        .validity
        .is_none_or(|lines| lines.flags != ArrayId::ValidFlags)
    {
        bail!(
            Value,
            "flip needs the buffer's own lines, and an earlier stage has joined them; flip before that stage"
        );
    }
    view.flip(record_axis, parity);
    Ok(())
}
