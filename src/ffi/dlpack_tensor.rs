//! DLPack's structs, and the making and deleting of a tensor that owns an exported array.

use std::ffi::c_void;

use super::guard::guard;
use super::types::GPUSTREAM_OK;
use crate::device::{Info, MemoryKind};
use crate::error::{Result, bail};
use crate::pipeline::Element;
use crate::stream::ExportedArray;

/// `kDLCPU`.
const ON_HOST: i32 = 1;
/// `kDLCUDA`.
const ON_CUDA: i32 = 2;
/// `DLPACK_FLAG_BITMASK_READ_ONLY`.
const READ_ONLY: u64 = 1;

/// `DLDataTypeCode`.
#[repr(u8)]
enum TypeCode {
    Signed = 0,
    Unsigned = 1,
    Float = 2,
    Complex = 5,
}

/// `DLTensor`.
#[repr(C)]
struct Description {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    axis_count: i32,
    type_code: TypeCode,
    type_bits: u8,
    type_lanes: u16,
    lengths: *const i64,
    /// The strides count elements, not bytes.
    strides: *const i64,
    byte_offset: u64,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct VersionedTensor {
    version: [u32; 2],
    owner: *mut Owner,
    deleter: unsafe extern "C" fn(*mut c_void),
    flags: u64,
    description: Description,
}

/// `DLManagedTensor`, which libraries from before DLPack 1.0 take.
#[repr(C)]
struct LegacyTensor {
    description: Description,
    owner: *mut Owner,
    deleter: unsafe extern "C" fn(*mut c_void),
}

const _: () = assert!(size_of::<VersionedTensor>() == 80 && size_of::<LegacyTensor>() == 64);

/// Which of the two structs a tensor is.
#[derive(Clone, Copy)]
pub enum TensorForm {
    Versioned,
    Legacy,
}

/// All that a tensor points to.
struct Owner {
    array: ExportedArray,
    lengths: Vec<i64>,
    strides: Vec<i64>,
    /// The process that made the tensor.
    process: u32,
}

impl Owner {
    fn new(array: ExportedArray) -> Owner {
        let axes = &array.shape().axes;
        let lengths: Vec<i64> = axes.iter().map(|axis| axis.len as i64).collect();
        let stride_of = |axis: usize| lengths[axis + 1..].iter().product();
        Owner {
            strides: (0..lengths.len()).map(stride_of).collect(),
            lengths,
            array,
            process: std::process::id(),
        }
    }

    fn describe(&self, device_type: i32, device_id: i32) -> Description {
        let element = self.array.shape().element;
        Description {
            data: self.array.address() as *mut c_void,
            device_type,
            device_id,
            axis_count: self.lengths.len() as i32,
            type_code: match element {
                Element::I16 | Element::I64 => TypeCode::Signed,
                Element::U8 => TypeCode::Unsigned,
                Element::F32 | Element::F64 => TypeCode::Float,
                Element::Complex => TypeCode::Complex,
            },
            type_bits: 8 * element.bytes() as u8,
            type_lanes: 1,
            lengths: self.lengths.as_ptr(),
            strides: self.strides.as_ptr(),
            byte_offset: 0,
        }
    }
}

/// Makes a tensor of an `array` that is on this `device`.
pub fn new_tensor(array: ExportedArray, device: &Info, form: TensorForm) -> Result<*mut c_void> {
    let (device_type, flags) = match device.kind {
        MemoryKind::Host => (ON_HOST, READ_ONLY),
        // No library for CUDA has read-only arrays, so the flag could only make one refuse the tensor.
        MemoryKind::Cuda => (ON_CUDA, 0),
        MemoryKind::OpenCl => bail!(
            NoDevice,
            "arrays on OpenCL cannot be exported; read a copy, or use gpustream_view_stage"
        ),
    };
    let owner = Box::new(Owner::new(array));
    let description = owner.describe(device_type, device.id as i32);
    let owner = Box::into_raw(owner);
    Ok(match form {
        TensorForm::Versioned => into_pointer(VersionedTensor {
            version: [1, 0],
            owner,
            deleter: delete_versioned,
            flags,
            description,
        }),
        TensorForm::Legacy => into_pointer(LegacyTensor {
            description,
            owner,
            deleter: delete_legacy,
        }),
    })
}

fn into_pointer<T>(tensor: T) -> *mut c_void {
    Box::into_raw(Box::new(tensor)).cast()
}

/// The deleter of a versioned tensor.
///
/// # Safety
/// `tensor` must be such a tensor from `new_tensor`, and must not be used afterwards.
pub unsafe extern "C" fn delete_versioned(tensor: *mut c_void) {
    // SAFETY: by this function's contract, both boxes were made by `new_tensor`, and nothing else frees them.
    unsafe { drop_owner(Box::from_raw(tensor.cast::<VersionedTensor>()).owner) }
}

/// The deleter of a legacy tensor.
///
/// # Safety
/// `tensor` must be such a tensor from `new_tensor`, and must not be used afterwards.
pub unsafe extern "C" fn delete_legacy(tensor: *mut c_void) {
    // SAFETY: by this function's contract, both boxes were made by `new_tensor`, and nothing else frees them.
    unsafe { drop_owner(Box::from_raw(tensor.cast::<LegacyTensor>()).owner) }
}

/// # Safety
/// `owner` must come from `Box::into_raw`, and must not be used afterwards.
unsafe fn drop_owner(owner: *mut Owner) {
    // SAFETY: this is the function's contract.
    let owner = unsafe { Box::from_raw(owner) };
    // In a forked child, the stream's locks may be held by threads that do not exist there.
    if owner.process != std::process::id() {
        std::mem::forget(owner);
        return;
    }
    guard(|| {
        drop(owner);
        Ok(GPUSTREAM_OK)
    });
}
