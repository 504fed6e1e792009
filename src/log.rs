//! The process-wide log. It is silent by default, and the application polls it or sets a callback.
//!
//! Lines wait in a short queue. A thread of its own calls the callback, so that a slow callback never delays
//! acquisition. A forked child begins with an empty queue and no callback.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use crate::error::{Result, bail};
use crate::os::{Condvar, Mutex, PerProcess, Worker};

/// How much a line matters. The numbers are those of the C ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// A stream failed.
    Error = 1,
    /// Data was lost or cannot be verified.
    Warning = 2,
    /// The library made a choice, and says why.
    Info = 3,
}

/// A function that is called with each line.
pub type Callback = Box<dyn Fn(Level, &str) + Send>;

/// The most lines that wait. Beyond that, the oldest are dropped and counted.
const MAX_LINES: usize = 256;

/// How long [`set_callback`] waits for the old callback to return.
const CALLBACK_TIMEOUT: Duration = Duration::from_secs(5);

/// The highest level that is kept, or 0 for none.
static MAX_LEVEL: AtomicU32 = AtomicU32::new(0);
static STATE: PerProcess<Mutex<LogState>> = PerProcess::new();
/// Notified when a line is added, and when the callback is replaced.
static CHANGED: PerProcess<Condvar> = PerProcess::new();

#[derive(Default)]
struct LogState {
    lines: VecDeque<(Level, String)>,
    /// The lines that have been dropped since that was last reported.
    dropped: u64,
    /// Rises each time that the callback is replaced. A callback's thread ends when it sees that.
    callback_number: u64,
    callback_thread: Option<Worker>,
}

impl LogState {
    fn push(&mut self, level: Level, text: String) {
        if self.lines.len() == MAX_LINES {
            self.lines.pop_front();
            self.dropped += 1;
        }
        self.lines.push_back((level, text));
    }

    /// Takes the oldest line. If lines have been dropped, a warning about that comes first.
    fn pop(&mut self) -> Option<(Level, String)> {
        let dropped = std::mem::take(&mut self.dropped);
        if dropped > 0 {
            let text = format!("{dropped} log lines were dropped; take them sooner");
            return Some((Level::Warning, text));
        }
        self.lines.pop_front()
    }
}

/// Logs a line at a level. The line is formatted only if that level is kept.
macro_rules! log {
    ($level:ident, $($text:tt)+) => { $crate::log::write($crate::log::Level::$level, format_args!($($text)+)) };
}
pub(crate) use log;

/// Does the work of [`log!`].
pub(crate) fn write(level: Level, text: std::fmt::Arguments) {
    if level as u32 <= MAX_LEVEL.load(Ordering::Relaxed) {
        STATE.lock().push(level, text.to_string());
        CHANGED.notify_all();
    }
}

/// From now on, keeps the lines up to this level. Level 0 keeps none.
pub fn set_level(level: u32) {
    MAX_LEVEL.store(level, Ordering::Relaxed);
}

/// Takes the oldest line that waits. This does not block.
pub fn poll() -> Option<(Level, String)> {
    STATE.lock().pop()
}

/// Replaces the callback. After a success the old callback has returned, unless it is the caller of this function.
pub fn set_callback(callback: Option<Callback>) -> Result<()> {
    let Some(old_thread) = replace_callback_thread(callback)? else {
        return Ok(());
    };
    let called_by_old_callback = old_thread.id() == std::thread::current().id();
    if !called_by_old_callback && !old_thread.join(CALLBACK_TIMEOUT) {
        bail!(
            Hung,
            "the old log callback has not returned in {CALLBACK_TIMEOUT:?}; keep its code and data alive"
        );
    }
    Ok(())
}

/// Starts the thread for `callback`, tells the old thread to end, and gives the old thread.
fn replace_callback_thread(callback: Option<Callback>) -> Result<Option<Worker>> {
    let mut state = STATE.lock();
    let number = state.callback_number + 1;
    let new_thread = match callback {
        Some(callback) => {
            let work = move || deliver_lines(number, &callback);
            Some(Worker::spawn("gpustream-log", work)?)
        }
        None => None,
    };
    let old_thread = std::mem::replace(&mut state.callback_thread, new_thread);
    state.callback_number = number;
    drop(state);
    CHANGED.notify_all();
    Ok(old_thread)
}

/// Calls `callback` with each line until the callback is replaced. The log is not locked during a call.
fn deliver_lines(callback_number: u64, callback: &Callback) {
    let mut state = STATE.lock();
    while state.callback_number == callback_number {
        match state.pop() {
            Some((level, text)) => {
                drop(state);
                callback(level, &text);
                state = STATE.lock();
            }
            None => state = CHANGED.wait(state),
        }
    }
}

/// Allows one kind of line every ten seconds at most, so that a fault that repeats does not fill the log.
#[derive(Clone, Copy, Default)]
pub struct Throttle {
    last_allowed: Option<Instant>,
}

impl Throttle {
    const INTERVAL: Duration = Duration::from_secs(10);

    /// Whether a line may be logged now. Giving true begins the next interval.
    pub fn allows(&mut self) -> bool {
        if let Some(last_allowed) = self.last_allowed
            && last_allowed.elapsed() < Throttle::INTERVAL
        {
            return false;
        }
        self.last_allowed = Some(Instant::now());
        true
    }
}
