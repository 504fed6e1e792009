//! The device memory of the ring's entries: samples, valid flags and results.
//!
//! In direct delivery an entry has no samples of its own, and refers to the card's slots instead.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use super::free_entries::RingSizes;
use crate::device::{Device, Memory, Op, OwnedSpan, Pinned, Span, Usage};
use crate::error::Result;
use crate::os::Mutex;
use crate::protocol::{Geometry, Slot};
use crate::settings::RingSettings;
use crate::source::Slots;

/// How many buffers a direct reader may hold. Only the newest can be intact.
const DIRECT_ENTRIES: usize = 16;
/// A valid flag is one 32-bit word.
const FLAG_BYTES: usize = 4;

enum SampleStorage {
    /// The entry has a copy of its buffer.
    Copy(Memory),
    /// In direct delivery, the slots of the epoch that the entry's buffer belongs to.
    Slots(Mutex<Option<Arc<Slots>>>),
}

struct EntryMemory {
    samples: SampleStorage,
    /// The card's flags are reset at once, so each entry has a copy of them.
    valid_flags: Memory,
    results: Vec<Memory>,
}

/// The result of giving an entry new valid flags on the host.
#[derive(Clone, Copy, Debug)]
pub struct FlagUpdate {
    /// How many lines are invalid.
    pub invalid_lines: u32,
    /// Whether the device has other flags for the entry.
    pub has_changed: bool,
}

/// The memory of all entries of a ring.
pub struct RingMemory {
    device: Arc<Device>,
    geometry: Geometry,
    is_direct: bool,
    /// The size of each result.
    result_bytes: Vec<usize>,
    /// The entries that only a stop uses come last, and get their memory when they are first needed.
    entries: Vec<OnceLock<EntryMemory>>,
    /// The valid flags of all entries, on the host.
    host_flags: Pinned,
}

impl RingMemory {
    /// The sizes of a ring with these settings, whose source may hold `backlog` buffers at a stop.
    pub fn sizes(settings: RingSettings, backlog: usize) -> RingSizes {
        if settings.is_direct() {
            RingSizes {
                own: DIRECT_ENTRIES,
                for_recorder: 0,
                for_stop: 0,
            }
        } else {
            RingSizes {
                own: settings.entries,
                for_recorder: settings.recorder_entries,
                for_stop: backlog,
            }
        }
    }

    /// The device memory that a stream with this ring needs, with the card's two slots and without results.
    pub fn bytes_needed(settings: RingSettings, geometry: Geometry) -> u128 {
        let entries = RingMemory::sizes(settings, 0).regular() as u128;
        let copies = if settings.is_direct() { 0 } else { entries };
        let sample_bytes = (copies + 2) * geometry.bytes() as u128;
        let flag_bytes = 2 * geometry.lines as u128 * FLAG_BYTES as u128;
        sample_bytes + entries * flag_bytes
    }

    /// Allocates the regular entries of a ring.
    pub fn new(
        device: &Arc<Device>,
        geometry: Geometry,
        sizes: RingSizes,
        is_direct: bool,
        result_bytes: Vec<usize>,
    ) -> Result<RingMemory> {
        let host_flags = device.pinned(sizes.total() * geometry.lines * FLAG_BYTES)?;
        for flag in host_flags.words() {
            flag.store(1, Ordering::Relaxed);
        }
        let memory = RingMemory {
            device: device.clone(),
            geometry,
            is_direct,
            result_bytes,
            entries: (0..sizes.total()).map(|_| OnceLock::new()).collect(),
            host_flags,
        };
        for entry in 0..sizes.regular() {
            memory.allocate(entry)?;
        }
        Ok(memory)
    }

    fn allocate(&self, entry: usize) -> Result<()> {
        let filled_with = |word: u32, bytes: usize| self.device.alloc(bytes, Usage::Plain, word);
        let samples = if self.is_direct {
            SampleStorage::Slots(Mutex::default())
        } else {
            SampleStorage::Copy(filled_with(0, self.geometry.bytes())?)
        };
        let mut results = Vec::new();
        for &bytes in &self.result_bytes {
            results.push(filled_with(0, bytes)?);
        }
        let valid_flags = filled_with(1, self.geometry.lines * FLAG_BYTES)?;
        let _ = self.entries[entry].set(EntryMemory {
            samples,
            valid_flags,
            results,
        });
        Ok(())
    }

