//! The export through which the Python package gets DLPack capsules. It is not in the header.
//!
//! A capsule's destructor may run while an exception is being raised, or while the interpreter shuts down, when no Python
//! code can safely run. So the destructor is here. The library is not linked with Python: the package passes the three
//! functions of Python's that are needed.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use super::dlpack::export;
use super::dlpack_tensor::{TensorForm, delete_legacy, delete_versioned};
use super::types::GPUSTREAM_OK;

type PythonObject = *mut c_void;

/// The name of a capsule with a versioned tensor. A library that takes the tensor renames the capsule.
const VERSIONED_NAME: &CStr = c"dltensor_versioned";
/// The name of a capsule with a legacy tensor.
const LEGACY_NAME: &CStr = c"dltensor";

/// `PyCapsule_New`, `PyCapsule_IsValid` and `PyCapsule_GetPointer`.
#[repr(C)]
#[derive(Clone, Copy)]
struct CapsuleFunctions {
    new: unsafe extern "C" fn(
        *mut c_void,
        *const c_char,
        unsafe extern "C" fn(PythonObject),
    ) -> PythonObject,
    is_valid: unsafe extern "C" fn(PythonObject, *const c_char) -> i32,
    get_pointer: unsafe extern "C" fn(PythonObject, *const c_char) -> *mut c_void,
}

static FUNCTIONS: OnceLock<CapsuleFunctions> = OnceLock::new();

/// Deletes the tensor of a capsule that no library has taken.
unsafe extern "C" fn destroy_capsule(capsule: PythonObject) {
    let Some(python) = FUNCTIONS.get() else {
        return;
    };
    // SAFETY: Python calls this once, with the capsule and under its lock. A capsule that still has its first name still
    // owns the tensor that it was made with.
    unsafe {
        if (python.is_valid)(capsule, VERSIONED_NAME.as_ptr()) != 0 {
            delete_versioned((python.get_pointer)(capsule, VERSIONED_NAME.as_ptr()));
        } else if (python.is_valid)(capsule, LEGACY_NAME.as_ptr()) != 0 {
            delete_legacy((python.get_pointer)(capsule, LEGACY_NAME.as_ptr()));
        }
    }
}

/// Exports an array as `gpustream_export_dlpack` does, and gives a new capsule that owns the tensor.
/// After a failure, `status` receives the error, and the capsule has no tensor.
///
/// # Safety
/// The caller must hold Python's lock, and `name` must be a terminated string.
#[unsafe(no_mangle)]
unsafe extern "C" fn gpustream_python_capsule(
    python: &CapsuleFunctions,
    buffer: u64,
    name: *const c_char,
    is_versioned: i32,
    status: &mut i32,
) -> PythonObject {
    let python = FUNCTIONS.get_or_init(|| *python);
    let (form, capsule_name) = match is_versioned {
        0 => (TensorForm::Legacy, LEGACY_NAME),
        _ => (TensorForm::Versioned, VERSIONED_NAME),
    };
    let mut tensor = std::ptr::null_mut();
    // SAFETY: `name` is a terminated string, and `tensor` is a local variable.
    *status = unsafe { export(buffer, name, form, &mut tensor) };
    // The caller needs an object in any case, and a capsule's pointer must not be null.
    let (pointer, capsule_name) = match *status {
        GPUSTREAM_OK => (tensor, capsule_name),
        _ => (std::ptr::dangling_mut(), c"failed"),
    };
    // SAFETY: the caller holds Python's lock. The name is static, as it must outlive the capsule.
    unsafe { (python.new)(pointer, capsule_name.as_ptr(), destroy_capsule) }
}
