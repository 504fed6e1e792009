//! Opening a source. First its settings are checked and completed, and then, with a device, its memory is allocated.

use std::sync::Arc;

use super::context::SourceContext;
use super::diagnostics::Diagnostics;
use super::emulator;
use super::external::{self, ExternalInput};
use super::file::{self, Playlist};
use super::interface::Source;
use super::sim::Sim;
use super::teledyne::{self, PreparedCard};
use crate::error::Result;
use crate::protocol::{CodeRange, KnownSamples};
use crate::settings::{
    CardSettings, EmulatorSettings, ExternalFormat, ExternalSettings, ReplaySettings, Settings,
    SimSettings, SourceKind, adopted_card_is_unnamed,
};

/// The parts of a source that the application calls directly, from its own threads.
#[derive(Default)]
pub struct Ports {
    /// Takes the application's samples, if the source is `external`.
    pub external_input: Option<Arc<ExternalInput>>,
    /// The card, if the source is one.
    pub card: Option<Arc<teledyne::Card>>,
}

/// A source whose settings are complete and sound. It needs no device, so its errors come before the device's.
pub enum Prepared {
    /// The simulator.
    Sim,
    /// The files to replay.
    File(Box<Playlist>),
    /// The application, which pushes its own samples.
    External,
    /// An open card.
    Card(PreparedCard),
}

impl Prepared {
    /// Checks the source's settings, and fills in those that follow from others or from a file.
    pub fn new(settings: &mut Settings, diagnostics: &Diagnostics) -> Result<Prepared> {
        if adopted_card_is_unnamed(settings)
            && let Some(family) =
                teledyne::family_of_adopted_card(&CardSettings::of_unknown_family(settings))?
        {
            family.supply_as_source(settings)?;
        }
        Ok(match SourceKind::resolve(settings)? {
            SourceKind::Sim => Prepared::Sim,
            SourceKind::File => Prepared::File(Box::new(Playlist::open(settings, diagnostics)?)),
            SourceKind::External => Prepared::External,
            SourceKind::Adq7 | SourceKind::Adq3 => Prepared::Card(PreparedCard::new(settings)?),
        })
    }

    /// How many buffers the source will give, if it ends by itself.
    pub fn length(&self, settings: &Settings) -> Option<u64> {
        match self {
            Prepared::File(playlist) if !ReplaySettings::is_looped(settings) => {
                Some(playlist.buffers())
            }
            _ => None,
        }
    }

    /// What is known of the samples before the source starts.
    pub fn known_samples(&self, settings: &Settings) -> KnownSamples {
        let range = match self {
            Prepared::File(playlist) => return playlist.known_samples(),
            Prepared::Sim => CodeRange::INT16,
            Prepared::External => {
                let unsigned =
                    ExternalSettings::new(settings).format == ExternalFormat::OffsetBinary;
                CodeRange::of_bits(16, unsigned)
            }
            Prepared::Card(_) => teledyne::code_range(CardSettings::new(settings).family),
        };
        KnownSamples { range, mean: None }
    }

    /// Allocates all that the source needs.
    pub fn open(
        self,
        settings: &Settings,
        context: &SourceContext,
    ) -> Result<(Box<dyn Source>, Ports)> {
        let mut ports = Ports::default();
        let source = match self {
            Prepared::Sim => {
                let sim = Sim::new(&SimSettings::new(settings)?, context)?;
                emulator::open(Box::new(sim), &EmulatorSettings::new(settings)?, context)?
            }
            Prepared::File(playlist) => {
                file::open(*playlist, &EmulatorSettings::new(settings)?, context)?
            }
            Prepared::External => {
                let external = ExternalSettings::new(settings);
                let (source, input) =
                    external::open(&external, &EmulatorSettings::new(settings)?, context)?;
                ports.external_input = Some(input);
                source
            }
            Prepared::Card(card) => {
                ports.card = Some(card.card().clone());
                card.open(settings, context)?
            }
        };
        Ok((source, ports))
    }
}
