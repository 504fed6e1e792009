//! Gives the shared library its SONAME, keeps it mapped while its threads may run, keeps the command's debug symbols apart
//! from the library's, and makes the PTX of the CUDA backend.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The kernels of the CUDA backend itself.
const STEP_SOURCE: &str = "src/device/cuda/step.cu";
/// The file that `STEP_SOURCE` includes.
const INTERLEAVE_SOURCE: &str = "src/device/interleave.cl";
/// The lowest compute capability that PTX is made for, times ten.
const OLDEST_ARCHITECTURE: u32 = 50;

/// The compiler that `NVCC` names, or else that of the first toolkit found, or else the one on the path.
fn find_nvcc() -> PathBuf {
    if let Some(nvcc) = env::var_os("NVCC") {
        return nvcc.into();
    }
    let toolkits = [
        env::var_os("CUDA_LIBRARY_PATH"),
        env::var_os("CUDA_PATH"),
        Some("/usr/local/cuda".into()),
    ];
    for toolkit in toolkits.into_iter().flatten() {
        let nvcc = Path::new(&toolkit)
            .join("bin/nvcc")
            .with_extension(env::consts::EXE_EXTENSION);
        if nvcc.exists() {
            return nvcc;
        }
    }
    "nvcc".into()
}

/// The oldest architecture that both the toolkit and the kernels support.
fn oldest_architecture(nvcc: &Path) -> u32 {
    let listing = Command::new(nvcc)
        .arg("--list-gpu-arch")
        .output()
        .expect("the cuda feature needs nvcc; set CUDA_PATH to the toolkit");
    String::from_utf8_lossy(&listing.stdout)
        .lines()
        .filter_map(|line| line.trim().strip_prefix("compute_")?.parse::<u32>().ok())
        .filter(|&architecture| architecture >= OLDEST_ARCHITECTURE)
        .min()
        .expect("nvcc lists no GPU")
}

/// Makes PTX for the oldest GPU that the toolkit knows. The driver compiles that for its own GPU.
fn make_ptx(out_dir: &Path) {
    let nvcc = find_nvcc();
    let status = Command::new(&nvcc)
        .args([
            "-ptx",
            "-Wno-deprecated-gpu-targets",
            "-Werror",
            "all-warnings",
        ])
        .arg(format!("-arch=compute_{}", oldest_architecture(&nvcc)))
        .args([STEP_SOURCE, "-o"])
        .arg(out_dir.join("step.ptx"))
        .status()
        .expect("nvcc would not start");
    assert!(status.success(), "nvcc failed");
}

/// MSVC's linker names the file of debug symbols after its output, so the command's would overwrite the library's
/// `gpustream.pdb`. This gives the command's another name, in the folder in which cargo puts the command.
fn rename_symbols_of_command(out_dir: &Path) {
    // `out_dir` is `build/<package>/out` within that folder.
    let folder = out_dir.ancestors().nth(3).unwrap_or(out_dir);
    let symbols = folder.join("gpustream_command.pdb");
    println!("cargo::rustc-link-arg-bins=/PDB:{}", symbols.display());
}

fn main() {
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    println!("cargo::rerun-if-changed={STEP_SOURCE}");
    println!("cargo::rerun-if-changed={INTERLEAVE_SOURCE}");
    println!("cargo::rerun-if-env-changed=NVCC");
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // The ABI only ever grows, so the number never changes.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libgpustream.so.1");
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
    if env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|toolchain| toolchain == "msvc") {
        rename_symbols_of_command(&out_dir);
    }
    if env::var_os("CARGO_FEATURE_CUDA").is_some() {
        make_ptx(&out_dir);
    }
}
