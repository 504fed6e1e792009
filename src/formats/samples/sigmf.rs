//! SigMF recordings: a JSON file that describes a file of samples. Each complex signal is two channels, I and Q.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::description::{Description, Structure};
use super::encoding::Encoding;
use crate::error::{Result, bail, error};
use crate::formats::number_type::NumberType;
use crate::formats::text::read_text;

const META_ENDING: &str = "sigmf-meta";
const DATA_ENDING: &str = "sigmf-data";
const LONGEST_META: u64 = 16 << 20;

/// The fields of a .sigmf-meta file that bear on its samples.
#[derive(Deserialize)]
pub struct Meta {
    global: Global,
    #[serde(default)]
    captures: Vec<Capture>,
}

#[derive(Deserialize)]
struct Global {
    #[serde(rename = "core:datatype")]
    datatype: String,
    #[serde(rename = "core:sample_rate")]
    sample_rate: Option<f64>,
    #[serde(rename = "core:num_channels")]
    channels: Option<u16>,
    #[serde(rename = "core:dataset")]
    dataset: Option<String>,
    #[serde(rename = "core:trailing_bytes", default)]
    trailing_bytes: u64,
    /// The index of the dataset's first sample, where a signal is split over several datasets.
    #[serde(rename = "core:offset", default)]
    first_index: u64,
}

#[derive(Deserialize)]
struct Capture {
    #[serde(rename = "core:sample_start", default)]
    sample_start: u64,
    #[serde(rename = "core:header_bytes", default)]
    header_bytes: u64,
}

/// The .sigmf-meta file that `path` is, or that describes it.
pub fn meta_path(path: &Path) -> Option<PathBuf> {
    let ending = path.extension()?;
    if ending.eq_ignore_ascii_case(META_ENDING) {
        return Some(path.into());
    }
    ending
        .eq_ignore_ascii_case(DATA_ENDING)
        .then(|| path.with_extension(META_ENDING))
}

impl Meta {
    /// Reads a .sigmf-meta file.
    pub fn read(path: &Path) -> Result<Meta> {
        let name = path.display();
        if !path.exists() {
            bail!(
                File,
                "the SigMF file \"{name}\" is missing; restore it, or set file_format to play the samples as raw"
            );
        }
        let text = read_text(
            &path.to_string_lossy(),
            LONGEST_META,
            "leave out its annotations",
        )?;
        serde_json::from_str(&text).map_err(|cause| {
            error!(
                File,
                "\"{name}\" is not a sound SigMF file ({:.200}); correct it",
                cause.to_string()
            )
        })
    }

    /// The file of samples that the .sigmf-meta file at `meta_path` describes.
    pub fn data_path(&self, meta_path: &Path) -> PathBuf {
        let dataset = self.global.dataset.as_deref().map(Path::new);
        match dataset.and_then(Path::file_name) {
            Some(file_name) => meta_path.with_file_name(file_name),
            None => meta_path.with_extension(DATA_ENDING),
        }
    }

    /// Describes the file of samples, which has `length` bytes. `scale` is for wide numbers.
    pub fn describe(
        &self,
        data_path: &Path,
        length: u64,
        scale: Option<f64>,
    ) -> Result<Description> {
        let name = data_path.display();
        let Some(Datatype { parts, number }) = parse_datatype(&self.global.datatype) else {
            bail!(
                File,
                "\"{name}\" has the unknown SigMF datatype \"{:.40}\"; correct it",
                self.global.datatype
            );
        };
        let channels = parts * u64::from(self.global.channels.unwrap_or(1));
        let mut later_captures = self.captures.iter().skip(1);
        if later_captures.any(|capture| capture.header_bytes > 0) {
            bail!(
                File,
                "\"{name}\" is SigMF with headers among its samples; read it in Python, and save it with numpy.save"
            );
        }
        let offset = self
            .captures
            .first()
            .map_or(0, |capture| capture.header_bytes);
        let bytes = length
            .saturating_sub(offset)
            .saturating_sub(self.global.trailing_bytes);
        let frames = bytes
            .checked_div(channels * number.bytes() as u64)
            .unwrap_or(0);
        let last_start = self
            .captures
            .iter()
            .map(|capture| capture.sample_start)
            .max()
            .unwrap_or(0);
        if frames <= last_start.saturating_sub(self.global.first_index) {
            bail!(
                File,
                "\"{name}\" has {length} bytes, fewer than its SigMF metadata claims; copy it again"
            );
        }

        let encoding = Encoding::of(number, scale);
        let sample_rate = self.global.sample_rate.filter(|&rate| rate > 0.0);
        let structure = Structure::Signal {
            channels,
            sample_rate,
        };
        let mut description = Description::new(offset, frames * channels, encoding, structure);
        let left_over = bytes - encoding.bytes_of(description.samples);
        if left_over > 0 {
            let warning = format!(
                "\"{name}\" is truncated within a sample: its last {left_over} bytes are left out"
            );
            description.warnings.push(warning);
        }
        if self.captures.len() > 1 {
            description.warnings.push(format!(
                "\"{name}\" has {} SigMF captures, which are played as one signal with no gap between them",
                self.captures.len()
            ));
        }
        Ok(description)
    }
}

/// How one sample is stored.
struct Datatype {
    /// The numbers in a sample: 1 if it is real, and 2 if it is complex.
    parts: u64,
    number: NumberType,
}

/// Parses a datatype such as `ci16_le`.
fn parse_datatype(datatype: &str) -> Option<Datatype> {
    let (name, order) = datatype.split_once('_').unwrap_or((datatype, ""));
    let parts = match name.get(..1)? {
        "r" => 1,
        "c" => 2,
        _ => return None,
    };
    let bits: u32 = name
        .get(2..)?
        .parse()
        .ok()
        .filter(|bits: &u32| bits.is_multiple_of(8))?;
    let big_endian = match order {
        "be" => true,
        "le" => false,
        "" if bits == 8 => false,
        _ => return None,
    };
    let number = NumberType::from_numpy(&format!("{}{}", name.get(1..2)?, bits / 8), big_endian)?;
    Some(Datatype { parts, number })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded::config(1024))]

        #[test]
        fn any_metadata_is_refused_or_describes_whole_frames_within_the_file(
            datatype in "[rcx][iuf](8|12|16|32)(_le|_be|)",
            channels in 0..9u16,
            sizes in prop::array::uniform3(prop_oneof![4 => 0..60u64, 1 => any::<u64>()]),
            length in 1..400u64,
        ) {
            let [header, trailer, start] = sizes;
            let json = serde_json::json!({
                "global": { "core:datatype": datatype, "core:num_channels": channels, "core:trailing_bytes": trailer },
                "captures": [{ "core:sample_start": start, "core:header_bytes": header }],
            });
            let meta: Meta = serde_json::from_value(json).unwrap();
            if let Ok(found) = meta.describe(Path::new("x"), length, None) {
                let frame = u64::from(channels) * if datatype.starts_with('c') { 2 } else { 1 };
                let unread = length - header - trailer - found.encoding.bytes_of(found.samples);
                prop_assert!(found.offset == header && found.samples % frame == 0);
                prop_assert!(unread < found.encoding.bytes_of(frame));
            }
        }
    }
}
