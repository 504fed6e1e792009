//! The header of a NumPy .npy file, versions 1 to 3.

use std::fs::File;
use std::ops::Range;

use super::file::{failed, read_at};
use super::number_type::NumberType;
use crate::error::{Result, error};

/// What every .npy file begins with.
pub const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses headers far shorter than this.
pub const LONGEST_HEADER: usize = 1 << 16;

/// The length of the headers that are written: one sector, so that a change to one is all or nothing.
pub const HEADER_BYTES: u64 = 512;

/// The bytes before the text of a header of version 1: the magic, the version and a length of 16 bits.
const PREFIX_BYTES_V1: usize = 10;
/// The bytes before the text in versions 2 and 3, whose length has 32 bits.
const PREFIX_BYTES_V2: usize = 12;
/// The most axes that NumPy allows.
const MOST_AXES: usize = 64;
/// The size of the largest number, which is a complex one of two doubles.
const LARGEST_ELEMENT_BYTES: u64 = 16;

/// A result whose error says what is wrong with a header.
type Parsed<T> = std::result::Result<T, String>;

/// The header of `count` buffers of this shape.
pub fn header_bytes(descr: &str, count: u64, shape: &[u64]) -> Vec<u8> {
    let mut axes: String = shape.iter().map(|axis| format!(", {axis}")).collect();
    if shape.is_empty() {
        // Python needs a comma in a tuple of one number.
        axes.push(',');
    }
    let dictionary =
        format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({count}{axes}), }}");
    let text_len = HEADER_BYTES as usize - PREFIX_BYTES_V1;
    let text = format!("{dictionary:<width$}\n", width = text_len - 1);
    let version = [1, 0];
    [
        MAGIC,
        &version,
        &(text_len as u16).to_le_bytes(),
        text.as_bytes(),
    ]
    .concat()
}

/// What a header says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// The element type, such as `<i2`.
    pub descr: String,
    /// Whether the first axis varies fastest.
    pub fortran: bool,
    /// The length of each axis.
    pub shape: Vec<u64>,
    /// Where the elements begin.
    pub data: u64,
}

impl Header {
    /// Reads the header of a file of `length` bytes; `None` if it is no .npy file.
    pub fn read(file: &File, length: u64, path: &str) -> Result<Option<Header>> {
        let mut start = vec![0; length.min(LONGEST_HEADER as u64) as usize];
        read_at(file, 0, &mut start).map_err(|cause| failed("read", path, &cause))?;
        let damaged = |why: &str| {
            error!(
                File,
                "\"{path}\" is not a sound .npy file: {why}; save it again with numpy.save"
            )
        };
        if start.starts_with(MAGIC) {
            let header = Header::parse(&start).map_err(|why| damaged(&why))?;
            return Ok(Some(header));
        }
        if path.to_ascii_lowercase().ends_with(".npy") {
            return Err(damaged(
                "it does not begin as one (if it is raw, give it another name)",
            ));
        }
        Ok(None)
    }

    /// Parses the start of a file. The error says what is wrong with the header.
    pub fn parse(start: &[u8]) -> Parsed<Header> {
        let text = find_text(start)?;
        let data = text.end as u64;
        // The text is a Python dictionary. With one kind of quote and no spaces, each key has only one spelling.
        let dictionary: String = String::from_utf8_lossy(&start[text])
            .replace('"', "'")
            .split_whitespace()
            .collect();
        Ok(Header {
            descr: parse_descr(text_after_key(&dictionary, "descr")?)?,
            fortran: parse_fortran_order(text_after_key(&dictionary, "fortran_order")?)?,
            shape: parse_shape(text_after_key(&dictionary, "shape")?)?,
            data,
        })
    }

    /// Whether gpustream wrote the file. NumPy pads a header of so few axes to 128 bytes.
    pub fn is_of_a_recording(&self) -> bool {
        self.data == HEADER_BYTES && !self.fortran && (3..=5).contains(&self.shape.len())
    }

    /// The size of an element, if that is a number.
    pub fn element_bytes(&self) -> Option<u64> {
        let bytes = self.type_name().get(1..)?.parse().ok()?;
        (1..=LARGEST_ELEMENT_BYTES)
            .contains(&bytes)
            .then_some(bytes)
    }

    /// The number of elements in the array.
    pub fn elements(&self) -> u64 {
        self.shape.iter().product()
    }

    /// The lengths of the axes that are not 1.
    pub(super) fn long_axes(&self) -> Vec<u64> {
        self.shape
            .iter()
            .copied()
            .filter(|&axis| axis != 1)
            .collect()
    }

    /// The type of the elements without its byte order, such as `i2`.
    pub(super) fn type_name(&self) -> &str {
        match self.descr.trim_start_matches(['<', '>', '=', '|']) {
            "h" | "int16" => "i2",
            "H" | "uint16" => "u2",
            name => name,
        }
    }

