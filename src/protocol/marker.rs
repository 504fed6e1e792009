//! Slots, the markers that announce their buffers, and snapshots of the marker words.

/// One of the two pieces of device memory that the card fills in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// Slot 0, which holds the buffers with odd markers.
    First,
    /// Slot 1, which holds the buffers with even markers.
    Second,
}

impl Slot {
    /// Slot 0 and slot 1.
    pub const BOTH: [Slot; 2] = [Slot::First, Slot::Second];

    /// The slot's number, 0 or 1.
    pub fn index(self) -> usize {
        match self {
            Slot::First => 0,
            Slot::Second => 1,
        }
    }
}

/// The number that the card writes after a buffer. It wraps, so two markers have a distance, but
/// markers as a whole have no order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marker(pub u32);

impl Marker {
    /// The first marker after the card has been set up.
    pub const FIRST: Marker = Marker(1);

    /// The slot that holds this marker's buffer.
    pub fn slot(self) -> Slot {
        if self.0.is_multiple_of(2) {
            Slot::Second
        } else {
            Slot::First
        }
    }

    /// The marker `count` buffers later.
    pub fn plus(self, count: u64) -> Marker {
        Marker(self.0.wrapping_add(count as u32))
    }

    /// The marker of the buffer before.
    pub fn previous(self) -> Marker {
        Marker(self.0.wrapping_sub(1))
    }

    /// The first later number that is never written to the word of `slot`, because it belongs to the other slot.
    pub fn next_of_other_slot(self, slot: Slot) -> Marker {
        if self.slot() == slot {
            self.plus(1)
        } else {
            self.plus(2)
        }
    }

    /// How many buffers after `other` this marker comes, or `None` if it comes before `other`.
    pub fn since(self, other: Marker) -> Option<u64> {
        let distance = self.0.wrapping_sub(other.0).cast_signed();
        u64::try_from(distance).ok()
    }
}

/// A copy of both marker words, by slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Snapshot(pub [u32; 2]);

impl Snapshot {
    /// Words that hold no marker at all, because each has the parity of the other slot.
    pub const BLANK: Snapshot = Snapshot([0, 1]);

    /// The words while `marker` is the latest that the card has written.
    pub fn at(marker: Marker) -> Snapshot {
        let mut words = [marker.previous().0; 2];
        words[marker.slot().index()] = marker.0;
        Snapshot(words)
    }

    /// The marker in a slot's word, unless the word holds a number that belongs to the other slot.
    fn marker_of(self, slot: Slot) -> Option<Marker> {
        let marker = Marker(self.0[slot.index()]);
        (marker.slot() == slot).then_some(marker)
    }

    /// Whether the word of this marker's slot holds the marker.
    pub fn shows(self, marker: Marker) -> bool {
        self.0[marker.slot().index()] == marker.0
    }

    /// The markers that the snapshot shows: none, one or two.
    pub fn markers(self) -> impl Iterator<Item = Marker> {
        Slot::BOTH
            .into_iter()
            .filter_map(move |slot| self.marker_of(slot))
    }

    /// The earlier of the markers that the snapshot shows.
    pub fn oldest(self) -> Option<Marker> {
        self.markers()
            .reduce(|a, b| if a.since(b).is_some() { b } else { a })
    }

    /// The later of the markers that the snapshot shows.
    pub fn newest(self) -> Option<Marker> {
        self.markers()
            .reduce(|a, b| if a.since(b).is_some() { a } else { b })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_markers_lie_in_slot_0_across_the_wrap() {
        let slots = [u32::MAX, 0, 1, 2].map(|marker| Marker(marker).slot().index());
        assert_eq!(slots, [0, 1, 0, 1]);
    }
}
