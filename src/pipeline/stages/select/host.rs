//! Copies and converts elements on the host.

use num_complex::Complex32;

use super::plan::CopyElements;
use crate::error::Result;
use crate::os::filled;
use crate::pipeline::arrays::{Element, StepArrays};
use crate::pipeline::host::{
    HostJob, HostOperation, HostStage, Number, TASK_ELEMENTS, Workspaces, ranges,
};

impl HostOperation for CopyElements {
    fn on_host(&self, arrays: &StepArrays, threads: usize) -> Result<Box<dyn HostStage>> {
        let elements = arrays.input.shape.elements();
        match arrays.output.computed {
            Element::U8 => host_copy::<u8>(elements, threads),
            Element::I16 => host_copy::<i16>(elements, threads),
            Element::F32 => host_copy::<f32>(elements, threads),
            Element::F64 => host_copy::<f64>(elements, threads),
            Element::I64 => unreachable!("no stage reads record headers"),
            Element::Complex => host_copy::<Complex32>(elements, threads),
        }
    }
}

/// Reads the input as `T`, and writes it to the output.
struct HostCopy<T> {
    elements: usize,
    workspaces: Workspaces<Vec<T>>,
}

fn host_copy<T: Number>(elements: usize, threads: usize) -> Result<Box<dyn HostStage>> {
    let tasks = elements.div_ceil(TASK_ELEMENTS);
    let workspaces = Workspaces::new(threads, tasks, TASK_ELEMENTS * size_of::<T>(), || {
        filled(T::zeroed(), TASK_ELEMENTS)
    })?;
    Ok(Box::new(HostCopy {
        elements,
        workspaces,
    }))
}

impl<T: Number> HostStage for HostCopy<T> {
    fn run(&mut self, job: &HostJob) {
        let pieces = ranges(self.elements, TASK_ELEMENTS);
        self.workspaces.share(pieces, |workspace, piece| {
            let values = &mut workspace[..piece.len()];
            job.input.read(piece.start, values);
            job.output.write(piece.start, values);
        });
    }
}
