//! The source `sim`: a generated signal, which the card emulator plays.
//!
//! The signal moves on with each buffer, so that a stale or mixed buffer can be recognised.

mod fringes;
mod provider;
mod ramp;

pub use provider::Sim;
pub use ramp::sample;
