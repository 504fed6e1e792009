//! Calibration files that are text: numbers parted by commas, semicolons or spaces, with a point or a decimal comma.

use super::table::{MOST_NUMBERS, Place, Table, Wanted};
use crate::error::{Kind, Result, bail, error};
use crate::formats::text::no_memory_to_read;

const MINUS_SIGN: char = '\u{2212}';
const BYTE_ORDER_MARK: char = '\u{feff}';

/// What spreadsheets write in place of a value. It must not pass for a comment or a heading.
const MISSING_VALUES: [&str; 7] = [
    "N/A", "#N/A", "#VALUE!", "#DIV/0!", "#NUM!", "#REF!", "#NAME?",
];

/// A line that is not blank.
struct TextLine<'a> {
    /// The line's place in the file, counted from 1.
    number: usize,
    text: &'a str,
}

fn lines(text: &str) -> impl Iterator<Item = TextLine<'_>> {
    let numbered = text
        .lines()
        .zip(1..)
        .map(|(text, number)| TextLine { number, text });
    numbered.filter(|line| !line.text.is_empty())
}

/// The words of a line that should be numbers. Two separators with nothing between them give an empty word.
fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split([',', ';']).flat_map(|field| {
        let missing = if field.trim().is_empty() {
            Some("")
        } else {
            None
        };
        field.split_whitespace().chain(missing)
    })
}

/// Appends `line` without its comment, quotes, brackets and trailing separators. It never makes a line longer.
fn append_cleaned(line: &str, cleaned: &mut String) {
    let start = cleaned.len();
    let mut quoted = false;
    for (at, letter) in line.char_indices() {
        match letter {
            '#' | '%' => break,
            '/' if line[at..].starts_with("//") => break,
            '"' => quoted = !quoted,
            // A spreadsheet puts quotes around a number with a decimal comma.
            ',' if quoted => cleaned.push('.'),
            '[' | ']' | BYTE_ORDER_MARK => cleaned.push(' '),
            MINUS_SIGN => cleaned.push('-'),
            _ => cleaned.push(letter),
        }
    }
    let kept = cleaned[start..]
        .trim_end_matches(|end: char| end.is_whitespace() || end == ',' || end == ';');
    cleaned.truncate(start + kept.len());
}

/// Whether a line begins with a number, or with a mistyped one, which must not be taken for a heading.
fn begins_with_number(line: &str) -> bool {
    let first = line
        .trim_start()
        .split([',', ';', ' ', '\t'])
        .next()
        .unwrap_or_default();
    first.parse::<f64>().is_ok()
        || first.starts_with(|start: char| start.is_ascii_digit() || "+-.".contains(start))
}

/// Refuses a line that begins with a spreadsheet's mark for a missing value. Without that line,
/// every later value would move up by one.
fn check_value_is_present(line: &str, number: usize) -> Result<()> {
    let first_field = line.split([',', ';', '\t']).next().unwrap_or_default();
    let word = first_field.trim_matches([' ', '"']);
    if MISSING_VALUES
        .iter()
        .any(|mark| word.eq_ignore_ascii_case(mark))
    {
        bail!(
            File,
            "line {number} has \"{word}\" where a number should be; correct it"
        );
    }
    Ok(())
}

/// The text with only its numbers and their separators. Headings become blank lines, so every line keeps its number.
fn clean(text: String) -> Result<String> {
    let mut cleaned = String::new();
    cleaned
        .try_reserve_exact(text.len() + 1)
        .map_err(|_| no_memory_to_read())?;
    let mut in_headings = true;
    for (line, number) in text.lines().zip(1..) {
        check_value_is_present(line, number)?;
        let start = cleaned.len();
        append_cleaned(line, &mut cleaned);
        if in_headings && !begins_with_number(&cleaned[start..]) {
            cleaned.truncate(start);
        } else {
            in_headings = false;
        }
        cleaned.push('\n');
    }
    Ok(cleaned)
}

