//! What all kinds of processing share on the host: a pool of threads, access to a job's memory, and vector instructions.

mod job;
mod pool;
mod stage;
mod vectorised;

pub use job::HostJob;
pub use pool::Pool;
pub use stage::{HostOperation, HostStage};
pub use vectorised::vectorised;
