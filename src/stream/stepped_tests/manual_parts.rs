//! A clock and a driver that do nothing until a test says so.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crate::os::Mutex;

use crate::error::Result;
use crate::os::Clock;
use crate::protocol::Marker;
use crate::source::emulator::EmulatedCard;
use crate::source::{Capabilities, Notification, Slots, Source, SourceMetadata};

#[derive(Default)]
pub struct HandClock(pub Mutex<Duration>);

impl Clock for HandClock {
    fn now(&self) -> Duration {
        *self.0.lock()
    }
}

/// The card emulator, and a driver whose notifications come when the test lets them.
pub struct Hardware {
    pub card: EmulatedCard,
    pub on_their_way: VecDeque<Marker>,
    pub arrived: Option<Marker>,
    pub last_written: Option<Marker>,
    /// The epochs that were set up, and the number in the simulator's samples of the next buffer.
    pub epochs: u64,
    pub number: u64,
    pub time: Duration,
}

pub struct HandSource(pub Arc<Mutex<Hardware>>, pub Capabilities);

impl Source for HandSource {
    fn capabilities(&self) -> Capabilities {
        self.1
    }
    fn rewind(&mut self) -> Result<()> {
        self.0.lock().card.rewind()
    }
    fn set_up(&mut self, sequence: u64) -> Result<(Arc<Slots>, Option<Marker>)> {
        let hardware = &mut *self.0.lock();
        // Samples differ between epochs too, and the last epoch's last notification is still to come.
        (hardware.number, hardware.epochs) =
            (sequence + 1000 * hardware.epochs, hardware.epochs + 1);
        (hardware.on_their_way, hardware.arrived) =
            (hardware.last_written.take().into_iter().collect(), None);
        let first = hardware.card.set_up(hardware.number);
        hardware.card.status().take_marker();
        Ok((hardware.card.slots().clone(), Some(first)))
    }
    fn start(&mut self) -> Result<()> {
        let hardware = &mut *self.0.lock();
        hardware.card.start(hardware.time);
        Ok(())
    }
    fn wait(&mut self, _: Marker, _: Duration) -> Result<Notification> {
        Ok(self
            .0
            .lock()
            .arrived
            .take()
            .map_or(Notification::Nothing, Notification::Marker))
    }
    fn overflowed(&mut self) -> Result<bool> {
        Ok(self.0.lock().card.status().overflowed())
    }
    fn stop(&mut self) -> Result<()> {
        self.0.lock().card.stop()
    }
    fn take_metadata(&mut self, marker: Marker) -> Option<SourceMetadata> {
        self.0.lock().card.status().metadata(marker)
    }
}
