//! A buffer's flags, as the C ABI and recordings have them.

/// The card overflowed since the reader's last buffer.
pub const AFTER_OVERFLOW: u32 = 1;
/// Its valid flags cannot be trusted.
pub const VALID_UNCERTAIN: u32 = 2;
/// It was judged by notices alone.
pub const UNVERIFIED: u32 = 4;
/// The card was restarted since the reader's last buffer.
pub const AFTER_RESTART: u32 = 8;
