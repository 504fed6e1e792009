//! `LatestResult`: keeps the array of one recent buffer, and draws it.

use std::time::{Duration, Instant};

use gpustream::internal::{Buffer, Result};

use super::arrangement::Arrangement;
use super::chart::{Chart, Heading};
use super::excerpt::Excerpt;
use super::plane::Plane;
use super::subject::Subject;
use super::{image, traces};

/// The usual time between two buffers that are read. Reading every buffer would slow the run.
const READ_INTERVAL: Duration = Duration::from_millis(200);
/// An array of up to this many bytes is read from every buffer that makes its block the most complete so far.
const SMALL_ARRAY_BYTES: usize = 1 << 20;

/// What is known of a buffer that the command has taken.
#[derive(Clone, Copy)]
struct TakenBuffer {
    sequence: u64,
    /// How many buffers of its block have been taken, this one included. Lost buffers do not count.
    buffers_of_block: u64,
    /// Whether any of those buffers has a valid line.
    block_has_valid_line: bool,
    invalid_lines: usize,
    lines: usize,
    taken_at: Instant,
}

impl TakenBuffer {
    /// Describes `buffer`, which is taken after `previous`. Each block has so many buffers as `block` says.
    fn new(buffer: &Buffer, previous: Option<TakenBuffer>, block: u64) -> TakenBuffer {
        let metadata = &buffer.delivery().metadata;
        let lines = buffer.stream().facts().geometry.lines;
        let invalid_lines = metadata.invalid_lines as usize;
        let mut taken = TakenBuffer {
            sequence: metadata.sequence,
            buffers_of_block: 1,
            block_has_valid_line: invalid_lines < lines,
            invalid_lines,
            lines,
            taken_at: Instant::now(),
        };
        if let Some(previous) = previous
            && previous.sequence / block == taken.sequence / block
        {
            taken.buffers_of_block += previous.buffers_of_block;
            taken.block_has_valid_line |= previous.block_has_valid_line;
        }
        taken
    }
}

/// A recent array. If it spans a block of buffers, then no block that was read is more complete.
pub struct LatestResult {
    arrangement: Arrangement,
    previous: Option<TakenBuffer>,
    /// The buffer that `kept` is from. It is `None` until one has been read.
    kept_buffer: Option<TakenBuffer>,
    kept: Excerpt,
    /// The next read goes here, since it may turn out to be torn.
    spare: Excerpt,
}

impl LatestResult {
    pub fn new(subject: &Subject, arrangement: Arrangement) -> Result<LatestResult> {
        Ok(LatestResult {
            arrangement,
            previous: None,
            kept_buffer: None,
            kept: Excerpt::new(subject)?,
            spare: Excerpt::new(subject)?,
        })
    }

    /// Takes note of `buffer`, and reads it if that is due.
    pub fn update(&mut self, subject: &Subject, buffer: &Buffer) -> Result<()> {
        let taken = TakenBuffer::new(buffer, self.previous, subject.block);
        self.previous = Some(taken);
        let run_length = buffer.stream().facts().run_length;
        if self.is_due(subject, taken, run_length) && self.spare.read(subject, buffer)? {
            std::mem::swap(&mut self.kept, &mut self.spare);
            self.kept_buffer = Some(taken);
        }
        Ok(())
    }

    fn is_due(&self, subject: &Subject, taken: TakenBuffer, run_length: Option<u64>) -> bool {
        if !taken.block_has_valid_line {
            return false;
        }
        let Some(kept) = self.kept_buffer else {
            return true;
        };
        if taken.buffers_of_block < kept.buffers_of_block {
            return false;
        }
        let ends_block = (taken.sequence + 1).is_multiple_of(subject.block);
        let is_more_complete = taken.buffers_of_block > kept.buffers_of_block;
        if is_more_complete && (ends_block || subject.shape.bytes() <= SMALL_ARRAY_BYTES) {
            return true;
        }
        let buffers_to_come =
            run_length.map_or(u64::MAX, |length| length.saturating_sub(taken.sequence + 1));
        let ends_last_whole_block = ends_block && buffers_to_come < subject.block;
        buffers_to_come == 0 || ends_last_whole_block || kept.taken_at.elapsed() >= READ_INTERVAL
    }

    /// Returns `None` if no buffer has been read.
    pub fn draw(&self, subject: &Subject) -> Option<Chart> {
        let plane = Plane::new(&self.kept, &subject.shape, self.arrangement);
        let heading = heading(subject, self.kept_buffer?, &plane);
        Some(match self.arrangement {
            Arrangement::Image { across, down } => {
                image::draw(heading, subject, &plane, across, down)
            }
            Arrangement::Traces { along, each } => {
                traces::draw(heading, subject, &plane, along, each)
            }
        })
    }
}

fn heading(subject: &Subject, buffer: TakenBuffer, plane: &Plane) -> Heading {
    let mut title = format!("{} at buffer {}", subject.name, buffer.sequence);
    if subject.block > 1 {
        title += &format!(
            ", over {} of a block's {} buffers",
            buffer.buffers_of_block, subject.block
        );
    }
    let mut details = plane.describe_place();
    if buffer.invalid_lines > 0 {
        details.push(format!(
            "{} of the buffer's {} lines invalid",
            buffer.invalid_lines, buffer.lines
        ));
    }
    Heading { title, details }
}
