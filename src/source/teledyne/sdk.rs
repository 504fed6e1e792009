//! The vendor's SDK, loaded at run time, and the process's one control unit.

use std::ffi::{c_char, c_void};
use std::sync::{Arc, Weak};

use crate::os::Mutex;

use crate::error::{Result, bail};
use crate::os::{DriverOwner, Library};

/// The product number of the ADQ7.
pub const ADQ7: u32 = 0x23;
const LIBRARY: &str = if cfg!(windows) {
    "ADQAPI.dll"
} else {
    "libadq.so"
};

type Unit = *mut c_void;

/// `struct ADQInfoListEntry`.
#[repr(C)]
pub struct ListEntry {
    interface: u32,
    product: u32,
    rest: [u32; 21],
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)+) => {
        /// The SDK's functions.
        #[expect(non_snake_case)]
        pub struct Sdk {
            /// The library that was loaded.
            pub file: String,
            /// It works on Linux only, and only NVIDIA needs it, so a library may lack it.
            pub ADQ_WaitforGPUMarker: Result<unsafe extern "C" fn(Unit, i32, *mut u32, u32, u32, u32) -> u32>,
            $(#[doc = stringify!($name)] pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)+
        }

        impl Sdk {
            fn bind(library: &Library) -> Result<Sdk> {
                let cure = "install an ADQ SDK that has GPU peer-to-peer streaming for the ADQ7, or use source=external";
                // SAFETY: these are the signatures in the vendor's header.
                Ok(unsafe {
                    Sdk {
                        file: library.file.clone(),
                        ADQ_WaitforGPUMarker: library.function("ADQ_WaitforGPUMarker", cure),
                        $($name: library.function(stringify!($name), cure)?),+
                    }
                })
            }
        }
    };
}

functions! {
    CreateADQControlUnit() -> Unit;
    DeleteADQControlUnit(Unit);
    ADQControlUnit_NofADQ(Unit) -> i32;
    ADQControlUnit_ListDevices(Unit, *mut *const ListEntry, *mut u32) -> u32;
    ADQControlUnit_OpenDeviceInterface(Unit, i32) -> u32;
    ADQControlUnit_SetupDevice(Unit, i32) -> u32;
    ADQ_SetupDMAP2p2D(Unit, i32, *mut u64, *mut u64, u32, u32, u32, u32, u32, *mut c_void) -> u32;
    ADQ_StartStreaming(Unit, i32) -> i32;
    ADQ_StopStreaming(Unit, i32) -> i32;
    ADQ_GetStreamOverflow(Unit, i32) -> i32;
    ADQ_SetTriggerMode(Unit, i32, i32) -> i32;
    ADQ_SetTriggerEdge(Unit, i32, u32, u32) -> i32;
    ADQ_SetTriggerThresholdVoltage(Unit, i32, u32, f64) -> i32;
    ADQ_SetInternalTriggerPeriod(Unit, i32, u32) -> u32;
    ADQ_SetTestPatternMode(Unit, i32, i32) -> u32;
    ADQ_SetSampleSkip(Unit, i32, u32) -> u32;
    ADQ_GetProductID(Unit, i32) -> u32;
    ADQ_GetBoardSerialNumber(Unit, i32) -> *const c_char;
    ADQ_GetPCIeLinkWidth(Unit, i32) -> u32;
    ADQ_GetPCIeLinkRate(Unit, i32) -> u32;
}

impl Sdk {
    /// Loads `file`, or the system's library if that is empty.
    pub fn load(file: &str) -> Result<Arc<Sdk>> {
        static OWNER: DriverOwner = DriverOwner::new("the ADQ SDK");
        OWNER.claim()?;
        let cure = "install Teledyne's ADQ SDK, or give the library's path as adq7_library";
        let library = Library::load(
            if file.is_empty() { LIBRARY } else { file },
            "the ADQ SDK",
            cure,
        )?;
        Sdk::bind(&library).map(Arc::new)
    }
}

