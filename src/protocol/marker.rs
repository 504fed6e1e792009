//! Markers, slots, and the count of buffers within an epoch.

/// One of the two buffers that the card fills in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(bool);

impl Slot {
    /// Slot 0 and slot 1.
    pub const BOTH: [Slot; 2] = [Slot(false), Slot(true)];

    /// 0 or 1.
    pub fn index(self) -> usize {
        usize::from(self.0)
    }
}

/// What the card writes after a buffer. It wraps, so markers have no order, only a distance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marker(pub u32);

impl Marker {
    /// The first marker after a set-up.
    pub const FIRST: Marker = Marker(1);

    /// The slot that holds this marker's buffer.
    pub fn slot(self) -> Slot {
        Slot(self.0.is_multiple_of(2))
    }

    /// The marker `count` buffers later.
    pub fn plus(self, count: u64) -> Marker {
        Marker(self.0.wrapping_add(count as u32))
    }

    /// The marker of the buffer before.
    pub fn previous(self) -> Marker {
        Marker(self.0.wrapping_sub(1))
    }

    /// How many buffers after `other` this one comes; `None` if it comes before.
    pub fn since(self, other: Marker) -> Option<u64> {
        u64::try_from(self.0.wrapping_sub(other.0).cast_signed()).ok()
    }
}

/// A copy of both marker words, by slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Snapshot(pub [u32; 2]);

impl Snapshot {
    /// Words that hold no marker at all: each has the other slot's parity.
    pub const BLANK: Snapshot = Snapshot([0, 1]);

    /// The words while `marker` is the card's latest.
    pub fn at(marker: Marker) -> Snapshot {
        let mut words = [marker.previous().0; 2];
        words[marker.slot().index()] = marker.0;
        Snapshot(words)
    }

    /// The words that hold a marker of their own slot.
    pub fn markers(self) -> impl Iterator<Item = Marker> {
        Slot::BOTH.into_iter().filter_map(move |slot| {
            Some(Marker(self.0[slot.index()])).filter(|marker| marker.slot() == slot)
        })
    }

    /// The earlier of those.
    pub fn oldest(self) -> Option<Marker> {
        self.markers()
            .reduce(|a, b| if a.since(b).is_some() { b } else { a })
    }

    /// The later.
    pub fn newest(self) -> Option<Marker> {
        self.markers()
            .reduce(|a, b| if a.since(b).is_some() { a } else { b })
    }
}

/// One run of the card between restarts. Its buffers have an index from 0, which never wraps.
#[derive(Clone, Copy, Debug)]
pub struct Epoch {
    /// The marker of buffer 0.
    pub first: Marker,
    /// How many of its buffers have been accounted for.
    pub settled: u64,
}

impl Epoch {
    /// An epoch in which nothing has happened yet.
    pub fn new(first: Marker) -> Epoch {
        Epoch { first, settled: 0 }
    }

    /// The marker of the buffer at `index`.
    pub fn marker(&self, index: u64) -> Marker {
        self.first.plus(index)
    }

    /// The marker that should come next.
    pub fn expected(&self) -> Marker {
        self.marker(self.settled)
    }

    /// The index of `marker`, unless it is accounted for already.
    pub fn index(&self, marker: Marker) -> Option<u64> {
        Some(self.settled + marker.since(self.expected())?)
    }

    /// The newest buffer that `snapshot` proves complete and that is not accounted for.
    pub fn newest(&self, snapshot: Snapshot) -> Option<u64> {
        snapshot
            .markers()
            .filter_map(|marker| self.index(marker))
            .max()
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

    #[test]
    fn indices_run_on_across_the_wrap() {
        let epoch = Epoch {
            first: Marker(u32::MAX - 1),
            settled: (1 << 32) + 1,
        };
        assert_eq!(epoch.expected(), Marker(u32::MAX));
        assert_eq!(epoch.index(Marker(1)), Some((1 << 32) + 3));
        assert_eq!(epoch.index(Marker(u32::MAX - 1)), None);
    }

    #[test]
    fn preset_and_blank_words_prove_nothing() {
        for first in [0, 1, 2, u32::MAX].map(Marker) {
            assert_eq!(
                Epoch::new(first).newest(Snapshot::at(first.previous())),
                None
            );
            assert_eq!(Epoch::new(first).newest(Snapshot::BLANK), None);
        }
    }
}
