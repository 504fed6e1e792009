//! Programs and their kernels.

use std::ffi::CStr;
use std::sync::Arc;

use super::code::{Code, KernelFacts};
use super::connection::Connection;
use super::handle::{KernelHandle, ProgramHandle};
use crate::error::Result;
use crate::os::Mutex;

/// Kernels that were compiled together. They are unloaded when this and each [`Kernel`] of it have been dropped.
pub struct Program {
    loaded: Arc<LoadedProgram>,
}

impl Program {
    pub(super) fn new(connection: &Arc<Connection>, code: &Code) -> Result<Program> {
        let loaded = LoadedProgram {
            connection: connection.clone(),
            handle: connection.backend().load(code)?,
            kernels: Mutex::default(),
        };
        Ok(Program {
            loaded: Arc::new(loaded),
        })
    }

    /// Finds the kernel `name`. Gives `None` if the device cannot run it in groups of so many `threads`.
    pub fn kernel(&mut self, name: &CStr, threads: usize) -> Result<Option<Kernel>> {
        let backend = self.loaded.connection.backend();
        let Some(found) = backend.kernel(self.loaded.handle, name, threads)? else {
            return Ok(None);
        };
        self.loaded.kernels.lock().push(found.handle);
        Ok(Some(Kernel {
            _program: self.loaded.clone(),
            handle: found.handle,
            threads,
            facts: found.facts,
        }))
    }
}

/// A kernel, with the size of its groups. It keeps its program loaded.
#[derive(Clone)]
pub struct Kernel {
    _program: Arc<LoadedProgram>,
    handle: KernelHandle,
    threads: usize,
    facts: KernelFacts,
}

impl Kernel {
    /// The threads in each of the kernel's groups.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// What the device reports about the kernel.
    pub fn facts(&self) -> KernelFacts {
        self.facts
    }

    pub(super) fn handle(&self) -> KernelHandle {
        self.handle
    }
}

/// Unloads a program when it is dropped, after waiting for the device's queues.
struct LoadedProgram {
    connection: Arc<Connection>,
    handle: ProgramHandle,
    /// The kernels that have been found, which are freed together with the program.
    kernels: Mutex<Vec<KernelHandle>>,
}

impl Drop for LoadedProgram {
    fn drop(&mut self) {
        if self.connection.prepare_to_free() {
            let backend = self.connection.backend();
            backend.unload(self.handle, &self.kernels.lock());
        }
    }
}
