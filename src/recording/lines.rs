//! The lines of a recording's index.
//!
//! `docs/recordings.md` defines each field. Fields are only ever added; any other change needs a new version.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::array::ArrayDescription;
use super::paths::result_path;
use crate::settings::{PROCESS_STAGE, SAMPLES};

/// What the first line's `format` says.
pub const FORMAT: &str = "gpustream recording";
/// The format version that has the samples and at most one result, with a row for each buffer.
pub const VERSION_1: u64 = 1;
/// The format version that has any results, each in a file that is named after its stage.
pub const VERSION_2: u64 = 2;
/// In format version 1, the file of a result that is recorded beside the samples has this name.
pub const RESULTS_OF_VERSION_1: &str = "results";

/// The first line.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Start {
    pub format: String,
    pub version: u64,
    pub holds: String,
    pub started_unix: f64,
    pub sample_rate: Option<f64>,
    pub volts_per_code: Option<f64>,
    pub volts_offset: Option<f64>,
    pub trigger_delay: Option<f64>,
    pub text: String,
    /// This stays text until it is needed, since a calibration can have millions of numbers.
    pub settings: Box<RawValue>,
    #[serde(default)]
    pub calibration: u64,
    #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
    pub calibration_files: serde_json::Map<String, serde_json::Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<u64>,
    /// Format version 1 may lack this.
    #[serde(default)]
    pub arrays: Vec<ArrayDescription>,
}

impl Start {
    /// Whether the recording holds the samples.
    pub fn has_samples(&self) -> bool {
        self.holds != "results"
    }

    /// The .npy file of each array, if the recording or its part has the name `main`.
    pub fn array_paths(&self, main: &Path) -> Vec<PathBuf> {
        array_paths(main, self.version, &self.array_names())
    }

    fn array_names(&self) -> Vec<&str> {
        if self.version >= VERSION_2 {
            let names = self.arrays.iter().map(|array| array.name.as_str());
            return names.collect();
        }
        match self.holds.as_str() {
            "both" => vec![SAMPLES, PROCESS_STAGE],
            "results" => vec![PROCESS_STAGE],
            _ => vec![SAMPLES],
        }
    }

    /// Whether any array has a row for each buffer.
    pub fn has_rows_of_buffers(&self) -> bool {
        self.version < VERSION_2 || self.arrays.iter().any(|array| !array.has_blocks())
    }
}

/// The .npy file of each array with these `names`, in a recording of this `version` that has the name `main`.
pub fn array_paths(main: &Path, version: u64, names: &[&str]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for &name in names {
        let path = if name == SAMPLES {
            main.into()
        } else if version >= VERSION_2 {
            result_path(main, name)
        } else if names.contains(&SAMPLES) {
            result_path(main, RESULTS_OF_VERSION_1)
        } else {
            main.into()
        };
        paths.push(path);
    }
    paths
}

/// What is missing before a buffer, or after the last.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, PartialEq, Eq)]
pub struct Gap {
    pub lost: u64,
    pub restarts: u64,
    pub overflows: u64,
}

impl Gap {
    /// Both gaps together, as far as a counter can hold them.
    pub fn and(self, other: Gap) -> Gap {
        let sum = |a: u64, b: u64| a.saturating_add(b).min(1 << 53);
        Gap {
            lost: sum(self.lost, other.lost),
            restarts: sum(self.restarts, other.restarts),
            overflows: sum(self.overflows, other.overflows),
        }
    }

    /// What these running totals have gained since the `earlier` ones.
    pub fn since(self, earlier: Gap) -> Gap {
        Gap {
            lost: self.lost.saturating_sub(earlier.lost),
            restarts: self.restarts.saturating_sub(earlier.restarts),
            overflows: self.overflows.saturating_sub(earlier.overflows),
        }
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// A buffer's line.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Entry {
    pub sequence: u64,
    pub epoch: u64,
    pub marker: u32,
    pub first_line: u64,
    pub timestamp_ns: u64,
    pub flags: u32,
    #[serde(flatten)]
    pub before: Gap,
    pub valid: String,
    pub calibration: u64,
    pub result_records: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub pulses_dropped: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub bad_sweeps: u64,
    /// A checksum for each array that has a row for each buffer.
    pub crc32: Vec<u32>,
    /// The keys of a new calibration, on the first line that uses it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<Box<RawValue>>,
    /// The arrays under a new calibration, if their axes or units differ from those of the first line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arrays: Option<Vec<ArrayDescription>>,
}

/// The line for one row of an array that has a row for each block. It follows the line of the row's last buffer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BlockRow {
    /// The name of the array.
    pub array: String,
    /// The number of the row in its file.
    pub row: u64,
    /// The first buffer that went into the row.
    pub first_sequence: u64,
    /// The buffer whose result the row is.
    pub last_sequence: u64,
    /// How many buffers went into the row.
    pub buffers: u64,
    /// How many valid records those buffers had.
    pub records: u64,
    pub calibration: u64,
    pub crc32: u32,
}

/// The last line.
#[derive(Clone, Debug, Default, Serialize, Deserialize, PartialEq, Eq)]
pub struct Ending {
    /// The number of buffers.
    pub end: u64,
    /// What is missing after the last buffer.
    #[serde(flatten)]
    pub after: Gap,
    /// Why the run failed, if that is what ended it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Whether the recording goes on in the next part.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub continues: bool,
}
