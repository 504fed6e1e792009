//! The moment at which a caller stops waiting.

use std::time::{Duration, Instant};

/// The moment at which a caller stops waiting.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    /// `None` means never.
    at: Option<Instant>,
}

impl Deadline {
    /// The deadline of a caller that waits without a time limit.
    pub const NEVER: Deadline = Deadline { at: None };

    /// The deadline that is `wait` from now. A wait that is too long for the clock never ends.
    pub fn after(wait: Duration) -> Deadline {
        Deadline {
            at: Instant::now().checked_add(wait),
        }
    }

    /// The deadline for a timeout of the C ABI, in which `u32::MAX` means never.
    pub fn from_ms(timeout_ms: u32) -> Deadline {
        if timeout_ms == u32::MAX {
            Deadline::NEVER
        } else {
            Deadline::after(Duration::from_millis(timeout_ms.into()))
        }
    }

    /// The time that is left until the deadline.
    pub fn left(self) -> Duration {
        match self.at {
            Some(at) => at.saturating_duration_since(Instant::now()),
            None => Duration::MAX,
        }
    }

    /// Whether the deadline has passed.
    pub fn passed(self) -> bool {
        self.left().is_zero()
    }
}
