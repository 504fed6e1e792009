//! What a stream can be asked besides its settings: counters and facts, in one table.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::delivery::{Cause, Counters};
use super::hub::{Health, Totals};
use super::recorder::{Recorder, Stage};
use super::{ReaderId, Stream};
use crate::error::Result;
use crate::settings::{self, Value};

/// One moment of a stream, as one reader sees it.
struct Moment<'a> {
    stream: &'a Stream,
    recorder: Option<Arc<Recorder>>,
    counters: Counters,
    totals: Totals,
    running: bool,
    health: &'static str,
}

/// One row of the table.
pub struct Report {
    /// Its key.
    pub name: &'static str,
    /// What it says.
    pub help: &'static str,
    read: fn(&Moment) -> Value,
}

macro_rules! reports {
    ($moment:ident; $($name:literal = $value:expr, $help:literal;)+) => {
        /// Every counter and fact.
        pub const REPORTS: &[Report] = &[$(Report { name: $name, help: $help, read: |$moment| $value.into() }),+];
    };
}

reports! { now;
    "buffers_completed" = now.counters.completed, "Buffers that the card completed: always delivered + lost + waiting.";
    "buffers_delivered" = now.counters.delivered, "Those that this reader acquired.";
    "buffers_lost" = now.counters.lost.iter().sum::<u64>(), "Those that it never will: the sum of the `lost_` counters.";
    "buffers_waiting" = now.counters.waiting, "Those that it can acquire now.";
    "buffers_torn" = now.counters.torn, "Delivered buffers whose release said `GPUSTREAM_TORN`.";
    "buffers_held" = now.counters.held, "Buffers that it has acquired and not released.";
    "invalid_lines" = now.counters.invalid_lines, "Invalid lines in the delivered buffers, uncertain ones included.";
    "lost_ring_full" = now.counters.lost[Cause::RingFull as usize], "Lost because this reader's share of the ring was full.";
    "lost_skipped" = now.counters.lost[Cause::Skipped as usize], "Lost because it takes the newest only, as a direct reader does.";
    "lost_overflow" = now.counters.lost[Cause::Overflow as usize], "Lost because an overflow may have garbled them.";
    "lost_late" = now.counters.lost[Cause::Late as usize], "Lost because the host or the GPU held up the engine for a period.";
    "lost_device" = now.counters.lost[Cause::Device as usize], "Lost because the device or the card failed.";
    "lost_recorded" = now.counters.lost[Cause::Recorded as usize], "Missing from the recording that is being replayed.";
    "overflows" = now.totals.overflows, "The card's overflows.";
    "halts" = now.totals.halts, "Those of them that silenced the card.";
    "restarts" = now.totals.restarts, "Restarts, for any cause.";
    "running" = u64::from(now.running), "1 from the start until the run has ended.";
    "health" = now.health,
        "Text: `stopped`, `flowing`, `no_triggers`, `overflowed`, `reader_holds`, `device_silent` or `failed`.";
    "warning" = &*now.stream.diagnostics.warning(), "Text: the latest thing to know that is no error, or nothing.";
    "rate_kept" = u64::from(now.stream.diagnostics.rate_kept()), "0 if `sim` or `file` fell 250 ms behind its `rate`.";
    "source_behind_ms" = now.behind_ms(), "The most that it was behind.";
    "buffers_expected" = now.stream.length.unwrap_or(0), "The buffers in a run, less a recording's gaps; 0 if it has no known end.";
    "buffer_samples" = now.stream.geometry.samples() as u64, "Samples in a buffer, over all channels.";
    "buffer_bytes" = now.stream.geometry.bytes() as u64, "Bytes in a buffer.";
    "result_type" = now.stream.shape.element as u64, "One of the `GPUSTREAM_RESULT_` constants.";
    "result_bytes" = now.stream.shape.bytes() as u64, "Bytes in a result.";
    "result_floats" = now.stream.shape.floats() as u64, "The capacity that `gpustream_read_result` needs.";
    "result_axes" = now.stream.shape.axes.len() as u64, "The axes of a result. The next four are their lengths, the slowest first.";
    "result_axis0" = now.axis(0), "See `result_axes`; 1 beyond the last.";
    "result_axis1" = now.axis(1), "Likewise.";
    "result_axis2" = now.axis(2), "Likewise.";
    "result_axis3" = now.axis(3), "Likewise.";
    "calibration" = now.stream.latest.lock().as_ref().map_or(0, |tables| tables.number()), "The number of the latest calibration.";
    "launches" = now.stream.launches.load(Ordering::Relaxed) as u64, "The most kernel launches that a result is split into.";
    "recording_state" = now.recording_state(), "Text: `none`, `recording`, `finished` or `failed`, for the latest recording.";
    "recording_error" = &*now.recording_error(), "Text: why it failed.";
    "recorded_buffers" = now.recorder.as_deref().map_or(0, Recorder::written), "The buffers that it has written.";
    "recording_lost" = now.recorder.as_deref().map_or(0, Recorder::lost), "Those that are missing from it.";
    "alignment" = now.stream.info.alignment as u64, "The alignment of every buffer, in bytes.";
    "memory_kind" = now.stream.info.kind as u64, "One of the `GPUSTREAM_MEMORY_` constants.";
    "device_name" = &*now.stream.info.model, "Text: the device, as its maker names it.";
    "context" = now.stream.info.context.raw(), "The `CUcontext` or `cl_context`, until the stream closes; 0 on the host.";
    "device_id" = now.stream.info.id, "The CUDA ordinal or the `cl_device_id`; 0 on the host.";
}

