//! The vendor's fork of gdrcopy, which pins CUDA memory and gives its bus address. It is loaded at run time.

use std::ffi::{c_ulong, c_void};
use std::sync::Arc;

use crate::device::{Device, Memory, PEER_PAGE};
use crate::error::{Kind, Result, bail};
use crate::os::Library;

const SYSTEM_LIBRARY: &str = "libgdrapi.so";
const CURE: &str = "install the gdrcopy that comes with Teledyne's GPU example, or give its path as adq7_gdrcopy or adq3_gdrcopy";
/// The 64-bit words that are set aside for a `gdr_info_t`. That is far more than any version needs.
const INFO_WORDS: usize = 64;
/// In the vendor's fork, `physical` is the sixth 64-bit word of `gdr_info_t`.
const PHYSICAL_WORD: usize = 5;

/// `gdr_t`.
type Gdr = *mut c_void;

/// `gdr_mh_t`.
#[repr(C)]
#[derive(Clone, Copy)]
struct PinHandle(c_ulong);

/// The functions of gdrapi.h.
struct GdrFunctions {
    validate: unsafe extern "C" fn(Gdr, PinHandle) -> i32,
    close: unsafe extern "C" fn(Gdr) -> i32,
    get_info: unsafe extern "C" fn(Gdr, PinHandle, *mut u64) -> i32,
    pin: unsafe extern "C" fn(Gdr, c_ulong, usize, u64, u32, *mut PinHandle) -> i32,
    unpin: unsafe extern "C" fn(Gdr, PinHandle) -> i32,
    map: unsafe extern "C" fn(Gdr, PinHandle, *mut u64, usize) -> i32,
    unmap: unsafe extern "C" fn(Gdr, PinHandle, u64, usize) -> i32,
    open: unsafe extern "C" fn() -> Gdr,
}

impl GdrFunctions {
    fn bind(library: &Library) -> Result<GdrFunctions> {
        // Only the vendor's fork has `gdr_validate_phybar`.
        let not_the_fork = format!("it is NVIDIA's gdrcopy, which gives no bus addresses: {CURE}");
        // SAFETY: each field has the signature that gdrapi.h gives its function.
        unsafe {
            Ok(GdrFunctions {
                validate: library.function("gdr_validate_phybar", &not_the_fork)?,
                close: library.function("gdr_close", CURE)?,
                get_info: library.function("gdr_get_info", CURE)?,
                pin: library.function("gdr_pin_buffer", CURE)?,
                unpin: library.function("gdr_unpin_buffer", CURE)?,
                map: library.function("gdr_map", CURE)?,
                unmap: library.function("gdr_unmap", CURE)?,
                open: library.function("gdr_open", CURE)?,
            })
        }
    }
}

/// An open connection to gdrcopy's kernel module.
pub struct Gdrcopy {
    /// The `gdr_t`, kept as an integer so that it can move between threads.
    connection: u64,
    functions: GdrFunctions,
}

impl Gdrcopy {
    /// Loads and opens `file`, or the system's library if `file` is empty.
    pub fn open(file: &str) -> Result<Gdrcopy> {
        let file = if file.is_empty() {
            SYSTEM_LIBRARY
        } else {
            file
        };
        let library = Library::load(file, "gdrcopy", CURE)?;
        let functions = GdrFunctions::bind(&library)?;
        // SAFETY: `gdr_open` takes no arguments, and may be called at any time.
        let connection = unsafe { (functions.open)() };
        if connection.is_null() {
            bail!(
                Library,
                "gdr_open failed; load the gdrdrv kernel module, and check your access to /dev/gdrdrv"
            );
        }
        Ok(Gdrcopy {
            connection: connection as u64,
            functions,
        })
    }

    fn raw(&self) -> Gdr {
        self.connection as Gdr
    }
}

impl Drop for Gdrcopy {
    fn drop(&mut self) {
        // SAFETY: the connection is open, and no pin is left, because each pin holds a reference to it.
        unsafe { (self.functions.close)(self.raw()) };
    }
}

/// Keeps CUDA memory pinned in the GPU's BAR1, where a card can write to it.
pub struct BarPin {
    gdrcopy: Arc<Gdrcopy>,
    device: Arc<Device>,
    handle: PinHandle,
    /// The host address at which the memory is mapped, or 0 if it is not.
    mapping: u64,
    bytes: usize,
    bus_address: u64,
}