    /// Gives an entry its memory, if it has none yet.
    pub fn ensure_allocated(&self, entry: usize) -> Result<()> {
        if self.entries[entry].get().is_some() {
            return Ok(());
        }
        let result_bytes: usize = self.result_bytes.iter().sum();
        self.device
            .check_room((self.geometry.bytes() + result_bytes) as u128)?;
        self.allocate(entry)
    }

    fn entry(&self, entry: usize) -> &EntryMemory {
        self.entries[entry]
            .get()
            .expect("an entry is allocated before it is used")
    }

    /// The device that the memory is on.
    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// The shape of a buffer.
    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// Whether the application reads the card's slots themselves, rather than copies.
    pub fn is_direct(&self) -> bool {
        self.is_direct
    }

    /// How many entries there are.
    pub fn entry_count(&self) -> usize {
        self.entries.len()
    }

    /// The memory that an entry has for a copy of the samples. In direct delivery there is none.
    pub fn copied_samples(&self, entry: usize) -> Option<Span<'_>> {
        match &self.entry(entry).samples {
            SampleStorage::Copy(memory) => Some(memory.span()),
            SampleStorage::Slots(_) => None,
        }
    }

    /// In direct delivery, makes an entry refer to `slots`, or to nothing.
    pub fn set_slots(&self, entry: usize, slots: Option<&Arc<Slots>>) {
        if let SampleStorage::Slots(referred) = &self.entry(entry).samples {
            let old = std::mem::replace(&mut *referred.lock(), slots.cloned());
            // This may free the old slots, which calls the driver. The lock has been released.
            drop(old);
        }
    }

    /// In direct delivery, the slots that an entry refers to.
    pub fn slots(&self, entry: usize) -> Option<Arc<Slots>> {
        match &self.entry(entry).samples {
            SampleStorage::Copy(_) => None,
            SampleStorage::Slots(referred) => referred.lock().clone(),
        }
    }

    /// The samples of an entry in use, whose buffer the card wrote to `slot`.
    pub fn samples(&self, entry: usize, slot: Slot) -> Option<OwnedSpan> {
        match self.copied_samples(entry) {
            Some(span) => Some(span.owned()),
            None => Some(self.slots(entry)?.samples(slot).owned()),
        }
    }

    /// The memory of each of an entry's results.
    pub fn results(&self, entry: usize) -> &[Memory] {
        &self.entry(entry).results
    }

    /// An entry's valid flags on the device.
    pub fn valid_flags(&self, entry: usize) -> Span<'_> {
        self.entry(entry).valid_flags.span()
    }

    /// An entry's valid flags on the host.
    pub fn host_valid_flags(&self, entry: usize) -> &[AtomicU32] {
        let lines = self.geometry.lines;
        &self.host_flags.words()[entry * lines..][..lines]
    }

    /// Sets the valid flags of a reserved entry on the host.
    pub fn set_valid_flags(&self, entry: usize, is_valid: impl Fn(usize) -> bool) -> FlagUpdate {
        let mut invalid_lines = 0;
        let mut has_changed = false;
        for (line, word) in self.host_valid_flags(entry).iter().enumerate() {
            let flag = u32::from(is_valid(line));
            has_changed |= word.load(Ordering::Relaxed) != flag;
            word.store(flag, Ordering::Relaxed);
            if flag == 0 {
                invalid_lines += 1;
            }
        }
        FlagUpdate {
            invalid_lines,
            has_changed,
        }
    }

    /// What must be submitted after an `update` to give the device an entry's flags, unless it has them already.
    pub fn flags_op(&self, entry: usize, update: FlagUpdate) -> Option<Op<'_>> {
        let invalid_lines = update.invalid_lines;
        let lines = self.geometry.lines;
        let on_device = self.valid_flags(entry);
        // An upload would queue behind the card emulator's samples, so it is the last resort.
        let op = if invalid_lines == 0 {
            Op::Fill(on_device, 1)
        } else if invalid_lines as usize == lines {
            Op::Fill(on_device, 0)
        } else {
            Op::Upload(on_device, self.host_flags.word_span(entry * lines, lines))
        };
        update.has_changed.then_some(op)
    }

    /// After a failure the device may have other flags than the host. This makes the entry's next
    /// use write them again.
    pub fn forget_valid_flags(&self, entry: usize) {
        self.host_valid_flags(entry)[0].store(u32::MAX, Ordering::Relaxed);
    }
}
