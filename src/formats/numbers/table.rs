//! The numbers of a calibration file, row after row in one allocation, and the list that they stand for.

use crate::error::{Result, bail};
use crate::formats::text::no_memory_to_read;

/// The list in a file.
pub struct Numbers {
    /// The numbers.
    pub values: Vec<f64>,
    /// Whether the file stores the numbers as unsigned integers.
    pub unsigned: bool,
}

/// The most numbers in a file. A background for two channels of 2^20 samples has half as many, or this many with indices.
pub const MOST_NUMBERS: usize = 1 << 22;

/// What the caller can use.
#[derive(Clone, Copy)]
pub struct Wanted {
    /// The largest magnitude of a number.
    pub largest: f64,
    /// The number of channels that may each have a column. It is 1 if one list serves all channels.
    pub channels: usize,
}

/// Where a row stands, for errors.
#[derive(Clone, Copy)]
pub enum Place {
    /// On this line of a text file, counted from 1.
    Line(usize),
    /// In a binary file.
    Binary,
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Place::Line(number) => write!(out, "line {number}"),
            Place::Binary => write!(out, "it"),
        }
    }
}

/// Rows of equal length.
pub struct Table {
    numbers: Vec<f64>,
    height: usize,
    width: usize,
    first_line: usize,
    wanted: Wanted,
}

/// Whether the numbers count up in ones, from 0 or 1.
fn are_indices<'a>(mut numbers: impl Iterator<Item = &'a f64>) -> bool {
    let Some(&first @ (0.0 | 1.0)) = numbers.next() else {
        return false;
    };
    numbers
        .zip(1u32..)
        .all(|(&number, steps)| number == first + f64::from(steps))
}

impl Table {
    /// An empty table with room for the `count` numbers of a file. It refuses more than [`MOST_NUMBERS`].
    pub fn with_room(count: usize, wanted: Wanted) -> Result<Table> {
        if count > MOST_NUMBERS {
            bail!(
                Limit,
                "it has more than the {MOST_NUMBERS} numbers that a calibration file may have; check that it is the right file"
            );
        }
        let mut numbers = Vec::new();
        numbers
            .try_reserve_exact(count)
            .map_err(|_| no_memory_to_read())?;
        Ok(Table {
            numbers,
            height: 0,
            width: 0,
            first_line: 1,
            wanted,
        })
    }

    /// Adds a number to the row that is being read.
    pub fn push(&mut self, number: f64) {
        self.numbers.push(number);
    }

    /// Ends the row that is being read, and checks its length and its numbers.
    pub fn end_row(&mut self, place: Place) -> Result<()> {
        let row = &self.numbers[self.height * self.width..];
        if self.height == 0 {
            self.width = row.len();
            if let Place::Line(number) = place {
                self.first_line = number;
            }
        }
        if row.len() != self.width {
            bail!(
                File,
                "{place} has {} numbers, and the first has {}; save one row or one column",
                row.len(),
                self.width
            );
        }
        let largest = self.wanted.largest;
        if let Some(bad) = row
            .iter()
            .find(|number| !number.is_finite() || number.abs() > largest)
        {
            bail!(
                File,
                "{place} has {bad:e}; values must be finite, and at most {largest:e} in size"
            );
        }
        self.height += 1;
        Ok(())
    }

    /// The list that the table holds: a row, a column, or either of those after its indices.
    /// A table with a column for each channel gives its numbers row by row, so the channels are interleaved.
    pub fn into_list(self) -> Result<Vec<f64>> {
        let Table {
            mut numbers,
            height,
            width,
            first_line,
            wanted,
        } = self;
        if height == 0 {
            bail!(File, "it holds no numbers; check that it is the right file");
        }
        if height == 1 || width == 1 {
            return Ok(numbers);
        }
        if width == 2 && are_indices(numbers.iter().step_by(2)) {
            for row in 0..height {
                numbers[row] = numbers[2 * row + 1];
            }
            numbers.truncate(height);
            return Ok(numbers);
        }
        if height == 2 && are_indices(numbers[..width].iter()) {
            numbers.drain(..width);
            return Ok(numbers);
        }
        let channels = wanted.channels;
        if width == channels {
            if are_indices(numbers.iter().step_by(width)) {
                bail!(
                    File,
                    "from line {first_line} it has indices and {} columns of values, and the stream has {channels} \
                     channels; save a column for each channel, without indices",
                    width - 1
                );
            }
            return Ok(numbers);
        }
        if channels > 1 {
            bail!(
                File,
                "from line {first_line} it is a table of {height} by {width}, and the stream has {channels} channels; save \
                 one row or one column, or a column for each channel without indices"
            );
        }
        bail!(
            File,
            "from line {first_line} it is a table of {height} by {width} that does not begin with indices; save one row or \
             one column"
        );
    }
}
