//! Allocates and compiles all that a plan needs on its device.

use std::sync::Arc;

use super::calibrator::{Calibrator, NextExecutor};
use super::executor::{Executor, ExecutorFactory};
use super::gpu_factory::GpuFactory;
use super::host_executor::HostFactory;
use super::omission_counts::OmissionCounts;
use super::runner::PipelineRunner;
use super::status::PipelineStatus;
use super::step_memory::StepMemory;
use super::submitter::Submitter;
use crate::device::{Device, Priority, Queue, Usage};
use crate::error::{Error, Result};
use crate::pipeline::job::Job;
use crate::pipeline::plan::{Plan, in_stage};
use crate::ring::RingMemory;
use crate::settings::ExecutorSettings;

/// Refuses results that do not fit on the `device` in each of so many `entries`, beside `other_bytes`.
pub fn check_room_for_results(
    plan: &Plan,
    device: &Device,
    entries: usize,
    other_bytes: u128,
) -> Result<()> {
    let bytes_per_entry: u128 = plan
        .results()
        .map(|stage| stage.shape.bytes() as u128)
        .sum();
    let Err(cause) = device.check_room(other_bytes + entries as u128 * bytes_per_entry) else {
        return Ok(());
    };
    let Some(largest) = plan.results().max_by_key(|stage| stage.shape.bytes()) else {
        return Err(cause);
    };
    let text = format!(
        "its result has {} MiB in each of the ring's {entries} entries, so {cause}",
        largest.shape.bytes().div_ceil(1 << 20)
    );
    Err(in_stage(&largest.name, Error { text, ..cause }))
}

fn new_factory(plan: &Plan, device: &Arc<Device>) -> Result<Box<dyn ExecutorFactory>> {
    let settings = ExecutorSettings::new(plan.settings());
    let memory = StepMemory::new(device, plan)?;
    Ok(if device.is_host() {
        Box::new(HostFactory::new(device, memory, settings.host_threads)?)
    } else {
        Box::new(GpuFactory::new(device, memory, settings)?)
    })
}

fn first_executor(
    factory: &mut dyn ExecutorFactory,
    plan: &Arc<Plan>,
    queue: &Queue,
    trial: &Job,
) -> Result<Box<dyn Executor>> {
    let mut executor = factory.prepare(plan)?;
    executor.activate(queue)?;
    executor.measure(queue, trial)?;
    Ok(executor)
}

/// An executor for a plan that is never calibrated. `trial` is memory that it may time its kernels on.
pub fn open_executor(
    plan: &Arc<Plan>,
    device: &Arc<Device>,
    queue: &Queue,
    trial: &Job,
) -> Result<Box<dyn Executor>> {
    first_executor(&mut *new_factory(plan, device)?, plan, queue, trial)
}

/// Starts the pipeline of a stream whose ring has this `memory`. It times its kernels on the ring's first entry.
pub fn open_runner(
    plan: &Arc<Plan>,
    memory: &Arc<RingMemory>,
    status: &Arc<PipelineStatus>,
) -> Result<(PipelineRunner, Calibrator)> {
    let device = memory.device();
    // Kernels must not hold up the copy of the next slot, so their queue is not urgent.
    let queue = device.queue(Priority::Normal)?;
    let mut factory = new_factory(plan, device)?;

    let stand_in;
    let samples = match memory.copied_samples(0) {
        Some(samples) => samples,
        None => {
            // In direct delivery an entry has no samples of its own.
            stand_in = device.alloc(memory.geometry().bytes(), Usage::Plain, 0)?;
            stand_in.span()
        }
    };
    let trial = Job {
        samples,
        valid: memory.valid_flags(0),
        results: memory.results(0),
        sequence: 0,
        first_line: 0,
        previous: None,
        counts: None,
    };
    let executor = first_executor(&mut *factory, plan, &queue, &trial)?;

    let next = NextExecutor::default();
    let counts = OmissionCounts::new(plan, device, memory.entry_count())?.map(Arc::new);
    let submitter = Submitter::new(
        executor,
        next.clone(),
        queue,
        memory.clone(),
        status.clone(),
        counts.clone(),
    );
    let runner = PipelineRunner::start(submitter, counts, device, memory.entry_count())?;
    Ok((runner, Calibrator::new(factory, next, status.clone())))
}
