//! What the application may hand to a stream besides keys: its own device context, and a card that it has opened.

/// A device context that the application hands in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    /// A `CUcontext`.
    Cuda(u64),
    /// A `cl_context`, and one of its `cl_device_id`s or 0.
    OpenCl(u64, u64),
}

/// A card as the vendor's SDK names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CardAddress {
    /// The control unit.
    pub unit: u64,
    /// `adq_num`, from 1.
    pub number: i32,
}
