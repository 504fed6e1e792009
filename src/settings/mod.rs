//! Settings: the table of keys, the values given for them, and the typed structs that the rest of the library reads.

mod adopted;
mod key_type;
mod lookup;
pub mod recorded;
mod store;
mod table;
mod typed;
mod unused;
mod value;

pub use adopted::{CardAddress, Context};
pub use key_type::Type;
pub use lookup::{find, unknown_key};
pub use store::Settings;
pub use table::{Key, SETTINGS, Setting};
pub use typed::*;
pub use unused::unused_keys;
pub use value::Value;
