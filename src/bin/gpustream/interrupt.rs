//! Ctrl-C and its like. The first signal asks for a clean stop, and a later one gives up waiting for that.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// Signals that come within this time of the first are the same request. `timeout` sends its signal twice.
const SAME_REQUEST: Duration = Duration::from_secs(1);
/// What a shell reports for a program that Ctrl-C has ended.
const STATUS_INTERRUPTED: i32 = 130;

static FIRST_SIGNAL: OnceLock<Instant> = OnceLock::new();

fn on_signal() {
    let Some(first) = FIRST_SIGNAL.get() else {
        FIRST_SIGNAL.get_or_init(Instant::now);
        return;
    };
    if first.elapsed() >= SAME_REQUEST {
        // An ordinary exit would run the library's exit handler, which waits for recordings.
        // SAFETY: `_exit` takes no pointer and runs no code of this process, so any thread may call it at any time.
        unsafe { libc::_exit(STATUS_INTERRUPTED) }
    }
}

/// Catches the signals from now on. If that fails, they end the program as usual.
pub fn catch() {
    let _ = ctrlc::set_handler(on_signal);
}

/// Whether a signal has asked for a stop.
pub fn requested() -> bool {
    FIRST_SIGNAL.get().is_some()
}
