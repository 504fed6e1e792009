//! Gives the shared library its SONAME, keeps it mapped while its threads may run, and makes the kernels' PTX.

use std::env::{var, var_os};
use std::path::PathBuf;
use std::process::Command;

const KERNELS: &str = "src/pipeline/kernels";
const STEP: &str = "src/device/cuda/step.cu";
/// The name of each program of `KERNELS`, its source, and its macro. `src/pipeline/programs.rs` has the same.
const PROGRAMS: [(&str, &str, &str); 6] = [
    ("reduce", "reduce.cl", "REDUCE"),
    ("any", "spectrum.cl", "ANY_LENGTH"),
    ("512", "spectrum.cl", "FFT_LEN=512"),
    ("1024", "spectrum.cl", "FFT_LEN=1024"),
    ("2048", "spectrum.cl", "FFT_LEN=2048"),
    ("4096", "spectrum.cl", "FFT_LEN=4096"),
];

fn nvcc() -> Command {
    let roots = ["CUDA_LIBRARY_PATH", "CUDA_PATH"]
        .into_iter()
        .filter_map(var_os)
        .map(PathBuf::from)
        .chain(["/usr/local/cuda".into()]);
    let found = roots
        .map(|root| {
            root.join("bin/nvcc")
                .with_extension(std::env::consts::EXE_EXTENSION)
        })
        .find(|nvcc| nvcc.exists());
    Command::new(
        var_os("NVCC")
            .map(PathBuf::from)
            .or(found)
            .unwrap_or("nvcc".into()),
    )
}

/// PTX for the oldest GPU that the toolkit knows. The driver compiles it for its own.
fn make_ptx(out: &std::path::Path) {
    let known = nvcc()
        .arg("--list-gpu-arch")
        .output()
        .expect("the cuda feature needs nvcc; set CUDA_PATH to the toolkit");
    let known = String::from_utf8_lossy(&known.stdout);
    let oldest = known
        .lines()
        .filter_map(|line| line.trim().strip_prefix("compute_")?.parse::<u32>().ok())
        .filter(|&arch| arch >= 50)
        .min();
    let start = |name: &str, folder: &str, source: &[&str]| {
        let mut nvcc = nvcc();
        nvcc.current_dir(folder).args(
            "-x cu -ptx -ftz=true -Wno-deprecated-gpu-targets -Werror all-warnings".split(' '),
        );
        nvcc.arg(format!(
            "-arch=compute_{}",
            oldest.expect("nvcc lists no GPU")
        ))
        .args(source);
        nvcc.arg("-o")
            .arg(out.join(name).with_extension("ptx"))
            .spawn()
            .expect("nvcc would not start")
    };
    let builds = PROGRAMS.map(|(name, source, define)| {
        start(
            name,
            KERNELS,
            &["-include", "common.h", "-D", define, source],
        )
    });
    for mut build in builds.into_iter().chain([start("step", ".", &[STEP])]) {
        assert!(
            build.wait().is_ok_and(|status| status.success()),
            "nvcc failed"
        );
    }
}

fn main() {
    println!("cargo::rerun-if-changed={KERNELS}");
    println!("cargo::rerun-if-changed={STEP}");
    println!("cargo::rerun-if-env-changed=NVCC");
    if var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // The ABI only ever grows, so the number never changes.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libgpustream.so.1");
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
    let out = PathBuf::from(var_os("OUT_DIR").expect("cargo sets it"));
    if var_os("CARGO_FEATURE_CUDA").is_some() {
        make_ptx(&out);
    } else {
        PROGRAMS.iter().for_each(|program| {
            std::fs::write(out.join(program.0).with_extension("ptx"), "").expect("a full disk")
        });
    }
}