/// Refuses a last heading that ends in a number, since it may be a row whose first field is damaged. A list that may
/// have any length needs this check, because nothing else would show that a row is missing.
pub fn check_last_heading(text: &str) -> Result<()> {
    /// The heading that pandas writes for an index and one unnamed column.
    const PANDAS_HEADING: &str = ",0";
    let mut doubtful_line = None;
    for (line, number) in text.lines().zip(1..) {
        let mut cleaned = String::new();
        append_cleaned(line, &mut cleaned);
        if begins_with_number(&cleaned) {
            break;
        }
        if cleaned.is_empty() {
            continue;
        }
        let last_field = cleaned.rsplit([',', ';', '\t']).next().unwrap_or_default();
        let is_doubtful = begins_with_number(last_field) && cleaned != PANDAS_HEADING;
        doubtful_line = is_doubtful.then_some(number);
    }
    if let Some(number) = doubtful_line {
        bail!(
            File,
            "line {number} ends in a number, but does not begin with one; correct it, or put # before it if it is a heading"
        );
    }
    Ok(())
}

/// Whether there are several lines, and each holds nothing but its own index.
fn has_only_indices(text: &str) -> bool {
    let mut count: usize = 0;
    for line in lines(text) {
        let word = line.text.trim();
        if word != count.to_string() && word != (count + 1).to_string() {
            return false;
        }
        count += 1;
    }
    count > 1
}

/// Reads cleaned text in which every comma parts two numbers.
fn read_list(text: &str, wanted: Wanted) -> Result<Vec<f64>> {
    let all_words = lines(text).flat_map(|line| words(line.text));
    let count = all_words.take(MOST_NUMBERS + 1).count();
    let mut table = Table::with_room(count, wanted)?;
    for line in lines(text) {
        for word in words(line.text) {
            let Ok(number) = word.parse() else {
                bail!(
                    File,
                    "line {} has \"{word:.40}\" where a number should be; correct it",
                    line.number
                );
            };
            table.push(number);
        }
        table.end_row(Place::Line(line.number))?;
    }
    table.into_list()
}

/// Reads cleaned text in which every comma is a decimal comma.
fn read_list_with_decimal_commas(text: String, wanted: Wanted) -> Result<Vec<f64>> {
    let mut bytes = text.into_bytes();
    for byte in &mut bytes {
        if *byte == b',' {
            *byte = b'.';
        }
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| error!(Internal, "changing its commas spoilt its text"))?;
    read_list(&text, wanted)
}

/// Reads cleaned text whose commas may be of either kind. It refuses a text that makes sense both ways.
fn read_list_both_ways(text: String, wanted: Wanted) -> Result<Vec<f64>> {
    let Some(first) = lines(&text).next() else {
        return read_list(&text, wanted);
    };
    let first_number = first.number;
    let first_has_several_commas = first.text.matches(',').count() > 1;

    let parted = read_list(&text, wanted);
    // A limit or a lack of memory says nothing against this reading, so the other must not win by it.
    let hit_a_limit = |reading: &Result<Vec<f64>>| {
        reading
            .as_ref()
            .is_err_and(|failure| failure.kind != Kind::File)
    };
    if hit_a_limit(&parted) {
        return parted;
    }
    let decimal = read_list_with_decimal_commas(text, wanted);
    if hit_a_limit(&decimal) {
        return decimal;
    }
    match (&parted, &decimal) {
        (Ok(one), Ok(other)) if one != other => bail!(
            File,
            "from line {first_number}, its commas may be decimal commas or may part two numbers; save it with decimal points"
        ),
        (Ok(_), _) => parted,
        (Err(_), Err(_)) if first_has_several_commas => parted,
        (Err(_), _) => decimal,
    }
}

/// The list in the text of a file.
pub fn parse(text: String, wanted: Wanted) -> Result<Vec<f64>> {
    let is_binary = |letter: char| letter.is_control() && !letter.is_whitespace();
    if text.chars().any(is_binary) {
        bail!(
            File,
            "it is not text; for raw numbers, set calibration_format to f32 or f64"
        );
    }
    let has_trailing_separator = text
        .lines()
        .any(|line| line.trim_end_matches(' ').ends_with([',', ';', '\t']));
    let text = clean(text)?;
    if has_trailing_separator && has_only_indices(&text) {
        let first_number = lines(&text).next().map_or(1, |line| line.number);
        bail!(
            File,
            "from line {first_number} it has indices and no values; save it with its second column"
        );
    }

    let commas_may_be_decimal = text.contains(',') && !text.contains('.') && !text.contains(", ");
    if !commas_may_be_decimal {
        return read_list(&text, wanted);
    }
    if text.contains([';', '\t']) {
        return read_list_with_decimal_commas(text, wanted);
    }
    read_list_both_ways(text, wanted)
}