impl BarPin {
    /// Pins `memory`, which must have been allocated for a peer and must outlive the pin.
    pub fn new(gdrcopy: &Arc<Gdrcopy>, device: &Arc<Device>, memory: &Memory) -> Result<BarPin> {
        let address = memory.raw() as c_ulong;
        let bytes = memory.bytes().next_multiple_of(PEER_PAGE);
        let mut handle = PinHandle(0);
        // SAFETY: the connection is open, and peer memory is aligned to pages and made of whole ones.
        let code =
            unsafe { (gdrcopy.functions.pin)(gdrcopy.raw(), address, bytes, 0, 0, &mut handle) };
        if code != 0 {
            bail!(
                Memory,
                "gdr_pin_buffer gave {code} for {} MiB; all that the card writes to must fit in the GPU's BAR1 (see nvidia-smi -q), so use \
                 smaller buffers or enable Resizable BAR. A GeForce card cannot do this at all",
                bytes.div_ceil(1 << 20)
            );
        }
        // From here on, a failure unpins the memory by dropping `pin`.
        let mut pin = BarPin {
            gdrcopy: gdrcopy.clone(),
            device: device.clone(),
            handle,
            mapping: 0,
            bytes,
            bus_address: 0,
        };
        pin.map()?;
        pin.bus_address = pin.query_bus_address()?;
        Ok(pin)
    }

    /// The address at which a card reaches the memory.
    pub fn bus_address(&self) -> u64 {
        self.bus_address
    }

    fn map(&mut self) -> Result<()> {
        let map = self.gdrcopy.functions.map;
        // SAFETY: the handle is pinned with this length, and `mapping` has the size of the pointer that is written to it.
        let code = unsafe {
            map(
                self.gdrcopy.raw(),
                self.handle,
                &mut self.mapping,
                self.bytes,
            )
        };
        check_code("gdr_map", code)
    }

    fn query_bus_address(&self) -> Result<u64> {
        let functions = &self.gdrcopy.functions;
        let mut info = [0u64; INFO_WORDS];
        // SAFETY: the handle is pinned, and `info` is larger than a `gdr_info_t`.
        let code =
            unsafe { (functions.get_info)(self.gdrcopy.raw(), self.handle, info.as_mut_ptr()) };
        check_code("gdr_get_info", code)?;
        // SAFETY: the handle is pinned and mapped.
        let code = unsafe { (functions.validate)(self.gdrcopy.raw(), self.handle) };
        check_code("gdr_validate_phybar", code)?;

        let address = info[PHYSICAL_WORD];
        if address == 0 || !address.is_multiple_of(4096) {
            bail!(
                Library,
                "gdrcopy gave {address:#x}, which is no bus address; use the version that comes with the ADQ SDK"
            );
        }
        Ok(address)
    }

    /// Unmaps and then unpins the memory, and says whether both succeeded. Only `drop` may call it.
    fn release(&mut self) -> bool {
        let functions = &self.gdrcopy.functions;
        let connection = self.gdrcopy.raw();
        if self.mapping != 0 {
            // SAFETY: `map` made this mapping with this length, and nothing reads or writes through it.
            let code =
                unsafe { (functions.unmap)(connection, self.handle, self.mapping, self.bytes) };
            if code != 0 {
                return false;
            }
        }
        // SAFETY: the handle is pinned and no longer mapped, and it is not used again.
        let code = unsafe { (functions.unpin)(connection, self.handle) };
        code == 0
    }
}

impl Drop for BarPin {
    fn drop(&mut self) {
        // The card may still write to the memory of an abandoned device, so that memory stays pinned.
        let released = self.device.abandoned().is_none() && self.release();
        if !released {
            self.device
                .abandon(Kind::Library, "gdrcopy could not unpin the slots");
            // Closing the connection would unpin the memory, so the connection is leaked.
            std::mem::forget(self.gdrcopy.clone());
        }
    }
}

fn check_code(function: &str, code: i32) -> Result<()> {
    if code != 0 {
        bail!(
            Library,
            "{function} gave {code}; use the gdrdrv module that belongs to this gdrcopy, with the IOMMU off"
        );
    }
    Ok(())
}
