//! Exports that give views of a part of a buffer.

use std::ffi::c_char;

use super::guard::with_buffer;
use super::pointers::{Out, input_text};
use super::types::{GPUSTREAM_OK, gpustream_view};
use crate::error::{Result, bail};
use crate::stream::Buffer;

/// Makes a view of `count` records from the record `first`, and describes it to C.
fn view_of_records(buffer: &Buffer, first: u64, count: u64) -> Result<gpustream_view> {
    let view = buffer.view(first, count)?;
    Ok(gpustream_view {
        samples: view.samples,
        parent: buffer.addresses().samples,
        offset: view.offset as u64,
        bytes: view.bytes as u64,
        alignment: view.alignment as u64,
    })
}

/// Gives a view of one line of a buffer. Lines count from 0. The buffer owns the view, which is valid until you
/// release the buffer.
/// Does not wait, but calls the driver on your thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_view_line(
    buffer: u64,
    line: u64,
    out: *mut gpustream_view,
) -> i32 {
    with_buffer(buffer, |buffer| {
        let geometry = buffer.stream().facts().geometry;
        let lines = geometry.lines as u64;
        let records = geometry.records as u64;
        if line >= lines {
            bail!(
                Argument,
                "there is no line {line}, as a buffer has {lines}; count them from 0"
            );
        }
        // SAFETY: the caller passes null or the address of a writable `gpustream_view` as `out`.
        let out = unsafe { Out::new(out, "out") }?;
        out.put(view_of_records(buffer, line * records, records)?);
        Ok(GPUSTREAM_OK)
    })
}

/// Gives a view of `count` records of a buffer. `first` counts from 0, through all of the buffer's lines. The buffer
/// owns the view, which is valid until you release the buffer.
/// Does not wait, but calls the driver on your thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_view_records(
    buffer: u64,
    first: u64,
    count: u64,
    out: *mut gpustream_view,
) -> i32 {
    with_buffer(buffer, |buffer| {
        // SAFETY: the caller passes null or the address of a writable `gpustream_view` as `out`.
        let out = unsafe { Out::new(out, "out") }?;
        out.put(view_of_records(buffer, first, count)?);
        Ok(GPUSTREAM_OK)
    })
}

/// Gives a view of the result of the stage `name`, on the device. The key `results` lists the names, and the name
/// `samples` gives the buffer's samples. The view's `samples` and `parent` are both the result's address or `cl_mem`.
/// The buffer owns the view, which is valid until you release the buffer.
/// Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_view_stage(
    buffer: u64,
    name: *const c_char,
    out: *mut gpustream_view,
) -> i32 {
    with_buffer(buffer, |buffer| {
        // SAFETY: the caller passes null or a terminated string as `name`, which is used only during this call.
        let name = unsafe { input_text(name, "name") }?;
        // SAFETY: the caller passes null or the address of a writable `gpustream_view` as `out`.
        let out = unsafe { Out::new(out, "out") }?;
        let facts = buffer.stream().facts();
        let array = facts.find_array(name)?;
        let address = buffer.address_of(array)?;
        out.put(gpustream_view {
            samples: address,
            parent: address,
            offset: 0,
            bytes: facts.shape_of(array).bytes() as u64,
            alignment: facts.device.alignment as u64,
        });
        Ok(GPUSTREAM_OK)
    })
}
