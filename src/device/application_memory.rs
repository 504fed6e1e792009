//! Host memory of the application's, which a device pins in order to read and write it by DMA.

use std::ops::Range;
use std::sync::Arc;

use super::backend::Registration;
use super::connection::Connection;
use super::span::{OwnedHostSpan, Owner};
use crate::error::{Result, bail};

/// A range of host memory that the application has promised to keep allocated.
pub struct ApplicationMemory {
    address: u64,
    bytes: usize,
}

impl ApplicationMemory {
    /// Takes so many `bytes` from `address`. It is an error if that cannot be a range of memory.
    ///
    /// # Safety
    /// The memory must stay allocated for as long as any span of it lives.
    pub unsafe fn new(address: u64, bytes: u64) -> Result<ApplicationMemory> {
        let end = address.checked_add(bytes).map(isize::try_from);
        if address == 0 || bytes == 0 || !matches!(end, Some(Ok(_))) {
            bail!(
                Argument,
                "{bytes} bytes at the address {address:#x} are no host memory; pass an array's address and its size"
            );
        }
        Ok(ApplicationMemory {
            address,
            bytes: bytes as usize,
        })
    }

    /// The addresses of the memory's bytes.
    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.bytes as u64
    }

    /// Pins the memory until the result has been dropped. It gives `None` if the device cannot pin such memory.
    pub(super) fn register(self, connection: &Arc<Connection>) -> Result<Option<OwnedHostSpan>> {
        // SAFETY: whoever made `self` keeps the memory allocated until the span, and so the registration, has gone.
        let registration = unsafe { connection.backend().register(self.address, self.bytes) }?;
        if registration == Registration::Unsupported {
            return Ok(None);
        }
        let registered = Registered {
            connection: connection.clone(),
            address: self.address,
            registration,
        };
        let owner = Owner::new(connection.id(), registered);
        // SAFETY: the memory is pinned now, and stays allocated for as long as the span lives.
        Ok(Some(unsafe {
            OwnedHostSpan::new(owner, self.address, self.bytes)
        }))
    }
}

/// Waits for the device's queues when it is dropped, and then unpins memory that we have pinned.
struct Registered {
    connection: Arc<Connection>,
    address: u64,
    registration: Registration,
}

impl Drop for Registered {
    fn drop(&mut self) {
        if let Some(_no_waits) = self.connection.prepare_to_free()
            && self.registration == Registration::Pinned
        {
            self.connection.backend().unregister(self.address);
        }
    }
}
