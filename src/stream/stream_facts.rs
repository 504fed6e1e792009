//! What is fixed about a stream from the moment that it is opened.

use std::sync::Arc;

use crate::device::Info;
use crate::error::{Result, bail};
use crate::pipeline::{Plan, Shape, Stage};
use crate::protocol::{Geometry, Rules};
use crate::settings::{PROCESS_STAGE, SAMPLES, Settings, abridged_name, nearest};

/// The name of the array of record headers.
pub const HEADERS: &str = "headers";

/// One of the arrays that a buffer has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferArray {
    /// The samples.
    Samples,
    /// The delivered result with this index. The array `headers` counts as the last result.
    Result(usize),
}

/// The facts about a stream that never change.
pub struct StreamFacts {
    /// The stream's settings, with all that was left open filled in.
    pub settings: Settings,
    /// The shape of a buffer.
    pub geometry: Geometry,
    /// The device that the buffers are on.
    pub device: Info,
    /// How many buffers a run has, if that is known.
    pub run_length: Option<u64>,
    /// The type and the axes of a buffer's samples.
    pub samples_shape: Shape,
    /// The type and the axes of the array `headers`, if the source gives record headers.
    pub headers_shape: Option<Shape>,
    /// The stages as the stream was opened with them, if it has any. No calibration changes a result's size or type.
    pub plan: Option<Arc<Plan>>,
    /// The rules that decide whether a buffer is intact.
    pub rules: Rules,
}

impl StreamFacts {
    /// The stages that are delivered, in the order of their indices.
    pub fn results(&self) -> impl Iterator<Item = &Stage> {
        self.plan.iter().flat_map(|plan| plan.results())
    }

    /// The name and the shape of each result, in the order of their indices: those of the stages, and then `headers`.
    fn named_results(&self) -> impl Iterator<Item = (&str, &Shape)> {
        let of_stages = self
            .results()
            .map(|stage| (stage.name.as_str(), &stage.shape));
        of_stages.chain(self.headers_shape.iter().map(|shape| (HEADERS, shape)))
    }

    /// The names of the results that each buffer has.
    pub fn result_names(&self) -> Vec<&str> {
        self.named_results().map(|(name, _)| name).collect()
    }

    fn find_result(&self, name: &str) -> Option<BufferArray> {
        let index = self.named_results().position(|(other, _)| other == name)?;
        Some(BufferArray::Result(index))
    }

    /// The name and the shape of each array that comes from the source, and not from a stage.
    pub fn source_arrays(&self) -> Vec<(&str, &Shape)> {
        let headers = self.headers_shape.iter().map(|shape| (HEADERS, shape));
        let samples = std::iter::once((SAMPLES, &self.samples_shape));
        samples.chain(headers).collect()
    }

    /// The array with this name. It is an error if buffers have none.
    pub fn find_array(&self, name: &str) -> Result<BufferArray> {
        if name == SAMPLES {
            return Ok(BufferArray::Samples);
        }
        if let Some(result) = self.find_result(name) {
            return Ok(result);
        }
        if self
            .plan
            .as_ref()
            .is_some_and(|plan| plan.stage(name).is_some())
        {
            bail!(
                Key,
                "the stage \"{name}\" is not delivered, since another stage reads it; set stage.{name}.keep=1"
            );
        }
        if name == HEADERS {
            bail!(
                Key,
                "this stream's source gives no record headers; a card does with adq_route=host unless adq7_host_headers=0, \
                 and with adq3_peer_headers=1"
            );
        }
        let names = self.result_names().into_iter();
        bail!(
            Key,
            "a buffer has no array \"{}\"; the nearest is \"{}\"",
            abridged_name(name),
            nearest(name, names.chain([SAMPLES]))
        )
    }

    /// The result of the stage named `result`, which is the one that the key `process` sets, if there is one.
    pub fn process_result(&self) -> Option<BufferArray> {
        self.find_result(PROCESS_STAGE)
    }

    /// The result of the stage named `result`. It is an error if there is none.
    pub fn require_process_result(&self) -> Result<BufferArray> {
        match self.process_result() {
            Some(result) => Ok(result),
            None if self.plan.is_none() => bail!(
                State,
                "this stream makes no results; open it with the key process"
            ),
            None => bail!(
                State,
                "this stream has no result named \"result\", but only {}; read those with gpustream_read_stage",
                self.result_names().join(",")
            ),
        }
    }

    /// The shape of the result of the stage named `result`, if there is one.
    pub fn process_shape(&self) -> Option<&Shape> {
        self.process_result().map(|result| self.shape_of(result))
    }

    /// The shape of one of a buffer's arrays.
    pub fn shape_of(&self, array: BufferArray) -> &Shape {
        match array {
            BufferArray::Samples => &self.samples_shape,
            BufferArray::Result(index) => {
                let result = self.named_results().nth(index);
                let (_, shape) = result.expect("the index is that of a result");
                shape
            }
        }
    }
}
