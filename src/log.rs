//! The process-wide log: silent by default, polled or sent to a callback.
//!
//! Lines wait in a short queue, and a thread of its own calls the callback, so that a slow
//! callback never holds up an engine.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use crate::os::{Condvar, Mutex};

use crate::error::{Result, bail};
use crate::os::{PerProcess, Worker};

/// How much a line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// A stream failed.
    Error = 1,
    /// Data was lost or cannot be verified.
    Warning = 2,
    /// What was chosen, and why.
    Info = 3,
}

/// Takes each line.
pub type Callback = Box<dyn Fn(Level, &str) + Send>;

const MAX_LINES: usize = 256;
const CALLBACK_BOUND: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Queue {
    lines: VecDeque<(Level, String)>,
    dropped: u64,
    /// Counts the callbacks that were set; a courier leaves when it is not the latest.
    turn: u64,
    courier: Option<Worker>,
}

static LEVEL: AtomicU32 = AtomicU32::new(0);
static QUEUE: PerProcess<Mutex<Queue>> = PerProcess::new();
static NEWS: PerProcess<Condvar> = PerProcess::new();

/// Lets a kind of line through once in a while, so that a fault that repeats does not flood the log.
#[derive(Clone, Copy, Default)]
pub struct Throttle {
    last: Option<Instant>,
}

impl Throttle {
    const INTERVAL: Duration = Duration::from_secs(10);

    /// Whether a line may be logged now.
    pub fn allows(&mut self) -> bool {
        if self
            .last
            .is_some_and(|last| last.elapsed() < Throttle::INTERVAL)
        {
            return false;
        }
        self.last = Some(Instant::now());
        true
    }
}

/// Logs a line at a level, and formats it only if it is wanted.
macro_rules! log {
    ($level:ident, $($text:tt)+) => { $crate::log::write($crate::log::Level::$level, format_args!($($text)+)) };
}
pub(crate) use log;

/// Keeps lines up to this level; 0 keeps none.
pub fn set_level(level: u32) {
    LEVEL.store(level, Ordering::Relaxed);
}

pub(crate) fn write(level: Level, text: std::fmt::Arguments) {
    if level as u32 <= LEVEL.load(Ordering::Relaxed) {
        let mut queue = QUEUE.lock();
        if queue.lines.len() == MAX_LINES {
            queue.lines.pop_front();
            queue.dropped += 1;
        }
        queue.lines.push_back((level, text.to_string()));
        NEWS.notify_all();
    }
}

impl Queue {
    fn next(&mut self) -> Option<(Level, String)> {
        match std::mem::take(&mut self.dropped) {
            0 => self.lines.pop_front(),
            dropped => Some((
                Level::Warning,
                format!("{dropped} log lines were dropped; take them sooner"),
            )),
        }
    }
}

/// The oldest line that waits.
pub fn poll() -> Option<(Level, String)> {
    QUEUE.lock().next()
}

/// Replaces the callback. On success the old one has returned, unless it is the caller.
pub fn set_callback(callback: Option<Callback>) -> Result<()> {
    let mut queue = QUEUE.lock();
    let turn = queue.turn + 1;
    let courier =
        callback.map(|callback| Worker::spawn("gpustream-log", move || carry(turn, &callback)));
    let old = std::mem::replace(&mut queue.courier, courier.transpose()?);
    queue.turn = turn;
    drop(queue);
    NEWS.notify_all();
    let me: ThreadId = std::thread::current().id();
    if old.is_some_and(|old| old.id() != me && !old.join(CALLBACK_BOUND)) {
        bail!(
            Hung,
            "the old log callback has not returned in {CALLBACK_BOUND:?}; keep its code and data alive"
        );
    }
    Ok(())
}

fn carry(turn: u64, callback: &Callback) {
    let mut queue = QUEUE.lock();
    while queue.turn == turn {
        match queue.next() {
            Some((level, text)) => {
                drop(queue);
                callback(level, &text);
                queue = QUEUE.lock();
            }
            None => queue = NEWS.wait(queue),
        }
    }
}
