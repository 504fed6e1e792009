//! The arrays of a recording: their types, axes and units, as the index describes them.

use serde::{Deserialize, Serialize};

/// One axis of an array. The element with index i lies at `start` + i × `step`, in the axis's `unit`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AxisDescription {
    pub name: String,
    pub length: u64,
    /// JSON has null in place of a number that is not finite.
    pub start: Option<f64>,
    /// JSON has null in place of a number that is not finite.
    pub step: Option<f64>,
    pub unit: String,
}

/// What the index says of one array.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ArrayDescription {
    /// `samples`, or the name of a stage.
    pub name: String,
    /// NumPy's name for the type of the elements.
    #[serde(rename = "type")]
    pub element: String,
    /// The unit of the elements.
    pub unit: String,
    /// It is 1 if the array has a row for each buffer. Otherwise it has one for each block of so many buffers.
    pub buffers_per_row: u64,
    /// The axes of one row, the slowest first.
    pub axes: Vec<AxisDescription>,
}

impl ArrayDescription {
    /// Whether the array has a row for each block of buffers, rather than for each buffer.
    pub fn has_blocks(&self) -> bool {
        self.buffers_per_row > 1
    }

    /// The length of each axis of one row.
    pub fn row_shape(&self) -> Vec<u64> {
        self.axes.iter().map(|axis| axis.length).collect()
    }
}

/// An array that is to be written.
#[derive(Clone, Debug)]
pub struct Array {
    /// What the index says of the array.
    pub description: ArrayDescription,
    /// The element type, as a .npy header spells it.
    pub descr: &'static str,
    /// The bytes in one row.
    pub row_bytes: usize,
}
