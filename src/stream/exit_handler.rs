//! What happens when the process exits with streams open: their cards are stopped, and their recordings finished.
//!
//! A card must not write to memory that the driver is about to take back. Nothing is freed, since the host's other
//! threads may still be using their buffers.

use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::error::contain;
use crate::os::{Deadline, Mutex, PerProcess, at_exit, in_default_float_mode};

/// How long the exit waits for cards to stop, where no recording depends on that.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

/// What the exit handler needs of a stream.
pub trait StopsAtExit: Send + Sync {
    /// Asks the stream to stop, and does not wait.
    fn begin_exit(&self);
    /// Waits for the stream to stop, and finishes its recording.
    fn finish_exit(&self, deadline: Deadline);
}

#[derive(Default)]
struct Registry {
    streams: Vec<Weak<dyn StopsAtExit>>,
    /// The drivers after whose start the handler has been registered.
    drivers: Vec<String>,
}

static REGISTRY: PerProcess<Mutex<Registry>> = PerProcess::new();

/// Has `stream` stopped at exit. Exit handlers run in reverse order, so ours is registered anew after each `driver` has
/// started, and runs before that driver's own.
pub fn register(stream: Weak<dyn StopsAtExit>, driver: String) {
    let mut registry = REGISTRY.lock();
    if !registry.drivers.contains(&driver) {
        registry.drivers.push(driver);
        at_exit(stop_all_streams);
    }
    registry.streams.retain(|stream| stream.strong_count() > 0);
    registry.streams.push(stream);
}

extern "C" fn stop_all_streams() {
    let stop_all = || {
        // The host may exit from a signal handler that interrupted `register`.
        let Some(registry) = REGISTRY.try_lock_within(EXIT_TIMEOUT) else {
            return Ok(());
        };
        let streams: Vec<Arc<dyn StopsAtExit>> =
            registry.streams.iter().filter_map(Weak::upgrade).collect();
        drop(registry);
        for stream in &streams {
            stream.begin_exit();
        }
        let deadline = Deadline::after(EXIT_TIMEOUT);
        for stream in &streams {
            stream.finish_exit(deadline);
        }
        Ok(())
    };
    let _ = in_default_float_mode(|| contain(stop_all));
}
