//! Where buffers live: memory, queues and events, alike on the host, CUDA and OpenCL.

mod backend;
mod chain;
mod choose;
#[cfg(feature = "cuda")]
mod cuda;
pub mod host;
mod memory;
pub mod opencl;
mod program;
mod queue;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use crate::os::Mutex;

pub use backend::{
    Arg, Backend, Block, Code, HostSpan, Info, KernelFacts, MAX_ARGS, MemoryKind, Op, PEER_PAGE,
    Shortcut, Signal, Span, Step, Usage,
};
pub use chain::Chain;
pub use choose::{Listing, describe_all, open};
pub use memory::{Memory, Pinned, View, as_room};
pub use program::{Kernel, Program};
pub use queue::{Batch, Event, Queue};

use crate::error::{Error, Kind, Result, bail};
use crate::log::log;

/// An open device. Everything that is made from it keeps it open.
pub struct Device {
    backend: Box<dyn Backend>,
    /// How long it may fail to answer.
    pub bound: Duration,
    /// For the clearing of new memory.
    service: u64,
    queues: Mutex<Vec<Weak<queue::Raw>>>,
    spare_signals: Mutex<Vec<Signal>>,
    abandoned: OnceLock<Error>,
    /// Counts the allocations that were given up, which tells a long teardown from one that hangs.
    pub freed: Arc<AtomicU64>,
}

impl Device {
    /// Takes over a backend.
    pub fn new(backend: Box<dyn Backend>, bound: Duration) -> Result<Arc<Device>> {
        let service = backend.new_queue(false)?;
        let (queues, spare_signals, abandoned, freed) = Default::default();
        Ok(Arc::new(Device {
            backend,
            bound,
            service,
            queues,
            spare_signals,
            abandoned,
            freed,
        }))
    }

    /// Facts about it.
    pub fn info(&self) -> &Info {
        self.backend.info()
    }

    /// Refuses at once what could only fail slowly, one allocation after another.
    pub fn check_room(&self, bytes: u128) -> Result<()> {
        match self.backend.free_memory() {
            Some(free) if bytes > free.into() => bail!(
                Memory,
                "the buffers need {} MiB of memory, and {} has {} MiB free; use smaller buffers or fewer ring_buffers",
                bytes.div_ceil(1 << 20),
                self.info().name,
                free >> 20
            ),
            _ => Ok(()),
        }
    }

    /// Refuses a queue of the application's that cannot be used.
    pub fn check_queue(&self, queue: u64) -> Result<()> {
        self.backend.check_queue(queue)
    }

    /// Whether work that is under way sees another card's writes in their order.
    pub fn orders_peer_writes(&self) -> bool {
        self.backend.orders_peer_writes()
    }

    /// Makes what another card has written visible to work that is submitted from now on.
    pub fn flush_peer_writes(&self) -> Result<()> {
        self.backend.flush_peer_writes()
    }

    /// From now on nothing is freed, because something may still use it.
    pub fn abandon(&self, kind: Kind, why: &str) {
        let text = format!(
            "{why}, so the stream's memory on {} is leaked rather than freed",
            self.info().name
        );
        if self
            .abandoned
            .set(Error {
                kind,
                text: text.clone(),
            })
            .is_ok()
        {
            log!(Error, "{text}");
        }
    }

    /// Why memory is being leaked on purpose, if it is.
    pub fn abandoned(&self) -> Option<&Error> {
        self.abandoned.get()
    }

    /// Waits for all that is on `queue`, and gives up on the device if that fails twice or takes too long.
    fn drain(self: &Arc<Self>, queue: u64) -> Result<()> {
        let drain = || self.submit(queue, &[])?.wait();
        let drained = drain().or_else(|first| {
            if first.kind == Kind::Hung {
                Err(first)
            } else {
                drain()
            }
        });
        drained.inspect_err(|cause| {
            self.abandon(cause.kind, &format!("a queue did not drain ({cause})"))
        })
    }

    /// Waits for all work that was submitted so far, and says whether memory may now be freed.
    fn settle(self: &Arc<Self>) -> bool {
        let queues: Vec<_> = self
            .queues
            .lock()
            .iter()
            .filter_map(Weak::upgrade)
            .collect();
        self.freed.fetch_add(1, Ordering::Relaxed);
        queues.iter().for_each(|queue| queue.settle());
        self.abandoned().is_none()
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        if self.abandoned().is_some() {
            // Letting go of a context would free its memory.
            std::mem::forget(std::mem::replace(
                &mut self.backend,
                Box::new(host::Host::default()),
            ));
            return;
        }
        self.spare_signals
            .lock()
            .iter_mut()
            .for_each(|signal| self.backend.retire(signal));
        self.backend.free_queue(self.service);
    }
}
