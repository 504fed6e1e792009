//! A compiled kernel.

use std::ffi::CStr;
use std::sync::Arc;

use super::code::{Code, Grid, KernelFacts};
use super::connection::Connection;
use super::handle::{KernelHandle, ProgramHandle};
use crate::error::{Result, bail};

/// A kernel, with the program that holds it. Dropping it waits for the device's queues, and then unloads the program.
pub struct Kernel {
    connection: Arc<Connection>,
    program: ProgramHandle,
    handle: KernelHandle,
    threads: usize,
    shared_bytes: usize,
    facts: KernelFacts,
}

impl Kernel {
    /// Compiles `code`, whose kernel has this `name`.
    pub(super) fn new(connection: &Arc<Connection>, code: &Code, name: &CStr) -> Result<Kernel> {
        let backend = connection.backend();
        let _no_waits = connection.end_word_waits()?;
        let program = backend.load(code)?;
        let found = backend.kernel(program, name, code);
        if !matches!(found, Ok(Some(_))) {
            backend.unload(program, &[]);
        }
        let Some(found) = found? else {
            bail!(
                NoDevice,
                "{} cannot run groups of {} threads with {} bytes of shared memory; use another device, or device=host",
                backend.info().name,
                code.threads,
                code.shared_bytes
            );
        };
        Ok(Kernel {
            connection: connection.clone(),
            program,
            handle: found.handle,
            threads: code.threads,
            shared_bytes: code.shared_bytes,
            facts: found.facts,
        })
    }

    /// What the device reports about the kernel.
    pub fn facts(&self) -> KernelFacts {
        self.facts
    }

    /// The size of a launch of so many `groups`.
    pub(super) fn grid(&self, groups: usize) -> Grid {
        Grid {
            groups,
            threads: self.threads,
            shared_bytes: self.shared_bytes,
        }
    }

    pub(super) fn handle(&self) -> KernelHandle {
        self.handle
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        if let Some(_no_waits) = self.connection.prepare_to_free() {
            self.connection
                .backend()
                .unload(self.program, &[self.handle]);
        }
    }
}
