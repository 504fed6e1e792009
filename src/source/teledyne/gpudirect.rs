//! NVIDIA GPUDirect: bus addresses for CUDA memory, through the vendor's fork of gdrcopy.

use std::ffi::{c_ulong, c_void};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::card::Targets;
use super::{Card, Route, targets};
use crate::device::{Device, Memory, PEER_PAGE, Usage};
use crate::error::{Kind, Result, bail};
use crate::os::{Library, Wakeup};
use crate::protocol::Marker;
use crate::settings::{Key, Settings};
use crate::source::{Notice, Slots, SourceContext};

/// In the vendor's fork, `physical` is the sixth 64-bit word of `gdr_info_t`.
const PHYSICAL: usize = 5;

type Gdr = *mut c_void;

/// `gdr_mh_t`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Handle(c_ulong);

/// An open gdrcopy.
pub struct Gdrcopy {
    gdr: u64,
    close: unsafe extern "C" fn(Gdr) -> i32,
    pin: unsafe extern "C" fn(Gdr, c_ulong, usize, u64, u32, *mut Handle) -> i32,
    unpin: unsafe extern "C" fn(Gdr, Handle) -> i32,
    map: unsafe extern "C" fn(Gdr, Handle, *mut u64, usize) -> i32,
    unmap: unsafe extern "C" fn(Gdr, Handle, u64, usize) -> i32,
    info: unsafe extern "C" fn(Gdr, Handle, *mut u64) -> i32,
    validate: unsafe extern "C" fn(Gdr, Handle) -> i32,
}

impl Gdrcopy {
    /// Loads and opens `file`, or the system's library if that is empty.
    pub fn open(file: &str) -> Result<Gdrcopy> {
        let cure = "install the gdrcopy that comes with Teledyne's GPU example, or give its path as adq7_gdrcopy";
        let library = Library::load(
            if file.is_empty() {
                "libgdrapi.so"
            } else {
                file
            },
            "gdrcopy",
            cure,
        )?;
        let wrong = format!("it is NVIDIA's gdrcopy, which gives no bus addresses: {cure}");
        // SAFETY: these are the signatures in gdrapi.h.
        unsafe {
            let validate = library.function("gdr_validate_phybar", &wrong)?;
            let (close, info) = (
                library.function("gdr_close", cure)?,
                library.function("gdr_get_info", cure)?,
            );
            let (pin, unpin) = (
                library.function("gdr_pin_buffer", cure)?,
                library.function("gdr_unpin_buffer", cure)?,
            );
            let (map, unmap) = (
                library.function("gdr_map", cure)?,
                library.function("gdr_unmap", cure)?,
            );
            let gdr = library.function::<unsafe extern "C" fn() -> Gdr>("gdr_open", cure)?() as u64;
            if gdr == 0 {
                bail!(
                    Library,
                    "gdr_open failed; load the gdrdrv kernel module, and check your access to /dev/gdrdrv"
                );
            }
            Ok(Gdrcopy {
                gdr,
                close,
                pin,
                unpin,
                map,
                unmap,
                info,
                validate,
            })
        }
    }
}

impl Drop for Gdrcopy {
    fn drop(&mut self) {
        // SAFETY: every pin keeps this open, so none is left.
        unsafe { (self.close)(self.gdr as _) };
    }
}

/// Memory that is pinned in BAR1.
struct Pin {
    gdr: Arc<Gdrcopy>,
    device: Arc<Device>,
    handle: Handle,
    mapping: u64,
    bytes: usize,
    bus: u64,
}

