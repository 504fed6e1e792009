//! Reads a calibration file with the parser that its content and its format call for.

use super::table::{Numbers, Wanted};
use super::{binary, delimited};
use crate::error::{Result, bail};
use crate::formats::foreign;
use crate::formats::npy::MAGIC;
use crate::formats::number_type::NumberType;
use crate::formats::text::{decode, in_file, read_small};
use crate::settings::ListFormat;

/// `numpy.savetxt` takes 52 MiB for a background of two channels of 2^20 samples.
const MOST_BYTES: u64 = 64 << 20;

/// The list of numbers in a file.
pub fn read_numbers(path: &str, format: ListFormat, wanted: Wanted) -> Result<Numbers> {
    parse(read_bytes(path)?, format, wanted).map_err(|cause| in_file(path, cause))
}

/// The content of a file that should hold a list of numbers.
pub fn read_bytes(path: &str) -> Result<Vec<u8>> {
    read_small(
        path,
        MOST_BYTES,
        "check that it is the right file, or save it as .npy",
    )
}

/// The list of numbers in the content of a file.
pub fn parse(bytes: Vec<u8>, format: ListFormat, wanted: Wanted) -> Result<Numbers> {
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
        ListFormat::F32 => "f4",
        ListFormat::F64 => "f8",
        ListFormat::I16 => "i2",
        ListFormat::U16 => "u2",
        ListFormat::Auto => {
            return Ok(Numbers {
                values: delimited::parse(decode(bytes)?, wanted)?,
                unsigned: false,
            });
        }
    };
    if foreign::is_text(start) {
        bail!(
            File,
            "it is text, and would be read as raw {}; set its own key, such as resample_format, to auto",
            format.name()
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

    fn parse_for_channels(text: &str, channels: usize) -> Result<Vec<f64>> {
        let wanted = Wanted {
            largest: 1e9,
            channels,
        };
        parse(text.into(), ListFormat::Auto, wanted).map(|numbers| numbers.values)
    }

    fn parse_text(text: &str) -> Result<Vec<f64>> {
        parse_for_channels(text, 1)
    }

    #[test]
    fn a_column_for_each_channel_is_interleaved_and_other_widths_are_refused() {
        for width in 2..=8 {
            let values: Vec<f64> = (0..10 * width).map(|place| place as f64 + 0.5).collect();
            let text: String = values
                .chunks(width)
                .map(|row| format!("{row:?}\n"))
                .collect();
            for channels in 1..=8 {
                let expected = (channels == width).then(|| values.clone());
                assert_eq!(parse_for_channels(&text, channels).ok(), expected);
            }
        }
    }

    #[test]
    fn a_column_of_indices_is_not_taken_for_a_channel() {
        let refusal = parse_for_channels("0 5 6\n1 7 8\n2 9 4\n", 3).unwrap_err();
        assert!(refusal.text.contains("indices and 2 columns"));
        let one_list = parse_for_channels("0 5\n1 7\n2 9\n", 3);
        assert_eq!(one_list, Ok(vec![5.0, 7.0, 9.0]));
    }

    proptest! {
        #![proptest_config(crate::seeded::config(512))]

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
