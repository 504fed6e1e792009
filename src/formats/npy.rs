//! The header of a NumPy .npy file, versions 1 to 3.

use std::fs::File;

use super::file::{failed, read_at};
use crate::error::{Result, error};

/// What every .npy file begins with.
pub const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses headers far shorter than this.
pub const LONGEST_HEADER: usize = 1 << 16;

/// The length of the headers that are written: one sector, so that a change to one is all or nothing.
pub const HEADER_BYTES: u64 = 512;

/// The header of `count` buffers of this shape.
pub fn header_bytes(descr: &str, count: u64, shape: &[u64]) -> Vec<u8> {
    let axes: String = shape.iter().map(|axis| format!(", {axis}")).collect();
    let (text, length) = (
        format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({count}{axes}), }}"),
        HEADER_BYTES as usize - 10,
    );
    [
        MAGIC,
        &[1, 0],
        &(length as u16).to_le_bytes(),
        format!("{text:<0$}\n", length - 1).as_bytes(),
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
        match Header::parse(&start) {
            _ if !start.starts_with(MAGIC) && path.to_ascii_lowercase().ends_with(".npy") => Err(
                damaged("it does not begin as one (if it is raw, give it another name)"),
            ),
            _ if !start.starts_with(MAGIC) => Ok(None),
            parsed => parsed.map(Some).map_err(|why| damaged(&why)),
        }
    }

    /// Parses the start of a file. The error says what is wrong with it.
    pub fn parse(start: &[u8]) -> std::result::Result<Header, String> {
        let (text_start, text_len) = match start.strip_prefix(MAGIC) {
            Some(&[1, _, low, high, ..]) => (10, usize::from(u16::from_le_bytes([low, high]))),
            Some(&[2 | 3, _, a, b, c, d, ..]) => (12, u32::from_le_bytes([a, b, c, d]) as usize),
            Some(&[version @ (0 | 4..), ..]) => {
                return Err(format!("it has version {version}, and 1 to 3 are known"));
            }
            _ => return Err("it ends within its header".into()),
        };
        let text = start[text_start..].get(..text_len);
        let text = text.ok_or(format!(
            "its header claims {text_len} bytes, more than the file has or NumPy allows"
        ))?;
        let text: String = String::from_utf8_lossy(text)
            .replace('"', "'")
            .split_whitespace()
            .collect();
        let after = |key: &str| {
            text.split_once(&format!("'{key}':"))
                .map(|parts| parts.1)
                .ok_or(format!("its header lacks {key}"))
        };
        let within = |text: &'_ str, open: char, close: char| {
            Some(text.strip_prefix(open)?.split_once(close)?.0.to_owned())
        };

        let descr = within(after("descr")?, '\'', '\'')
            .ok_or("its elements are structures, not numbers")?;
        let fortran = match after("fortran_order")? {
            order if order.starts_with("True") => true,
            order if order.starts_with("False") => false,
            _ => return Err("its fortran_order is neither True nor False".into()),
        };
        let axes = within(after("shape")?, '(', ')').ok_or("its shape is no tuple")?;
        // Python 2 wrote long integers with an L.
        let shape = axes
            .split_terminator(',')
            .map(|axis| axis.trim_end_matches('L').parse());
        let shape: Vec<u64> = shape
            .collect::<std::result::Result<_, _>>()
            .map_err(|_| "its shape is not of whole numbers")?;
        if shape.len() > 64
            || shape
                .iter()
                .try_fold(16u64, |bytes, &axis| bytes.checked_mul(axis.max(1)))
                .is_none()
        {
            return Err(format!("its shape ({axes}) is larger than any file"));
        }
        Ok(Header {
            descr,
            fortran,
            shape,
            data: (text_start + text_len) as u64,
        })
    }

    /// Whether gpustream wrote it. NumPy pads a header of so few axes to 128 bytes.
    pub fn is_of_a_recording(&self) -> bool {
        self.data == HEADER_BYTES && !self.fortran && (3..=5).contains(&self.shape.len())
    }

    /// The size of an element, if that is a number.
    pub fn element_bytes(&self) -> Option<u64> {
        let (_, kind) = self.element();
        kind.get(1..)?
            .parse()
            .ok()
            .filter(|bytes| (1..=16).contains(bytes))
    }

    /// How many elements it has.
    pub fn elements(&self) -> u64 {
        self.shape.iter().product()
    }

    /// Whether its elements are big-endian, and their type without the byte order.
    pub fn element(&self) -> (bool, &str) {
        let kind = match self.descr.trim_start_matches(['<', '>', '=', '|']) {
            "h" | "int16" => "i2",
            "H" | "uint16" => "u2",
            kind => kind,
        };
        (self.descr.starts_with('>'), kind)
    }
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
        #![proptest_config(crate::seeded(512))]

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
            edits.iter().for_each(|&(at, byte)| bytes[at] = byte);
            bytes.truncate(cut);
            if let Ok(header) = Header::parse(&bytes) {
                prop_assert!(header.data <= bytes.len() as u64 && header.elements() < 1 << 60);
            }
        }
    }
}
