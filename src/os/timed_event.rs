//! An event of Windows whose waits end on time.
//!
//! Windows rounds the timeout of an ordinary wait up to a tick of its timer, which is 15.6 ms by default. The standard
//! library's condition variables and channels wait in that way. Its `sleep` uses a high-resolution timer, and so does this.

use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::ptr::null;
use std::time::Duration;

use windows_sys::Win32::Foundation::{FALSE, HANDLE};
use windows_sys::Win32::System::Threading::{
    CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, CreateEventW, CreateWaitableTimerExW, SetEvent,
    SetWaitableTimer, TIMER_ALL_ACCESS, WaitForMultipleObjects,
};

/// The unit in which a timer is set, in nanoseconds.
const TIMER_UNIT_NS: u128 = 100;
/// A longer wait ends early, so that its length fits every type that it is converted to.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// An event for which one thread at a time waits. It stays set until a wait has ended on it.
pub struct TimedEvent {
    event: OwnedHandle,
    timer: OwnedHandle,
}

/// Takes over a handle, or gives `None` if it is null.
///
/// # Safety
/// `handle` must be null, or an open handle that nothing else closes.
unsafe fn owned(handle: HANDLE) -> Option<OwnedHandle> {
    // SAFETY: the caller vouches for the handle.
    let handle = unsafe { HandleOrNull::from_raw_handle(handle) };
    handle.try_into().ok()
}

impl TimedEvent {
    /// Makes an event that is not set. Gives `None` if there is no high-resolution timer, as before Windows 10 1803.
    pub fn new() -> Option<TimedEvent> {
        // SAFETY: both pointers may be null, and the call gives a new handle or null.
        let event = unsafe { owned(CreateEventW(null(), FALSE, FALSE, null())) }?;
        let flags = CREATE_WAITABLE_TIMER_HIGH_RESOLUTION;
        // SAFETY: both pointers may be null, and the call gives a new handle or null.
        let timer = unsafe {
            owned(CreateWaitableTimerExW(
                null(),
                null(),
                flags,
                TIMER_ALL_ACCESS,
            ))
        }?;
        Some(TimedEvent { event, timer })
    }

    /// Ends the present wait, or the next one if no thread is waiting.
    pub fn set(&self) {
        // SAFETY: `self` owns the handle, which is an event's.
        unsafe { SetEvent(self.event.as_raw_handle()) };
    }

    /// Waits until the event is set or the timeout has passed. The wait may also end early.
    pub fn wait(&self, timeout: Duration) {
        let timeout = timeout.min(LONGEST_WAIT);
        // A negative time counts from now.
        let due = -(timeout.as_nanos().div_ceil(TIMER_UNIT_NS) as i64);
        // SAFETY: `self` owns the handle, which is a timer's, and the call only reads `due`.
        unsafe { SetWaitableTimer(self.timer.as_raw_handle(), &due, 0, None, null(), FALSE) };

        // The ordinary timeout ends the wait if the timer could not be set.
        let ordinary_timeout_ms = timeout.as_millis() as u32 + 1;
        let handles = [self.event.as_raw_handle(), self.timer.as_raw_handle()];
        let count = handles.len() as u32;
        // SAFETY: `handles` has `count` handles, which `self` owns.
        unsafe { WaitForMultipleObjects(count, handles.as_ptr(), FALSE, ordinary_timeout_ms) };
    }
}
