//! The codes that a source can give.

/// The range of a source's samples, as int16 codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodeRange {
    /// The code at which the source clips below.
    pub lowest: i16,
    /// The code at which it clips above.
    pub highest: i16,
    /// What is taken off the source's own codes if they are unsigned, and otherwise 0.
    pub midpoint: i32,
}

impl CodeRange {
    /// All of an int16.
    pub const INT16: CodeRange = CodeRange::of_bits(16, false);

    /// The range of integers with so many bits.
    pub const fn of_bits(bits: u32, unsigned: bool) -> CodeRange {
        let half: i32 = 1 << (bits - 1);
        CodeRange {
            lowest: -half as i16,
            highest: (half - 1) as i16,
            midpoint: if unsigned { half } else { 0 },
        }
    }
}

/// What is known of a source's samples before it starts.
#[derive(Clone, Copy, Debug)]
pub struct KnownSamples {
    /// The codes that they can have.
    pub range: CodeRange,
    /// The mean of the first ones, if they can be read ahead.
    pub mean: Option<f64>,
}

impl Default for KnownSamples {
    fn default() -> KnownSamples {
        KnownSamples {
            range: CodeRange::INT16,
            mean: None,
        }
    }
}
