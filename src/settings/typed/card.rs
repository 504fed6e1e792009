//! The settings that the sources `adq7` and `adq3` have in common.

use std::time::Duration;

use super::source::SourceKind;
use crate::error::Result;
use crate::settings::adopted::CardAddress;
use crate::settings::store::Settings;
use crate::settings::table::Key;
use crate::settings::value::Value;

/// A series of cards that the SDK drives by the same calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CardFamily {
    /// The ADQ7.
    Adq7,
    /// The ADQ30, ADQ32, ADQ33, ADQ35 and ADQ36.
    Adq3,
}

impl CardFamily {
    /// The value of the key `source` for this family. The names of the family's own keys begin with it.
    pub fn source_name(self) -> &'static str {
        match self {
            CardFamily::Adq7 => "adq7",
            CardFamily::Adq3 => "adq3",
        }
    }

    /// Sets the key `source` to this family, unless that key has been given.
    pub fn supply_as_source(self, settings: &mut Settings) -> Result<()> {
        settings.supply(Key::Source, self.source_name())
    }
}

/// How a card's records reach the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CardRoute {
    /// The card writes to the GPU's memory.
    Peer,
    /// The card writes to host memory, from which the records are uploaded.
    Host,
    /// The route is yet to be chosen.
    Auto,
}

impl CardRoute {
    /// Reads the key `adq_route`. It gives `None` if the source is no card.
    pub fn of_stream(settings: &Settings) -> Option<CardRoute> {
        if !SourceKind::new(settings).is_card() {
            return None;
        }
        Some(match &*settings.text(Key::AdqRoute) {
            "host" => CardRoute::Host,
            "auto" => CardRoute::Auto,
            _ => CardRoute::Peer,
        })
    }

    /// A copy of `settings` that has this route.
    pub fn applied_to(self, settings: &Settings) -> Result<Settings> {
        let name = match self {
            CardRoute::Peer => "peer",
            CardRoute::Host => "host",
            CardRoute::Auto => "auto",
        };
        let mut changed = settings.clone();
        changed.set_key(Key::AdqRoute, name)?;
        Ok(changed)
    }
}

/// Whether the source is a card that holds each buffer until it is given back. Its route must have been chosen.
pub fn card_holds_buffers(settings: &Settings) -> bool {
    SourceKind::new(settings) == SourceKind::Adq3
        || CardRoute::of_stream(settings) == Some(CardRoute::Host)
}

/// Which card a stream uses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CardChoice {
    /// The card that the application has opened.
    Adopted(CardAddress),
    /// The card with this serial number.
    Serial(String),
    /// The card at this position in the SDK's list, from 1.
    Position(usize),
}

/// How a card is found.
#[derive(Clone, Debug)]
pub struct CardSettings {
    /// The family that the card must be of.
    pub family: CardFamily,
    /// The path of the vendor's SDK. If it is empty, the system finds the library.
    pub library: String,
    /// The path of the vendor's gdrcopy. If it is empty, the system finds the library.
    pub gdrcopy: String,
    /// Which card to use.
    pub card: CardChoice,
    /// The folder of the SDK's trace, if the user has chosen one.
    pub trace_folder: Option<String>,
    /// How long the SDK may fail to answer.
    pub watchdog: Duration,
}

impl CardSettings {
    /// Reads the keys of the family that `source` names. If that is no card, it reads the ADQ7's.
    pub fn new(settings: &Settings) -> CardSettings {
        match SourceKind::new(settings) {
            SourceKind::Adq3 => CardSettings::of_family(CardFamily::Adq3, settings),
            _ => CardSettings::of_family(CardFamily::Adq7, settings),
        }
    }

    /// Reads the keys for a card whose family is not known yet: those of the ADQ3 if they name the SDK's file.
    pub fn of_unknown_family(settings: &Settings) -> CardSettings {
        match settings.given(Key::Adq3Library) {
            Some(_) => CardSettings::of_family(CardFamily::Adq3, settings),
            None => CardSettings::of_family(CardFamily::Adq7, settings),
        }
    }

    /// Reads the keys of this `family`.
    pub fn of_family(family: CardFamily, settings: &Settings) -> CardSettings {
        let key_of = |for_adq7: Key, for_adq3: Key| match family {
            CardFamily::Adq7 => for_adq7,
            CardFamily::Adq3 => for_adq3,
        };
        let serial = settings.text(key_of(Key::Adq7Serial, Key::Adq3Serial));
        let position = settings.count(key_of(Key::Adq7Card, Key::Adq3Card));
        CardSettings {
            family,
            library: settings.text(key_of(Key::Adq7Library, Key::Adq3Library)),
            gdrcopy: settings.text(key_of(Key::Adq7Gdrcopy, Key::Adq3Gdrcopy)),
            card: match settings.card {
                Some(address) => CardChoice::Adopted(address),
                None if serial.is_empty() => CardChoice::Position(position),
                None => CardChoice::Serial(serial),
            },
            trace_folder: settings.given(Key::AdqTraceFolder).map(ToString::to_string),
            watchdog: settings.millis(Key::WatchdogMs),
        }
    }
}

