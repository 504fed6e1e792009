//! Opens a card in two steps. First it is found and configured, and then, with a device, it is joined to a route.

use std::sync::Arc;

use super::card::Card;
use super::sdk::Sdk;
use super::{adq3, adq7};
use crate::device::{Device, MemoryKind};
use crate::error::{Result, bail};
use crate::protocol::CodeRange;
use crate::settings::{
    Adq7Settings, CardFamily, CardRoute, CardSettings, HoldingSettings, Settings,
};
use crate::source::context::SourceContext;
use crate::source::held::{self, RecordFeed};
use crate::source::interface::Source;
use crate::source::peer::{check_device, naming_host_route};

/// The codes that the cards of a `family` can give.
pub fn code_range(family: CardFamily) -> CodeRange {
    // The samples have 14 or 12 bits, at the top of each word.
    let highest = match family {
        CardFamily::Adq7 => 32764,
        CardFamily::Adq3 => 32752,
    };
    CodeRange {
        highest,
        ..CodeRange::INT16
    }
}

/// Refuses a device that the cards of a `family` cannot write to.
pub fn check_peer_device(family: CardFamily, device: &Device) -> Result<()> {
    let info = device.info();
    if family == CardFamily::Adq3 && info.kind == MemoryKind::OpenCl {
        bail!(
            NoDevice,
            "with adq_route=peer the ADQ3 series needs an NVIDIA GPU, and the device is {}; use device=cuda, or set \
             adq_route=host",
            info.name
        );
    }
    check_device(device)
}

/// A card that is open and configured.
#[derive(Clone)]
pub enum PreparedCard {
    /// An ADQ7.
    Adq7(Arc<Card>),
    /// A card of the ADQ3 series.
    Adq3(adq3::ConfiguredCard),
}

impl PreparedCard {
    /// Loads the SDK, adopts or opens the card, and configures it. It fills in the settings that the card knows.
    pub fn new(settings: &mut Settings) -> Result<PreparedCard> {
        let card_settings = CardSettings::new(settings);
        let family = card_settings.family;
        if family == CardFamily::Adq7 {
            adq7::check_channels(settings)?;
        }
        let sdk = Sdk::load(&card_settings)?;
        if family == CardFamily::Adq7 {
            if CardRoute::of_stream(settings) == Some(CardRoute::Peer) {
                adq7::check_peer_functions(&sdk)?;
            }
            adq7::check_settings(settings)?;
        }
        PreparedCard::configure(Card::open(sdk, &card_settings)?, settings)
    }

    /// Configures a `card` that is open, and fills in the settings that it knows.
    pub fn configure(card: Arc<Card>, settings: &mut Settings) -> Result<PreparedCard> {
        if CardSettings::new(settings).family == CardFamily::Adq3 {
            return adq3::configure(card, settings).map(PreparedCard::Adq3);
        }
        adq7::configure(&card, settings)?;
        adq7::signal(&card, settings)?.supply_to(settings)?;
        Ok(PreparedCard::Adq7(card))
    }

    /// The card.
    pub fn card(&self) -> &Arc<Card> {
        match self {
            PreparedCard::Adq7(card) => card,
            PreparedCard::Adq3(configured) => configured.card(),
        }
    }

    /// Refuses a card that would turn out unfit for `peer` only after it had been given the GPU's addresses.
    /// Such a card could not safely go on to the route through the host.
    pub fn check_before_peer(&self, settings: &Settings) -> Result<()> {
        match self {
            PreparedCard::Adq7(card) => adq7::check_adopted_stream(card, settings.geometry()?),
            PreparedCard::Adq3(_) => Ok(()),
        }
    }

    /// Joins the card to the context's device, by the route that `settings` have chosen. The card stays unarmed.
    pub fn open(&self, settings: &Settings, context: &SourceContext) -> Result<Box<dyn Source>> {
        let source = match CardRoute::of_stream(settings) {
            Some(CardRoute::Host) => self.open_holding(settings, context)?,
            _ => self
                .open_peer(settings, context)
                .map_err(naming_host_route)?,
        };
        self.card().attach(&context.heartbeat);
        Ok(source)
    }

    fn open_peer(&self, settings: &Settings, context: &SourceContext) -> Result<Box<dyn Source>> {
        check_peer_device(CardSettings::new(settings).family, &context.device)?;
        match self {
            PreparedCard::Adq7(card) => adq7::open_peer(card.clone(), settings, context),
            PreparedCard::Adq3(_) => self.open_holding(settings, context),
        }
    }

    fn open_holding(
        &self,
        settings: &Settings,
        context: &SourceContext,
    ) -> Result<Box<dyn Source>> {
        let geometry = settings.geometry()?;
        held::check_geometry(geometry)?;
        let feed: Box<dyn RecordFeed> = match self {
            PreparedCard::Adq7(card) if Adq7Settings::new(settings).host_headers => {
                Box::new(adq7::HeaderFeed::new(card.clone(), settings, context)?)
            }
            PreparedCard::Adq7(card) => {
                Box::new(adq7::PageFeed::new(card.clone(), settings, context)?)
            }
            PreparedCard::Adq3(card) => adq3::open_feed(card, settings, context)?,
        };
        held::open(feed, geometry, HoldingSettings::new(settings), context)
    }
}
