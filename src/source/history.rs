//! What a recording's index adds to its replay: invalid lines, gaps, epochs, checksums and the pace.

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use super::{Diagnostics, Past, SourceMetadata, teledyne};
use crate::error::{Result, bail};
use crate::formats::SampleFile;
use crate::protocol::flags::{UNVERIFIED, VALID_UNCERTAIN};
use crate::protocol::{CodeRange, Geometry};
use crate::recording::index::{Entry, Gap, Index, Line, Start};
use crate::recording::paths::index_path;
use crate::settings::{Key, Settings, Value};

/// Opens the index of a file that is to be played, if it has one and the settings want it.
pub fn open_index(
    path: &Path,
    file: &SampleFile,
    settings: &Settings,
    diagnostics: &Diagnostics,
) -> Result<Option<Index>> {
    let name = path.display();
    let wanted = settings.on(Key::FileIndex);
    let index = if wanted && !file.shape().is_empty() {
        Index::open(path)?
    } else {
        None
    };
    let Some(index) = index else {
        if settings.on(Key::FileRecordedPace) {
            bail!(
                Value,
                "file_recorded_pace needs a recording's index, and \"{name}\" has none; use rate instead"
            );
        }
        if wanted && file.is_a_recording() {
            diagnostics.add_warning(format!(
                "\"{name}\" is a recording whose index \"{}\" is missing, so its gaps and invalid lines are unknown and \
                 do not show; restore the index, or set file_index=0 to play the samples alone",
                index_path(path).display()
            ));
        }
        return Ok(None);
    };
    let Geometry {
        lines,
        records,
        record_len,
        channels,
    } = settings.geometry()?;
    if file.shape()[1..] != [lines, records, record_len, channels].map(|axis| axis as u64) {
        bail!(
            Value,
            "\"{name}\" was recorded in buffers of {:?}, to which its gaps and invalid lines belong; leave the geometry \
             out, or set file_index=0 to play the samples alone",
            &file.shape()[1..]
        );
    }
    Ok(Some(index))
}

/// Warns of a recording that did not end well. Says whether it goes on in another part.
pub fn check_ending(
    path: &Path,
    file: &SampleFile,
    index: &mut Index,
    diagnostics: &Diagnostics,
) -> Result<bool> {
    let name = path.display();
    let ending = match index.last_line()? {
        Line::End(ending) => ending,
        Line::Damaged => {
            diagnostics.add_warning(format!(
                "the last line of the index of \"{name}\" is damaged; restore it"
            ));
            return Ok(false);
        }
        Line::CutShort | Line::Buffer(_) => {
            let cure = "`gpustream recover` may find more buffers in it";
            diagnostics.add_warning(format!("the recording \"{name}\" was cut short; {cure}"));
            return Ok(false);
        }
    };
    let counted = file.shape()[0];
    if ending.end > counted {
        diagnostics.add_warning(format!(
            "\"{name}\" has only {counted} of the {} buffers that were recorded",
            ending.end
        ));
    }
    if let Some(cause) = ending.error {
        diagnostics.add_warning(format!(
            "the run that \"{name}\" recorded ended in an error: {cause}"
        ));
    }
    Ok(ending.continues)
}

/// Gives a replay what its recording knows of the signal, unless the settings have it already.
pub fn supply_facts(start: &Start, settings: &mut Settings) -> Result<()> {
    let facts = [
        (Key::SampleRate, start.sample_rate),
        (Key::VoltsPerCode, start.volts_per_code),
        (Key::VoltsOffset, start.volts_offset),
        (Key::TriggerDelay, start.trigger_delay),
    ];
    for (key, fact) in facts {
        if let Some(number) = fact {
            settings.supply(key, Value::Real(number))?;
        }
    }
    settings.supply(Key::RecordText, start.text.as_str())?;
    supply_clip_limits(start, settings)
}

