//! Exports that give the library's log to the application.

use std::ffi::{CString, c_char, c_void};

use super::guard::guard;
use super::pointers::{Out, cut_to_fit, put_text};
use super::types::{GPUSTREAM_LOG_INFO, GPUSTREAM_OK, GPUSTREAM_TIMEOUT};
use crate::error::bail;
use crate::log;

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
    guard(|| {
        // SAFETY: the caller passes null or the address of a writable `u32` as `level`.
        let level = unsafe { Out::new(level, "level") }?;
        // Writing empty text checks the array before a line is removed from the log.
        // SAFETY: the caller passes null or an array of `capacity` writable bytes as `to`.
        unsafe { put_text(to, capacity, "") }?;
        let Some((line_level, line)) = log::poll() else {
            return Ok(GPUSTREAM_TIMEOUT);
        };
        // SAFETY: `to` is still the caller's array of `capacity` writable bytes.
        unsafe { put_text(to, capacity, cut_to_fit(&line, capacity)) }?;
        level.put(line_level as u32);
        Ok(GPUSTREAM_OK)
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
    // A raw pointer cannot be sent to the log's thread, but its address can.
    let user = user as usize;
    let callback = function.map(|function| -> log::Callback {
        Box::new(move |level, line| {
            let line = CString::new(line.replace('\0', " ")).unwrap_or_default();
            // SAFETY: the application keeps `function` and `user` valid until it has replaced the callback, and `line`
            // is terminated and outlives the call.
            unsafe { function(level as u32, line.as_ptr(), user as *mut c_void) };
        })
    });
    guard(|| {
        log::set_callback(callback)?;
        Ok(GPUSTREAM_OK)
    })
}
