//! The spectrum's three kernels, and the choice among them for a device and a geometry.

use std::ffi::CStr;

use super::plan::Transform;
use crate::device::Code;
use crate::error::Result;
use crate::pipeline::gpu::{GROUPS_PER_UNIT, Launcher, Programs, include_code};
use crate::protocol::Geometry;
use crate::settings::SpectrumOutput;

/// The kernel that serves any length on any device.
pub const GENERAL_KERNEL: &CStr = c"spectrum_any";
/// The tuned kernel that serves any calibration.
pub const FUSED_KERNEL: &CStr = c"spectrum_fused";
/// The tuned kernel that is fastest, and serves only the usual geometry, output and calibration.
pub const PLAIN_KERNEL: &CStr = c"spectrum_plain";

/// The program of [`GENERAL_KERNEL`].
pub static GENERAL_CODE: Code = include_code!(ptx: "any", define: "ANY_LENGTH", registers: 64);

/// The programs of [`FUSED_KERNEL`] and [`PLAIN_KERNEL`].
pub static TUNED_PROGRAMS: [TunedProgram; 4] = [
    TunedProgram {
        fft_len: 512,
        code: include_code!(ptx: "512", define: "FFT_LEN=512", registers: 168),
    },
    TunedProgram {
        fft_len: 1024,
        code: include_code!(ptx: "1024", define: "FFT_LEN=1024", registers: 168),
    },
    TunedProgram {
        fft_len: 2048,
        code: include_code!(ptx: "2048", define: "FFT_LEN=2048", registers: 168),
    },
    TunedProgram {
        fft_len: 4096,
        code: include_code!(ptx: "4096", define: "FFT_LEN=4096", registers: 255),
    },
];

/// The size of a kernel's `float2`.
pub const COMPLEX_BYTES: usize = 8;

/// The tuned kernels for one length of FFT.
pub struct TunedProgram {
    pub fft_len: usize,
    pub code: Code,
}

impl TunedProgram {
    /// The threads in a group. There is one for every 16 points.
    pub fn threads(&self) -> usize {
        self.fft_len / 16
    }
}

/// The kernels that were chosen for a stream.
pub struct ChosenKernels {
    /// The kernel that serves every calibration: the fused one where possible, and the general one otherwise.
    pub main: Launcher,
    /// The plain kernel, if it suits the geometry and the output.
    pub plain: Option<Launcher>,
    /// The size of the workspace that `main` needs.
    pub workspace_bytes: usize,
}

/// Loads the fastest kernels that suit the spectrum, on a device with so many compute `units`.
pub fn choose(
    programs: &mut Programs,
    units: usize,
    geometry: Geometry,
    transform: Transform,
) -> Result<ChosenKernels> {
    let fft_len = transform.fft_len;
    let items = geometry.lines * geometry.records * geometry.channels;

    let mut fused = None;
    let mut plain = None;
    // A device with too little local memory may refuse even to build a tuned program, which is no error.
    if let Some(tuned) = TUNED_PROGRAMS.iter().find(|tuned| tuned.fft_len == fft_len)
        && (2..=fft_len).contains(&geometry.record_len)
        && let Ok(program) = programs.load(&tuned.code)
    {
        fused = program.kernel(FUSED_KERNEL, tuned.threads())?;
        if suits_plain_kernel(geometry, transform) {
            plain = program.kernel(PLAIN_KERNEL, tuned.threads())?;
        }
    }

    let main;
    let workspace_bytes;
    if let Some(kernel) = fused {
        main = Launcher::filling_device(kernel, items)?;
        // The tuned kernels use no workspace, but their parameter must still be memory.
        workspace_bytes = COMPLEX_BYTES;
    } else {
        let groups = (units * GROUPS_PER_UNIT).clamp(1, items);
        let program = programs.load(&GENERAL_CODE)?;
        main = Launcher::load_with_groups(program, GENERAL_KERNEL, items, groups)?;
        workspace_bytes = groups * 2 * fft_len * COMPLEX_BYTES;
    }
    let plain = plain
        .map(|kernel| Launcher::filling_device(kernel, items))
        .transpose()?;
    Ok(ChosenKernels {
        main,
        plain,
        workspace_bytes,
    })
}

fn suits_plain_kernel(geometry: Geometry, transform: Transform) -> bool {
    geometry.channels == 1
        && geometry.record_len.is_multiple_of(8)
        && transform.output == SpectrumOutput::Decibels
        && transform.bins == transform.fft_len / 2
}
