//! Opens a stream's device in the way that the key `engine_mode` asks for.

use std::sync::Arc;

use crate::device::{self, Device};
use crate::error::{Result, bail};
use crate::log::log;
use crate::settings::{
    Adq7Settings, DeviceSettings, EngineMode, RingSettings, Settings, card_holds_buffers,
};

/// Opens the device. If copies are to be queued ahead of their markers, the device has waits for words.
pub fn open_device_for_mode(settings: &Settings) -> Result<Arc<Device>> {
    let device_settings = DeviceSettings::new(settings);
    match EngineMode::new(settings) {
        EngineMode::Notice => device::open(&device_settings),
        // Such a card loses nothing to a late host, so a context of our own would only cost memory.
        EngineMode::Auto if card_holds_buffers(settings) => device::open(&device_settings),
        EngineMode::Ahead => open_for_ahead(settings, &device_settings).map_err(|mut cause| {
            cause.text =
                format!("engine_mode=ahead is not possible: {cause}; use engine_mode=notice");
            cause
        }),
        EngineMode::Auto => open_for_ahead(settings, &device_settings).or_else(|cause| {
            log!(
                Info,
                "engine_mode=auto took notice, since ahead is not possible: {cause}"
            );
            device::open(&device_settings)
        }),
    }
}

fn open_for_ahead(settings: &Settings, device_settings: &DeviceSettings) -> Result<Arc<Device>> {
    if RingSettings::new(settings).is_direct() {
        bail!(
            Value,
            "it needs a ring, and ring_buffers=0 asks for direct delivery"
        );
    }
    if device_settings.written_by_card && !Adq7Settings::new(settings).verify {
        bail!(
            Value,
            "it waits for the marker words, and adq7_verify=0 says not to trust them"
        );
    }
    device::open_with_word_waits(device_settings)
}
