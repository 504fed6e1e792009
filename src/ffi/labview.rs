//! Exports for LabVIEW. Most of them let its Abort button, and the end of a VI, close the streams that the VI has used.
//!
//! LabVIEW gives each Call Library Function node an Instance Data Pointer, and passes it to the node's callbacks.
//! The Reserve callback stores a number there, which identifies the node in `NODES`.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::acquire::gpustream_acquire_handle;
use super::guard::{guard, with_buffer};
use super::handle_tables::{HandleKind, invalid_handle, is_open_reader};
use super::pointers::{Out, input_array, input_text};
use super::readers::gpustream_reader_close;
use super::stream::{gpustream_close, gpustream_open};
use super::types::{GPUSTREAM_ERROR_HANDLE, GPUSTREAM_OK};
use crate::error::{Result, bail};
use crate::os::{Mutex, PerProcess};

/// A Call Library Function node that has been reserved.
#[derive(Default)]
struct ReservedNode {
    /// The handles of the streams and readers that the node has used.
    handles: Vec<u64>,
    /// How often LabVIEW has aborted the node. A node that stays reserved runs again after an abort.
    aborts: u64,
}

/// The reserved nodes, by their numbers.
static NODES: PerProcess<Mutex<BTreeMap<usize, ReservedNode>>> = PerProcess::new();
static NEXT_NODE_NUMBER: AtomicUsize = AtomicUsize::new(1);

/// The number that `gpustream_labview_reserve` stored in a node's Instance Data Pointer.
///
/// # Safety
/// `instance` must be null, or point to a readable pointer.
unsafe fn node_number(instance: *mut *mut c_void) -> Result<usize> {
    // SAFETY: by this function's contract, `instance` is null or an array of one pointer.
    let instance = unsafe { input_array(instance, 1, "instance") }?;
    Ok(instance[0] as usize)
}

/// Runs `work` on a node that is reserved.
fn with_node<T>(
    node_number: usize,
    work: impl FnOnce(&mut ReservedNode) -> Result<T>,
) -> Result<T> {
    match NODES.lock().get_mut(&node_number) {
        Some(node) => work(node),
        None => bail!(
            State,
            "this node is not reserved; choose the gpustream_labview_ functions on its Callbacks tab"
        ),
    }
}

/// Notes that a node uses the stream or reader `handle`.
fn register_use(node: &mut ReservedNode, handle: u64) -> Result<()> {
    // Closed handles are dropped, so that the list does not grow with every stream that the node opens.
    node.handles
        .retain(|&known| known != handle && is_open_reader(known));
    node.handles.push(handle);
    Ok(())
}

/// Counts an abort of a node, and returns the handles that it has used.
fn abort_node(node_number: usize) -> Vec<u64> {
    let mut nodes = NODES.lock();
    let Some(node) = nodes.get_mut(&node_number) else {
        return Vec::new();
    };
    node.aborts += 1;
    std::mem::take(&mut node.handles)
}

/// Closes each of these streams and readers. The lock of `NODES` must not be held, because a close blocks.
fn close_all(handles: &[u64]) {
    for &handle in handles {
        if gpustream_close(handle) == GPUSTREAM_ERROR_HANDLE {
            gpustream_reader_close(handle);
        }
    }
}

/// The Reserve callback for a LabVIEW node that calls `gpustream_labview_open` or `gpustream_labview_acquire`. It
/// stores an identifier for the node in `instance`, the node's Instance Data Pointer.
/// Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_labview_reserve(instance: *mut *mut c_void) -> i32 {
    guard(|| {
        // SAFETY: LabVIEW passes the address of the node's Instance Data Pointer, which is writable.
        let out = unsafe { Out::new(instance, "instance") }?;
        let number = NEXT_NODE_NUMBER.fetch_add(1, Ordering::Relaxed);
        NODES.lock().insert(number, ReservedNode::default());
        out.put(number as *mut c_void);
        Ok(GPUSTREAM_OK)
    })
}

/// The Unreserve callback for a LabVIEW node that was reserved with `gpustream_labview_reserve`. It closes the
/// streams and readers that the node has used.
/// Blocks for as long as `gpustream_close` does, for each stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_labview_unreserve(instance: *mut *mut c_void) -> i32 {
    guard(|| {
        // SAFETY: LabVIEW passes the address of the node's Instance Data Pointer, which is readable.
        let number = unsafe { node_number(instance) }?;
        let removed = NODES.lock().remove(&number);
        if let Some(node) = removed {
            close_all(&node.handles);
        }
        Ok(GPUSTREAM_OK)
    })
}

