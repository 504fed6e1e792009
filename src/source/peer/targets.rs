//! The bus addresses that a card writes to.

use crate::protocol::Slot;
use crate::source::slots::{ALLOCATIONS, Slots};

/// The maker of the GPU, which the card has to be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GpuMaker {
    /// NVIDIA, with GPUDirect.
    Nvidia,
    /// AMD, with DirectGMA.
    Amd,
}

/// The bus addresses of the allocations in [`Slots`].
#[derive(Clone, Copy, Debug)]
pub struct BusAddresses {
    /// The samples, by slot.
    samples: [u64; 2],
    /// The marker words.
    words: u64,
    /// The valid flags, by slot.
    flags: [u64; 2],
}

impl BusAddresses {
    /// Takes the addresses in the order of [`Slots::allocations`].
    pub fn new(addresses: [u64; ALLOCATIONS]) -> BusAddresses {
        let [
            first_samples,
            second_samples,
            words,
            first_flags,
            second_flags,
        ] = addresses;
        BusAddresses {
            samples: [first_samples, second_samples],
            words,
            flags: [first_flags, second_flags],
        }
    }
}

/// A range of bus addresses.
#[derive(Clone, Copy, Debug)]
pub struct BusRange {
    /// The first address.
    pub address: u64,
    /// The length.
    pub bytes: u64,
}

/// Where a card writes the parts of one slot.
#[derive(Clone, Copy, Debug)]
pub struct SlotTargets {
    /// The samples.
    pub samples: BusRange,
    /// The marker.
    pub marker: BusRange,
    /// The valid flags.
    pub flags: BusRange,
}

/// All that a card must know in order to write to a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Targets {
    /// The ranges, by slot.
    pub slots: [SlotTargets; 2],
    /// The maker of the GPU.
    pub maker: GpuMaker,
}

impl Targets {
    /// The targets of `slots`, which are at `bus`. The markers go to the slots' own marker words.
    pub fn new(slots: &Slots, bus: BusAddresses, maker: GpuMaker) -> Targets {
        let targets_of = |slot: Slot| SlotTargets {
            samples: BusRange {
                address: bus.samples[slot.index()],
                bytes: slots.slot_bytes() as u64,
            },
            marker: BusRange {
                address: bus.words + Slots::word_offset(slot) as u64,
                bytes: 4,
            },
            flags: BusRange {
                address: bus.flags[slot.index()],
                bytes: slots.flags_area_bytes() as u64,
            },
        };
        Targets {
            slots: Slot::BOTH.map(targets_of),
            maker,
        }
    }

    /// Sends each slot's marker to its entry in `addresses`, in place of its marker word.
    pub fn redirect_markers(&mut self, addresses: [u64; 2]) {
        for (slot, address) in self.slots.iter_mut().zip(addresses) {
            slot.marker.address = address;
        }
    }

    /// Gives the flags a length of 0, so that the card writes none.
    pub fn disable_flags(&mut self) {
        for slot in &mut self.slots {
            slot.flags.bytes = 0;
        }
    }
}
