//! The export that gives a buffer's array to another library as a DLPack tensor.

use std::ffi::{c_char, c_void};

use super::dlpack_tensor::{TensorForm, new_tensor};
use super::guard::with_shared_buffer;
use super::pointers::{Out, input_text};
use super::types::GPUSTREAM_OK;
use crate::stream::ExportedArray;

/// Gives the result of the stage `name`, or the `samples`, as a `DLManagedTensorVersioned` of DLPack 1.0, without a
/// copy. It needs a ring, and the device `cuda` or `host`. You own the tensor, and must call its deleter once, on any
/// thread. Until then the array does not change, even if you release the buffer or close the stream, and the buffer
/// counts as held. Do not write to the array. On CUDA, it also stays as it is until all work that was submitted before
/// the deleter has finished, on any queue. Do not call the deleter while you capture a CUDA graph.
/// Does not block, unless you have set a writing event. The deleter waits for your work only after a close, or with a
/// driver older than CUDA 12.5.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_export_dlpack(
    buffer: u64,
    name: *const c_char,
    tensor: *mut *mut c_void,
) -> i32 {
    // SAFETY: the caller's promises are those that `export` needs.
    unsafe { export(buffer, name, TensorForm::Versioned, tensor) }
}

/// Does the work of `gpustream_export_dlpack`, for either `form` of tensor.
///
/// # Safety
/// `name` must be null or a terminated string, and `tensor` null or the address of a writable pointer.
pub(super) unsafe fn export(
    buffer: u64,
    name: *const c_char,
    form: TensorForm,
    tensor: *mut *mut c_void,
) -> i32 {
    with_shared_buffer(buffer, |buffer| {
        // SAFETY: by this function's contract, `name` is null or a terminated string.
        let name = unsafe { input_text(name, "name") }?;
        // SAFETY: by this function's contract, `tensor` is null or writable.
        let out = unsafe { Out::new(tensor, "tensor") }?;
        let facts = buffer.stream().facts();
        let array = ExportedArray::new(buffer.clone(), facts.find_array(name)?)?;
        out.put(new_tensor(array, &facts.device, form)?);
        Ok(GPUSTREAM_OK)
    })
}
