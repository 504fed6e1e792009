//! What every route from a card to a GPU offers, and what it needs of the card's driver.

use std::sync::Arc;
use std::time::Duration;

use super::targets::Targets;
use crate::error::Result;
use crate::protocol::Marker;
use crate::source::interface::Notification;
use crate::source::slots::Slots;

/// How a wait in the card's driver ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DriverWait {
    /// The driver reported this marker, which may be an old one.
    Reported(Marker),
    /// The wait timed out or failed. The driver does not say which.
    TimedOutOrFailed,
    /// The driver could not be called, as the application has locked the card.
    Unavailable,
}

/// A card's driver, which can wait for the card's markers.
pub trait MarkerDriver {
    /// Blocks until the card has written the marker `expected`, or until the timeout.
    fn wait_for_marker(&self, expected: Marker, timeout: Duration) -> DriverWait;
}

/// The way from a card to the GPUs of one maker.
pub trait Route: Send {
    /// The slots of the next epoch, and their bus addresses.
    fn slots_for_epoch(&mut self) -> Result<(Arc<Slots>, Targets)>;

    /// Called when the slots have been preset and the card is about to write to them.
    fn before_start(&mut self) -> Result<()> {
        Ok(())
    }

    /// Waits for a marker. It may return before the timeout.
    fn wait(
        &mut self,
        driver: &dyn MarkerDriver,
        expected: Marker,
        timeout: Duration,
    ) -> Result<Notification>;
}
