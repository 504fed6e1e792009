//! Histograms on the host. Each thread counts in bins of its own, and those are added up at the end of a job.

use super::plan::Histogram;
use crate::error::Result;
use crate::os::filled;
use crate::pipeline::arrays::StepArrays;
use crate::pipeline::host::{HostJob, HostOperation, HostStage, TASK_ELEMENTS, Workspaces, ranges};

/// One thread's working memory.
struct Workspace {
    elements: Vec<f32>,
    counts: Vec<u64>,
}

struct HostHistogram {
    histogram: Histogram,
    elements: usize,
    /// The counts of the block so far.
    totals: Vec<f64>,
    workspaces: Workspaces<Workspace>,
}

impl HostOperation for Histogram {
    fn on_host(&self, arrays: &StepArrays, threads: usize) -> Result<Box<dyn HostStage>> {
        let elements = arrays.input.shape.elements();
        let tasks = elements.div_ceil(TASK_ELEMENTS);
        let workspaces = Workspaces::new(threads, tasks, self.bins() * size_of::<u64>(), || {
            Ok(Workspace {
                elements: filled(0.0, TASK_ELEMENTS)?,
                counts: filled(0, self.bins())?,
            })
        })?;
        Ok(Box::new(HostHistogram {
            histogram: self.clone(),
            elements,
            totals: filled(0.0, self.bins())?,
            workspaces,
        }))
    }
}

impl Histogram {
    /// The bin that an `element` lies in, if any.
    fn bin_of(&self, element: f32) -> Option<usize> {
        let position = (element - self.lowest[0] - self.lowest[1]) * self.bins_per_unit;
        // The cast turns NaN and negative numbers into 0.
        let nearest_edge = ((position + 0.5) as usize).min(self.bins());
        let bin = if element >= self.edges[nearest_edge] {
            nearest_edge
        } else {
            nearest_edge.checked_sub(1)?
        };
        (bin < self.bins()).then_some(bin)
    }
}

impl HostStage for HostHistogram {
    fn run(&mut self, job: &HostJob) {
        self.workspaces
            .share(ranges(self.elements, TASK_ELEMENTS), |workspace, task| {
                let elements = &mut workspace.elements[..task.len()];
                job.input.read(task.start, elements);
                for &element in elements.iter() {
                    if let Some(bin) = self.histogram.bin_of(element) {
                        workspace.counts[bin] += 1;
                    }
                }
            });
        if !job.block.continues {
            self.totals.fill(0.0);
        }
        for workspace in self.workspaces.iter_mut() {
            for (total, count) in self.totals.iter_mut().zip(&mut workspace.counts) {
                *total += std::mem::take(count) as f64;
            }
        }
        job.output.write(0, &self.totals);
    }
}
