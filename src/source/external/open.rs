//! Opens the source `external`.

use std::sync::Arc;

use super::input::ExternalInput;
use super::producer::ExternalProducer;
use crate::error::{Result, bail};
use crate::settings::{EmulatorSettings, ExternalSettings, FaultSettings, SourceRate};
use crate::source::capabilities::Pace;
use crate::source::context::SourceContext;
use crate::source::emulator;
use crate::source::interface::Source;
use crate::source::staging::{StagedProvider, Staging};

/// Gives the source, and the input through which the application pushes its samples.
pub fn open(
    settings: &ExternalSettings,
    emulator_settings: &EmulatorSettings,
    context: &SourceContext,
) -> Result<(Box<dyn Source>, Arc<ExternalInput>)> {
    let pace = match emulator_settings.rate {
        SourceRate::WaitForReaders => Pace::Readers,
        SourceRate::Max => Pace::AcquisitionThread,
        SourceRate::BytesPerSecond(_) => bail!(
            Value,
            "source=external runs at your pace; use rate=0 to wait for readers, or rate=max to drop buffers"
        ),
    };
    let geometry = emulator_settings.geometry;
    let staging = Staging::new(settings.buffers, geometry.bytes(), context)?;
    let input = Arc::new(ExternalInput::new(
        staging.clone(),
        geometry,
        settings.format,
        context.device.clone(),
    ));
    let producer = ExternalProducer::new(input.clone());
    let provider = StagedProvider::new(Box::new(producer), staging, None);

    // The simulated faults are for `sim` and `file` only.
    let faultless = EmulatorSettings {
        faults: FaultSettings::none(),
        ..*emulator_settings
    };
    let mut capabilities = emulator::capabilities(pace, &faultless);
    if pace == Pace::Readers {
        // Each of the two slots may hold a buffer, besides those in pinned memory.
        capabilities.backlog = settings.buffers + 2;
    }
    let source = emulator::open_as(capabilities, Box::new(provider), &faultless, context)?;
    Ok((source, input))
}
