//! Compiles CUDA C with NVRTC, which is loaded only when a stream has a user's kernel.

use std::ffi::{CString, c_char, c_void};
use std::ptr::{null, null_mut};

use crate::device::code::Code;
use crate::device::info::Info;
use crate::error::{Result, bail, error};
use crate::os::{Library, keeping_signals};

/// The files of NVRTC, the newest first.
#[cfg(not(windows))]
const FILES: [&str; 4] = [
    "libnvrtc.so.13",
    "libnvrtc.so.12",
    "libnvrtc.so.11.2",
    "libnvrtc.so",
];
#[cfg(windows)]
const FILES: [&str; 3] = [
    "nvrtc64_130_0.dll",
    "nvrtc64_120_0.dll",
    "nvrtc64_112_0.dll",
];

const WHAT: &str = "NVRTC, which compiles a kernel stage for CUDA,";
const CURE: &str =
    "install the CUDA toolkit, or name the file of NVRTC in nvrtc_library, or use device=opencl";

const SUCCESS: u32 = 0;

/// An `nvrtcProgram`.
type Program = *mut c_void;
/// The type of the functions that give the size of one of a program's outputs.
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> u32;
/// The type of the functions that copy one of a program's outputs.
type GetOutput = unsafe extern "C" fn(Program, *mut u8) -> u32;
type Create = unsafe extern "C" fn(
    *mut Program,
    *const c_char,
    *const c_char,
    i32,
    *const c_void,
    *const c_void,
) -> u32;
type Compile = unsafe extern "C" fn(Program, i32, *const *const c_char) -> u32;
type Destroy = unsafe extern "C" fn(*mut Program) -> u32;
/// The type of the functions that write a count, or that many numbers.
type GetNumbers = unsafe extern "C" fn(*mut u32) -> u32;

/// Compiles `code` for the GPU that `info` describes, and gives what the driver loads.
pub fn compile(code: &Code, file: Option<&str>, info: &Info) -> Result<Vec<u8>> {
    let nvrtc = load(file)?;
    // Machine code works with a driver that is older than NVRTC. A GPU that is newer than NVRTC needs PTX.
    let architecture = newest_architecture(&nvrtc, info.limits.architecture)?;
    let (target, output) = if architecture == info.limits.architecture {
        ("sm", "CUBIN")
    } else {
        ("compute", "PTX")
    };
    let program = CreatedProgram::new(&nvrtc, &code.text)?;
    let options = [
        format!("--gpu-architecture={target}_{architecture}"),
        "--ftz=true".into(),
        "-w".into(),
    ];
    if !program.compile(&options)? {
        let log = program.output("ProgramLog")?;
        return Err(code.compile_error(
            &info.name,
            String::from_utf8_lossy(&log).trim_end_matches('\0'),
        ));
    }
    program.output(output)
}

fn load(file: Option<&str>) -> Result<Library> {
    if let Some(file) = file {
        return Library::load(file, WHAT, CURE);
    }
    let found = FILES
        .iter()
        .find_map(|file| Library::load(file, WHAT, CURE).ok());
    found.ok_or_else(|| {
        error!(
            Library,
            "{WHAT} was not found: looked for {}; {CURE}",
            FILES.join(", ")
        )
    })
}

fn check(function: &str, status: u32) -> Result<()> {
    if status != SUCCESS {
        bail!(Library, "{function} gave error {status}; {CURE}");
    }
    Ok(())
}

