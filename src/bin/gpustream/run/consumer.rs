//! `Consumer`: the loop that takes every buffer of a run.

use std::sync::Arc;

use gpustream::internal::{Buffer, Deadline, Outcome, ReaderId, Result, SourceKind, Stream};

use super::levels::Levels;
use super::live_line::{LiveLine, REFRESH_INTERVAL};
use super::standard_input::InputThread;
use crate::interrupt;
use crate::picture::Picture;

/// Takes a stream's buffers, and passes them to the picture, the levels and the live line.
pub struct Consumer<'a> {
    stream: &'a Arc<Stream>,
    /// Whether the samples come from standard input, as they do with `source=external`.
    reads_standard_input: bool,
    live_line: LiveLine,
    /// With `--image`, the picture that is drawn at the end.
    picture: Option<Picture>,
    /// For each `levels` stage, the levels of the run so far.
    levels: Vec<Levels>,
}

impl<'a> Consumer<'a> {
    /// Prepares the live line, and prints what the library logged while it opened the stream.
    pub fn new(stream: &'a Arc<Stream>, picture: Option<Picture>) -> Consumer<'a> {
        let settings = &stream.facts().settings;
        let live_line = LiveLine::new(stream);
        live_line.print_log();
        Consumer {
            stream,
            reads_standard_input: SourceKind::new(settings) == SourceKind::External,
            live_line,
            picture,
            levels: Levels::of_each_stage(stream),
        }
    }

    /// Starts the stream, takes its buffers until it ends, and saves the picture.
    ///
    /// The stream is stopped at `deadline`, or when a signal asks for that.
    pub fn take_all(&mut self, deadline: Deadline) -> Result<()> {
        self.stream.start()?;
        let mut input_thread = None;
        if self.reads_standard_input {
            input_thread = Some(InputThread::spawn(self.stream.clone()));
        }

        self.take_until_end(deadline)?;

        if let Some(input_thread) = input_thread {
            input_thread.check()?;
        }
        if let Some(picture) = &self.picture {
            picture.save()?;
        }
        Ok(())
    }

    fn take_until_end(&mut self, deadline: Deadline) -> Result<()> {
        let mut stopped = false;
        loop {
            if !stopped && (deadline.passed() || interrupt::requested()) {
                // If the stop fails, `acquire` returns the same failure after the buffers that are sound.
                let _ = self.stream.stop();
                stopped = true;
            }
            let timeout = REFRESH_INTERVAL.min(deadline.left());
            match Buffer::acquire(self.stream, ReaderId::OWN, Deadline::after(timeout))? {
                Outcome::Got(buffer) => {
                    self.read(&buffer)?;
                    buffer.release()?;
                }
                Outcome::Timeout => {}
                Outcome::End | Outcome::Cancelled => return Ok(()),
            }
            self.live_line.refresh(self.stream, self.levels.first())?;
        }
    }

    fn read(&mut self, buffer: &Buffer) -> Result<()> {
        if let Some(picture) = &mut self.picture {
            picture.update(buffer)?;
        }
        for levels in &mut self.levels {
            levels.add(buffer)?;
        }
        Ok(())
    }

    /// Prints the rest of the log and removes the live line. Returns the levels of each `levels` stage.
    pub fn finish(self) -> Vec<Levels> {
        self.live_line.print_log();
        self.live_line.clear();
        self.levels
    }
}
