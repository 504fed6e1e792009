//! Calibration files that are .npy or raw.

use super::table::{Place, Table, Wanted};
use crate::error::{Result, bail, error};
use crate::formats::npy::{Header, LONGEST_HEADER};

/// How a number is stored.
struct Element {
    bytes: usize,
    big_endian: bool,
    from_bits: fn(u64) -> f64,
}

impl Element {
    /// `kind` is NumPy's name without the byte order, such as `f8`.
    fn new(kind: &str, big_endian: bool) -> Result<Element> {
        let from_bits: fn(u64) -> f64 = match kind {
            "f8" => f64::from_bits,
            "f4" => |bits| f32::from_bits(bits as u32).into(),
            "i8" => |bits| bits.cast_signed() as f64,
            "i4" => |bits| (bits as i32).into(),
            "i2" => |bits| (bits as i16).into(),
            "i1" => |bits| (bits as i8).into(),
            "u8" | "u4" | "u2" | "u1" => |bits| bits as f64,
            _ => bail!(File, "its elements are {kind:.40}; save real numbers, such as float64"),
        };
        // Each of those names ends with its size.
        let bytes = usize::from(kind.as_bytes()[1] - b'0');
        Ok(Element { bytes, big_endian, from_bits })
    }

    /// The number with this index in `data`.
    fn read(&self, data: &[u8], index: usize) -> f64 {
        let mut word = [0; 8];
        let stored = &mut word[..self.bytes];
        stored.copy_from_slice(&data[index * self.bytes..][..self.bytes]);
        if self.big_endian {
            stored.reverse();
        }
        (self.from_bits)(u64::from_le_bytes(word))
    }
}

/// The list in a file that is nothing but little-endian numbers of one `kind`.
pub fn parse_raw(bytes: &[u8], kind: &str, wanted: Wanted) -> Result<Vec<f64>> {
    let element = Element::new(kind, false)?;
    if !bytes.len().is_multiple_of(element.bytes) {
        bail!(
            File,
            "{} bytes are no whole number of {}-byte values; check calibration_format",
            bytes.len(),
            element.bytes
        );
    }
    let count = bytes.len() / element.bytes;
    let mut table = Table::with_room(count, wanted)?;
    for index in 0..count {
        table.push(element.read(bytes, index));
    }
    table.end_row(Place::Binary)?;
    table.into_list()
}

/// The list in a .npy file. Its shape gives the length, and anything may follow the array.
pub fn parse_npy(bytes: &[u8], wanted: Wanted) -> Result<Vec<f64>> {
    let start = &bytes[..bytes.len().min(LONGEST_HEADER)];
    let header = Header::parse(start).map_err(|why| error!(File, "{why}; save it again with numpy.save"))?;
    let (big_endian, kind) = header.element();
    let element = Element::new(kind, big_endian)?;
    let data = &bytes[header.data as usize..];

    let present = data.len() / element.bytes;
    let promised = header.elements();
    if (present as u64) < promised || promised == 0 {
        bail!(File, "it has {present} of the {promised} values that its header promises; save it again");
    }
    let count = promised as usize;
    let long_axes: Vec<u64> = header.shape.iter().copied().filter(|&axis| axis != 1).collect();
    let height = match long_axes[..] {
        [] | [_] => 1,
        [rows, _] => rows as usize,
        _ => bail!(File, "its shape is {:?}; save one row or one column", header.shape),
    };
    let width = count / height;

    let mut table = Table::with_room(count, wanted)?;
    for row in 0..height {
        for column in 0..width {
            let index = if header.fortran { column * height + row } else { row * width + column };
            table.push(element.read(data, index));
        }
        table.end_row(Place::Binary)?;
    }
    table.into_list()
}