/// The newest architecture that NVRTC knows and that a GPU of the architecture `of_gpu` runs.
fn newest_architecture(nvrtc: &Library, of_gpu: u32) -> Result<u32> {
    // SAFETY: `GetNumbers` is this function's signature in nvrtc.h.
    let get_count: GetNumbers = unsafe { nvrtc.function("nvrtcGetNumSupportedArchs", CURE) }?;
    // SAFETY: `GetNumbers` is this function's signature in nvrtc.h.
    let get_list: GetNumbers = unsafe { nvrtc.function("nvrtcGetSupportedArchs", CURE) }?;
    let mut count = 0;
    // SAFETY: NVRTC writes one number to `count`.
    check("nvrtcGetNumSupportedArchs", unsafe {
        get_count(&mut count)
    })?;
    let mut known = vec![0; count as usize];
    // SAFETY: NVRTC writes as many numbers as it has just counted.
    check("nvrtcGetSupportedArchs", unsafe {
        get_list(known.as_mut_ptr())
    })?;
    let newest = known
        .into_iter()
        .filter(|&architecture| architecture <= of_gpu)
        .max();
    newest.ok_or_else(|| {
        error!(
            Library,
            "{} is too new for this GPU; name an older NVRTC in nvrtc_library, or use device=opencl", nvrtc.file
        )
    })
}

/// A program of NVRTC's. Dropping it destroys the program.
struct CreatedProgram<'a> {
    nvrtc: &'a Library,
    handle: Program,
    destroy: Destroy,
}

impl<'a> CreatedProgram<'a> {
    fn new(nvrtc: &'a Library, text: &str) -> Result<CreatedProgram<'a>> {
        // SAFETY: `Create` is this function's signature in nvrtc.h.
        let create: Create = unsafe { nvrtc.function("nvrtcCreateProgram", CURE) }?;
        // SAFETY: `Destroy` is this function's signature in nvrtc.h.
        let destroy: Destroy = unsafe { nvrtc.function("nvrtcDestroyProgram", CURE) }?;
        let text = CString::new(text).unwrap_or_default();
        let mut handle = null_mut();
        // SAFETY: both strings are terminated, there are no headers, and NVRTC writes one handle.
        let status = unsafe {
            create(
                &mut handle,
                text.as_ptr(),
                c"gpustream".as_ptr(),
                0,
                null(),
                null(),
            )
        };
        check("nvrtcCreateProgram", status)?;
        Ok(CreatedProgram {
            nvrtc,
            handle,
            destroy,
        })
    }

    /// Compiles the program, and says whether that has worked.
    fn compile(&self, options: &[String]) -> Result<bool> {
        // SAFETY: `Compile` is this function's signature in nvrtc.h.
        let compile: Compile = unsafe { self.nvrtc.function("nvrtcCompileProgram", CURE) }?;
        let options: Vec<CString> = options
            .iter()
            .map(|option| CString::new(option.as_str()).unwrap_or_default())
            .collect();
        let pointers: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();
        // SAFETY: the program is alive, and `pointers` has so many terminated strings, which `options` keeps alive.
        let status = keeping_signals(|| unsafe {
            compile(self.handle, pointers.len() as i32, pointers.as_ptr())
        });
        Ok(status == SUCCESS)
    }

    /// The output that NVRTC's functions call `name`: `CUBIN`, `PTX` or `ProgramLog`.
    fn output(&self, name: &str) -> Result<Vec<u8>> {
        let function = format!("nvrtcGet{name}");
        // SAFETY: `GetSize` is this function's signature in nvrtc.h, for each of the three names.
        let get_size: GetSize = unsafe { self.nvrtc.function(&format!("{function}Size"), CURE) }?;
        // SAFETY: `GetOutput` is this function's signature in nvrtc.h, for each of the three names.
        let get_output: GetOutput = unsafe { self.nvrtc.function(&function, CURE) }?;
        let mut size = 0;
        // SAFETY: the program is alive, and NVRTC writes one size.
        check(&function, unsafe { get_size(self.handle, &mut size) })?;
        let mut bytes = vec![0; size];
        // SAFETY: the program is alive, and NVRTC writes as many bytes as it has just reported.
        check(&function, unsafe {
            get_output(self.handle, bytes.as_mut_ptr())
        })?;
        Ok(bytes)
    }
}

impl Drop for CreatedProgram<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` created the program, and it is destroyed only here.
        unsafe { (self.destroy)(&mut self.handle) };
    }
}
