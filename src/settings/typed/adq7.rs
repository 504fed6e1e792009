//! The settings of the source `adq7`.

use std::time::Duration;

use super::card::{Edge, TestPattern, Trigger, given_number};
use crate::error::{Result, bail};
use crate::protocol::Marker;
use crate::settings::store::Settings;
use crate::settings::table::Key;

/// What the card is assumed to do with the valid flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adq7Flags {
    /// There are no flags, as no B-scan trigger is connected.
    Off,
    /// The card writes 0 for an invalid line.
    MarksInvalid,
    /// The card writes 1 for a valid line.
    MarksValid,
    /// Nothing is assumed.
    Unknown,
}

/// Where the card writes its markers on an AMD GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DirectGmaMarkers {
    /// To DirectGMA's own addresses, which can be waited for but not read.
    Signals,
    /// To words that can be read.
    Words,
}

/// The settings of the way from a card to the GPU.
#[derive(Clone, Debug)]
pub struct PeerSettings {
    /// The path of the vendor's gdrcopy. If it is empty, the system finds the library.
    pub gdrcopy: String,
    /// Where the markers go on an AMD GPU.
    pub direct_gma_markers: DirectGmaMarkers,
    /// The shortest timeout that the SDK's marker wait is given.
    pub least_wait: Duration,
}

/// What is assumed of an ADQ7.
#[derive(Clone, Debug)]
pub struct Adq7Settings {
    /// The number of channels to stream.
    pub channels: usize,
    /// Samples in a record, for each channel.
    pub record_len: usize,
    /// What `record_len` must be a multiple of.
    pub record_multiple: usize,
    /// What the card does with the valid flags.
    pub flags: Adq7Flags,
    /// The card's first marker after a set-up. `None` means that it has to be learnt.
    pub first_marker: Option<Marker>,
    /// Whether the marker words are trusted.
    pub verify: bool,
    /// How long the card may go on writing after a stop.
    pub quiet: Duration,
    /// Whether the records have headers on the route through the host.
    pub host_headers: bool,
    /// On the route through the host, a transfer buffer is flushed when none has come for this long.
    pub flush_after: Option<Duration>,
    /// The way to the GPU.
    pub peer: PeerSettings,
}

impl Adq7Settings {
    /// Reads the keys of the ADQ7, apart from those of [`Adq7Controls`].
    pub fn new(settings: &Settings) -> Adq7Settings {
        let flush_after = settings.millis(Key::Adq7FlushMs);
        let first_marker = u32::try_from(settings.int(Key::Adq7FirstMarker)).ok();
        Adq7Settings {
            channels: settings.count(Key::StreamChannels),
            record_len: settings.count(Key::RecordLen),
            record_multiple: settings.count(Key::Adq7RecordMultiple),
            flags: match &*settings.text(Key::Adq7Flags) {
                _ if !settings.on(Key::ValidFlags) => Adq7Flags::Off,
                "marks_invalid" => Adq7Flags::MarksInvalid,
                "marks_valid" => Adq7Flags::MarksValid,
                _ => Adq7Flags::Unknown,
            },
            first_marker: first_marker.map(Marker),
            verify: settings.on(Key::Adq7Verify),
            quiet: settings.millis(Key::Adq7QuietMs),
            host_headers: settings.on(Key::Adq7HostHeaders),
            flush_after: (!flush_after.is_zero()).then_some(flush_after),
            peer: PeerSettings {
                gdrcopy: settings.text(Key::Adq7Gdrcopy),
                direct_gma_markers: match &*settings.text(Key::Adq7DirectGma) {
                    "words" => DirectGmaMarkers::Words,
                    _ => DirectGmaMarkers::Signals,
                },
                least_wait: settings.millis(Key::Adq7LeastWaitMs),
            },
        }
    }
}

