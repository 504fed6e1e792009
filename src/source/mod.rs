//! The sources of samples. Some overwrite two slots in turn, and the others hold each buffer until it has been copied.
//!
//! | Module | Job |
//! |---|---|
//! | `teledyne` | The real cards: the ADQ7 and the ADQ3 series |
//! | `held` | Assembles buffers from the records of a card that holds them |
//! | `peer` | How a real card writes to GPU memory, and how its markers are noticed |
//! | `emulator` | The card emulator, which writes samples from the host to the slots as a card would |
//! | `sim`, `file`, `external` | What the emulator plays: a generated signal, a file, or the application's samples |
//! | `staging` | The pinned memory in which the samples of `file` and `external` wait for the emulator |
//!
//! The rest of the library opens a source through [`Prepared`], and then uses it through the [`Source`] trait.

mod capabilities;
mod context;
mod diagnostics;
pub mod emulator;
pub mod external;
mod file;
mod held;
mod interface;
mod metadata;
mod peer;
mod piece;
mod prepared;
pub mod sim;
mod slots;
mod staging;
pub mod teledyne;

pub use capabilities::{Capabilities, Flags, Pace};
pub use context::SourceContext;
pub use diagnostics::Diagnostics;
pub use held::{HEADER_DAMAGED, HEADER_FIELDS, HEADER_MISSING};
pub use interface::{Destination, HeldBuffers, Notification, Source};
pub use metadata::SourceMetadata;
pub use peer::ENOUGH_HARDWARE_QUEUES;
pub use prepared::{Ports, Prepared};
pub use slots::{Slots, WORDS_BYTES};