/// Gives a replay the codes at which the recorded source clipped.
fn supply_clip_limits(start: &Start, settings: &mut Settings) -> Result<()> {
    #[derive(Deserialize)]
    struct Recorded {
        source: Option<String>,
        clip_low: Option<i32>,
        clip_high: Option<i32>,
        #[serde(default)]
        clip_zero: i32,
    }
    // Without them, the limits are those of an int16.
    let Ok(recorded) = serde_json::from_str::<Recorded>(start.settings.get()) else {
        return Ok(());
    };
    let range = if recorded.source.as_deref() == Some("adq7") {
        teledyne::CODE_RANGE
    } else {
        CodeRange::INT16
    };
    settings.supply(Key::ClipZero, Value::Int(recorded.clip_zero.into()))?;
    let shift = settings.int(Key::ClipZero) - i64::from(recorded.clip_zero);
    settings.supply(
        Key::ClipLow,
        Value::Int(i64::from(recorded.clip_low.unwrap_or(range.lowest.into())) + shift),
    )?;
    settings.supply(
        Key::ClipHigh,
        Value::Int(i64::from(recorded.clip_high.unwrap_or(range.highest.into())) + shift),
    )
}

/// The recorded past of a replay, through all its parts and passes.
#[derive(Default)]
pub struct History {
    /// All that was missing so far in this run.
    missing: Gap,
    /// The time of the first buffer of this pass.
    origin_ns: Option<u64>,
    /// The sequence and the epoch of the last buffer of this pass.
    previous: Option<(u64, u64)>,
}

impl History {
    /// Begins a pass through the recording.
    pub fn begin_pass(&mut self) {
        self.origin_ns = None;
        self.previous = None;
    }

    /// Adds the past of a file's next `buffer` to its note, and gives its time since the pass began.
    pub fn annotate(
        &mut self,
        index: &mut Index,
        buffer: u64,
        lines: usize,
        note: &mut SourceMetadata,
    ) -> Result<Duration> {
        let entry = match index.next_line()? {
            Line::Buffer(entry) if entry.valid.len() == lines => entry,
            Line::Buffer(_) | Line::End(_) | Line::Damaged => return Err(index.damage(buffer)),
            // Nothing is known of a buffer beyond the end of an index that was cut short.
            Line::CutShort => {
                note.past = Some(Past {
                    missing: self.missing,
                    uncertain: true,
                    ..Past::default()
                });
                self.previous = self
                    .previous
                    .map(|(sequence, epoch)| (sequence.saturating_add(1), epoch));
                return Ok(Duration::ZERO);
            }
        };
        self.missing = self.missing.and(self.gap_before(&entry));
        self.previous = Some((entry.sequence, entry.epoch));
        if note.first_incomplete_line.is_none() {
            note.crc32 = entry.crc32.first().copied();
        }
        note.past = Some(Past {
            missing: self.missing,
            place: Some((entry.marker, entry.first_line)),
            uncertain: entry.flags & VALID_UNCERTAIN != 0,
            unverified: entry.flags & UNVERIFIED != 0,
        });
        note.recorded_valid = Some(entry.valid.as_bytes().into());
        let origin_ns = *self.origin_ns.get_or_insert(entry.timestamp_ns);
        Ok(Duration::from_nanos(
            entry.timestamp_ns.saturating_sub(origin_ns),
        ))
    }

    /// The gap that a line states, or the larger one that its numbers show where a part is missing or was cut short.
    fn gap_before(&self, entry: &Entry) -> Gap {
        let mut gap = entry.before;
        if let Some((sequence, epoch)) = self.previous {
            gap.lost = gap
                .lost
                .max(entry.sequence.saturating_sub(sequence).saturating_sub(1));
            gap.restarts = gap.restarts.max(entry.epoch.saturating_sub(epoch));
        }
        gap
    }

    /// Takes in what was missing after a file's last buffer.
    pub fn end_file(&mut self, index: &mut Index) -> Result<()> {
        if let Line::End(ending) = index.next_line()? {
            self.missing = self.missing.and(ending.after);
        }
        Ok(())
    }

    /// The note that tells the engine what was missing after the last buffer.
    pub fn last_note(&self) -> SourceMetadata {
        SourceMetadata {
            past: Some(Past {
                missing: self.missing,
                ..Past::default()
            }),
            ..SourceMetadata::default()
        }
    }
}
