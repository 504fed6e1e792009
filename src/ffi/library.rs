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

/// Copies the text of the last error, with its cause and how to fix it, into your array. Pass a config for its
/// errors, which include a failed `gpustream_open`. Pass a stream for its errors and those of its readers and
/// buffers. Pass 0 for all other errors. A thread gets its own last error. If it has already read that, it gets the
/// latest error of any thread. Text that does not fit in `capacity` bytes is cut, and is always terminated. For an
/// invalid handle, it copies the text of handle 0, and returns `GPUSTREAM_ERROR_HANDLE`.
/// Does not block.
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

/// Copies the library's version and the devices that it was built with into your array, as text such as "0.1.0
/// (host, cuda, opencl)". `capacity` counts bytes, including the terminator.
/// Does not block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_version(to: *mut c_char, capacity: u64) -> i32 {
    // SAFETY: the module's rule.
    guard(|| unsafe { put_text(to, capacity, &version()) })
}

/// Copies a description of this machine's devices into your array, as text for people to read, with one line for
/// each. `capacity` counts bytes, including the terminator.
/// Blocks while it starts and asks the drivers on your thread. A driver call has no timeout.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpustream_devices(to: *mut c_char, capacity: u64) -> i32 {
    // SAFETY: the module's rule.
    guard(|| unsafe { put_text(to, capacity, &crate::device::describe_all()) })
}

/// Sets which log lines are kept, for the whole process. `level` is a `GPUSTREAM_LOG_` constant. The library never
/// prints: get the lines with `gpustream_log_poll` or `gpustream_log_callback`.
/// Does not block.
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

/// Removes the oldest log line, and copies it into your array, cut to fit in `capacity` bytes. `level` receives its
/// `GPUSTREAM_LOG_` level. Only the latest 256 lines are kept.
/// Does not block. If there is no line, it returns `GPUSTREAM_TIMEOUT`.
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

/// A callback that receives one log line and its `GPUSTREAM_LOG_` level. The library owns `text`, which is valid
/// until the callback returns. The callback must not throw.
#[expect(non_camel_case_types)]
pub type gpustream_log_function =
    Option<unsafe extern "C" fn(level: u32, text: *const c_char, user: *mut c_void)>;

/// Sends log lines to `function`, on a thread of the library's that no stream waits for. A null `function` turns
/// that off. You own `function` and `user`, and both must stay valid until a later call of this function succeeds.
/// So call it with null before you unload the callback's code.
/// Blocks until the previous callback has returned, for 5 s at most, and then returns `GPUSTREAM_ERROR_HUNG`.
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
