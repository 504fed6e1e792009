//! Decides which files a recording of a stream has, and the type and shape of the array in each.

use std::path::Path;

use crate::error::{Result, bail};
use crate::pipeline::{Element, Shape};
use crate::protocol::Geometry;
use crate::recording::{Array, Content, Layout};
use crate::settings::{RecordedContent, RecordingSettings, RingSettings};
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
        arrays.push(samples_array(stream.geometry));
    }
    if settings.content != RecordedContent::Samples {
        arrays.push(results_array(stream.process_shape(), settings.content)?);
    }
    let replayed_file = settings.replayed_file.as_deref().map(Path::new);
    Layout::new(
        Path::new(path),
        arrays,
        settings.part_bytes,
        settings.overwrite,
        replayed_file,
    )
}

fn samples_array(geometry: Geometry) -> Array {
    let axes = [
        geometry.lines,
        geometry.records,
        geometry.record_len,
        geometry.channels,
    ];
    Array {
        content: Content::Samples,
        descr: "<i2",
        shape: axes.map(|axis| axis as u64).into(),
        bytes: geometry.bytes(),
    }
}

fn results_array(results: Option<&Shape>, content: RecordedContent) -> Result<Array> {
    let Some(results) = results else {
        bail!(
            Value,
            "recording_what={} needs results; set the key process",
            content.name()
        );
    };
    let descr = match results.element {
        Element::I16 => "<i2",
        Element::F32 => "<f4",
        Element::F64 => "<f8",
        Element::Complex => "<c8",
        Element::U8 => "|u1",
    };
    let shape = results.axes.iter().map(|axis| axis.len as u64).collect();
    Ok(Array {
        content: Content::Results,
        descr,
        shape,
        bytes: results.bytes(),
    })
}
