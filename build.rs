//! Gives the shared library its SONAME, keeps it mapped while its threads may run, and makes the kernels' PTX.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

/// The header that every program of the pipeline begins with.
const COMMON_HEADER: &str = "src/pipeline/stages/common.h";
const LEVELS_SOURCE: &str = "src/pipeline/stages/levels/kernels.cl";
const AVERAGE_SOURCE: &str = "src/pipeline/stages/average/kernels.cl";
const SPECTRUM_SOURCE: &str = "src/pipeline/stages/spectrum/kernels.cl";
/// The kernel of the CUDA backend itself.
const STEP_SOURCE: &str = "src/device/cuda/step.cu";
/// The lowest compute capability that PTX is made for, times ten.
const OLDEST_ARCHITECTURE: u32 = 50;

/// A program of the pipeline.
struct Program {
    /// The name of the PTX file, without its ending.
    name: &'static str,
    source: &'static str,
    /// The macro that the source is compiled with.
    define: &'static str,
}

/// The `gpu.rs` of each stage includes these programs by name, and gives OpenCL the same macros.
const PROGRAMS: [Program; 7] = [
    Program {
        name: "levels",
        source: LEVELS_SOURCE,
        define: "LEVELS",
    },
    Program {
        name: "average",
        source: AVERAGE_SOURCE,
        define: "AVERAGE",
    },
    Program {
        name: "any",
        source: SPECTRUM_SOURCE,
        define: "ANY_LENGTH",
    },
    Program {
        name: "512",
        source: SPECTRUM_SOURCE,
        define: "FFT_LEN=512",
    },
    Program {
        name: "1024",
        source: SPECTRUM_SOURCE,
        define: "FFT_LEN=1024",
    },
    Program {
        name: "2048",
        source: SPECTRUM_SOURCE,
        define: "FFT_LEN=2048",
    },
    Program {
        name: "4096",
        source: SPECTRUM_SOURCE,
        define: "FFT_LEN=4096",
    },
];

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

fn ptx_path(out_dir: &Path, name: &str) -> PathBuf {
    out_dir.join(name).with_extension("ptx")
}

/// Makes PTX for the oldest GPU that the toolkit knows. The driver compiles that for its own GPU.
fn make_ptx(out_dir: &Path) {
    let nvcc = find_nvcc();
    let architecture = oldest_architecture(&nvcc);
    let start_compiler = |name: &str, inputs: &[&str]| -> Child {
        Command::new(&nvcc)
            .args(["-x", "cu", "-ptx", "-ftz=true"])
            .args(["-Wno-deprecated-gpu-targets", "-Werror", "all-warnings"])
            .arg(format!("-arch=compute_{architecture}"))
            .args(inputs)
            .arg("-o")
            .arg(ptx_path(out_dir, name))
            .spawn()
            .expect("nvcc would not start")
    };

    let mut compilers = Vec::new();
    for program in PROGRAMS {
        let inputs = [
            "-include",
            COMMON_HEADER,
            "-D",
            program.define,
            program.source,
        ];
        compilers.push(start_compiler(program.name, &inputs));
    }
    compilers.push(start_compiler("step", &[STEP_SOURCE]));
    for mut compiler in compilers {
        let succeeded = compiler.wait().is_ok_and(|status| status.success());
        assert!(succeeded, "nvcc failed");
    }
}

/// The pipeline includes its PTX files in every build, so a build without CUDA needs empty ones.
fn make_empty_ptx(out_dir: &Path) {
    for program in PROGRAMS {
        std::fs::write(ptx_path(out_dir, program.name), "").expect("cannot write to OUT_DIR");
    }
}

fn main() {
    for source in [
        COMMON_HEADER,
        LEVELS_SOURCE,
        AVERAGE_SOURCE,
        SPECTRUM_SOURCE,
        STEP_SOURCE,
    ] {
        println!("cargo::rerun-if-changed={source}");
    }
    println!("cargo::rerun-if-env-changed=NVCC");
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // The ABI only ever grows, so the number never changes.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libgpustream.so.1");
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    if env::var_os("CARGO_FEATURE_CUDA").is_some() {
        make_ptx(&out_dir);
    } else {
        make_empty_ptx(&out_dir);
    }
}
