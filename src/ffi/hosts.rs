//! What LabVIEW and MATLAB need beyond plain calls.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::os::{Mutex, PerProcess};

use super::buffer::gpustream_acquire_handle;
use super::guard::{READERS, guard};
use super::pointers::{Out, array};
use super::stream::{gpustream_close, gpustream_open, gpustream_reader_close};
use super::types::*;
use crate::error::{Result, error};

/// For each Call Library Function node that is reserved, the streams that it has used; `None` once it is aborted.
static NODES: PerProcess<Mutex<BTreeMap<usize, Option<Vec<u64>>>>> = PerProcess::new();

unsafe fn node(instance: *mut *mut c_void) -> Result<usize> {
    // SAFETY: the module's rule.
    unsafe { array(instance, 1, "instance") }.map(|instance| instance[0] as usize)
}

/// Notes that a node uses a stream, and says whether the node may go on.
fn enlist(node: usize, stream: Option<u64>) -> Result<bool> {
    let mut nodes = NODES.lock();
    let unreserved = || {
        error!(
            State,
            "this node is not reserved; choose the gpustream_labview_ functions on its Callbacks tab"
        )
    };
    let Some(streams) = nodes.get_mut(&node).ok_or_else(unreserved)? else {
        return Ok(false);
    };
    streams.retain(|&known| Some(known) != stream && READERS.with(known, |_| ()).is_some());
    streams.extend(stream);
    Ok(true)
}

fn close_all(streams: Option<Vec<u64>>) -> i32 {
    for handle in streams.unwrap_or_default() {
        if gpustream_close(handle) == GPUSTREAM_ERROR_HANDLE {
            gpustream_reader_close(handle);
        }
    }
    GPUSTREAM_OK
}

/// The Reserve callback for a LabVIEW node that calls `gpustream_labview_open` or `gpustream_labview_acquire`. It
/// stores an identifier for the node in `instance`, the node's Instance Data Pointer.
/// Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_labview_reserve(instance: *mut *mut c_void) -> i32 {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    guard(|| {
        // SAFETY: the module's rule.
        let (out, node) = (
            unsafe { Out::new(instance, "instance") }?,
            NEXT.fetch_add(1, Ordering::Relaxed),
        );
        NODES.lock().insert(node, Some(Vec::new()));
        Ok(out.put(node as *mut c_void))
    })
}

/// The Unreserve callback for a LabVIEW node that was reserved with `gpustream_labview_reserve`. It closes the
/// streams and readers that the node has used.
/// Blocks for as long as `gpustream_close` does, for each stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_labview_unreserve(instance: *mut *mut c_void) -> i32 {
    // SAFETY: the module's rule.
    guard(|| {
        unsafe { node(instance) }
            .map(|node| NODES.lock().remove(&node).flatten())
            .map(close_all)
    })
}

/// The Abort callback for a LabVIEW node that was reserved with `gpustream_labview_reserve`. It closes the streams
/// and readers that the node has used, which ends a blocked acquire and frees the card.
/// Blocks for as long as `gpustream_close` does, for each stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_labview_abort(instance: *mut *mut c_void) -> i32 {
    // SAFETY: the module's rule.
    guard(|| {
        unsafe { node(instance) }
            .map(|node| NODES.lock().get_mut(&node).and_then(Option::take))
            .map(close_all)
    })
}

/// Opens a stream as `gpustream_open` does, from a LabVIEW node that has the three `gpustream_labview_` callbacks.
/// `instance` is the node's Instance Data Pointer. You own the stream, but it is also closed when the node is
/// aborted or unreserved.
/// Blocks for as long as `gpustream_open` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_labview_open(
    config: u64,
    instance: *mut *mut c_void,
    stream: *mut u64,
) -> i32 {
    // SAFETY: the module's rule.
    guard(|| unsafe {
        let (node, out, mut opened) = (node(instance)?, Out::new(stream, "stream")?, 0);
        match gpustream_open(config, &mut opened) {
            GPUSTREAM_OK => match enlist(node, Some(opened)) {
                Ok(true) => Ok(out.put(opened)),
                gone => (gpustream_close(opened), gone.map(|_| GPUSTREAM_CANCELLED)).1,
            },
            failed => Ok(failed),
        }
    })
}

/// Takes the next buffer as `gpustream_acquire_handle` does, from a LabVIEW node that has the three
/// `gpustream_labview_` callbacks. `instance` is the node's Instance Data Pointer. You hold the buffer until you
/// release it. The stream is closed when the node is aborted or unreserved.
/// Blocks for up to `timeout_ms`. After an abort, it returns `GPUSTREAM_CANCELLED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_labview_acquire(
    stream: u64,
    timeout_ms: u32,
    instance: *mut *mut c_void,
    buffer: *mut u64,
) -> i32 {
    // SAFETY: the module's rule.
    guard(|| unsafe {
        Out::new(buffer, "buffer")?;
        READERS
            .with(stream, |_| ())
            .ok_or_else(|| super::guard::stale("stream", stream))?;
        let going = enlist(node(instance)?, Some(stream))?;
        Ok(if going {
            gpustream_acquire_handle(stream, timeout_ms, buffer)
        } else {
            GPUSTREAM_CANCELLED
        })
    })
}

/// 64-bit MATLAB calls a library through thunks, which it would need a compiler to make. A thunk gets the function, and
/// its arguments in a word each. All that the prototype file declares are integers or pointers, which travel alike.
macro_rules! thunks {
    ($($name:ident($($at:literal)+);)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(function: Option<unsafe extern "C" fn($(thunks!(@word $at)),+) -> i32>, words: *const u64, _: i32) -> i32 {
            // SAFETY: MATLAB passes a function of the prototype file's, and a word for each of its arguments.
            function.filter(|_| !words.is_null()).map_or(GPUSTREAM_ERROR_ARGUMENT, |function| unsafe { function($(words.add($at).read_unaligned()),+) })
        }
    )+};
    (@word $at:literal) => { u64 };
}

thunks! {
    gpustream_matlab_thunk1(0);
    gpustream_matlab_thunk2(0 1);
    gpustream_matlab_thunk3(0 1 2);
    gpustream_matlab_thunk4(0 1 2 3);
    gpustream_matlab_thunk5(0 1 2 3 4);
}
