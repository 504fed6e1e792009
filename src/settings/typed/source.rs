//! The choice of a source, and the settings of the simulator, the external source and the card emulator.

use crate::error::{Result, bail};
use crate::protocol::{Geometry, Marker};
use crate::settings::store::Settings;
use crate::settings::table::Key;

/// What fills the buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
    /// The simulator.
    Sim,
    /// A file that is replayed.
    File,
    /// The application, which pushes its own samples.
    External,
    /// A Teledyne ADQ7.
    Adq7,
    /// A card of Teledyne's ADQ3 series.
    Adq3,
}

impl SourceKind {
    /// Reads the key `source`.
    pub fn new(settings: &Settings) -> SourceKind {
        match &*settings.text(Key::Source) {
            "file" => SourceKind::File,
            "external" => SourceKind::External,
            "adq7" => SourceKind::Adq7,
            "adq3" => SourceKind::Adq3,
            _ => SourceKind::Sim,
        }
    }

    /// Whether the source is a real card.
    pub fn is_card(self) -> bool {
        matches!(self, SourceKind::Adq7 | SourceKind::Adq3)
    }

    /// Fills in `source`, `rate` and `adq_route` where they were not given, and refuses keys that contradict each other.
    pub fn resolve(settings: &mut Settings) -> Result<SourceKind> {
        let implied = if settings.card.is_some() {
            "adq7"
        } else if settings.given(Key::File).is_some() {
            "file"
        } else {
            "sim"
        };
        settings.supply(Key::Source, implied)?;

        let kind = SourceKind::new(settings);
        if settings.card.is_some() && !kind.is_card() {
            let source = settings.text(Key::Source);
            bail!(
                Value,
                "source={source} contradicts the card that was adopted; leave source out"
            );
        }
        if settings.int(Key::SimDropTriggerEvery) > 0 && !settings.on(Key::ValidFlags) {
            bail!(
                Value,
                "sim_drop_trigger_every spoils lines that valid_flags=0 would call valid; leave one out"
            );
        }

        let default_rate = match kind {
            SourceKind::Sim => "200e6",
            SourceKind::Adq7 | SourceKind::Adq3 => "max",
            SourceKind::File | SourceKind::External => "0",
        };
        settings.supply(Key::Rate, default_rate)?;
        match kind {
            SourceKind::Adq7 => settings.supply(Key::AdqRoute, "peer")?,
            SourceKind::Adq3 => settings.supply(Key::AdqRoute, "auto")?,
            SourceKind::Sim | SourceKind::File | SourceKind::External => {}
        }
        Ok(kind)
    }
}

/// How fast the card emulator writes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SourceRate {
    /// As fast as the readers take the buffers.
    WaitForReaders,
    /// As fast as the link to the device allows.
    Max,
    /// At a steady rate.
    BytesPerSecond(f64),
}

impl SourceRate {
    fn new(settings: &Settings) -> SourceRate {
        match settings.real(Key::Rate) {
            0.0 => SourceRate::WaitForReaders,
            f64::INFINITY => SourceRate::Max,
            rate => SourceRate::BytesPerSecond(rate),
        }
    }
}

/// The faults of a real card that the emulator is asked to reproduce.
#[derive(Clone, Copy, Debug)]
pub struct FaultSettings {
    /// The marker of a run's first buffer.
    pub first_marker: Marker,
    /// Every Nth buffer overflows.
    pub overflow_every: Option<u64>,
    /// Every Nth A-scan trigger is missed, which spoils its line.
    pub drop_trigger_every: Option<u64>,
}

impl FaultSettings {
    fn new(settings: &Settings) -> FaultSettings {
        let interval = |key: Key| match settings.int(key).unsigned_abs() {
            0 => None,
            every => Some(every),
        };
        FaultSettings {
            first_marker: Marker(settings.int(Key::SimFirstMarker) as u32),
            overflow_every: interval(Key::SimOverflowEvery),
            drop_trigger_every: interval(Key::SimDropTriggerEvery),
        }
    }

    /// The settings of a card that has no faults.
    pub fn none() -> FaultSettings {
        FaultSettings::new(&Settings::default())
    }
}

/// The settings of the card emulator.
#[derive(Clone, Copy, Debug)]
pub struct EmulatorSettings {
    /// The shape of a buffer.
    pub geometry: Geometry,
    /// How fast the emulator writes.
    pub rate: SourceRate,
    /// Whether the emulator flags invalid lines.
    pub valid_flags: bool,
    /// The faults to reproduce.
    pub faults: FaultSettings,
}

impl EmulatorSettings {
    /// Reads the keys of the card emulator.
    pub fn new(settings: &Settings) -> Result<EmulatorSettings> {
        Ok(EmulatorSettings {
            geometry: settings.geometry()?,
            rate: SourceRate::new(settings),
            valid_flags: settings.on(Key::ValidFlags),
            faults: FaultSettings::new(settings),
        })
    }
}

/// What the simulator plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SimSignal {
    /// A ramp, whose every sample can be predicted.
    Ramp,
    /// The OCT fringes of a layered sample.
    Fringes,
    /// Swept-source OCT with a clock channel, of one cross-section with a flowing vessel.
    Sweeps,
    /// Swept-source OCT with a clock channel, of a volume that is scanned in both directions.
    Volume,
    /// A detector's pulses.
    Pulses,
    /// The echoes of a chirp from static and moving targets, as I and Q.
    Echoes,
    /// Tones over noise.
    Tones,
}

/// The settings of the simulator.
#[derive(Clone, Copy, Debug)]
pub struct SimSettings {
    /// The shape of a buffer.
    pub geometry: Geometry,
    /// What the simulator plays.
    pub signal: SimSignal,
}

impl SimSettings {
    /// Reads the keys of the simulator.
    pub fn new(settings: &Settings) -> Result<SimSettings> {
        Ok(SimSettings {
            geometry: settings.geometry()?,
            signal: match &*settings.text(Key::SimSignal) {
                "ramp" => SimSignal::Ramp,
                "sweeps" => SimSignal::Sweeps,
                "volume" => SimSignal::Volume,
                "pulses" => SimSignal::Pulses,
                "echoes" => SimSignal::Echoes,
                "tones" => SimSignal::Tones,
                _ => SimSignal::Fringes,
            },
        })
    }
}

/// How the samples that the application pushes are encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExternalFormat {
    /// As int16.
    TwosComplement,
    /// As uint16, in which 32768 stands for 0.
    OffsetBinary,
}

/// The settings of the external source.
#[derive(Clone, Copy, Debug)]
pub struct ExternalSettings {
    /// The encoding of the pushed samples.
    pub format: ExternalFormat,
    /// The number of pinned host buffers between the application and the device.
    pub buffers: usize,
}

impl ExternalSettings {
    /// Reads the keys of the external source.
    pub fn new(settings: &Settings) -> ExternalSettings {
        ExternalSettings {
            format: match &*settings.text(Key::ExternalFormat) {
                "u16" => ExternalFormat::OffsetBinary,
                _ => ExternalFormat::TwosComplement,
            },
            buffers: settings.count(Key::ExternalBuffers),
        }
    }
}
