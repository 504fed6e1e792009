//! Finds the card that the settings choose, and opens it unless the application has.

use std::sync::Arc;

use super::claim::serial_number;
use super::control_unit::ControlUnit;
use super::sdk::{ADQ7_PRODUCT, Sdk};
use crate::error::{Result, bail};
use crate::os::keeping_signals;
use crate::settings::{Adq7Settings, CardAddress, CardChoice};

/// A card that is open in the SDK.
pub struct FoundCard {
    /// How the SDK names the card.
    pub address: CardAddress,
    /// Our own control unit, or `None` if the card is on the application's.
    pub unit: Option<Arc<ControlUnit>>,
}

/// Adopts or opens the card that `settings` choose.
pub fn find_card(sdk: &Arc<Sdk>, settings: &Adq7Settings) -> Result<FoundCard> {
    let open_with = |open: &dyn Fn(&ControlUnit) -> Result<CardAddress>| {
        let unit = keeping_signals(|| ControlUnit::shared(sdk, settings.watchdog))?;
        let address = keeping_signals(|| open(&unit))?;
        Ok(FoundCard {
            address,
            unit: Some(unit),
        })
    };
    match &settings.card {
        CardChoice::Adopted(address) => adopt(sdk, *address),
        CardChoice::Position(position) => open_with(&|unit| open_by_position(unit, *position)),
        CardChoice::Serial(serial) => open_with(&|unit| open_by_serial(sdk, unit, serial)),
    }
}

fn adopt(sdk: &Sdk, address: CardAddress) -> Result<FoundCard> {
    // SAFETY: the application vouches that the control unit which it handed in is live.
    let count = unsafe { (sdk.ADQControlUnit_NofADQ)(address.unit as _) };
    if address.number > count {
        bail!(
            Card,
            "adq_num {} is not open, as the control unit has {count}; open the card first",
            address.number
        );
    }
    Ok(FoundCard {
        address,
        unit: None,
    })
}

/// Opens the card at `position` of the SDK's list, counted from 1.
fn open_by_position(unit: &ControlUnit, position: usize) -> Result<CardAddress> {
    let products = unit.products()?;
    let list_index = position - 1;
    match products.get(list_index) {
        Some(&ADQ7_PRODUCT) => unit.open_card(list_index),
        Some(other) => bail!(
            Card,
            "card {position} is product {other:#x}, not an ADQ7; choose another, or use source=external"
        ),
        None => bail!(
            Card,
            "there is no card {position}, as the SDK lists {}; lower adq7_card",
            products.len()
        ),
    }
}

/// Opens one ADQ7 after another until one has this serial number. Only an open card tells its number.
fn open_by_serial(sdk: &Sdk, unit: &ControlUnit, serial: &str) -> Result<CardAddress> {
    let mut other_serials = Vec::new();
    let mut failures = String::new();
    for (list_index, product) in unit.products()?.into_iter().enumerate() {
        if product != ADQ7_PRODUCT {
            continue;
        }
        match unit.open_card(list_index) {
            Ok(address) => {
                let found = serial_number(sdk, address);
                if found.eq_ignore_ascii_case(serial.trim()) {
                    return Ok(address);
                }
                other_serials.push(found);
            }
            Err(failure) => failures += &format!(". It may be that {failure}"),
        }
    }
    bail!(
        Card,
        "no ADQ7 has the serial number {serial}; set adq7_serial to one of [{}]{failures}",
        other_serials.join(", ")
    )
}