/// A control unit that we made. The SDK allows one in a process, so all streams share it.
pub struct OwnUnit {
    sdk: Arc<Sdk>,
    /// The SDK's pointer.
    pub raw: u64,
    /// The list indices of the cards that were opened, in the order of their `adq_num`, and whether each was set up.
    opened: Mutex<Vec<(usize, bool)>>,
}

/// The unit, and whether it still exists: it does for a moment after its last user has gone.
static OWN: Mutex<(Weak<OwnUnit>, bool)> = Mutex::new((Weak::new(), false));

impl OwnUnit {
    /// The unit that exists, or a new one.
    pub fn get(sdk: &Arc<Sdk>, bound: std::time::Duration) -> Result<Arc<OwnUnit>> {
        let mut found = None;
        crate::os::poll_until(bound, || {
            let Some(mut own) = OWN.try_lock() else {
                return Ok(false);
            };
            found = own.0.upgrade();
            if !own.1 {
                // SAFETY: no other unit of ours exists.
                let raw = unsafe { (sdk.CreateADQControlUnit)() } as u64;
                if raw == 0 {
                    bail!(
                        Card,
                        "CreateADQControlUnit failed; if your program has a control unit, adopt its card instead"
                    );
                }
                let unit = found.insert(Arc::new(OwnUnit {
                    sdk: sdk.clone(),
                    raw,
                    opened: Mutex::default(),
                }));
                *own = (Arc::downgrade(unit), true);
            }
            Ok(found.is_some())
        })?;
        found.map_or_else(
            || {
                bail!(
                    Hung,
                    "the SDK has not finished deleting its control unit; restart the program"
                )
            },
            Ok,
        )
    }

    /// The product number of each card in the SDK's list.
    pub fn products(&self) -> Result<Vec<u32>> {
        let (_turn, mut entries, mut count) = (self.opened.lock(), std::ptr::null(), 0);
        // SAFETY: the unit is live, and both results have a place.
        if unsafe { (self.sdk.ADQControlUnit_ListDevices)(self.raw as _, &mut entries, &mut count) }
            != 1
        {
            bail!(
                Card,
                "ADQControlUnit_ListDevices failed; check that the ADQ kernel driver is loaded"
            );
        }
        if count == 0 || entries.is_null() {
            bail!(
                Card,
                "the SDK finds no card; check that lspci shows it, that the ADQ driver is loaded, and your access to /dev/adq*"
            );
        }
        // SAFETY: the SDK gave `count` entries, which live until its next listing.
        Ok(
            unsafe { std::slice::from_raw_parts(entries, count as usize) }
                .iter()
                .map(|entry| entry.product)
                .collect(),
        )
    }

    /// Opens the card at `index` of the list unless it is open, and gives its `adq_num`.
    pub fn open(&self, index: usize) -> Result<i32> {
        let (mut opened, unit) = (self.opened.lock(), self.raw as _);
        let known = opened.iter().position(|card| card.0 == index);
        let place = known.unwrap_or(opened.len());
        // SAFETY: the unit is live, and the index is one of its list.
        if known.is_none()
            && unsafe { (self.sdk.ADQControlUnit_OpenDeviceInterface)(unit, index as i32) } == 1
        {
            // It has its number now, even if it cannot be set up.
            opened.push((index, false));
        }
        let ready = opened.get_mut(place).is_some_and(|(_, ready)| {
            // SAFETY: as above, and the card is open.
            *ready =
                *ready || unsafe { (self.sdk.ADQControlUnit_SetupDevice)(unit, index as i32) } == 1;
            *ready
        });
        if !ready {
            bail!(
                Card,
                "card {} would not open; close any other program that uses it, or power-cycle it",
                index + 1
            );
        }
        Ok(place as i32 + 1)
    }
}

impl Drop for OwnUnit {
    fn drop(&mut self) {
        // SAFETY: its last user has gone.
        unsafe { (self.sdk.DeleteADQControlUnit)(self.raw as _) };
        OWN.lock().1 = false;
    }
}
