//! The engine's thread, from its first step to freeing the stream's memory, and what happens at exit.

use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use parking_lot::Mutex;

use super::Hub;
use super::hub::Phase;
use super::machine::{Engine, Pause};
use super::stream::Rig;
use crate::error::{Error, Kind, Result, contain};
use crate::os::{Deadline, Worker, at_exit, nap, poll_until, tune_this_thread};
use crate::settings::{Key, Settings};

/// How long the process's exit waits for its cards to stop.
const EXIT_BOUND: Duration = Duration::from_secs(2);

/// Every stream, with the process that opened it: a forked child has none of its threads.
static STREAMS: Mutex<Vec<(u32, Weak<Hub>)>> = Mutex::new(Vec::new());

/// A card must not write to memory that the driver is about to take back, nor an engine call a driver that has gone.
extern "C" fn stop_all() {
    let _ = contain(|| {
        let streams = STREAMS.try_lock_for(EXIT_BOUND / 10).map(|streams| streams.clone()).unwrap_or_default();
        let hubs: Vec<_> =
            streams.iter().filter(|own| own.0 == std::process::id()).filter_map(|own| own.1.upgrade()).collect();
        hubs.iter().for_each(|hub| hub.request_stop());
        let deadline = Deadline::after(EXIT_BOUND);
        for hub in hubs {
            hub.wait(deadline, |state| (state.phase != Phase::Stopping).then_some(()));
        }
        Ok(())
    });
}

/// Exit handlers run in reverse, so ours is registered anew after each driver that registers its own has started.
fn watch_exit(hub: &Arc<Hub>, driver: String) {
    static DRIVERS: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let mut drivers = DRIVERS.lock();
    if !drivers.contains(&driver) {
        drivers.push(driver);
        at_exit(stop_all);
    }
    let mut streams = STREAMS.lock();
    streams.retain(|stream| stream.1.strong_count() > 0);
    streams.push((std::process::id(), Arc::downgrade(hub)));
}

/// Starts the thread, and says whether it got the priority and core that were asked for.
pub fn spawn(engine: Engine, rig: Arc<Rig>, settings: &Settings) -> Result<(Worker, Result<()>)> {
    let (priority, core) =
        (settings.int(Key::EnginePriority) as i32, usize::try_from(settings.int(Key::EngineCore)).ok());
    let (hub, (tuned, outcome)) = (engine.hub.clone(), mpsc::channel());
    watch_exit(&hub, format!("{} {}", settings.text(Key::Source), settings.text(Key::Device)));
    let worker = Worker::spawn("gpustream", move || {
        let _ = tuned.send(tune_this_thread(priority, core));
        let hub = engine.hub.clone();
        let fault = contain(|| serve(engine, rig)).err();
        hub.announce(|state| {
            (state.dead, state.fault) = (true, fault);
            state.phase = Phase::Ended;
        });
    })?;
    Ok((worker, outcome.recv_timeout(hub.bound).unwrap_or_else(|_| Err(hub.hung()))))
}

/// Steps the engine until the stream closes, then frees everything. A driver that hangs then holds up nobody else.
fn serve(mut engine: Engine, rig: Arc<Rig>) -> Result<()> {
    let (hub, device) = (engine.hub.clone(), engine.pool.device.clone());
    while engine.running() || !hub.lock().closed {
        match engine.step() {
            Pause::None => {}
            Pause::Device(waited) => nap(waited),
            Pause::Bell(timeout) => hub.bell.wait(timeout),
        }
    }
    let alive = |done: bool| {
        hub.beat();
        Ok::<bool, Error>(done)
    };
    // Calls that were under way at the close end within their own bounds.
    poll_until(device.bound, || alive(Arc::strong_count(&rig) == 1))?;
    let events = hub.lock().ledger.take_events();
    // An event whose work has failed is over too.
    let over = || alive(device.abandoned().is_some() || events.iter().all(|event| event.finished() != Ok(false)));
    if !poll_until(device.bound, over)? {
        device.abandon(Kind::Hung, "an event of the application's has not finished");
    }
    drop((events, engine));
    hub.beat();
    drop(rig);
    device.abandoned().cloned().map_or(Ok(()), Err)
}
