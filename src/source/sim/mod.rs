//! The source `sim`: a generated signal, which the card emulator plays.
//!
//! Each signal has a file of its own. It is made once, at open, and then repeats. The ramp and the fringes move on with
//! each buffer, so that a stale or mixed buffer can be recognised. In the others, each buffer continues the one before.

mod echoes;
mod fringes;
mod limits;
mod provider;
mod pulses;
mod ramp;
mod random;
mod sweeps;
mod swept_source;
mod tissue;
mod tones;
mod volume;

pub use provider::Sim;
pub use ramp::sample;