impl Moment<'_> {
    fn recording_state(&self) -> &'static str {
        match self.recorder.as_deref().map(Recorder::stage) {
            None => "none",
            Some(Stage::Drafted | Stage::Writing) => "recording",
            Some(Stage::Ended(Ok(()))) => "finished",
            Some(Stage::Ended(Err(_))) => "failed",
        }
    }

    fn recording_error(&self) -> String {
        match self.recorder.as_deref().map(Recorder::stage) {
            Some(Stage::Ended(Err(failure))) => failure.text,
            _ => String::new(),
        }
    }

    fn axis(&self, at: usize) -> u64 {
        self.stream
            .shape
            .axes
            .get(at)
            .map_or(1, |&length| length as u64)
    }

    fn behind_ms(&self) -> u64 {
        self.stream.diagnostics.behind_ms()
    }
}

impl Stream {
    /// The values of settings, counters and facts, all from one moment.
    pub fn get(&self, reader: ReaderId, names: &[&str]) -> Result<Vec<Value>> {
        let recorder = self.recordings.latest();
        let moment = {
            let mut state = self.hub.lock();
            self.hub.watch(&mut state);
            let running = !state.phase.idle() && !state.handing_out_backlog;
            let health = match state.health {
                _ if state.fault.is_some() => "failed",
                _ if !running => "stopped",
                Health::Flowing => "flowing",
                Health::NoTriggers => "no_triggers",
                Health::Overflowed => "overflowed",
                Health::ReaderHolds => "reader_holds",
                Health::DeviceSilent => "device_silent",
            };
            Moment {
                stream: self,
                recorder,
                counters: state.ledger.counters(reader)?,
                totals: state.totals,
                running,
                health,
            }
        };
        let value = |name: &&str| {
            let report = REPORTS
                .iter()
                .find(|report| report.name == *name)
                .map(|report| (report.read)(&moment));
            let found = report
                .or_else(|| settings::find(name).map(|setting| self.settings.get(setting.key)));
            found.ok_or_else(|| {
                settings::unknown_key(name, REPORTS.iter().map(|report| report.name))
            })
        };
        names.iter().map(value).collect()
    }
}