/// The Abort callback for a LabVIEW node that was reserved with `gpustream_labview_reserve`. It closes the streams
/// and readers that the node has used, which ends a blocked acquire and frees the card.
/// Blocks for as long as `gpustream_close` does, for each stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_labview_abort(instance: *mut *mut c_void) -> i32 {
    guard(|| {
        // SAFETY: LabVIEW passes the address of the node's Instance Data Pointer, which is readable.
        let number = unsafe { node_number(instance) }?;
        close_all(&abort_node(number));
        Ok(GPUSTREAM_OK)
    })
}

/// Opens a stream as `gpustream_open` does, from a LabVIEW node that has the three `gpustream_labview_` callbacks.
/// `instance` is the node's Instance Data Pointer. You own the stream, but it is also closed when the node is
/// aborted or unreserved. After an abort, the node can open streams again.
/// Blocks for as long as `gpustream_open` does. An abort meanwhile makes it return `GPUSTREAM_ERROR_STATE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_labview_open(
    config: u64,
    instance: *mut *mut c_void,
    stream: *mut u64,
) -> i32 {
    guard(|| {
        // SAFETY: LabVIEW passes the address of the node's Instance Data Pointer, which is readable.
        let number = unsafe { node_number(instance) }?;
        // SAFETY: the caller passes null or the address of a writable `u64` as `stream`.
        let out = unsafe { Out::new(stream, "stream") }?;
        let earlier_aborts = with_node(number, |node| Ok(node.aborts));
        let mut opened = 0;
        // SAFETY: `opened` is a local variable, so it is writable for the whole call.
        let status = unsafe { gpustream_open(config, &mut opened) };
        if status != GPUSTREAM_OK {
            return Ok(status);
        }
        let registered = with_node(number, |node| {
            if node.aborts != earlier_aborts? {
                bail!(
                    State,
                    "the VI was aborted while the stream was being opened; run it again"
                );
            }
            register_use(node, opened)
        });
        if let Err(failure) = registered {
            // No callback would ever close this stream.
            gpustream_close(opened);
            return Err(failure);
        }
        out.put(opened);
        Ok(GPUSTREAM_OK)
    })
}

/// Takes the next buffer as `gpustream_acquire_handle` does, from a LabVIEW node that has the three
/// `gpustream_labview_` callbacks. `instance` is the node's Instance Data Pointer. You hold the buffer until you
/// release it. The stream is closed when the node is aborted or unreserved.
/// Blocks for up to `timeout_ms`. An abort meanwhile makes it return `GPUSTREAM_CANCELLED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_labview_acquire(
    stream: u64,
    timeout_ms: u32,
    instance: *mut *mut c_void,
    buffer: *mut u64,
) -> i32 {
    guard(|| {
        // SAFETY: the caller passes null or a writable `u64` as `buffer`. This only checks it for null.
        unsafe { Out::new(buffer, "buffer") }?;
        if !is_open_reader(stream) {
            return Err(invalid_handle(HandleKind::Stream, stream));
        }
        // SAFETY: LabVIEW passes the address of the node's Instance Data Pointer, which is readable.
        let number = unsafe { node_number(instance) }?;
        with_node(number, |node| register_use(node, stream))?;
        // SAFETY: `buffer` is the caller's writable `u64`, which is what that function requires.
        Ok(unsafe { gpustream_acquire_handle(stream, timeout_ms, buffer) })
    })
}

/// Gives the address or the `cl_mem` of the result of the stage `name`, as `gpustream_view_stage` does, for a caller
/// that cannot pass a struct. The keys `stage.NAME.bytes` and `alignment` give the rest of the view. The buffer owns
/// the memory, which is valid until you release the buffer.
/// Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_stage_address(
    buffer: u64,
    name: *const c_char,
    address: *mut u64,
) -> i32 {
    with_buffer(buffer, |buffer| {
        // SAFETY: the caller passes null or a terminated string as `name`, which is used only during this call.
        let name = unsafe { input_text(name, "name") }?;
        // SAFETY: the caller passes null or the address of a writable `u64` as `address`.
        let out = unsafe { Out::new(address, "address") }?;
        let array = buffer.stream().facts().find_array(name)?;
        out.put(buffer.address_of(array)?);
        Ok(GPUSTREAM_OK)
    })
}
