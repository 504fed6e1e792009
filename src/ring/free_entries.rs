//! The ring entries that nobody uses.

/// How many entries a ring has.
#[derive(Clone, Copy, Debug, Default)]
pub struct RingSizes {
    /// The quota of the stream's own reader, until other readers take some of it.
    pub own: usize,
    /// The entries that are kept for a recorder.
    pub for_recorder: usize,
    /// The entries that are used only after a stop, for what the source had already accepted.
    pub for_stop: usize,
}

impl RingSizes {
    /// The entries that are used while streaming. They have the lowest indices.
    pub fn regular(&self) -> usize {
        self.own + self.for_recorder
    }

    /// All entries.
    pub fn total(&self) -> usize {
        self.regular() + self.for_stop
    }
}

/// The indices of the free entries.
pub struct FreeEntries {
    sizes: RingSizes,
    regular: Vec<usize>,
    for_stop: Vec<usize>,
    /// How many entries are in neither list, because a copy to them has been queued ahead.
    set_aside: usize,
}

impl FreeEntries {
    /// All entries of a ring.
    pub fn new(sizes: RingSizes) -> FreeEntries {
        FreeEntries {
            sizes,
            regular: (0..sizes.regular()).rev().collect(),
            for_stop: (sizes.regular()..sizes.total()).rev().collect(),
            set_aside: 0,
        }
    }

    /// Whether [`take`](Self::take) would give an entry.
    pub fn has_one(&self, after_stop: bool) -> bool {
        !self.regular.is_empty() || (after_stop && !self.for_stop.is_empty())
    }

    /// Takes a free entry. Only `after_stop` may it be one of those that are kept for a stop.
    pub fn take(&mut self, after_stop: bool) -> Option<usize> {
        match self.regular.pop() {
            Some(entry) => Some(entry),
            None if after_stop => self.for_stop.pop(),
            None => None,
        }
    }

    /// Sets a regular entry aside for a buffer that has not come yet.
    pub fn set_aside(&mut self) -> Option<usize> {
        let entry = self.regular.pop()?;
        self.set_aside += 1;
        Some(entry)
    }

    /// Takes one of the entries that were set aside. The caller knows which.
    pub fn take_set_aside(&mut self) {
        self.set_aside -= 1;
    }

    /// Whether any entry has been set aside.
    pub fn has_set_aside(&self) -> bool {
        self.set_aside > 0
    }

    /// Takes back an entry that has become free.
    pub fn give_back(&mut self, entry: usize) {
        if entry < self.sizes.regular() {
            self.regular.push(entry);
        } else {
            self.for_stop.push(entry);
        }
    }

    /// Whether every entry of the ring is free.
    pub fn has_all(&self) -> bool {
        self.regular.len() + self.for_stop.len() == self.sizes.total()
    }
}
