//! The products that the SDK knows.

use std::fmt;

use crate::error::{Result, bail};
use crate::settings::CardFamily;

/// A card's product number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Product(pub u32);

impl Product {
    /// The family of the product, if it is one that gpustream can drive.
    pub fn family(self) -> Option<CardFamily> {
        match self.0 {
            0x23 => Some(CardFamily::Adq7),
            0x31..=0x35 => Some(CardFamily::Adq3),
            _ => None,
        }
    }

    /// Refuses a product of another family than `wanted`. The error calls it `card`.
    pub(super) fn require(self, wanted: CardFamily, card: &str) -> Result<()> {
        let cure = match self.family() {
            Some(family) if family == wanted => return Ok(()),
            Some(family) => format!("set source={}", family.source_name()),
            None => "use source=external".into(),
        };
        let wanted = match wanted {
            CardFamily::Adq7 => "an ADQ7",
            CardFamily::Adq3 => "of the ADQ3 series",
        };
        bail!(
            Card,
            "{card} is product {:#x}, not {wanted}; choose another, or {cure}",
            self.0
        )
    }
}

/// Writes the product's name.
impl fmt::Display for Product {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            0x20 => write!(out, "ADQ14"),
            0x23 => write!(out, "ADQ7"),
            0x26 => write!(out, "ADQ8"),
            // It is not known whether the ADQ33 has a number of its own.
            0x31 | 0x32 => write!(out, "ADQ32 or ADQ33"),
            0x33 => write!(out, "ADQ36"),
            0x34 => write!(out, "ADQ30"),
            0x35 => write!(out, "ADQ35"),
            other => write!(out, "product {other:#x}"),
        }
    }
}
