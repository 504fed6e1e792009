//! The control unit that gpustream creates, through which the SDK lists and opens cards.

use std::ffi::CString;
use std::sync::{Arc, Weak};

use super::product::Product;
use super::sdk::{Sdk, UnitPointer};
use super::trace::Trace;
use crate::error::{Result, bail};
use crate::os::{Mutex, poll_until};
use crate::settings::{CardAddress, CardSettings};

/// The level at which the SDK traces only its errors.
const TRACE_ERRORS: u32 = 1;

/// The process's control unit.
struct SharedUnit {
    unit: Weak<ControlUnit>,
    /// Whether the SDK still has the unit. It does for a moment after the unit's last user has gone.
    exists: bool,
}

static SHARED: Mutex<SharedUnit> = Mutex::new(SharedUnit {
    unit: Weak::new(),
    exists: false,
});

/// A card whose interface has been opened.
struct OpenedCard {
    /// The card's index in the SDK's list.
    list_index: usize,
    is_set_up: bool,
}

/// A control unit of our own. The SDK allows one in a process, so all streams share it.
pub struct ControlUnit {
    sdk: Arc<Sdk>,
    /// The SDK's pointer, kept as an integer so that it can move between threads.
    address: u64,
    /// The open cards, in the order of their `adq_num`. The lock also keeps calls on the unit from overlapping.
    opened: Mutex<Vec<OpenedCard>>,
    trace: Option<Arc<Trace>>,
}

impl ControlUnit {
    /// The unit that exists, or a new one. If an old one is being deleted, this waits for that.
    /// A unit that exists keeps the trace that it has.
    pub fn shared(sdk: &Arc<Sdk>, settings: &CardSettings) -> Result<Arc<ControlUnit>> {
        let mut found = None;
        poll_until(settings.watchdog, || {
            found = ControlUnit::try_shared(sdk, settings)?;
            Ok(found.is_some())
        })?;
        match found {
            Some(unit) => Ok(unit),
            None => bail!(
                Hung,
                "the SDK has not finished deleting its control unit; restart the program"
            ),
        }
    }

    /// Gives `None` while another thread is creating or deleting the unit.
    fn try_shared(sdk: &Arc<Sdk>, settings: &CardSettings) -> Result<Option<Arc<ControlUnit>>> {
        let Some(mut shared) = SHARED.try_lock() else {
            return Ok(None);
        };
        if shared.exists {
            return Ok(shared.unit.upgrade());
        }
        let trace = match &settings.trace_folder {
            Some(folder) => Some(Trace::in_folder(folder)?),
            None => Trace::temporary(),
        };
        // SAFETY: no other unit of ours exists, and the lock keeps other threads from creating one.
        let pointer = unsafe { (sdk.CreateADQControlUnit)() };
        if pointer.is_null() {
            bail!(
                Card,
                "CreateADQControlUnit failed; if your program has a control unit, adopt its card instead"
            );
        }
        let unit = Arc::new(ControlUnit {
            sdk: sdk.clone(),
            address: pointer as u64,
            opened: Mutex::default(),
            trace: trace.map(Arc::new),
        });
        unit.enable_trace();
        shared.unit = Arc::downgrade(&unit);
        shared.exists = true;
        Ok(Some(unit))
    }

    /// Turns the SDK's trace on. If that fails, errors only lack the SDK's reasons.
    fn enable_trace(&self) {
        if let Some(enable) = self.sdk.ADQControlUnit_EnableErrorTrace
            && let Some(trace) = &self.trace
            && let Ok(folder) = CString::new(trace.folder().as_os_str().as_encoded_bytes())
        {
            // SAFETY: the unit is live, no other thread knows of it yet, and the folder's name is terminated.
            unsafe { enable(self.pointer(), TRACE_ERRORS, folder.as_ptr()) };
        }
    }

    /// The SDK's trace, if there is a folder for it.
    pub fn trace(&self) -> Option<Arc<Trace>> {
        self.trace.clone()
    }

    /// The SDK's reason for the call that has just failed, or empty text.
    fn reason(&self) -> String {
        self.trace.as_deref().map(Trace::reason).unwrap_or_default()
    }

    fn pointer(&self) -> UnitPointer {
        self.address as UnitPointer
    }

    /// The product of each card in the SDK's list.
    pub fn products(&self) -> Result<Vec<Product>> {
        let _exclusive = self.opened.lock();
        let mut entries = std::ptr::null();
        let mut count = 0;
        // SAFETY: the unit is live, and both results are written to locals of the right types.
        let status = unsafe {
            (self.sdk.ADQControlUnit_ListDevices)(self.pointer(), &mut entries, &mut count)
        };
        if status != 1 {
            bail!(
                Card,
                "ADQControlUnit_ListDevices failed{}; check that the ADQ kernel driver is loaded",
                self.reason()
            );
        }
        if count == 0 || entries.is_null() {
            bail!(
                Card,
                "the SDK finds no card; check that lspci shows it, that the ADQ driver is loaded, and your access to /dev/adq*"
            );
        }
        // SAFETY: the SDK gave `count` entries. They live until its next listing, which the lock holds off.
        let entries = unsafe { std::slice::from_raw_parts(entries, count as usize) };
        Ok(entries.iter().map(|entry| Product(entry.product)).collect())
    }

    /// Opens and sets up the card at `list_index` of the SDK's list, unless that has been done before.
    pub fn open_card(&self, list_index: usize) -> Result<CardAddress> {
        let mut opened = self.opened.lock();
        if let Some(position) = self.open_interface(&mut opened, list_index)
            && self.set_up_card(&mut opened[position])
        {
            return Ok(CardAddress {
                unit: self.address,
                number: position as i32 + 1,
            });
        }
        bail!(
            Card,
            "card {} would not open{}; close any other program that uses it, or power-cycle it",
            list_index + 1,
            self.reason()
        )
    }

    /// Gives the card's position in `opened`, or `None` if its interface will not open.
    fn open_interface(&self, opened: &mut Vec<OpenedCard>, list_index: usize) -> Option<usize> {
        if let Some(position) = opened.iter().position(|card| card.list_index == list_index) {
            return Some(position);
        }
        // SAFETY: the unit is live, and the index is one of its list.
        let status = unsafe {
            (self.sdk.ADQControlUnit_OpenDeviceInterface)(self.pointer(), list_index as i32)
        };
        if status != 1 {
            return None;
        }
        // The card has its `adq_num` now, even if it cannot be set up.
        opened.push(OpenedCard {
            list_index,
            is_set_up: false,
        });
        Some(opened.len() - 1)
    }

    /// Says whether the card is set up.
    fn set_up_card(&self, card: &mut OpenedCard) -> bool {
        if !card.is_set_up {
            // SAFETY: the unit is live, and the interface of the card at this index is open.
            let status = unsafe {
                (self.sdk.ADQControlUnit_SetupDevice)(self.pointer(), card.list_index as i32)
            };
            card.is_set_up = status == 1;
        }
        card.is_set_up
    }
}

impl Drop for ControlUnit {
    fn drop(&mut self) {
        // SAFETY: the unit is live, and no card uses it any more, because each card holds a reference to it.
        unsafe { (self.sdk.DeleteADQControlUnit)(self.pointer()) };
        SHARED.lock().exists = false;
    }
}
