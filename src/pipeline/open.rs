//! Makes the processor for a plan and a device.

use std::sync::Arc;

use super::gpu::{GpuProcessor, GpuStage, Programs};
use super::host::{HostProcessor, HostStage};
use super::job::Job;
use super::plan::Plan;
use super::processor::Processor;
use super::stages::average::{GpuAverage, HostBufferAverage, HostLineAverage};
use super::stages::levels::{GpuLevels, HostLevels};
use super::stages::spectrum::{GpuSpectrum, HostSpectrum};
use crate::device::{Device, MemoryKind, Queue};
use crate::error::Result;
use crate::protocol::Geometry;
use crate::settings::{AverageOver, ProcessorSettings, Settings};

/// Allocates a processor. `trial` is memory that the processor may time its kernels on.
pub fn open(
    plan: &Plan,
    device: &Arc<Device>,
    settings: &Settings,
    queue: &Queue,
    trial: Job,
) -> Result<Box<dyn Processor>> {
    let settings = ProcessorSettings::new(settings)?;
    let mut processor: Box<dyn Processor> = if device.info().kind == MemoryKind::Host {
        let make_stage = |threads| host_stage(plan, settings.geometry, threads);
        Box::new(HostProcessor::new(device, settings, make_stage)?)
    } else {
        let mut programs = Programs::new(device);
        let stage = gpu_stage(plan, device, &mut programs, settings.geometry, queue)?;
        Box::new(GpuProcessor::new(
            stage,
            programs,
            settings.launch_budget,
            queue,
            trial,
        )?)
    };
    if let Plan::Spectrum(_, tables) = plan {
        processor.calibrate(queue, tables)?;
    }
    Ok(processor)
}

fn host_stage(plan: &Plan, geometry: Geometry, threads: usize) -> Result<Box<dyn HostStage>> {
    Ok(match plan {
        Plan::Levels(limits) => Box::new(HostLevels::new(*limits)),
        Plan::LineAverage => Box::new(HostLineAverage),
        Plan::Average(_) => Box::new(HostBufferAverage::new(geometry)?),
        Plan::Spectrum(transform, tables) => {
            Box::new(HostSpectrum::new(*transform, tables, geometry, threads)?)
        }
    })
}

fn gpu_stage(
    plan: &Plan,
    device: &Arc<Device>,
    programs: &mut Programs,
    geometry: Geometry,
    queue: &Queue,
) -> Result<Box<dyn GpuStage>> {
    Ok(match plan {
        Plan::Levels(limits) => Box::new(GpuLevels::new(device, programs, geometry, *limits)?),
        Plan::LineAverage => Box::new(GpuAverage::new(
            device,
            programs,
            geometry,
            AverageOver::Line,
        )?),
        Plan::Average(_) => Box::new(GpuAverage::new(
            device,
            programs,
            geometry,
            AverageOver::Buffer,
        )?),
        Plan::Spectrum(transform, tables) => Box::new(GpuSpectrum::new(
            device, programs, geometry, *transform, tables, queue,
        )?),
    })
}
