//! `HeldRig`: a card that holds its buffers, streaming slowly with no acquisition thread in between.

use std::time::{Duration, Instant};

use gpustream::internal::{
    Destination, Error, Geometry, HeldBuffers, Kind, Marker, Memory, Notification, OwnedSpan,
    Result, Settings, Source, Usage,
};

use super::hardware::Hardware;
use super::probe::{MemoryProbe, QUIET};

/// One buffer that the card has sent.
pub struct HeldBuffer {
    /// The samples, with the channels interleaved.
    pub samples: Vec<u16>,
    /// Whether no record was missing or damaged.
    pub is_whole: bool,
}

/// The card, and device memory for one buffer.
pub struct HeldRig {
    source: Box<dyn Source>,
    geometry: Geometry,
    buffer: Memory,
    probe: MemoryProbe,
    next_marker: Marker,
    /// Set from a start until the card has been seen to fall quiet.
    may_be_writing: bool,
}

impl HeldRig {
    /// Sets the card up with `settings`, and leaves it stopped.
    pub fn new(hardware: &Hardware, settings: &Settings) -> Result<HeldRig> {
        let device = &hardware.context.device;
        let geometry = settings.geometry()?;
        Ok(HeldRig {
            source: hardware.open_source(settings)?,
            geometry,
            buffer: device.alloc(geometry.bytes(), Usage::Plain, 0)?,
            probe: MemoryProbe::new(device)?,
            next_marker: Marker::FIRST,
            may_be_writing: false,
        })
    }

    /// Sets up a new epoch, and starts the card.
    pub fn start(&mut self) -> Result<()> {
        self.source.set_up(0)?;
        self.next_marker = Marker::FIRST;
        self.may_be_writing = true;
        self.source.start()
    }

    /// Stops the card. If it writes to the device, this returns how long it went on doing so.
    pub fn stop(&mut self) -> Result<Option<Duration>> {
        self.source.stop()?;
        let written_by_card = held_buffers(&mut *self.source).memory_written_by_card();
        let spans: Vec<_> = written_by_card.iter().map(OwnedSpan::span).collect();
        let mut wrote_for = None;
        if !spans.is_empty() {
            wrote_for = Some(self.probe.wait_until_quiet(&spans)?);
        }
        self.may_be_writing = false;
        Ok(wrote_for)
    }

    /// Takes the next buffer, if it comes within `timeout`.
    pub fn next_buffer(&mut self, timeout: Duration) -> Result<Option<HeldBuffer>> {
        let marker = self.next_marker;
        if !self.wait_for(marker, timeout)? {
            return Ok(None);
        }
        self.next_marker = marker.plus(1);
        let metadata = self.source.take_metadata(marker).unwrap_or_default();
        let destination = Destination {
            samples: self.buffer.span(),
            headers: None,
        };
        let copied = held_buffers(&mut *self.source).copy_buffer(Some(destination))?;
        copied.wait()?;
        let words = self.probe.read(self.buffer.span())?;
        Ok(Some(HeldBuffer {
            samples: bytemuck::cast_slice(&words).into(),
            is_whole: (0..self.geometry.lines).all(|line| metadata.allows_line(line)),
        }))
    }

    fn wait_for(&mut self, marker: Marker, timeout: Duration) -> Result<bool> {
        self.source.allow(marker)?;
        let began = Instant::now();
        while began.elapsed() < timeout {
            match self.source.wait(marker, Duration::from_millis(1))? {
                Notification::Marker(_) => return Ok(true),
                Notification::Restart(why) => return Err(card_error(why)),
                Notification::Alarm => return Err(card_error("the card overflowed at a low rate")),
                Notification::Nothing | Notification::End => {}
            }
        }
        Ok(false)
    }

    /// The number in the header of the epoch's first record, if records have headers.
    pub fn first_record_number(&mut self) -> Option<u32> {
        held_buffers(&mut *self.source).first_record_number()
    }

    /// Reads the card's overflow flag.
    pub fn overflowed(&mut self) -> Result<bool> {
        self.source.overflowed()
    }
}

fn held_buffers(source: &mut dyn Source) -> &mut dyn HeldBuffers {
    let held = source.held_buffers();
    held.expect("the rig is made only for a card that holds its buffers")
}

/// An error of the card that has no cure.
pub fn card_error(cause: &str) -> Error {
    Error {
        kind: Kind::Card,
        text: cause.into(),
    }
}

impl Drop for HeldRig {
    /// A trial's settings have no quiet interval, so this waits one out before the card's memory is freed.
    fn drop(&mut self) {
        if self.may_be_writing && self.source.stop().is_ok() {
            std::thread::sleep(QUIET);
        }
    }
}
