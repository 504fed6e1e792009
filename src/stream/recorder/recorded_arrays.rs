//! Decides which arrays a recording of a stream has, and describes each for the index.

use std::path::Path;

use crate::error::{Error, Result, bail};
use crate::pipeline::{Element, Plan, Shape};
use crate::recording::index::{VERSION_1, VERSION_2};
use crate::recording::{Array, ArrayDescription, AxisDescription, Layout};
use crate::settings::{
    PROCESS_STAGE, ProcessKind, RecordedContent, RecordingSettings, RingSettings, SAMPLES,
};
use crate::stream::stream_facts::StreamFacts;

/// The files of a recording at `path`. It is an error if the stream cannot be recorded.
pub fn recording_layout(path: &str, stream: &StreamFacts) -> Result<Layout> {
    if RingSettings::new(&stream.settings).is_direct() {
        bail!(
            State,
            "the recorder is a second reader, and direct delivery has only one; set ring_buffers to 2 or more"
        );
    }
    let settings = RecordingSettings::new(&stream.settings);
    let mut arrays = Vec::new();
    if settings.content != RecordedContent::Results {
        arrays.push(array(SAMPLES, &stream.samples_shape, 1));
    }
    let records_each_buffer = has_only_process(stream) && settings.named_arrays.is_empty();
    for name in chosen_results(stream, &settings)? {
        let buffers_per_row = match stream.plan.as_ref().and_then(|plan| plan.stage(name)) {
            Some(stage) if !records_each_buffer => stage.block,
            _ => 1,
        };
        let shape = stream.shape_of(stream.find_array(name)?);
        arrays.push(array(name, shape, buffers_per_row));
    }

    let fits_version_1 = |array: &Array| fits_version_1(&array.description, stream);
    let version = if arrays.iter().all(fits_version_1) {
        VERSION_1
    } else {
        VERSION_2
    };
    let replayed_file = settings.replayed_file.as_deref().map(Path::new);
    Layout::new(
        Path::new(path),
        version,
        arrays,
        settings.part_bytes,
        settings.overwrite,
        replayed_file,
    )
}

fn has_process(stream: &StreamFacts) -> bool {
    ProcessKind::new(&stream.settings) != ProcessKind::None
}

/// Whether the stream's only stage is the one that the key `process` sets.
fn has_only_process(stream: &StreamFacts) -> bool {
    let stages = stream.plan.as_ref().map_or(0, |plan| plan.stages().len());
    has_process(stream) && stages == 1
}

/// Whether a reader of format version 1 would read this array rightly.
fn fits_version_1(array: &ArrayDescription, stream: &StreamFacts) -> bool {
    let is_of_process = array.name == PROCESS_STAGE && has_process(stream);
    // Such a reader refuses a file that has one number for each buffer.
    array.name == SAMPLES || (is_of_process && !array.has_blocks() && !array.axes.is_empty())
}

/// The names of the results that are recorded.
fn chosen_results<'a>(
    stream: &'a StreamFacts,
    settings: &RecordingSettings,
) -> Result<Vec<&'a str>> {
    if settings.content == RecordedContent::Samples {
        return Ok(Vec::new());
    }
    let mut results = stream.result_names();
    if results.is_empty() {
        let asked_by = if settings.named_arrays.is_empty() {
            format!("recording_what={}", settings.content.name())
        } else {
            "recording_results".into()
        };
        bail!(
            Value,
            "{asked_by} needs results; set the key process, or add a stage"
        );
    }
    for name in &settings.named_arrays {
        stream.find_array(name).map_err(|cause| Error {
            text: format!("recording_results: {cause}"),
            ..cause
        })?;
    }
    if !settings.named_arrays.is_empty() {
        results.retain(|name| settings.named_arrays.iter().any(|named| named == name));
    }
    Ok(results)
}

fn array(name: &str, shape: &Shape, buffers_per_row: u64) -> Array {
    let descr = match shape.element {
        Element::I16 => "<i2",
        Element::F32 => "<f4",
        Element::F64 => "<f8",
        Element::Complex => "<c8",
        Element::U8 => "|u1",
        Element::I64 => "<i8",
    };
    Array {
        description: describe(name, shape, buffers_per_row),
        descr,
        row_bytes: shape.bytes(),
    }
}

fn describe(name: &str, shape: &Shape, buffers_per_row: u64) -> ArrayDescription {
    let axes = shape.axes.iter().map(|axis| AxisDescription {
        name: axis.name.clone(),
        length: axis.len as u64,
        start: Some(axis.start),
        step: Some(axis.step),
        unit: axis.unit.symbol().into(),
    });
    ArrayDescription {
        name: name.into(),
        element: shape.element.name().into(),
        unit: shape.unit.symbol().into(),
        buffers_per_row,
        axes: axes.collect(),
    }
}

/// Describes the `arrays` with the axes and the units that they have under the calibration of `plan`.
pub fn describe_arrays(arrays: &[Array], plan: Option<&Plan>) -> Vec<ArrayDescription> {
    let mut descriptions = Vec::new();
    for Array { description, .. } in arrays {
        descriptions.push(match plan.and_then(|plan| plan.stage(&description.name)) {
            Some(stage) => describe(&stage.name, &stage.shape, description.buffers_per_row),
            None => description.clone(),
        });
    }
    descriptions
}
