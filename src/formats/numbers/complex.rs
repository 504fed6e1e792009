//! Files of numbers that may be complex: a complex .npy file, text such as `1+2j`, or two columns.

use num_complex::Complex64;

use super::binary::promised_count;
use super::delimited::check_last_heading;
use super::read::{parse, read_bytes};
use super::table::Wanted;
use crate::error::{Result, bail};
use crate::formats::npy::{Header, LONGEST_HEADER};
use crate::formats::number_type::NumberType;
use crate::formats::text::{decode, in_file};
use crate::settings::ListFormat;

/// The list of real or complex numbers in a file. In a file of columns, no number may be greater than `largest`
/// in magnitude. The caller must check the numbers of other files.
pub fn read_complex_numbers(path: &str, largest: f64) -> Result<Vec<Complex64>> {
    parse_complex(read_bytes(path)?, largest).map_err(|cause| in_file(path, cause))
}

fn parse_complex(bytes: Vec<u8>, largest: f64) -> Result<Vec<Complex64>> {
    if let Ok(header) = Header::parse(&bytes[..bytes.len().min(LONGEST_HEADER)]) {
        if let Some(part) = type_of_parts(&header) {
            return parse_npy(&header, &bytes, part);
        }
    } else if let Ok(text) = decode(bytes.clone()) {
        if words(&text).any(|(word, _)| is_written_as_complex(word)) {
            return parse_complex_words(&text);
        }
        let numbers = parse_columns(&bytes, largest)?;
        check_last_heading(&text)?;
        return Ok(numbers);
    }
    parse_columns(&bytes, largest)
}

/// Parses a text whose numbers are written like `1+2j`.
fn parse_complex_words(text: &str) -> Result<Vec<Complex64>> {
    // A number such as `nan+0j` begins with a letter too, and must not be skipped.
    let is_not_finite = |word: &str| {
        word.parse()
            .is_ok_and(|number: Complex64| !number.is_finite())
    };
    let is_heading =
        |(word, _): &(&str, usize)| word.starts_with(char::is_alphabetic) && !is_not_finite(word);
    words(text)
        .skip_while(is_heading)
        .map(|(word, line)| parse_word(word, line))
        .collect()
}

/// Parses one list of real numbers, or two columns of real and imaginary parts.
fn parse_columns(bytes: &[u8], largest: f64) -> Result<Vec<Complex64>> {
    let read_columns = |channels: usize| {
        parse(
            bytes.to_vec(),
            ListFormat::Auto,
            Wanted { largest, channels },
        )
    };
    let numbers = read_columns(2)?.values;
    let is_one_list = read_columns(1).is_ok_and(|list| list.values.len() == numbers.len());
    if is_one_list {
        return Ok(numbers.into_iter().map(Complex64::from).collect());
    }
    let rows: Vec<Complex64> = numbers
        .chunks(2)
        .map(|parts| Complex64::new(parts[0], parts[1]))
        .collect();
    if real_parts_rise_evenly(&rows) {
        bail!(
            File,
            "its first column rises in even steps, so it may hold times and not real parts; save the second column \
             alone, or write complex numbers as 1+2j"
        );
    }
    Ok(rows)
}

/// Whether the real parts of three or more `rows` rise in steps that are equal, but for the rounding of their text.
fn real_parts_rise_evenly(rows: &[Complex64]) -> bool {
    /// How far a step may lie from the mean step, as a fraction of it.
    const TOLERANCE: f64 = 0.2;
    let [first, _, .., last] = rows else {
        return false;
    };
    let mean_step = (last.re - first.re) / (rows.len() - 1) as f64;
    rows.windows(2)
        .all(|pair| (pair[1].re - pair[0].re - mean_step).abs() < TOLERANCE * mean_step)
}

/// The type of the real and the imaginary parts, if a .npy file is complex.
fn type_of_parts(header: &Header) -> Option<NumberType> {
    let (byte_order, name) = header.descr.split_at_checked(1)?;
    let name_of_part = match name {
        "c8" => "f4",
        "c16" => "f8",
        _ => return None,
    };
    NumberType::from_numpy(name_of_part, byte_order == ">")
}

fn parse_npy(header: &Header, bytes: &[u8], part: NumberType) -> Result<Vec<Complex64>> {
    if header.long_axes().len() > 1 {
        bail!(
            File,
            "its shape is {:?}; save one row or one column",
            header.shape
        );
    }
    let data = &bytes[header.data as usize..];
    let count = promised_count(header, data.len() / (2 * part.bytes()))?;
    let number_at =
        |index: usize| Complex64::new(part.read(data, 2 * index), part.read(data, 2 * index + 1));
    Ok((0..count).map(number_at).collect())
}

/// The words of a text outside its comments, each with the number of its line. NumPy puts a number in brackets.
fn words(text: &str) -> impl Iterator<Item = (&str, usize)> {
    text.lines().zip(1..).flat_map(|(line, number)| {
        let content = line.split(['#', '%']).next().unwrap_or_default();
        let is_separator = |letter: char| letter.is_whitespace() || ",;()[]\"".contains(letter);
        let words = content.split(is_separator).filter(|word| !word.is_empty());
        words.map(move |word| (word, number))
    })
}

fn is_written_as_complex(word: &str) -> bool {
    let number = word.strip_suffix(['i', 'j']).unwrap_or_default();
    number.ends_with(|last: char| last.is_ascii_digit() || last == '.')
        && word.parse::<Complex64>().is_ok()
}

/// Parses one number, which must have both its parts. Otherwise `1 +2j` would be read as two numbers.
fn parse_word(word: &str, line: usize) -> Result<Complex64> {
    match word.parse() {
        Ok(number) if is_written_as_complex(word) => Ok(number),
        _ => bail!(
            File,
            "line {line} has \"{word:.40}\" among complex numbers; write each as 1.5+0j without spaces, or save two columns"
        ),
    }
}