/// Where the card takes its clock from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adq7Clock {
    /// The card's own oscillator.
    Internal,
    /// The card's own clock, locked to a reference of 10 MHz.
    Reference,
    /// The card's own clock, locked to a reference of 10 MHz whose jitter it cleans.
    CleanedReference,
    /// A sample clock from outside.
    External,
}

/// The settings that are sent to the card. `None` leaves the card's setting as it is.
#[derive(Clone, Copy, Debug)]
pub struct Adq7Controls {
    /// The A-scan trigger.
    pub trigger: Option<Trigger>,
    /// The trigger's edge.
    pub edge: Option<Edge>,
    /// The trigger's threshold, in volts.
    pub level: Option<f64>,
    /// The input that the level trigger watches, from 0.
    pub level_input: usize,
    /// The samples between a trigger and its record.
    pub trigger_delay: Option<u32>,
    /// The period of the internal trigger, in samples.
    pub period: Option<u32>,
    /// The card keeps one sample in so many.
    pub sample_skip: Option<u32>,
    /// The test pattern.
    pub test_pattern: Option<TestPattern>,
    /// The clock.
    pub clock: Option<Adq7Clock>,
    /// The bias of each input, in codes.
    pub bias: Option<[i16; 2]>,
}

impl Adq7Controls {
    /// Reads the keys that are sent to the card, and refuses those that it cannot follow.
    pub fn new(settings: &Settings) -> Result<Adq7Controls> {
        let level = settings.given(Key::Adq7Level);
        let trigger = Trigger::new(settings, Key::Adq7Trigger);
        for key in [Key::Adq7Edge, Key::Adq7Level] {
            if trigger.is_none() && settings.given(key).is_some() {
                bail!(
                    Value,
                    "{} belongs to a trigger; set adq7_trigger too",
                    key.name()
                );
            }
        }
        Ok(Adq7Controls {
            trigger,
            edge: Edge::new(settings, Key::Adq7Edge),
            level: level.and_then(|level| level.real()),
            level_input: settings.count(Key::Adq7LevelChannel),
            trigger_delay: trigger_delay(settings)?,
            period: given_number(settings, Key::Adq7Period),
            sample_skip: given_number(settings, Key::Adq7SampleSkip),
            test_pattern: TestPattern::new(settings, Key::Adq7TestPattern),
            clock: match &*settings.text(Key::Adq7Clock) {
                "internal" => Some(Adq7Clock::Internal),
                "reference" => Some(Adq7Clock::Reference),
                "reference_cleaned" => Some(Adq7Clock::CleanedReference),
                "external" => Some(Adq7Clock::External),
                _ => None,
            },
            bias: bias(settings)?,
        })
    }
}

/// Reads `adq7_trigger_delay`. It refuses a delay that the card would round up without saying so.
fn trigger_delay(settings: &Settings) -> Result<Option<u32>> {
    let Some(delay) = given_number(settings, Key::Adq7TriggerDelay) else {
        return Ok(None);
    };
    let step = match settings.count(Key::StreamChannels) {
        1 => 32,
        _ => 16,
    };
    if !delay.is_multiple_of(step) {
        let below = u64::from(delay / step * step);
        bail!(
            Value,
            "adq7_trigger_delay {delay} is not a multiple of {step}, as the ADQ7 needs; use {below} or {}",
            below + u64::from(step)
        );
    }
    Ok(Some(delay))
}

/// Reads `adq7_bias`.
fn bias(settings: &Settings) -> Result<Option<[i16; 2]>> {
    let is_code = |number: f64| f64::from(number as i16) == number;
    match *settings.numbers(Key::Adq7Bias) {
        [] => Ok(None),
        [both] if is_code(both) => Ok(Some([both as i16; 2])),
        [a, b] if is_code(a) && is_code(b) => Ok(Some([a as i16, b as i16])),
        _ => bail!(
            Value,
            "adq7_bias cannot be \"{}\"; it takes one or two whole numbers of codes, from -32768 to 32767",
            settings.get(Key::Adq7Bias).abridged()
        ),
    }
}
