//! Lets the card emulator begin and end the runs of an [`ExternalInput`].

use std::sync::Arc;

use super::input::{Closing, ExternalInput};
use crate::error::Result;
use crate::source::staging::Producer;

/// The application as a producer of samples.
pub struct ExternalProducer {
    input: Arc<ExternalInput>,
    /// Set when the run was stopped with the rest of a buffer lent, until the start of that buffer has been queued.
    copy_pending: bool,
}

impl ExternalProducer {
    /// The producer that controls `input`.
    pub fn new(input: Arc<ExternalInput>) -> ExternalProducer {
        ExternalProducer {
            input,
            copy_pending: false,
        }
    }
}

impl Producer for ExternalProducer {
    fn halt(&mut self) -> Result<()> {
        self.input.discard_run()?;
        self.copy_pending = false;
        Ok(())
    }

    fn begin(&mut self) -> Result<()> {
        self.input.begin_run();
        Ok(())
    }

    fn queue_pending(&mut self) {
        if self.copy_pending && self.input.try_end_with_copy() {
            self.copy_pending = false;
        }
    }

    fn finish(&mut self) -> bool {
        if self.input.close() == Closing::NeedsCopy {
            self.copy_pending = true;
        }
        true
    }
}
