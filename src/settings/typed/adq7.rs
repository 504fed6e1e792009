//! The settings of the source `adq7`.

use std::time::Duration;

use crate::protocol::Marker;
use crate::settings::adopted::CardAddress;
use crate::settings::store::Settings;
use crate::settings::table::Key;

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

/// How an ADQ7 is found, and what is assumed of it.
#[derive(Clone, Debug)]
pub struct Adq7Settings {
    /// The path of the vendor's SDK. If it is empty, the system finds the library.
    pub library: String,
    /// Which card to use.
    pub card: CardChoice,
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
    /// How long the SDK may fail to answer.
    pub watchdog: Duration,
    /// The way to the GPU.
    pub peer: PeerSettings,
}

impl Adq7Settings {
    /// Reads the keys of the ADQ7, apart from those of [`Adq7Controls`].
    pub fn new(settings: &Settings) -> Adq7Settings {
        let serial = settings.text(Key::Adq7Serial);
        let first_marker = u32::try_from(settings.int(Key::Adq7FirstMarker)).ok();
        Adq7Settings {
            library: settings.text(Key::Adq7Library),
            card: match settings.card {
                Some(address) => CardChoice::Adopted(address),
                None if serial.is_empty() => CardChoice::Position(settings.count(Key::Adq7Card)),
                None => CardChoice::Serial(serial),
            },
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
            watchdog: settings.millis(Key::WatchdogMs),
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

/// What starts a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adq7Trigger {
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

/// The edge on which a trigger fires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adq7Edge {
    /// From high to low.
    Falling,
    /// From low to high.
    Rising,
}

/// A counter that the card sends in place of the signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adq7TestPattern {
    /// The card sends the signal.
    Off,
    /// The counter counts up.
    Up,
    /// The counter counts down.
    Down,
    /// The counter counts up and down in turn.
    UpDown,
}

/// The settings that are sent to the card. `None` leaves the card's setting as it is.
#[derive(Clone, Copy, Debug)]
pub struct Adq7Controls {
    /// The A-scan trigger.
    pub trigger: Option<Adq7Trigger>,
    /// The trigger's edge.
    pub edge: Option<Adq7Edge>,
    /// The trigger's threshold, in volts.
    pub level: Option<f64>,
    /// The period of the internal trigger, in samples.
    pub period: Option<u32>,
    /// The card keeps one sample in so many.
    pub sample_skip: Option<u32>,
    /// The test pattern.
    pub test_pattern: Option<Adq7TestPattern>,
}

impl Adq7Controls {
    /// Reads the keys of the trigger, the sample skip and the test pattern.
    pub fn new(settings: &Settings) -> Adq7Controls {
        let number = |key: Key| settings.given(key).map(|_| settings.int(key) as u32);
        let level = settings.given(Key::Adq7Level);
        Adq7Controls {
            trigger: match &*settings.text(Key::Adq7Trigger) {
                "software" => Some(Adq7Trigger::Software),
                "trig" => Some(Adq7Trigger::Trig),
                "level" => Some(Adq7Trigger::Level),
                "internal" => Some(Adq7Trigger::Internal),
                "sync" => Some(Adq7Trigger::Sync),
                _ => None,
            },
            edge: match &*settings.text(Key::Adq7Edge) {
                "falling" => Some(Adq7Edge::Falling),
                "rising" => Some(Adq7Edge::Rising),
                _ => None,
            },
            level: level.and_then(|level| level.real()),
            period: number(Key::Adq7Period),
            sample_skip: number(Key::Adq7SampleSkip),
            test_pattern: match &*settings.text(Key::Adq7TestPattern) {
                "off" => Some(Adq7TestPattern::Off),
                "up" => Some(Adq7TestPattern::Up),
                "down" => Some(Adq7TestPattern::Down),
                "up_down" => Some(Adq7TestPattern::UpDown),
                _ => None,
            },
        }
    }
}
