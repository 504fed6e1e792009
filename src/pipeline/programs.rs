//! The kernels' programs. `build.rs` makes their PTX.

use std::ffi::CStr;
use std::sync::Arc;

use crate::device::{Code, Device};
use crate::error::Result;

/// The threads in a group of every kernel but the fused spectrum.
pub const THREADS: usize = 256;

macro_rules! code {
    ($name:literal, $source:literal, $define:literal, $registers:literal) => {
        Code {
            source: concat!(
                include_str!("kernels/common.h"),
                include_str!(concat!("kernels/", $source))
            ),
            define: $define,
            registers: $registers,
            ptx: concat!(
                include_str!(concat!(env!("OUT_DIR"), "/", $name, ".ptx")),
                "\0"
            ),
        }
    };
}

pub static REDUCE: Code = code!("reduce", "reduce.cl", "REDUCE", 128);
pub static ANY_LENGTH: Code = code!("any", "spectrum.cl", "ANY_LENGTH", 64);
/// The tuned spectrum, by its length. A group has a thread for every 16 points.
pub static FUSED: [(usize, Code); 4] = [
    (512, code!("512", "spectrum.cl", "FFT_LEN=512", 168)),
    (1024, code!("1024", "spectrum.cl", "FFT_LEN=1024", 168)),
    (2048, code!("2048", "spectrum.cl", "FFT_LEN=2048", 168)),
    (4096, code!("4096", "spectrum.cl", "FFT_LEN=4096", 255)),
];

/// A line for each kernel, with its registers and its scratch memory on this device.
pub fn describe_kernels(device: &Arc<Device>) -> Result<String> {
    let reducers: &[&CStr] = &[
        c"levels_partial",
        c"levels_total",
        c"average_partial",
        c"average_total",
    ];
    let fused = FUSED.iter().map(|(length, code)| {
        (
            code,
            &[c"spectrum_fused", c"spectrum_plain"][..],
            length / 16,
            length.to_string(),
        )
    });
    let others = [(&REDUCE, reducers), (&ANY_LENGTH, &[c"spectrum_any"])]
        .map(|(code, names)| (code, names, THREADS, String::new()));
    let mut text = String::new();
    for (code, names, threads, length) in others.into_iter().chain(fused) {
        let mut program = device.load(code)?;
        for name in names {
            let facts = program.kernel(name, threads)?.map_or(
                "too large for this device".into(),
                |kernel| {
                    let registers = kernel
                        .facts()
                        .registers
                        .map(|count| format!("{count} registers, "))
                        .unwrap_or_default();
                    format!("{registers}{} bytes of scratch", kernel.facts().scratch)
                },
            );
            text += &format!(
                "  {:<21}{facts}\n",
                format!("{} {length}", name.to_string_lossy())
            );
        }
    }
    Ok(text)
}
