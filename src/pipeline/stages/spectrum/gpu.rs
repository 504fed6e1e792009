//! Spectra on CUDA and OpenCL. One kernel does all the steps, after the lines' mean records if those are the background.

use std::sync::Arc;

use super::gpu_kernels;
use super::gpu_tables::GpuTables;
use super::plan::Transform;
use crate::device::{Arg, Device, Queue};
use crate::error::Result;
use crate::pipeline::calibration::{Resampling, Tables};
use crate::pipeline::gpu::{GpuStage, LaunchMode, Launcher, Programs, count_arg};
use crate::pipeline::job::Job;
use crate::pipeline::stages::average::GpuAverage;
use crate::protocol::Geometry;
use crate::settings::{AverageOver, Background};

/// The spectrum of each record, on a GPU.
pub struct GpuSpectrum {
    /// The kernel that serves every calibration.
    main: Launcher,
    /// A faster kernel for plain calibrations, if it suits the geometry and the output.
    plain: Option<Launcher>,
    line_means: GpuAverage,
    geometry: Geometry,
    transform: Transform,
    tables: Arc<Tables>,
    device_tables: GpuTables,
}

impl GpuSpectrum {
    /// Loads the kernels and allocates their memory. The first `tables` reach the device only with a call of `calibrate`.
    pub fn new(
        device: &Arc<Device>,
        programs: &mut Programs,
        geometry: Geometry,
        transform: Transform,
        tables: &Arc<Tables>,
        queue: &Queue,
    ) -> Result<GpuSpectrum> {
        let line_means = GpuAverage::new(device, programs, geometry, AverageOver::Line)?;
        let kernels = gpu_kernels::choose(programs, device.info().units, geometry, transform)?;
        let device_tables = GpuTables::new(
            device,
            queue,
            geometry,
            transform.fft_len,
            kernels.workspace_bytes,
        )?;
        Ok(GpuSpectrum {
            main: kernels.main,
            plain: kernels.plain,
            line_means,
            geometry,
            transform,
            tables: tables.clone(),
            device_tables,
        })
    }

    fn needs_line_means(&self) -> bool {
        self.tables.background() == Background::Line
    }

    /// Whether the plain kernel can do what the calibration asks for.
    fn calibration_is_plain(&self) -> bool {
        self.tables.resampling() != Resampling::Cubic
            && matches!(
                self.tables.background(),
                Background::None | Background::Mean
            )
    }
}

impl GpuStage for GpuSpectrum {
    fn run(&mut self, mode: &mut LaunchMode, job: Job) -> Result<()> {
        // A later calibration may need any of the kernels, so all of them are measured.
        let is_measuring = matches!(mode, LaunchMode::Measure { .. });
        let runs_plain = self.plain.is_some() && (is_measuring || self.calibration_is_plain());
        let runs_main = is_measuring || !runs_plain;
        let spans = self.device_tables.spans();
        if is_measuring || self.needs_line_means() {
            self.line_means
                .run_as_background(mode, job, spans.backgrounds)?;
        }

        let is_cubic = self.tables.resampling() == Resampling::Cubic;
        let display = self.tables.display();
        let args = [
            Arg::Memory(job.samples),
            Arg::Memory(job.valid),
            Arg::Memory(job.result),
            Arg::Memory(spans.curve),
            Arg::Memory(spans.weights),
            Arg::Memory(spans.twiddles),
            Arg::Memory(spans.backgrounds),
            Arg::Memory(spans.workspace),
            count_arg(self.geometry.record_len),
            count_arg(self.geometry.records),
            count_arg(self.geometry.channels),
            count_arg(self.transform.fft_len),
            Arg::Narrow(self.tables.background() as u32),
            Arg::Narrow(is_cubic.into()),
            Arg::Narrow(self.transform.output as u32),
            count_arg(self.transform.first_bin),
            count_arg(self.transform.bins),
            Arg::Narrow(display.floor.to_bits()),
            Arg::Narrow(display.gain.to_bits()),
        ];
        if runs_plain && let Some(plain) = &mut self.plain {
            // SAFETY: these are the `PARAMETERS` of `spectrum_plain`. It was loaded only because the records are whole
            // vectors and a job's result has all the bins that it writes. The tables were sized for this FFT.
            unsafe { plain.run(mode, &args) }?;
        }
        if runs_main {
            // SAFETY: these are the `PARAMETERS` of `spectrum_fused` and `spectrum_any`. A job's memory fits this
            // geometry and these bins, the tables and the workspace were sized for this kernel, and every point of
            // the curve lies within a record.
            unsafe { self.main.run(mode, &args) }?;
        }
        Ok(())
    }

    fn calibrate(&mut self, queue: &Queue, tables: &Arc<Tables>) -> Result<bool> {
        if !self.device_tables.upload(queue, tables)? {
            return Ok(false);
        }
        self.tables = tables.clone();
        self.for_each_launcher(&mut Launcher::mark_unused);
        Ok(true)
    }

    fn for_each_launcher(&mut self, visit: &mut dyn FnMut(&mut Launcher)) {
        visit(&mut self.main);
        if let Some(plain) = &mut self.plain {
            visit(plain);
        }
        self.line_means.for_each_launcher(visit);
    }

    fn launches(&self) -> usize {
        let mut launches = match &self.plain {
            Some(plain) if plain.is_used() => plain.launches(),
            _ => self.main.launches(),
        };
        if self.needs_line_means() {
            launches += self.line_means.launches();
        }
        launches
    }
}
