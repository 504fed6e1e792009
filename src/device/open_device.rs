//! An open device, from which memory, queues, events and kernels are made.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use super::application_memory::ApplicationMemory;
use super::backend::{Backend, HelperQueue, Priority, Usage};
use super::code::Code;
use super::connection::Connection;
use super::event::Event;
use super::handle::{EventHandle, QueueHandle};
use super::host::racy;
use super::info::{Info, MemoryKind};
use super::kernel::Kernel;
use super::memory::Memory;
use super::pinned::Pinned;
use super::queue::Queue;
use super::span::{DeviceId, OwnedHostSpan, Span};
use super::view::View;
use super::wait_gate::{NoWaits, WaitPermit};
use crate::error::{Error, Kind, Result, bail};

/// An open device. It is closed when this, and everything that was made from it, have been dropped.
pub struct Device {
    connection: Arc<Connection>,
    /// The connection's identity. It is kept here because the host's processing checks it for each record.
    id: DeviceId,
}

impl Device {
    /// Takes over a backend, which may fail to answer for `timeout`.
    pub fn new(backend: Box<dyn Backend>, timeout: Duration) -> Result<Arc<Device>> {
        let connection = Arc::new(Connection::new(backend, timeout)?);
        let id = connection.id();
        Ok(Arc::new(Device { connection, id }))
    }

    pub(super) fn connection(&self) -> &Arc<Connection> {
        &self.connection
    }

    fn backend(&self) -> &dyn Backend {
        self.connection.backend()
    }

    /// Facts about the device.
    pub fn info(&self) -> &Info {
        self.backend().info()
    }

    /// How long the device may fail to answer.
    pub fn timeout(&self) -> Duration {
        self.connection.timeout()
    }

    /// The error for work that has not finished within the timeout.
    pub fn timeout_error(&self) -> Error {
        self.connection.timeout_error()
    }

    /// A count that rises whenever an allocation is dropped. It tells a long teardown from one that hangs.
    pub fn free_count(&self) -> Arc<AtomicU64> {
        self.connection.free_count().clone()
    }

    /// From now on nothing on the device is freed, because something may still use it.
    pub fn abandon(&self, kind: Kind, why: &str) {
        self.connection.abandon(kind, why);
    }

    /// Why the device's memory is being leaked on purpose, if it is.
    pub fn abandoned(&self) -> Option<&Error> {
        self.connection.abandoned()
    }

    /// Refuses a total of `bytes` that the device does not have. Allocating them one buffer at a time would fail slowly.
    pub fn check_room(&self, bytes: u128) -> Result<()> {
        if let Some(free) = self.backend().free_memory()
            && bytes > u128::from(free)
        {
            bail!(
                Memory,
                "the buffers need {} MiB of memory, and {} has {} MiB free; use smaller buffers or fewer ring_buffers",
                bytes.div_ceil(1 << 20),
                self.info().name,
                free >> 20
            );
        }
        Ok(())
    }

    /// Allocates memory, and waits until it is filled with `word`. Drivers commit memory at its first use, and the
    /// fill makes that happen now.
    pub fn alloc(&self, bytes: usize, usage: Usage, word: u32) -> Result<Memory> {
        Memory::new(&self.connection, bytes, usage, word)
    }

    /// Allocates pinned host memory that is filled with zeros.
    pub fn pinned(&self, bytes: usize) -> Result<Pinned> {
        Pinned::new(&self.connection, bytes)
    }

    /// Pins memory of the application's until the result has been dropped. Gives `None` if the device cannot.
    pub fn register(&self, memory: ApplicationMemory) -> Result<Option<OwnedHostSpan>> {
        memory.register(&self.connection)
    }

    /// Makes a handle for `span` that the application can use. Gives `None` if the device cannot make one.
    pub fn view(&self, span: Span) -> Result<Option<View>> {
        View::new(&self.connection, span)
    }

    /// Whether the device's memory is host memory, which can be read and written without a queue.
    pub fn is_host(&self) -> bool {
        self.info().kind == MemoryKind::Host
    }

