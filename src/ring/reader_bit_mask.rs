//! A set of readers, by their indices.

/// The most readers that a stream can have, its own included.
pub const MAX_READERS: usize = 8;

/// A set of reader indices, with one bit for each.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReaderSet(u8);

impl ReaderSet {
    /// Whether the reader with this index is in the set.
    pub fn contains(self, reader: usize) -> bool {
        self.0 & (1 << reader) != 0
    }

    /// Adds the reader with this index.
    pub fn insert(&mut self, reader: usize) {
        self.0 |= 1 << reader;
    }

    /// Removes the reader with this index.
    pub fn remove(&mut self, reader: usize) {
        self.0 &= !(1 << reader);
    }

    /// The readers that are in this set and not in `other`.
    pub fn without(self, other: ReaderSet) -> ReaderSet {
        ReaderSet(self.0 & !other.0)
    }

    /// How many readers the set has.
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Whether the set has no reader.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The indices in the set, in rising order.
    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..MAX_READERS).filter(move |&reader| self.contains(reader))
    }
}
