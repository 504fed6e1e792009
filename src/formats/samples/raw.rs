//! Raw files, which only the settings describe.

use std::path::Path;

use super::description::{Description, Order, RecordLayout, Structure};
use super::encoding::Encoding;
use crate::error::{Result, bail};
use crate::formats::number_type::NumberType;
use crate::settings::{RawFormat, SampleFileSettings};

/// The endings that files of little-endian int16 usually have.
const USUAL_ENDINGS: [&str; 7] = ["raw", "bin", "dat", "pcm", "i16", "s16", "int16"];

fn encoding(settings: &SampleFileSettings) -> Encoding {
    let big_endian = settings.big_endian;
    let codes = |numpy_name| {
        let number = NumberType::from_numpy(numpy_name, big_endian);
        Encoding::Codes(number.expect("NumPy has these types"))
    };
    match settings.format {
        RawFormat::I16 => codes("i2"),
        RawFormat::U16 => codes("u2"),
        RawFormat::I8 => codes("i1"),
        RawFormat::U8 => codes("u1"),
        RawFormat::I12Packed => Encoding::Packed12 {
            unsigned: false,
            big_endian,
        },
        RawFormat::U12Packed => Encoding::Packed12 {
            unsigned: true,
            big_endian,
        },
    }
}

/// Describes a raw file of `length` bytes.
pub fn describe(path: &Path, length: u64, settings: &SampleFileSettings) -> Result<Description> {
    let name = path.display();
    let encoding = encoding(settings);
    let offset = settings.offset;
    let trailer = settings.trailer;
    let bytes = length.saturating_sub(offset + trailer);
    let mut description =
        Description::new(offset, encoding.samples_in(bytes), encoding, Structure::Raw);

    let geometry = settings.geometry.clone()?;
    let record_samples = geometry.record_samples() as u64;
    let header = settings.record_header;
    let planes = if settings.planar {
        geometry.channels
    } else {
        1
    };
    let left_over;
    let piece;
    if header > 0 || planes > 1 {
        let record_bytes = header + encoding.bytes_of(record_samples);
        description.samples = bytes / record_bytes * record_samples;
        description.order = Order::Records(RecordLayout {
            header,
            samples: record_samples,
            planes,
        });
        left_over = bytes % record_bytes;
        piece = "record";
    } else {
        if encoding.bits() == 16 && bytes % 2 == 1 && offset % 2 == 1 {
            bail!(
                File,
                "\"{name}\" has an odd number of bytes after file_offset {offset}; check file_offset"
            );
        }
        left_over = bytes - encoding.bytes_of(description.samples);
        piece = "sample";
    }
    if description.samples == 0 {
        let without_trailer = if trailer > 0 {
            format!(" and before its last {trailer}")
        } else {
            String::new()
        };
        bail!(
            File,
            "\"{name}\" holds no samples after its first {offset} bytes{without_trailer}; check the file, file_offset and \
             file_trailer"
        );
    }
    if left_over > 0 {
        let warning = format!(
            "\"{name}\" is truncated within a {piece}: its last {left_over} bytes are left out"
        );
        description.warnings.push(warning);
    }
    if !settings.declared_raw {
        description
            .warnings
            .extend(doubt(path, description.samples, record_samples));
    }
    Ok(description)
}

/// A warning for a file that nobody said was raw, and that does not look it.
fn doubt(path: &Path, samples: u64, record_samples: u64) -> Option<String> {
    let ending = path.extension().unwrap_or_default();
    let reason = if !USUAL_ENDINGS
        .iter()
        .any(|usual| ending.eq_ignore_ascii_case(usual))
    {
        "its ending is not a usual one for those"
    } else if !samples.is_multiple_of(record_samples) {
        "it holds no whole number of records"
    } else {
        return None;
    };
    Some(format!(
        "\"{}\" is read as raw little-endian int16 from its first byte, in records of {record_samples} samples, but \
         {reason}; set file_format to confirm that, and check record_len and file_offset",
        path.display()
    ))
}
