//! Describes what the kernels of the usual settings need of a device.

use std::sync::Arc;

use super::gpu_factory::{code_for, generate};
use crate::codegen::KERNEL_NAME;
use crate::device::Device;
use crate::error::Result;
use crate::pipeline::plan::make_plan;
use crate::protocol::KnownSamples;
use crate::settings::{Key, Settings};

/// A line for each kernel of each `process`, with its registers and its scratch memory on this device.
pub fn describe_kernels(device: &Arc<Device>) -> Result<String> {
    let mut text = String::new();
    for process in ["levels", "average", "spectrum"] {
        let mut settings = Settings::default();
        settings.set_key(Key::Process, process)?;
        let plan = make_plan(&mut settings, KnownSamples::default())?;
        for step in plan.iter().flat_map(|plan| plan.steps()) {
            for kernel in generate(step, device.info())?.0 {
                let code = code_for(&kernel.body, device.info(), None);
                let facts = device.compile(&code, KERNEL_NAME)?.facts();
                let title = format!("{process}: {}", kernel.name);
                let registers = facts
                    .registers
                    .map(|count| format!("{count} registers, "))
                    .unwrap_or_default();
                text += &format!(
                    "  {title:<21}{registers}{} bytes of scratch\n",
                    facts.scratch
                );
            }
        }
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::codegen::to_ptx;
    use crate::device::KernelLimits;
    use crate::pipeline::gpu::GpuProgram;

    /// The limits of an H100.
    const LIMITS: KernelLimits = KernelLimits {
        units: 132,
        threads: 1024,
        shared_bytes: 227 << 10,
        has_doubles: true,
        architecture: 90,
    };

    /// What ptxas says of each kernel of these `keys`, for a GPU of this `architecture`. Panics if it refuses one.
    fn assemble(keys: &str, architecture: u32) -> String {
        let mut settings = Settings::default();
        for (key, value) in keys.split(' ').filter_map(|pair| pair.split_once('=')) {
            settings.set(key, value).unwrap();
        }
        let plan = make_plan(&mut settings, KnownSamples::default())
            .unwrap()
            .unwrap();
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("kernel.ptx");
        let mut warnings = String::new();
        for step in plan.steps() {
            let program = GpuProgram::new(LIMITS, &step.arrays);
            step.operation.on_gpu(&step.arrays, &program).unwrap();
            for kernel in program.finish().0 {
                std::fs::write(&file, to_ptx(&kernel.body, architecture)).unwrap();
                let output = Command::new(
                    std::env::var_os("PTXAS").expect("PTXAS names NVIDIA's assembler"),
                )
                .args([&format!("-arch=sm_{architecture}"), "--warn-on-spills"])
                .arg(&file)
                .arg("-o")
                .arg(file.with_extension("cubin"))
                .output()
                .unwrap();
                warnings += &String::from_utf8_lossy(&output.stderr);
                assert!(output.status.success(), "{keys}: {warnings}");
            }
        }
        warnings
    }

    #[test]
    #[ignore = "needs ptxas, which the step `kernels` of tests/run names"]
    fn the_ptx_of_the_usual_settings_has_no_spills() {
        for keys in ["process=levels", "process=average"] {
            assert_eq!(assemble(keys, 90), "", "{keys}");
        }
        for length in [512, 1024, 2048, 4096] {
            let keys = format!(
                "process=spectrum record_len={length} background=mean resample_poly=0,{}",
                length - 1
            );
            assert_eq!(assemble(&keys, 90), "", "{keys}");
        }
        let taps = ["0.5"; 512].join(",");
        for stage in [
            "kind=kclock",
            "kind=pulses threshold=9 baseline_samples=16",
            "kind=histogram min=0 max=9",
            &format!("kind=filter filter_values={taps}"),
            "kind=demodulate frequency_values=0.1 decimate=16",
            "kind=psd segment_len=256",
            "kind=psd segment_len=4096",
        ] {
            let stage_keys = stage.replace(' ', " stage.a.");
            let keys =
                format!("record_len=4096 stream_channels=2 sample_rate=1 stage.a.{stage_keys}");
            assert_eq!(assemble(&keys, 90), "", "{stage:.60}");
        }
    }

    #[test]
    #[ignore = "needs ptxas, which the step `kernels` of tests/run names"]
    fn the_ptx_for_old_gpus_and_for_huge_buffers_assembles() {
        let stages = "stage.a.kind=spectrum stage.a.fft_len=101 stage.a.spectrum_output=complex stage.b.kind=convert \
            stage.b.input=a stage.b.to=phase stage.c.kind=reduce stage.c.input=b stage.c.op=max stage.c.over=record \
            stage.c.buffers=2 stage.d.kind=levels stage.e.kind=convert stage.e.to=u8 \
            stage.f.kind=kclock stage.f.clock_channel=0 stage.g.kind=doppler stage.g.input=a stage.g.along=line \
            stage.h.kind=pulses stage.h.threshold=9 stage.h.baseline_samples=4 stage.i.kind=histogram stage.i.min=0 \
            stage.i.max=9 stage.j.kind=demodulate stage.j.frequency_values=0.1 stage.j.decimate=3 sample_rate=1 \
            stage.k.kind=psd stage.k.segment_len=32 stage.l.kind=fft stage.l.along=sample stage.l.shift=1 \
            stage.m.kind=spectrum stage.m.background=line";
        for (geometry, architecture) in [
            ("nof_rec_line=7", 75),
            ("nof_rec_line=3000001 stream_channels=3", 90),
        ] {
            let warnings = assemble(&format!("record_len=99 {geometry} {stages}"), architecture);
            assert!(!warnings.contains("error"), "{warnings}");
        }
    }
}