    /// The type of the elements, if they are real numbers.
    pub(super) fn number_type(&self) -> Option<NumberType> {
        let big_endian = self.descr.starts_with('>');
        NumberType::from_numpy(self.type_name(), big_endian)
    }
}

/// Where the header's text lies within the `start` of a file.
fn find_text(start: &[u8]) -> Parsed<Range<usize>> {
    let text_start;
    let text_len;
    match start.strip_prefix(MAGIC) {
        Some(&[1, _, low, high, ..]) => {
            text_start = PREFIX_BYTES_V1;
            text_len = usize::from(u16::from_le_bytes([low, high]));
        }
        Some(&[2 | 3, _, a, b, c, d, ..]) => {
            text_start = PREFIX_BYTES_V2;
            text_len = u32::from_le_bytes([a, b, c, d]) as usize;
        }
        Some(&[version @ (0 | 4..), ..]) => {
            return Err(format!("it has version {version}, and 1 to 3 are known"));
        }
        _ => return Err("it ends within its header".into()),
    }
    if text_len > start.len() - text_start {
        return Err(format!(
            "its header claims {text_len} bytes, more than the file has or NumPy allows"
        ));
    }
    Ok(text_start..text_start + text_len)
}

/// The rest of the dictionary's text, from the value of `key` on.
fn text_after_key<'a>(dictionary: &'a str, key: &str) -> Parsed<&'a str> {
    match dictionary.split_once(&format!("'{key}':")) {
        Some((_, rest)) => Ok(rest),
        None => Err(format!("its header lacks {key}")),
    }
}

/// What lies between `open`, with which `text` must begin, and the first `close` after it.
fn enclosed(text: &str, open: char, close: char) -> Option<&str> {
    let rest = text.strip_prefix(open)?;
    Some(&rest[..rest.find(close)?])
}

fn parse_descr(text: &str) -> Parsed<String> {
    let descr = enclosed(text, '\'', '\'').ok_or("its elements are structures, not numbers")?;
    Ok(descr.into())
}

fn parse_fortran_order(text: &str) -> Parsed<bool> {
    if text.starts_with("True") {
        Ok(true)
    } else if text.starts_with("False") {
        Ok(false)
    } else {
        Err("its fortran_order is neither True nor False".into())
    }
}

/// Parses a shape. It refuses one whose size in bytes could overflow, so that no later product needs a check.
fn parse_shape(text: &str) -> Parsed<Vec<u64>> {
    let axes = enclosed(text, '(', ')').ok_or("its shape is no tuple")?;
    let mut shape: Vec<u64> = Vec::new();
    for axis in axes.split_terminator(',') {
        // Python 2 wrote long integers with an L.
        let Ok(length) = axis.trim_end_matches('L').parse() else {
            return Err("its shape is not of whole numbers".into());
        };
        shape.push(length);
    }
    let most_bytes = shape
        .iter()
        .try_fold(LARGEST_ELEMENT_BYTES, |bytes, &axis| {
            bytes.checked_mul(axis.max(1))
        });
    if shape.len() > MOST_AXES || most_bytes.is_none() {
        return Err(format!("its shape ({axes}) is larger than any file"));
    }
    Ok(shape)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn file(version: u8, text: &str) -> Vec<u8> {
        let length = (text.len() as u32).to_le_bytes();
        [
            MAGIC,
            &[version, 0],
            &length[..if version == 1 { 2 } else { 4 }],
            text.as_bytes(),
        ]
        .concat()
    }

    proptest! {
        #![proptest_config(crate::seeded::config(512))]

        #[test]
        fn a_header_reads_back_in_any_spelling(
            version in 1..=3u8, fortran: bool, shape in prop::collection::vec(0..1000u64, 0..6),
            quote in "['\"]", gap in " {0,2}", long in "L?", first in 0..3usize,
        ) {
            let axes: String = shape.iter().map(|axis| format!("{axis}{long},{gap}")).collect();
            let mut entries = [
                format!("'descr'{gap}:{gap}'>u2'"),
                format!("'fortran_order':{gap}{}", if fortran { "True" } else { "False" }),
                format!("'shape':{gap}({axes})"),
            ];
            entries.rotate_left(first);
            let bytes = file(version, &format!("{{{}}}  \n", entries.join(", ").replace('\'', &quote)));
            prop_assert_eq!(Header::parse(&bytes), Ok(Header { descr: ">u2".into(), fortran, shape, data: bytes.len() as u64 }));
        }

        #[test]
        fn a_damaged_header_is_refused_or_stays_within_the_file(edits in prop::collection::vec((0..80usize, any::<u8>()), 1..4), cut in 0..200usize) {
            let mut bytes = file(1, "{'descr': '<i2', 'fortran_order': False, 'shape': (531, 1500), }          \n");
            for (at, byte) in edits {
                bytes[at] = byte;
            }
            bytes.truncate(cut);
            if let Ok(header) = Header::parse(&bytes) {
                prop_assert!(header.data <= bytes.len() as u64 && header.elements() < 1 << 60);
            }
        }
    }
}
