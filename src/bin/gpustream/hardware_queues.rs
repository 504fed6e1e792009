//! Asks AMD's OpenCL runtime for more hardware queues, since each start of the card on DirectGMA's waits uses one up.
//!
//! The library cannot do this, because the environment belongs to the program. The runtime makes a hardware queue only when
//! it needs one, and other drivers ignore the variable.

use std::env;

use gpustream::internal::{ENOUGH_HARDWARE_QUEUES, HARDWARE_QUEUES_VARIABLE};

/// Raises the limit for the subcommands that use the card. `run` keeps a limit that the user has set. `check` does not,
/// so that its verdict on the card does not depend on the limit.
///
/// # Safety
/// The process must have no other thread.
pub unsafe fn raise_limit_for(subcommand: Option<&str>) {
    let raises = match subcommand {
        Some("check") => true,
        Some("run") => env::var_os(HARDWARE_QUEUES_VARIABLE).is_none(),
        _ => false,
    };
    if raises {
        // SAFETY: the caller vouches that no other thread can be reading the environment.
        unsafe { env::set_var(HARDWARE_QUEUES_VARIABLE, ENOUGH_HARDWARE_QUEUES.to_string()) };
    }
}
