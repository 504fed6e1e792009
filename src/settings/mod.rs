//! Settings: the table of keys, the values given for them, and the typed structs that the rest of the library reads.

mod adopted;
mod given;
mod key_type;
mod lookup;
pub mod recorded;
mod stage_keys;
mod stage_texts;
mod store;
mod table;
mod typed;
mod unused;
mod value;

pub use adopted::{CardAddress, Context};
pub use given::GivenSettings;
pub use key_type::Type;
pub use lookup::{abridged_name, find, find_for_stage, nearest, unknown_key};
pub use stage_keys::{KindKeys, StageKeys};
pub use stage_texts::{GivenKeys, PROCESS_STAGE, SAMPLES, is_name, split_stage_key};
pub use store::Settings;
pub use table::{Key, SETTINGS, STAGE_SETTINGS, Setting};
pub use typed::*;
pub use unused::unused_keys;
pub use value::Value;
