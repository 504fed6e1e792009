//! The source `adq7`: Teledyne's ADQ7 digitizer, which writes straight into GPU memory, and its SDK.
//!
//! Whatever is only assumed of the card is a setting, and `docs/adq7.md` lists those.

mod adq7;
mod card;
mod claim;
mod control_unit;
mod find;
mod gate;
mod sdk;

pub use super::peer::{Gdrcopy, check_device};
pub use adq7::{CODE_RANGE, check_channels, check_room, has_words, open, prepare};
pub use card::Card;
pub use sdk::Sdk;
