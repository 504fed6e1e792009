//! Opens a stream's device and source, and chooses the route of a card whose `adq_route` is `auto`.

use std::sync::Arc;

use super::engine_mode::open_device_for_mode;
use crate::device::Device;
use crate::error::{Kind, Result};
use crate::log::log;
use crate::settings::{CardRoute, Settings};
use crate::source::teledyne::{Iommu, PreparedCard};
use crate::source::{Diagnostics, Ports, Prepared, Source, SourceContext};

/// A source that is ready to be started, with what it was opened with.
pub struct OpenSource {
    /// The settings, in which a card's route has been chosen.
    pub settings: Settings,
    pub context: SourceContext,
    pub source: Box<dyn Source>,
    pub ports: Ports,
}

/// Opens a source on a device.
pub struct SourceOpener<'a> {
    /// Takes the source's warnings.
    pub diagnostics: &'a Arc<Diagnostics>,
    /// Refuses a device that lacks the memory for the stream.
    pub check_room: &'a dyn Fn(&Device) -> Result<()>,
}

impl SourceOpener<'_> {
    /// Opens the device that `settings` ask for, and the `source` on it.
    pub fn open(&self, source: Prepared, settings: Settings) -> Result<OpenSource> {
        match (&source, CardRoute::of_stream(&settings)) {
            (Prepared::Card(card), Some(CardRoute::Auto)) => self.open_best_route(card, &settings),
            _ => self.open_as_set(source, settings),
        }
    }

    fn open_best_route(&self, card: &PreparedCard, settings: &Settings) -> Result<OpenSource> {
        let open_by = |route: CardRoute| {
            self.open_as_set(Prepared::Card(card.clone()), route.applied_to(settings)?)
        };
        let open_peer = || {
            Iommu::detect(Iommu::SYSFS).refuse_translating()?;
            card.check_before_peer(settings)?;
            open_by(CardRoute::Peer)
        };
        match open_peer() {
            Err(cause) if !matches!(cause.kind, Kind::Hung | Kind::Internal) => {
                log!(
                    Info,
                    "adq_route=auto took host, since peer is not possible: {cause}"
                );
                open_by(CardRoute::Host)
            }
            opened => opened,
        }
    }

    fn open_as_set(&self, source: Prepared, settings: Settings) -> Result<OpenSource> {
        let device = open_device_for_mode(&settings)?;
        (self.check_room)(&device)?;
        let context = SourceContext {
            device,
            wakeup: Arc::default(),
            heartbeat: Arc::default(),
            diagnostics: self.diagnostics.clone(),
        };
        let (source, ports) = source.open(&settings, &context)?;
        Ok(OpenSource {
            settings,
            context,
            source,
            ports,
        })
    }
}
