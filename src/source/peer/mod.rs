//! Peer-to-peer transfers: how a card gets the bus addresses of GPU memory, and how its markers are noticed.
//!
//! There are three routes: `gpudirect` for NVIDIA, and `directgma` and `polled` for AMD. Nothing here depends on a
//! particular card.

mod choose;
mod directgma;
mod gdrcopy;
mod gpudirect;
mod iommu;
mod polled;
mod resident;
mod route;
mod signal_queue;
mod targets;

pub use choose::{check_device, has_marker_words, naming_host_route, open_route};
pub use directgma::ENOUGH_HARDWARE_QUEUES;
pub use gdrcopy::{BarPin, Gdrcopy};
pub use iommu::Iommu;
pub use route::{DriverWait, MarkerDriver, Route};
pub use targets::{GpuMaker, Targets};
