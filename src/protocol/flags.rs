//! A buffer's flags, as the C ABI and recordings have them.

/// The card has overflowed since the reader's last buffer.
pub const AFTER_OVERFLOW: u32 = 1;
/// The buffer's valid flags cannot be trusted.
pub const VALID_UNCERTAIN: u32 = 2;
/// The buffer was judged by notifications alone.
pub const UNVERIFIED: u32 = 4;
/// The card has been restarted since the reader's last buffer.
pub const AFTER_RESTART: u32 = 8;
