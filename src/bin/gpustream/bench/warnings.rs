//! The warning about settings that a benchmark does not use.

use gpustream::internal::{Key, Result, Settings, unused_keys};

use crate::output::print_diagnostic;

/// Warns once of the settings that every trial would ignore.
pub fn warn_of_unused_keys(settings: &Settings) -> Result<()> {
    let mut settings = settings.clone();
    // A file implies its source, as it does when a stream is opened.
    if settings.given(Key::File).is_some() {
        settings.supply(Key::Source, "file")?;
    }
    if let Some(warning) = unused_keys(&settings) {
        print_diagnostic(&warning);
    }
    Ok(())
}
