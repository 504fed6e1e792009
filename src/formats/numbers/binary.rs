//! Calibration files that are .npy or raw.

use super::table::{Numbers, Place, Table, Wanted};
use crate::error::{Result, bail, error};
use crate::formats::npy::{Header, LONGEST_HEADER};
use crate::formats::number_type::NumberType;

/// The list in a file that is nothing but numbers of one type.
pub fn parse_raw(bytes: &[u8], element: NumberType, wanted: Wanted) -> Result<Vec<f64>> {
    if !bytes.len().is_multiple_of(element.bytes()) {
        bail!(
            File,
            "{} bytes are no whole number of {}-byte values; check calibration_format, or the file's own format key",
            bytes.len(),
            element.bytes()
        );
    }
    let count = bytes.len() / element.bytes();
    let mut table = Table::with_room(count, wanted)?;
    for index in 0..count {
        table.push(element.read(bytes, index));
    }
    table.end_row(Place::Binary)?;
    table.into_list()
}

/// The number of values that a `header` promises. It refuses none at all, and more than are `present`.
pub fn promised_count(header: &Header, present: usize) -> Result<usize> {
    let promised = header.elements();
    if (present as u64) < promised || promised == 0 {
        bail!(
            File,
            "it has {present} of the {promised} values that its header promises; save it again"
        );
    }
    Ok(promised as usize)
}

/// The list in a .npy file. Its shape gives the length, and anything may follow the array.
pub fn parse_npy(bytes: &[u8], wanted: Wanted) -> Result<Numbers> {
    let start = &bytes[..bytes.len().min(LONGEST_HEADER)];
    let header =
        Header::parse(start).map_err(|why| error!(File, "{why}; save it again with numpy.save"))?;
    let Some(element) = header.number_type() else {
        bail!(
            File,
            "its elements are {:.40}; save real numbers, such as float64",
            header.type_name()
        );
    };
    let data = &bytes[header.data as usize..];
    let count = promised_count(&header, data.len() / element.bytes())?;
    let height = match header.long_axes()[..] {
        [] | [_] => 1,
        [rows, _] => rows as usize,
        _ => bail!(
            File,
            "its shape is {:?}; save one row or one column",
            header.shape
        ),
    };
    let width = count / height;

    let mut table = Table::with_room(count, wanted)?;
    for row in 0..height {
        for column in 0..width {
            let index = if header.fortran {
                column * height + row
            } else {
                row * width + column
            };
            table.push(element.read(data, index));
        }
        table.end_row(Place::Binary)?;
    }
    Ok(Numbers {
        values: table.into_list()?,
        unsigned: element.is_unsigned(),
    })
}
