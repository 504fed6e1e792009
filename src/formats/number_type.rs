//! The types in which files store one number in whole bytes.

/// A type of number, with its byte order.
#[derive(Clone, Copy, Debug)]
pub struct NumberType {
    kind: NumberKind,
    bytes: usize,
    big_endian: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum NumberKind {
    Signed,
    Unsigned,
    Float,
}

impl NumberType {
    /// The type that NumPy names so without its byte order, such as `f8`. `None` if that is no real number.
    pub fn from_numpy(name: &str, big_endian: bool) -> Option<NumberType> {
        let (letter, bytes) = name.split_at_checked(1)?;
        let bytes = bytes.parse().ok()?;
        let kind = match (letter, bytes) {
            ("i", 1 | 2 | 4 | 8) => NumberKind::Signed,
            ("u", 1 | 2 | 4 | 8) => NumberKind::Unsigned,
            ("f", 2 | 4 | 8) => NumberKind::Float,
            _ => return None,
        };
        Some(NumberType {
            kind,
            bytes,
            big_endian,
        })
    }

    /// The size of one number.
    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// Whether the most significant byte comes first.
    pub fn is_big_endian(self) -> bool {
        self.big_endian
    }

    /// Whether the type is an unsigned integer.
    pub fn is_unsigned(self) -> bool {
        self.kind == NumberKind::Unsigned
    }

    /// Whether the type is an integer of 8 or 16 bits, as digitizers give them.
    pub fn is_a_code(self) -> bool {
        self.kind != NumberKind::Float && self.bytes <= 2
    }

    /// The number with this index in `data`.
    pub fn read(self, data: &[u8], index: usize) -> f64 {
        let mut word = [0; 8];
        let stored = &mut word[..self.bytes];
        stored.copy_from_slice(&data[index * self.bytes..][..self.bytes]);
        if self.big_endian {
            stored.reverse();
        }
        let bits = u64::from_le_bytes(word);
        let unused_bits = 64 - 8 * self.bytes;
        match (self.kind, self.bytes) {
            (NumberKind::Unsigned, _) => bits as f64,
            (NumberKind::Signed, _) => ((bits << unused_bits).cast_signed() >> unused_bits) as f64,
            (NumberKind::Float, 2) => half::f16::from_bits(bits as u16).into(),
            (NumberKind::Float, 4) => f32::from_bits(bits as u32).into(),
            (NumberKind::Float, _) => f64::from_bits(bits),
        }
    }
}
