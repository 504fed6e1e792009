//! Finds the card that the settings choose, and opens it unless the application has.

use std::sync::Arc;

use super::claim::{Claim, serial_number};
use super::control_unit::ControlUnit;
use super::product::Product;
use super::sdk::Sdk;
use crate::error::{Result, bail};
use crate::os::keeping_signals;
use crate::settings::{CardAddress, CardChoice, CardFamily, CardSettings};

/// A card that is open in the SDK.
pub struct FoundCard {
    /// How the SDK names the card.
    pub address: CardAddress,
    /// Our own control unit, or `None` if the card is on the application's.
    pub unit: Option<Arc<ControlUnit>>,
}

/// Adopts or opens the card that `settings` choose.
pub fn find_card(sdk: &Arc<Sdk>, settings: &CardSettings) -> Result<FoundCard> {
    let open_with = |open: &dyn Fn(&ControlUnit) -> Result<CardAddress>| {
        let unit = keeping_signals(|| ControlUnit::shared(sdk, settings))?;
        let address = keeping_signals(|| open(&unit))?;
        Ok(FoundCard {
            address,
            unit: Some(unit),
        })
    };
    let family = settings.family;
    match &settings.card {
        CardChoice::Adopted(address) => adopt(sdk, *address),
        CardChoice::Position(position) => {
            open_with(&|unit| open_by_position(unit, family, *position))
        }
        CardChoice::Serial(serial) => open_with(&|unit| open_by_serial(sdk, unit, family, serial)),
    }
}

/// The product of each card in the SDK's list. No card is opened.
pub fn list_products(settings: &CardSettings) -> Result<Vec<Product>> {
    let sdk = Sdk::load(settings)?;
    keeping_signals(|| ControlUnit::shared(&sdk, settings)?.products())
}

/// The family of the card that the application has opened, if `settings` have such a card and it has a known family.
pub fn family_of_adopted_card(settings: &CardSettings) -> Result<Option<CardFamily>> {
    let CardChoice::Adopted(address) = settings.card else {
        return Ok(None);
    };
    let sdk = Sdk::load(settings)?;
    adopt(&sdk, address)?;
    Ok(Claim::new(&sdk, address)?.product(&sdk)?.family())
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
fn open_by_position(
    unit: &ControlUnit,
    family: CardFamily,
    position: usize,
) -> Result<CardAddress> {
    let products = unit.products()?;
    let list_index = position - 1;
    let Some(product) = products.get(list_index) else {
        bail!(
            Card,
            "there is no card {position}, as the SDK lists {}; lower {}_card",
            products.len(),
            family.source_name()
        );
    };
    product.require(family, &format!("card {position}"))?;
    unit.open_card(list_index)
}

/// Opens one card of the `family` after another until one has this serial number. Only an open card tells its number.
fn open_by_serial(
    sdk: &Sdk,
    unit: &ControlUnit,
    family: CardFamily,
    serial: &str,
) -> Result<CardAddress> {
    let mut other_serials = Vec::new();
    let mut failures = String::new();
    for (list_index, product) in unit.products()?.into_iter().enumerate() {
        if product.family() != Some(family) {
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
    let source = family.source_name();
    bail!(
        Card,
        "no card for source={source} has the serial number {serial}; set {source}_serial to one of [{}]{failures}",
        other_serials.join(", ")
    )
}