    /// On the host, copies `from` to the start of `to` and gives true. On other devices it only gives false.
    pub fn read_in_place(&self, to: &mut [MaybeUninit<u8>], from: Span) -> bool {
        if !self.is_host() {
            return false;
        }
        from.assert_on(self.id);
        let to = &mut to[..from.bytes()];
        // SAFETY: `from` borrows memory of the host device, and `to` is an exclusive slice of the same length.
        unsafe { racy::load(to.as_mut_ptr().cast(), from.address(), from.bytes()) };
        true
    }

    /// On the host, copies `from` to the start of `to` and gives true. On other devices it only gives false.
    pub fn write_in_place(&self, to: Span, from: &[u8]) -> bool {
        if !self.is_host() {
            return false;
        }
        to.assert_on(self.id);
        let to = to.part(0, from.len());
        // SAFETY: `to` borrows memory of the host device, and `from` is a shared slice of the same length.
        unsafe { racy::store(to.address(), from.as_ptr(), from.len()) };
        true
    }

    /// Whether work that is under way sees another card's writes in the order in which they were made.
    pub fn orders_peer_writes(&self) -> bool {
        self.backend().orders_peer_writes()
    }

    /// Makes what another card has written visible to work that is submitted from now on.
    pub fn flush_peer_writes(&self) -> Result<()> {
        self.backend().flush_peer_writes()
    }

    /// Whether the device's chains can wait for words.
    pub fn has_word_waits(&self) -> bool {
        self.backend().word_waits().is_some()
    }

    /// Gives the right to queue waits for words, unless another thread needs the device to be free of them.
    pub fn permit_word_waits(&self) -> Option<WaitPermit> {
        self.connection.wait_gate().permit()
    }

    /// Waits until no queue waits for a word. None does while the result lives. It is an error if the waits do not end.
    pub fn end_word_waits(&self) -> Result<NoWaits<'_>> {
        self.connection.end_word_waits()
    }

    /// Recalls the permits for waits until the result is dropped, and does not wait for them.
    #[cfg(test)]
    pub fn request_no_waits(&self) -> impl Sized {
        self.connection.wait_gate().request_no_waits()
    }

    /// Makes a queue.
    pub fn queue(&self, priority: Priority) -> Result<Queue> {
        Queue::new(&self.connection, priority)
    }

    /// The driver's queues, if the device's own share them. They live as long as the device.
    pub fn shared_queues(&self) -> Vec<QueueHandle> {
        self.backend().shared_queues()
    }

    /// Compiles `code`, whose kernel has this `name`.
    pub fn compile(&self, code: &Code, name: &CStr) -> Result<Kernel> {
        Kernel::new(&self.connection, code, name)
    }

    /// Has the driver make `count` events now, so that it makes none while streaming.
    pub fn stock_events(&self, count: usize) -> Result<()> {
        // All are held until the last is made. Each would otherwise reuse the signal of the one before.
        let mut events = Vec::new();
        for _ in 0..count {
            events.push(Event::new(&self.connection)?);
        }
        Ok(())
    }

    /// Refuses a queue that came through the C ABI, if it cannot be used with this device.
    pub fn check_queue(&self, queue: u64) -> Result<()> {
        self.backend().check_queue(QueueHandle::from_raw(queue))
    }

    /// Records an event on a queue that came through the C ABI. It finishes after the work that is now on the queue.
    pub fn mark(&self, queue: u64) -> Result<Event> {
        let queue = QueueHandle::from_raw(queue);
        self.backend().check_queue(queue)?;
        self.backend().check_not_capturing(queue)?;
        Event::after_application_work(&self.connection, queue)
    }

    /// On CUDA, records an event that finishes after the work that is now on all of the application's queues.
    pub fn mark_all_work(&self) -> Result<Option<Event>> {
        let mut event = Event::new(&self.connection)?;
        let is_recorded = self.backend().mark_all_work(event.signal_mut())?;
        Ok(is_recorded.then_some(event))
    }

    /// Makes an event that finishes no sooner than one that came through the C ABI. CUDA needs a queue to wait for that
    /// event on, and calls `helper` for it.
    pub fn adopt(&self, event: u64, helper: HelperQueue) -> Result<Event> {
        Event::after_event(&self.connection, EventHandle::from_raw(event), helper)
    }

    /// On the host, makes an event that finishes with one from `host::events`.
    pub fn adopt_host_event(&self, event: u64) -> Result<Event> {
        assert!(self.is_host(), "a host event on another device");
        self.adopt(event, &|| Ok(QueueHandle::NULL))
    }
}