/// Whether a card has been adopted, and the key `source` does not say what it is.
pub fn adopted_card_is_unnamed(settings: &Settings) -> bool {
    settings.card.is_some() && settings.given(Key::Source).is_none()
}

/// The settings of a card that holds each buffer until it is given back.
#[derive(Clone, Copy, Debug)]
pub struct HoldingSettings {
    /// How long the card keeps its buffers for readers that have no room.
    pub hold_for_readers: Duration,
    /// The most bytes in a transfer buffer. `None` leaves that to the route.
    pub transfer_bytes: Option<usize>,
    /// The number of the first record after a start. `None` means that it has to be learnt.
    pub first_record: Option<u32>,
    /// Whether the application reads the slots, since the stream has no ring.
    pub is_direct: bool,
}

impl HoldingSettings {
    /// Reads the keys.
    pub fn new(settings: &Settings) -> HoldingSettings {
        let transfer_bytes = settings.count(Key::AdqTransferBytes);
        HoldingSettings {
            hold_for_readers: settings.millis(Key::AdqHoldMs),
            transfer_bytes: (transfer_bytes > 0).then_some(transfer_bytes),
            first_record: u32::try_from(settings.int(Key::AdqFirstRecord)).ok(),
            is_direct: settings.count(Key::RingBuffers) == 0,
        }
    }
}

/// What a card says of its signal. `None` is what it does not say, or what differs between its channels.
#[derive(Clone, Copy, Debug, Default)]
pub struct CardSignal {
    /// The samples a second in each channel.
    pub sample_rate: Option<f64>,
    /// The volts for each code.
    pub volts_per_code: Option<f64>,
    /// The volts at code 0.
    pub volts_offset: Option<f64>,
    /// The seconds from a trigger to its record's first sample.
    pub trigger_delay: Option<f64>,
}

impl CardSignal {
    /// Gives the keys of the same names these values, unless the user has given them others.
    pub fn supply_to(self, settings: &mut Settings) -> Result<()> {
        let values = [
            (Key::SampleRate, self.sample_rate),
            (Key::VoltsPerCode, self.volts_per_code),
            (Key::VoltsOffset, self.volts_offset),
            (Key::TriggerDelay, self.trigger_delay),
        ];
        for (key, value) in values {
            if let Some(value) = value.filter(|value| value.is_normal())
                && settings.given(key).is_none()
            {
                settings.set_key(key, Value::Real(value))?;
                settings.supplied_by_card.push(key);
            }
        }
        Ok(())
    }
}

/// The value of a key that takes 32-bit numbers, if it has been given.
pub(super) fn given_number(settings: &Settings, key: Key) -> Option<u32> {
    settings.given(key).map(|_| settings.int(key) as u32)
}

/// What starts a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// A call of the SDK.
    Software,
    /// The TRIG connector.
    Trig,
    /// The level of the signal.
    Level,
    /// The card's own timer.
    Internal,
    /// The SYNC connector.
    Sync,
}

impl Trigger {
    pub(super) fn new(settings: &Settings, key: Key) -> Option<Trigger> {
        match &*settings.text(key) {
            "software" => Some(Trigger::Software),
            "trig" => Some(Trigger::Trig),
            "level" => Some(Trigger::Level),
            "internal" => Some(Trigger::Internal),
            "sync" => Some(Trigger::Sync),
            _ => None,
        }
    }
}

/// The edge on which a trigger fires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// From high to low.
    Falling,
    /// From low to high.
    Rising,
}

impl Edge {
    pub(super) fn new(settings: &Settings, key: Key) -> Option<Edge> {
        match &*settings.text(key) {
            "falling" => Some(Edge::Falling),
            "rising" => Some(Edge::Rising),
            _ => None,
        }
    }
}

/// A counter that the card sends in place of the signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestPattern {
    /// The card sends the signal.
    Off,
    /// The counter counts up.
    Up,
    /// The counter counts down.
    Down,
    /// The counter counts up and down in turn.
    UpDown,
}

impl TestPattern {
    pub(super) fn new(settings: &Settings, key: Key) -> Option<TestPattern> {
        match &*settings.text(key) {
            "off" => Some(TestPattern::Off),
            "up" => Some(TestPattern::Up),
            "down" => Some(TestPattern::Down),
            "up_down" => Some(TestPattern::UpDown),
            _ => None,
        }
    }
}
