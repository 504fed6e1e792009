//! What all kinds of processing share on the host: a pool of threads, access to a job's memory, and vector instructions.

mod job;
mod processor;
mod stage;
mod vectorised;

pub use job::HostJob;
pub use processor::HostProcessor;
pub use stage::HostStage;
pub use vectorised::vectorised;
