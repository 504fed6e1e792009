//! The functions of the vendor's SDK, which is loaded at run time.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use crate::error::Result;
use crate::os::{DriverOwner, Library};
use crate::settings::CardSettings;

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

/// Declares `Sdk` with a field for each of these functions, and `Sdk::bind`, which looks them all up.
///
/// Every SDK must have the `required` functions. Those of each other group take a control unit and an `adq_num` before
/// the listed arguments. If one is missing, only its use is an error, which ends with the group's cure.
macro_rules! sdk_functions {
    (
        required { $($required:ident($($required_argument:ty),*) $(-> $required_result:ty)?;)+ }
        $(cured_by $cure:literal { $($name:ident($($argument:ty),*) -> $result:ty;)+ })+
    ) => {
        /// The SDK's functions, under their own names.
        #[expect(non_snake_case)]
        pub struct Sdk {
            /// The library that was loaded.
            pub file: String,
            /// The SDK can do without its trace.
            pub(super) ADQControlUnit_EnableErrorTrace: Option<unsafe extern "C" fn(UnitPointer, u32, *const c_char) -> u32>,
            $(pub(super) $required: unsafe extern "C" fn($($required_argument),*) $(-> $required_result)?,)+
            $($(pub(super) $name: Result<unsafe extern "C" fn(UnitPointer, i32 $(, $argument)*) -> $result>,)+)+
        }

        impl Sdk {
            fn bind(library: &Library) -> Result<Sdk> {
                let cure = "install Teledyne's ADQ SDK, or use source=external";
                // SAFETY: each field has the signature that the vendor's header gives its function.
                Ok(unsafe {
                    Sdk {
                        file: library.file.clone(),
                        ADQControlUnit_EnableErrorTrace: library.function("ADQControlUnit_EnableErrorTrace", cure).ok(),
                        $($required: library.function(stringify!($required), cure)?,)+
                        $($($name: library.function(stringify!($name), $cure),)+)+
                    }
                })
            }
        }
    };
}

// A reference stands for a pointer of which the SDK reads or writes no more than the referred type has.
sdk_functions! {
    required {
        CreateADQControlUnit() -> UnitPointer;
        DeleteADQControlUnit(UnitPointer);
        ADQControlUnit_NofADQ(UnitPointer) -> i32;
        ADQControlUnit_ListDevices(UnitPointer, *mut *const ListEntry, *mut u32) -> u32;
        ADQControlUnit_OpenDeviceInterface(UnitPointer, i32) -> u32;
        ADQControlUnit_SetupDevice(UnitPointer, i32) -> u32;
        ADQ_GetBoardSerialNumber(UnitPointer, i32) -> *const c_char;
        ADQ_GetProductID(UnitPointer, i32) -> u32;
    }
    cured_by "install a newer ADQ SDK" {
        ADQ_GetPCIeLinkWidth() -> u32;
        ADQ_GetPCIeLinkRate() -> u32;
        ADQ_SWTrig() -> i32;
    }
    cured_by "install an ADQ SDK that supports the ADQ7" {
        ADQ_StartStreaming() -> i32;
        ADQ_StopStreaming() -> i32;
        ADQ_GetStreamOverflow() -> i32;
        ADQ_SetStreamConfig(u32, u32) -> i32;
        ADQ_GetStreamConfig(u32, &mut u32) -> i32;
        ADQ_SetTriggerMode(i32) -> i32;
        ADQ_SetTriggerEdge(u32, u32) -> i32;
        ADQ_SetTriggerThresholdVoltage(u32, f64) -> i32;
        ADQ_SetLvlTrigLevel(i32) -> i32;
        ADQ_SetLvlTrigEdge(i32) -> i32;
        ADQ_SetLvlTrigChannel(i32) -> i32;
        ADQ_SetTriggerDelay(u32) -> i32;
        ADQ_SetInternalTriggerPeriod(u32) -> u32;
        ADQ_SetTestPatternMode(i32) -> u32;
        ADQ_SetSampleSkip(u32) -> u32;
        ADQ_SetClockSource(i32) -> i32;
        ADQ_SetAdjustableBias(u32, i32) -> u32;
        ADQ_GetSampleRate(i32, &mut f64) -> i32;
        ADQ_GetInputRange(u32, &mut f32) -> u32;
        ADQ_GetNofAdcCores(&mut u32) -> i32;
        ADQ_GetGainAndOffset(u8, &mut i32, &mut i32) -> u32;
        ADQ_SetGainAndOffset(u8, i32, i32) -> u32;
    }
    cured_by "install an ADQ SDK that has GPU peer-to-peer streaming for the ADQ7" {
        ADQ_SetupDMAP2p2D(&mut [u64; 6], &mut [u64; 6], u32, u32, u32, u32, u32, Option<&mut c_void>) -> u32;
        ADQ_WaitforGPUMarker(&mut [u32; 16], u32, u32, u32) -> u32;
    }
    cured_by "install an ADQ SDK that has triggered streaming for the ADQ7" {
        ADQ_TriggeredStreamingSetup(u32, u32, u32, u32, u8) -> u32;
        ADQ_SetStreamStatus(i32) -> i32;
        ADQ_SetTransferBuffers(u32, u32) -> i32;
        ADQ_GetTransferBufferStatus(&mut u32) -> u32;
        ADQ_FlushDMA() -> u32;
        ADQ_CollectDataNextPage() -> i32;
        ADQ_GetSamplesPerPage() -> u32;
        ADQ_GetPtrStream() -> *const i16;
        ADQ_GetDataStreaming(*mut *mut c_void, *mut *mut c_void, u8, *mut u32, *mut u32, *mut u32) -> i32;
    }
    cured_by "install an ADQ SDK that supports the ADQ3 series, with API 4.0 or later" {
        ADQ_InitializeParametersString(i32, *mut u8, usize, i32) -> i32;
        ADQ_GetParametersString(i32, *mut u8, usize, i32) -> i32;
        ADQ_SetParametersString(*const c_char, usize) -> i32;
        ADQ_StartDataAcquisition() -> i32;
        ADQ_StopDataAcquisition() -> i32;
        ADQ_GetStatus(i32, &mut StatusRoom) -> i32;
        ADQ_WaitForP2pBuffers(&mut StatusRoom, i32) -> i32;
        ADQ_UnlockP2pBuffers(i32, u64) -> i32;
        ADQ_WaitForRecordBuffer(&mut i32, &mut *mut c_void, i32, &mut StatusRoom) -> i64;
        ADQ_ReturnRecordBuffer(i32, *mut c_void) -> i32;
    }
}

/// Room for a status struct of the ADQ3 series. Those change between SDKs, so this is far larger than any that is known.
#[repr(C, align(8))]
pub struct StatusRoom(pub [i32; 1024]);

impl StatusRoom {
    /// Room that is filled with zeros.
    pub const EMPTY: StatusRoom = StatusRoom([0; 1024]);
}

impl Sdk {
    /// Loads the library that `settings` name, or else the system's.
    pub fn load(settings: &CardSettings) -> Result<Arc<Sdk>> {
        static OWNER: DriverOwner = DriverOwner::new("the ADQ SDK");
        OWNER.claim()?;
        let file = match &*settings.library {
            "" => SYSTEM_LIBRARY,
            named => named,
        };
        let cure = format!(
            "install Teledyne's ADQ SDK, or give the library's path as {}_library",
            settings.family.source_name()
        );
        let library = Library::load(file, "the ADQ SDK", &cure)?;
        Ok(Arc::new(Sdk::bind(&library)?))
    }
}
