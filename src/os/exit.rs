//! Runs a handler when the process exits.

/// Runs `handler` when the process exits, before the handlers that were registered earlier.
pub fn at_exit(handler: extern "C" fn()) {
    // Windows ends all other threads before it runs a library's handlers, so there is nobody to wait for.
    if cfg!(unix) {
        // SAFETY: the library is never unloaded, so the handler stays valid.
        unsafe { libc::atexit(handler) };
    }
}
