//! The pinned host memory that the application has got from a stream, or has registered with it.
//!
//! A read or a push that lies wholly in such memory goes straight over the link, without a copy on the host.

use std::ops::Range;

use crate::device::{ApplicationMemory, Device, OwnedHostSpan};
use crate::error::{Result, bail};
use crate::os::Mutex;

/// One allocation or registration.
struct Region {
    addresses: Range<u64>,
    /// It is `None` for memory that was registered with a device that cannot pin it.
    pinned: Option<OwnedHostSpan>,
}

/// One stream's list of such memory. What is still in it is freed with the stream.
#[derive(Default)]
pub struct PinnedMemory {
    regions: Mutex<Vec<Region>>,
}

impl PinnedMemory {
    /// Allocates so many `bytes`, filled with zeros, and gives their address.
    pub fn allocate(&self, device: &Device, bytes: u64) -> Result<u64> {
        if bytes == 0 {
            bail!(Argument, "0 bytes were asked for; ask for 1 or more");
        }
        let pinned = device.pinned(usize::try_from(bytes).unwrap_or(usize::MAX))?;
        let address = pinned.pointer() as u64;
        self.regions.lock().push(Region {
            addresses: address..address + bytes,
            pinned: Some(pinned.span().owned()),
        });
        Ok(address)
    }

    /// Pins `memory`, if the device can.
    pub fn register(&self, device: &Device, memory: ApplicationMemory) -> Result<()> {
        let addresses = memory.addresses();
        let overlaps = |region: &Region| {
            region.addresses.start < addresses.end && addresses.start < region.addresses.end
        };
        if self.regions.lock().iter().any(overlaps) {
            bail!(
                Argument,
                "that memory overlaps memory that this stream has pinned already; register each range once"
            );
        }
        let pinned = device.register(memory)?;
        self.regions.lock().push(Region { addresses, pinned });
        Ok(())
    }

    /// Frees the allocation, or ends the registration, that begins at `address`. If the device cannot be freed of waits,
    /// the memory stays as it is.
    pub fn free(&self, device: &Device, address: u64) -> Result<()> {
        let _no_waits = device.end_word_waits()?;
        let region = self.remove(address)?;
        drop(region);
        match device.abandoned() {
            Some(why) => Err(why.clone()),
            None => Ok(()),
        }
    }

    /// Takes a region off the list. The caller frees it, so that other threads' reads do not wait for that.
    fn remove(&self, address: u64) -> Result<Region> {
        let mut regions = self.regions.lock();
        let Some(position) = regions
            .iter()
            .position(|region| region.addresses.start == address)
        else {
            bail!(
                Argument,
                "no pinned memory of this stream begins at that address; pass the address from gpustream_pinned_alloc, \
                 or the one that you registered, once"
            );
        };
        Ok(regions.swap_remove(position))
    }

    /// The pinned memory that `elements` are, if they lie wholly in one region.
    pub fn find<T>(&self, elements: &[T]) -> Option<OwnedHostSpan> {
        let start = elements.as_ptr() as u64;
        let bytes = size_of_val(elements);
        let regions = self.regions.lock();
        let region = regions.iter().find(|region| {
            region.addresses.start <= start && start + bytes as u64 <= region.addresses.end
        })?;
        let offset = (start - region.addresses.start) as usize;
        Some(region.pinned.as_ref()?.span().part(offset, bytes).owned())
    }
}
