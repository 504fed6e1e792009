//! The engine's thread, from its first step to freeing the stream's memory.

use std::sync::{Arc, mpsc};

use super::hub::Phase;
use super::machine::{Engine, Pause};
use super::stream::Rig;
use crate::error::{Error, Kind, Result, contain};
use crate::os::{Worker, back_off, poll_until, tune_this_thread};
use crate::settings::{Key, Settings};

/// Starts the thread, and says whether it got the priority and core that were asked for.
pub fn spawn(engine: Engine, rig: Arc<Rig>, settings: &Settings) -> Result<(Worker, Result<()>)> {
    let (priority, core) = (
        settings.int(Key::EnginePriority) as i32,
        usize::try_from(settings.int(Key::EngineCore)).ok(),
    );
    let (hub, (tuned, outcome)) = (engine.hub.clone(), mpsc::channel());

    let worker = Worker::spawn("gpustream", move || {
        let _ = tuned.send(tune_this_thread(priority, core));
        let hub = engine.hub.clone();
        let fault = contain(|| serve(engine, rig)).err();
        hub.announce(|state| {
            (state.dead, state.fault) = (true, fault);
            state.phase = Phase::Ended;
        });
    })?;
    let mut tuning = Err(hub.hung());
    poll_until::<Error>(hub.bound, || {
        Ok(outcome.try_recv().map(|told| tuning = told).is_ok())
    })?;
    Ok((worker, tuning))
}

/// Steps the engine until the stream closes, then frees everything. A driver that hangs then holds up nobody else.
fn serve(mut engine: Engine, rig: Arc<Rig>) -> Result<()> {
    let (hub, device) = (engine.hub.clone(), engine.pool.device.clone());
    while engine.running() || !hub.lock().closed {
        match engine.step() {
            Pause::None => {}
            Pause::Device(waited) => back_off(waited),
            Pause::Wakeup(timeout) => hub.wakeup.wait(timeout),
        }
    }
    let alive = |done: bool| {
        hub.beat();
        Ok::<bool, Error>(done)
    };
    // Calls that were under way at the close end within their own bounds.
    poll_until(device.timeout(), || {
        alive(Arc::strong_count(&rig) == 1 && Arc::strong_count(&rig.lanes) == 1)
    })?;
    let events = hub.lock().ledger.take_events();
    // An event whose work has failed is over too.
    let over = || {
        alive(
            device.abandoned().is_some()
                || events.iter().all(|event| event.finished() != Ok(false)),
        )
    };
    if !poll_until(device.timeout(), over)? {
        device.abandon(Kind::Hung, "an event of the application's has not finished");
    }
    drop((events, engine));
    hub.beat();
    drop(rig);
    device.abandoned().cloned().map_or(Ok(()), Err)
}
