//! What the reader of each format finds out about a file, before any sample is read.

use super::encoding::Encoding;
use crate::protocol::CodeRange;

/// The order in which a file has its samples.
#[derive(Clone, Debug)]
pub enum Order {
    /// The buffer's own order.
    Plain,
    /// An array with these axes, whose first axis varies fastest.
    Fortran(Vec<u64>),
    /// Records that have headers, or whose channels are not interleaved.
    Records(RecordLayout),
}

/// How a raw file stores each record.
#[derive(Clone, Copy, Debug)]
pub struct RecordLayout {
    /// The bytes before the record's samples.
    pub header: u64,
    /// The record's samples, over all channels.
    pub samples: u64,
    /// The number of channels that are stored one after the other. It is 1 if the channels are interleaved.
    pub planes: usize,
}

/// What a file says of its geometry.
#[derive(Clone, Debug)]
pub enum Structure {
    /// Nothing.
    Raw,
    /// It is an array of this shape.
    Array(Vec<u64>),
    /// It is one signal without records.
    Signal {
        channels: u64,
        sample_rate: Option<f64>,
    },
}

/// Where a file's samples are, and how they are stored.
#[derive(Clone, Debug)]
pub struct Description {
    /// Where the first sample, or the first record's header, begins.
    pub offset: u64,
    /// How many samples there are, over all channels.
    pub samples: u64,
    pub encoding: Encoding,
    pub code_range: CodeRange,
    pub order: Order,
    pub structure: Structure,
    /// Whether gpustream recorded it.
    pub is_a_recording: bool,
    /// What the user should know about how it is read.
    pub warnings: Vec<String>,
}

impl Description {
    /// Describes so many samples from `offset` on, in the buffer's own order.
    pub fn new(offset: u64, samples: u64, encoding: Encoding, structure: Structure) -> Description {
        Description {
            offset,
            samples,
            encoding,
            code_range: encoding.code_range(),
            order: Order::Plain,
            structure,
            is_a_recording: false,
            warnings: Vec::new(),
        }
    }
}
