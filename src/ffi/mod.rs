//! The C ABI: handles, the panic guard and the exported functions. It has no logic of its own.
//!
//! The comments on the exports become `include/gpustream.h`, in the order of the modules here. Their
//! safety rule is C's: each pointer is null or points to as much as the call says.

mod types;

mod config;

mod stream;

mod buffer;

mod events;

mod external;

mod library;

mod hosts;

mod indexing;

mod guard;
mod last_error;
mod pointers;

pub use library::version;
