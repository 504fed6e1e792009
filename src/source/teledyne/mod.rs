//! The sources `adq7` and `adq3`: Teledyne's digitizers, and their SDK.
//!
//! The files of this folder find and open a card of either family. The folders `adq7` and `adq3` configure it, and
//! each has a file for each route. `docs/adq7.md` and `docs/adq3.md` list what is only assumed of the cards.

mod adq3;
pub mod adq7;
mod card;
mod claim;
mod control_unit;
mod find;
mod gate;
mod prepared;
mod product;
mod sdk;
mod trace;

pub use super::peer::{Gdrcopy, Iommu};
pub use card::Card;
pub use find::{family_of_adopted_card, list_products};
pub use prepared::{PreparedCard, check_peer_device, code_range};
pub use product::Product;
pub use sdk::Sdk;
