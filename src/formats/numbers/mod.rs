//! Calibration files: a list of numbers, as text in any common style, as .npy, or raw.
//!
//! `binary` and `delimited` each read a file into a table, and `table` finds the list in it.

mod binary;
mod delimited;
mod table;

use super::foreign;
use super::npy::MAGIC;
use super::number_type::NumberType;
use super::text::{decode, in_file, read_small};
use crate::error::{Result, bail};
use table::Wanted;

/// `numpy.savetxt` takes 52 MiB for a background of two channels of 2^20 samples.
const MOST_BYTES: u64 = 64 << 20;

/// The list in a file.
pub struct Numbers {
    /// The numbers.
    pub values: Vec<f64>,
    /// Whether the file stores them as unsigned integers.
    pub unsigned: bool,
}

/// The numbers in a file, none larger than `limit`. `format` is `auto`, or the type of a raw file's numbers. With
/// `pairs`, two columns may be two channels, and then alternate.
pub fn read_numbers(path: &str, format: &str, limit: f64, pairs: bool) -> Result<Numbers> {
    let bytes = read_small(
        path,
        MOST_BYTES,
        "check that it is the right file, or save it as .npy",
    )?;
    let wanted = Wanted {
        largest: limit,
        pairs,
    };
    parse(bytes, format, wanted).map_err(|cause| in_file(path, cause))
}

fn parse(bytes: Vec<u8>, format: &str, wanted: Wanted) -> Result<Numbers> {
    if bytes.starts_with(MAGIC) {
        return binary::parse_npy(&bytes, wanted);
    }
    let start = &bytes[..bytes.len().min(foreign::START_BYTES)];
    if let Some(found) = foreign::by_signature(start) {
        bail!(
            File,
            "it is {}, which is not read; save its numbers as text or .npy, or give them as an array",
            found.name
        );
    }
    let numpy_name = match format {
        "f32" => "f4",
        "f64" => "f8",
        "i16" => "i2",
        "u16" => "u2",
        _ => {
            return Ok(Numbers {
                values: delimited::parse(decode(bytes)?, wanted)?,
                unsigned: false,
            });
        }
    };
    if foreign::is_text(start) {
        bail!(
            File,
            "it is text, and would be read as raw {format}; set its own key, such as resample_format, to auto"
        );
    }
    let element = NumberType::from_numpy(numpy_name, false).expect("NumPy has these types");
    Ok(Numbers {
        values: binary::parse_raw(&bytes, element, wanted)?,
        unsigned: element.is_unsigned(),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse_text(text: &str) -> Result<Vec<f64>> {
        parse(
            text.into(),
            "auto",
            Wanted {
                largest: 1e9,
                pairs: false,
            },
        )
        .map(|numbers| numbers.values)
    }

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn a_list_reads_back_in_any_style(
            eighths in prop::collection::vec(100..99_999i32, 3..40), style in 0..5usize, shape in 0..3usize,
            header in "(|k (1/m)\n|# made 2026\n\nindex,value\n|,0\n)", end in "(\n|\r\n|\r| % note\n|\n\n)",
        ) {
            let (between, point) = [(",", "."), (", ", "."), (";", ","), ("\t", ","), (" ", ".")][style];
            let values: Vec<f64> = eighths.iter().map(|&count| f64::from(count) / 8.0).collect();
            let words = values.iter().map(|value| format!("{value:.3}").replace('.', point));
            let body = match shape {
                0 => words.collect::<Vec<_>>().join(between),
                1 => words.map(|word| word + &end).collect(),
                _ => words.zip(1..).map(|(word, index)| format!("{index}{between}{word}{end}")).collect(),
            };
            prop_assert_eq!(parse_text(&(header + &body)), Ok(values));
        }

        #[test]
        fn any_text_gives_finite_numbers_or_an_error(text in "[0-9eE.,;\t\n\"# naif+-]{0,40}") {
            match parse_text(&text) {
                Ok(values) => prop_assert!(values.iter().all(|value| value.is_finite())),
                Err(failure) => prop_assert!(failure.text.contains(';'), "it names no cure"),
            }
        }
    }
}
