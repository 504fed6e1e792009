//! Keeps two streams of one process from using the same card.

use std::ffi::CStr;

use super::product::Product;
use super::sdk::Sdk;
use crate::error::{Result, bail};
use crate::os::Mutex;
use crate::settings::CardAddress;

struct ClaimedCard {
    address: CardAddress,
    serial: String,
}

static CLAIMED: Mutex<Vec<ClaimedCard>> = Mutex::new(Vec::new());

/// The serial number of an open card. The SDK is not asked about a card that a stream has claimed.
pub fn serial_number(sdk: &Sdk, address: CardAddress) -> String {
    if let Some(card) = CLAIMED.lock().iter().find(|card| card.address == address) {
        return card.serial.clone();
    }
    // SAFETY: the card is open, and no stream is calling the SDK for it.
    let text = unsafe { (sdk.ADQ_GetBoardSerialNumber)(address.unit as _, address.number) };
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the SDK gives a terminated string of its own, which is copied before the next call.
    let text = unsafe { CStr::from_ptr(text) };
    text.to_string_lossy().trim().into()
}

/// One stream's exclusive right to a card. Dropping it frees the card for other streams.
pub struct Claim {
    address: CardAddress,
    serial: String,
}

impl Claim {
    /// Claims an open card. It is an error if another stream has it.
    pub fn new(sdk: &Sdk, address: CardAddress) -> Result<Claim> {
        let serial = serial_number(sdk, address);
        let mut claimed = CLAIMED.lock();
        if claimed.iter().any(|card| card.address == address) {
            bail!(
                State,
                "the card {serial} belongs to another stream; close that one first"
            );
        }
        claimed.push(ClaimedCard {
            address,
            serial: serial.clone(),
        });
        Ok(Claim { address, serial })
    }

    /// Which product the card is. Nothing else may be calling the SDK for the card.
    pub fn product(&self, sdk: &Sdk) -> Result<Product> {
        // SAFETY: the card is open, and the claim keeps other streams from calling the SDK for it.
        match unsafe { (sdk.ADQ_GetProductID)(self.address.unit as _, self.address.number) } {
            0 => bail!(
                Card,
                "ADQ_GetProductID failed; the card may have gone from the bus: see lspci and the system log"
            ),
            number => Ok(Product(number)),
        }
    }

    /// How the SDK names the card.
    pub fn address(&self) -> CardAddress {
        self.address
    }

    /// The card's serial number.
    pub fn serial(&self) -> &str {
        &self.serial
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        CLAIMED.lock().retain(|card| card.address != self.address);
    }
}