impl Pin {
    fn new(gdr: &Arc<Gdrcopy>, device: &Arc<Device>, memory: &Memory) -> Result<Pin> {
        let (raw, bytes, mut handle) = (
            gdr.gdr as Gdr,
            memory.bytes().next_multiple_of(PEER_PAGE),
            Handle(0),
        );
        // SAFETY: peer memory is aligned to pages and made of whole ones.
        let code = unsafe { (gdr.pin)(raw, memory.raw() as c_ulong, bytes, 0, 0, &mut handle) };
        if code != 0 {
            bail!(
                Memory,
                "gdr_pin_buffer gave {code} for {} MiB; both slots must fit in the GPU's BAR1 (see nvidia-smi -q), so use \
                 smaller buffers or enable Resizable BAR. A GeForce card cannot do this at all",
                bytes.div_ceil(1 << 20)
            );
        }
        let mut pin = Pin {
            gdr: gdr.clone(),
            device: device.clone(),
            handle,
            mapping: 0,
            bytes,
            bus: 0,
        };
        // Far larger than any version's struct.
        let mut info = [0u64; 64];
        let check = |function: &str, code: i32| match code {
            0 => Ok(()),
            _ => bail!(
                Library,
                "{function} gave {code}; use the gdrdrv module that belongs to this gdrcopy, with the IOMMU off"
            ),
        };
        // SAFETY: the handle is pinned, and each result has a place.
        unsafe {
            check("gdr_map", (gdr.map)(raw, handle, &mut pin.mapping, bytes))?;
            check("gdr_get_info", (gdr.info)(raw, handle, info.as_mut_ptr()))?;
            check("gdr_validate_phybar", (gdr.validate)(raw, handle))?;
        }
        pin.bus = info[PHYSICAL];
        if pin.bus == 0 || !pin.bus.is_multiple_of(4096) {
            bail!(
                Library,
                "gdrcopy gave {:#x}, which is no bus address; use the version that comes with the ADQ SDK",
                pin.bus
            );
        }
        Ok(pin)
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        let (gdr, raw) = (&self.gdr, self.gdr.gdr as Gdr);
        // SAFETY: this undoes `new` in reverse, and goes no further than it succeeds.
        let undone = self.device.abandoned().is_none()
            && unsafe {
                (self.mapping == 0 || (gdr.unmap)(raw, self.handle, self.mapping, self.bytes) == 0)
                    && (gdr.unpin)(raw, self.handle) == 0
            };
        if !undone {
            self.device
                .abandon(Kind::Library, "gdrcopy could not unpin the slots");
            std::mem::forget(gdr.clone());
        }
    }
}

/// The route to an NVIDIA GPU. One pair of slots serves every epoch.
pub struct GpuDirect {
    /// Before `slots`, so that memory is unpinned before it is freed.
    pins: Vec<Pin>,
    slots: Arc<Slots>,
    wakeup: Arc<Wakeup>,
    least_wait: Duration,
}

impl GpuDirect {
    /// Allocates and pins the slots.
    pub fn new(gdr: Gdrcopy, settings: &Settings, context: &SourceContext) -> Result<GpuDirect> {
        let (device, geometry, wakeup) = (
            &context.device,
            settings.geometry()?,
            context.wakeup.clone(),
        );
        let (gdr, slots) = (
            Arc::new(gdr),
            Arc::new(Slots::new(device, geometry, Usage::Peer)?),
        );
        let pins = slots
            .data
            .iter()
            .chain([&slots.control])
            .map(|memory| Pin::new(&gdr, device, memory));
        Ok(GpuDirect {
            pins: pins.collect::<Result<_>>()?,
            slots,
            wakeup,
            least_wait: settings.millis(Key::Adq7LeastWaitMs),
        })
    }
}

impl Route for GpuDirect {
    fn slots(&mut self) -> Result<(Arc<Slots>, Targets)> {
        let bus = [0, 1, 2].map(|memory| self.pins[memory].bus);
        Ok((self.slots.clone(), targets(&self.slots, bus, None, 0)))
    }

    /// A timeout gives 0 or 2, and so does a failure. A card that has failed shows in the overflow check.
    fn wait(&mut self, card: &Card, expected: Marker, timeout: Duration) -> Result<Notice> {
        let began = Instant::now();
        match card.wait(expected, timeout.max(self.least_wait)) {
            Some((1, marker)) if marker != expected.previous() => {
                return Ok(Notice::Marker(marker));
            }
            // A call that fails at once must not make the engine spin.
            Some((0 | 2.., _)) if began.elapsed() < timeout / 2 => {
                self.wakeup.wait(timeout.min(Duration::from_millis(1)))
            }
            _ => {}
        }
        Ok(Notice::Nothing)
    }
}
