//! What belongs to the whole library: error texts, the log, the version and the list of devices.

use std::ffi::{CString, c_char, c_void};

use super::guard::{BUFFERS, CONFIGS, GLOBAL_ERROR, READERS, code, guard};
use super::pointers::{Out, cut, put_text};
use super::types::*;
use crate::error::{bail, contain};
use crate::log;

/// The version, and what it was built with.
pub fn version() -> String {
    format!(
        "{} (host, {}opencl)",
        env!("CARGO_PKG_VERSION"),
        if cfg!(feature = "cuda") { "cuda, " } else { "" }
    )
}

/// The cause and the cure of the last error of a config (a failed open too) or a stream (its readers and buffers
/// too); handle 0 has the rest. A thread gets its own last error, or the latest of any thread if it has read that.
/// Text that does not fit is cut, and always terminated. For a handle that is not live it gives
/// `GPUSTREAM_ERROR_HANDLE`, with the text of handle 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_last_error(handle: u64, to: *mut c_char, capacity: u64) -> i32 {
    // Not `guard`: a failure here must not replace the text that was asked for.
    let copied = contain(|| {
        let home = CONFIGS.with(handle, |entry| entry.error.clone());
        let home = home.or_else(|| READERS.with(handle, |entry| entry.error.clone()));
        let home = home.or_else(|| BUFFERS.with(handle, |entry| entry.error.clone()));
        let text = home.as_ref().unwrap_or(&GLOBAL_ERROR).get();
        // SAFETY: the module's rule.
        unsafe { put_text(to, capacity, cut(&text, capacity)) }?;
        Ok(if home.is_none() && handle != 0 {
            GPUSTREAM_ERROR_HANDLE
        } else {
            GPUSTREAM_OK
        })
    });
    copied.unwrap_or_else(|failure| code(failure.kind))
}

/// The version and the devices that it was built with, such as "0.1.0 (host, cuda, opencl)".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_version(to: *mut c_char, capacity: u64) -> i32 {
    // SAFETY: the module's rule.
    guard(|| unsafe { put_text(to, capacity, &version()) })
}

/// The devices of this machine, for people to read: a line each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_devices(to: *mut c_char, capacity: u64) -> i32 {
    // SAFETY: the module's rule.
    guard(|| unsafe { put_text(to, capacity, &crate::device::describe_all()) })
}

/// Keeps log lines up to a `GPUSTREAM_LOG_` level, for the whole process. Nothing is ever printed.
#[unsafe(no_mangle)]
pub extern "C" fn gpustream_log_level(level: u32) -> i32 {
    guard(|| {
        if level > GPUSTREAM_LOG_INFO {
            bail!(
                Argument,
                "log level {level} is unknown; use GPUSTREAM_LOG_OFF to GPUSTREAM_LOG_INFO"
            );
        }
        log::set_level(level);
        Ok(GPUSTREAM_OK)
    })
}

/// Takes the oldest log line, cut to fit; `GPUSTREAM_TIMEOUT` if there is none. The last 256 are kept.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_log_poll(
    level: *mut u32,
    to: *mut c_char,
    capacity: u64,
) -> i32 {
    // SAFETY: the module's rule.
    guard(|| unsafe {
        let level = Out::new(level, "level")?;
        put_text(to, capacity, "")?;
        let Some((severity, line)) = log::poll() else {
            return Ok(GPUSTREAM_TIMEOUT);
        };
        put_text(to, capacity, cut(&line, capacity)).map(|_| level.put(severity as u32))
    })
}

/// Takes a log line. The text lives until it returns. It must not throw.
#[expect(non_camel_case_types)]
pub type gpustream_log_function =
    Option<unsafe extern "C" fn(level: u32, text: *const c_char, user: *mut c_void)>;

/// Sends log lines to `function`, on a thread of ours that nothing waits for. Null ends that, and once this call
/// has succeeded, the old function has returned: call it before you unload that function's code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_log_callback(
    function: gpustream_log_function,
    user: *mut c_void,
) -> i32 {
    let user = user as usize;
    let callback = function.map(|function| -> log::Callback {
        Box::new(move |level, line| {
            let line = CString::new(line.replace('\0', " ")).unwrap_or_default();
            // SAFETY: the application keeps the function and its data alive until it sets another.
            unsafe { function(level as u32, line.as_ptr(), user as _) };
        })
    });
    guard(|| log::set_callback(callback).map(|()| GPUSTREAM_OK))
}
