//! What all kinds of stage share on the host: a pool of threads, access to a job's memory, and vector instructions.
//!
//! A stage reads the input and writes the output of its [`HostJob`]. Both number the elements in C order, wherever they
//! lie. [`Records`] reads and writes whole records along one axis, and [`Workspaces`] shares tasks out to the threads.

mod blocks;
mod conversions;
mod input;
mod job;
mod number;
mod output;
mod records;
mod stage;
mod vectorised;
mod workspaces;

pub use input::HostInput;
pub use job::HostJob;
pub use number::{Number, narrowed, widened};
pub use records::{Records, deinterleave};
pub use stage::{HostOperation, HostStage};
pub use vectorised::vectorised;
pub use workspaces::{TASK_ELEMENTS, Workspaces, check_room_for_fft, ranges};
