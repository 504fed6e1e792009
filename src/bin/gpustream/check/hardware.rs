//! `Hardware`: the card and the device that the trials run on.

use std::sync::Arc;

use gpustream::internal::teledyne::{Card, PreparedCard};
use gpustream::internal::{Result, Settings, Source, SourceContext};

/// An open card, and a device that it may be able to stream to.
pub struct Hardware {
    pub card: Arc<Card>,
    /// The device, with all else that a source is opened with.
    pub context: SourceContext,
}

impl Hardware {
    /// Configures the card as `settings` say, and joins it to the device. The card stays unarmed.
    pub fn open_source(&self, settings: &Settings) -> Result<Box<dyn Source>> {
        let mut settings = settings.clone();
        PreparedCard::configure(self.card.clone(), &mut settings)?.open(&settings, &self.context)
    }
}
