//! What the application may hand to a stream besides keys: its own device context, and a card that it has opened.

/// A device context that the application owns, and that a stream uses in place of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    /// A `CUcontext`.
    Cuda(u64),
    /// A `cl_context`, and one of its `cl_device_id`s or 0.
    OpenCl(u64, u64),
}

/// The two values by which the vendor's SDK identifies a card.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CardAddress {
    /// The address of the SDK's control unit.
    pub unit: u64,
    /// The card's `adq_num` within the control unit, from 1.
    pub number: i32,
}
