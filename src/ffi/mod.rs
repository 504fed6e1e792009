//! The C ABI: handles, the panic guard and the exported functions. It has no logic of its own.
//!
//! The comments on the exports become `include/gpustream.h`, in the order of the modules here. The blank lines keep
//! rustfmt from sorting the modules.
//!
//! A caller from C must follow the header: each pointer is null, or points to as much as the function's comment says.

mod types;

mod config;

mod stream;

mod readers;

mod counters;

mod acquire;

mod reads;

mod pinned;

mod buffer_fields;

mod views;

mod dlpack;

mod events;

mod external;

mod card;

mod library;

mod logging;

mod labview;

mod matlab;

/// cbindgen:ignore
mod python;

mod indexing;

mod dlpack_tensor;
mod guard;
mod handle_tables;
mod last_error;
mod pointers;
mod status;

pub use library::version;
