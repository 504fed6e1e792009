//! The route to an NVIDIA GPU. gdrcopy gives the bus addresses, and the card's driver waits for the markers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::gdrcopy::{BarPin, Gdrcopy};
use super::route::{DriverWait, MarkerDriver, Route};
use super::targets::{BusAddresses, GpuMaker, Targets};
use crate::device::Usage;
use crate::error::Result;
use crate::os::Wakeup;
use crate::protocol::{Geometry, Marker};
use crate::source::context::SourceContext;
use crate::source::interface::Notification;
use crate::source::slots::Slots;

/// The longest pause after a wait that returned too early.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(1);

/// NVIDIA GPUDirect. One pair of slots serves every epoch.
pub struct GpuDirect {
    /// Declared before `slots`, so that the memory is unpinned before it is freed.
    _pins: Vec<BarPin>,
    slots: Arc<Slots>,
    targets: Targets,
    wakeup: Arc<Wakeup>,
    /// The shortest timeout that the driver is given.
    least_wait: Duration,
}

impl GpuDirect {
    /// Allocates and pins the slots.
    pub fn new(
        gdrcopy: Gdrcopy,
        geometry: Geometry,
        least_wait: Duration,
        context: &SourceContext,
    ) -> Result<GpuDirect> {
        let device = &context.device;
        let gdrcopy = Arc::new(gdrcopy);
        let slots = Arc::new(Slots::new(device, geometry, Usage::Peer)?);

        let mut pins = Vec::new();
        for memory in slots.allocations() {
            pins.push(BarPin::new(&gdrcopy, device, memory)?);
        }
        let bus = BusAddresses::new(std::array::from_fn(|index| pins[index].bus_address()));
        Ok(GpuDirect {
            _pins: pins,
            targets: Targets::new(&slots, bus, GpuMaker::Nvidia),
            slots,
            wakeup: context.wakeup.clone(),
            least_wait,
        })
    }
}

impl Route for GpuDirect {
    fn slots_for_epoch(&mut self) -> Result<(Arc<Slots>, Targets)> {
        Ok((self.slots.clone(), self.targets))
    }

    /// A failed wait looks like a timeout, so it is no error here. A card that has failed shows in the overflow check.
    fn wait(
        &mut self,
        driver: &dyn MarkerDriver,
        expected: Marker,
        timeout: Duration,
    ) -> Result<Notification> {
        let began = Instant::now();
        match driver.wait_for_marker(expected, timeout.max(self.least_wait)) {
            DriverWait::Reported(marker) if marker != expected.previous() => {
                Ok(Notification::Marker(marker))
            }
            DriverWait::TimedOutOrFailed if began.elapsed() < timeout / 2 => {
                // A call that fails at once must not make the acquisition thread spin.
                self.wakeup.wait(timeout.min(PAUSE_AFTER_FAILURE));
                Ok(Notification::Nothing)
            }
            _ => Ok(Notification::Nothing),
        }
    }
}
