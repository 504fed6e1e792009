//! The functions of the vendor's SDK, which is loaded at run time.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use crate::error::Result;
use crate::os::{DriverOwner, Library};

/// The product number of the ADQ7.
pub const ADQ7_PRODUCT: u32 = 0x23;
const SYSTEM_LIBRARY: &str = if cfg!(windows) {
    "ADQAPI.dll"
} else {
    "libadq.so"
};

/// The SDK's pointer to a control unit.
pub type UnitPointer = *mut c_void;

/// `struct ADQInfoListEntry`.
#[repr(C)]
pub struct ListEntry {
    interface: u32,
    /// The card's product number.
    pub product: u32,
    rest: [u32; 21],
}

/// `ADQ_WaitforGPUMarker`.
type WaitForMarker = unsafe extern "C" fn(
    unit: UnitPointer,
    adq_num: i32,
    marker_list: *mut u32,
    list_size: u32,
    marker: u32,
    timeout_ms: u32,
) -> u32;

/// Declares `Sdk` with one field for each of these functions, and `Sdk::bind`, which looks them all up.
macro_rules! sdk_functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)+) => {
        /// The SDK's functions, under their own names.
        #[expect(non_snake_case)]
        pub struct Sdk {
            /// The library that was loaded.
            pub file: String,
            /// The marker wait works on Linux only, and only NVIDIA needs it, so a library may lack it.
            pub(super) ADQ_WaitforGPUMarker: Result<WaitForMarker>,
            $(pub(super) $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)+
        }

        impl Sdk {
            fn bind(library: &Library) -> Result<Sdk> {
                let cure = "install an ADQ SDK that has GPU peer-to-peer streaming for the ADQ7, or use source=external";
                // SAFETY: each field has the signature that the vendor's header gives its function.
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

sdk_functions! {
    CreateADQControlUnit() -> UnitPointer;
    DeleteADQControlUnit(UnitPointer);
    ADQControlUnit_NofADQ(UnitPointer) -> i32;
    ADQControlUnit_ListDevices(UnitPointer, *mut *const ListEntry, *mut u32) -> u32;
    ADQControlUnit_OpenDeviceInterface(UnitPointer, i32) -> u32;
    ADQControlUnit_SetupDevice(UnitPointer, i32) -> u32;
    ADQ_SetupDMAP2p2D(UnitPointer, i32, *mut u64, *mut u64, u32, u32, u32, u32, u32, *mut c_void) -> u32;
    ADQ_StartStreaming(UnitPointer, i32) -> i32;
    ADQ_StopStreaming(UnitPointer, i32) -> i32;
    ADQ_GetStreamOverflow(UnitPointer, i32) -> i32;
    ADQ_SetTriggerMode(UnitPointer, i32, i32) -> i32;
    ADQ_SetTriggerEdge(UnitPointer, i32, u32, u32) -> i32;
    ADQ_SetTriggerThresholdVoltage(UnitPointer, i32, u32, f64) -> i32;
    ADQ_SetInternalTriggerPeriod(UnitPointer, i32, u32) -> u32;
    ADQ_SetTestPatternMode(UnitPointer, i32, i32) -> u32;
    ADQ_SetSampleSkip(UnitPointer, i32, u32) -> u32;
    ADQ_GetProductID(UnitPointer, i32) -> u32;
    ADQ_GetBoardSerialNumber(UnitPointer, i32) -> *const c_char;
    ADQ_GetPCIeLinkWidth(UnitPointer, i32) -> u32;
    ADQ_GetPCIeLinkRate(UnitPointer, i32) -> u32;
}

impl Sdk {
    /// Loads `file`, or the system's library if `file` is empty.
    pub fn load(file: &str) -> Result<Arc<Sdk>> {
        static OWNER: DriverOwner = DriverOwner::new("the ADQ SDK");
        OWNER.claim()?;
        let file = if file.is_empty() {
            SYSTEM_LIBRARY
        } else {
            file
        };
        let cure = "install Teledyne's ADQ SDK, or give the library's path as adq7_library";
        let library = Library::load(file, "the ADQ SDK", cure)?;
        Ok(Arc::new(Sdk::bind(&library)?))
    }
}
