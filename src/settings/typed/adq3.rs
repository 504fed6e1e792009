//! The settings of the source `adq3`.

use std::time::Duration;

use super::card::{Edge, TestPattern, Trigger, given_number};
use crate::error::Result;
use crate::settings::store::Settings;
use crate::settings::table::Key;

/// The settings of a card of the ADQ3 series. `None` leaves the card's setting as it is.
#[derive(Clone, Debug)]
pub struct Adq3Settings {
    /// The JSON file with the card's own parameters.
    pub parameters_file: Option<String>,
    /// The A-scan trigger.
    pub trigger: Option<Trigger>,
    /// The trigger's edge.
    pub edge: Option<Edge>,
    /// The period of the internal trigger, in samples.
    pub period: Option<u32>,
    /// The card keeps one sample in so many.
    pub sample_skip: Option<u32>,
    /// The test pattern.
    pub test_pattern: Option<TestPattern>,
    /// Whether the card writes record headers on the peer-to-peer route too.
    pub peer_headers: bool,
    /// How long the card may go on writing to the GPU after a stop.
    pub quiet: Duration,
}

impl Adq3Settings {
    /// Reads the keys of the ADQ3 series.
    pub fn new(settings: &Settings) -> Adq3Settings {
        Adq3Settings {
            parameters_file: settings.given(Key::Adq3Parameters).map(ToString::to_string),
            trigger: Trigger::new(settings, Key::Adq3Trigger),
            edge: Edge::new(settings, Key::Adq3Edge),
            period: given_number(settings, Key::Adq3Period),
            sample_skip: given_number(settings, Key::Adq3SampleSkip),
            test_pattern: TestPattern::new(settings, Key::Adq3TestPattern),
            peer_headers: settings.on(Key::Adq3PeerHeaders),
            quiet: settings.millis(Key::Adq3QuietMs),
        }
    }
}

/// Takes `stream_channels` and `record_len` from a card that has been configured, unless the user has given them.
pub fn supply_card_geometry(
    settings: &mut Settings,
    channels: usize,
    record_len: Option<u64>,
) -> Result<()> {
    settings.supply(Key::StreamChannels, channels as u64)?;
    match record_len {
        Some(record_len) => settings.supply(Key::RecordLen, record_len),
        None => Ok(()),
    }
}
