//! The settings that choose the device.

use std::fmt;
use std::time::Duration;

use super::card::{CardRoute, card_holds_buffers};
use crate::settings::adopted::Context;
use crate::settings::store::Settings;
use crate::settings::table::Key;

/// The interface through which a device is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    /// An NVIDIA GPU, through CUDA.
    Cuda,
    /// Any device of an OpenCL platform.
    OpenCl,
    /// Main memory and the processor.
    Host,
}

impl fmt::Display for DeviceKind {
    /// Writes the kind as the key `device` spells it.
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            DeviceKind::Cuda => "cuda",
            DeviceKind::OpenCl => "opencl",
            DeviceKind::Host => "host",
        })
    }
}

/// Which device to open, and how.
#[derive(Clone, Debug)]
pub struct DeviceSettings {
    /// The value of the key `device`, such as `cuda:1`.
    pub name: String,
    /// The kind of device. `None` leaves the choice to the library.
    pub kind: Option<DeviceKind>,
    /// The device's number among those of its kind, if one was given.
    pub number: Option<usize>,
    /// The context that the application has handed in, if any.
    pub context: Option<Context>,
    /// Whether a digitizer card will write to the device's memory.
    pub written_by_card: bool,
    /// Whether the card's markers will be awaited with DirectGMA's signal waits, if the device is an OpenCL one.
    pub uses_signal_waits: bool,
    /// How long the device may fail to answer.
    pub timeout: Duration,
}

impl DeviceSettings {
    /// Reads the keys that choose the device.
    pub fn new(settings: &Settings) -> DeviceSettings {
        let name = settings.text(Key::Device).to_string();
        let (kind, number) = match name.split_once(':') {
            // No device has the number `usize::MAX`, so opening refuses a number that cannot be parsed.
            Some((kind, number)) => (kind, Some(number.parse().unwrap_or(usize::MAX))),
            None => (name.as_str(), None),
        };
        let kind = match kind {
            "auto" => None,
            "cuda" => Some(DeviceKind::Cuda),
            "opencl" => Some(DeviceKind::OpenCl),
            _ => Some(DeviceKind::Host),
        };
        let written_by_card =
            CardRoute::of_stream(settings).is_some_and(|route| route != CardRoute::Host);
        DeviceSettings {
            name,
            kind,
            number,
            context: settings.context,
            written_by_card,
            uses_signal_waits: written_by_card
                && !card_holds_buffers(settings)
                && settings.text(Key::Adq7DirectGma) == "signals",
            timeout: settings.millis(Key::WatchdogMs),
        }
    }
}
