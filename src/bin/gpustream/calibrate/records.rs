//! `FileRecords`: a bounded selection of one file's records, read through a stream as `gpustream run` reads them.

use std::collections::BinaryHeap;
use std::path::Path;
use std::sync::Arc;

use gpustream::internal::{
    Buffer, Deadline, Error, Kind, Outcome, ReaderId, Result, Settings, Stream, as_room,
    open_stream,
};

use crate::output::print_diagnostic;
use crate::readings::Readings;

const SHORTEST_RECORD: usize = 128;
const LONGEST_RECORD: usize = 1 << 16;
/// The files share this many samples, and this many records, between them.
const MOST_SAMPLES: usize = 1 << 23;
const MOST_RECORDS: usize = 4096;

/// One channel of a record.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Record {
    /// The record's place in its file, from 0.
    pub number: u64,
    pub samples: Vec<i16>,
}

pub struct FileRecords {
    pub path: String,
    pub record_len: usize,
    /// The records that were kept, in the file's order.
    pub kept: Vec<Record>,
    /// How many records were valid and not constant.
    pub usable: u64,
    /// How many records lay in the invalid lines of a recording.
    pub invalid: u64,
}

/// Reads one `channel` of every file. Files of different record lengths are refused.
pub fn read_all(
    paths: &[String],
    settings: &Settings,
    channel: Option<usize>,
) -> Result<Vec<FileRecords>> {
    let mut files: Vec<FileRecords> = Vec::new();
    for path in paths {
        let stream = open(path, settings)?;
        let file = check_length(path, &stream, files.first())
            .and_then(|()| choose_channel(path, &stream, channel))
            .and_then(|channel| read(path, &stream, channel, paths.len()));
        let closed = stream.close();
        files.push(file?);
        closed?;
    }
    Ok(files)
}

/// Whether `path` names one of our own recordings: its index, its parts, or a file with an index beside it.
fn is_recording(path: &str) -> bool {
    let file = Path::new(path);
    path.ends_with(".index.jsonl") || !file.exists() || file.with_extension("index.jsonl").exists()
}

fn open(path: &str, settings: &Settings) -> Result<Arc<Stream>> {
    let mut settings = settings.clone();
    settings.set("file", path)?;
    settings.set("device", "host")?;
    settings.set("ring_buffers", "2")?;
    if !is_recording(path) {
        // The line in which a file ends is invalid. With one record in each line, no whole record is lost to that.
        settings.set("nof_rec_line", "1")?;
        settings.set("nof_lines_buf", "64")?;
    }
    open_stream(settings)
}

fn check_length(path: &str, stream: &Stream, first: Option<&FileRecords>) -> Result<()> {
    let length = stream.facts().geometry.record_len;
    let text = match first {
        Some(first) if first.record_len != length => format!(
            "\"{path}\" has records of {length} samples, but \"{}\" has {}; give files of one record length",
            first.path, first.record_len
        ),
        _ if !(SHORTEST_RECORD..=LONGEST_RECORD).contains(&length) => format!(
            "\"{path}\" has records of {length} samples, and calibrate needs {SHORTEST_RECORD} to {LONGEST_RECORD}; \
             check --record-len, and that the samples lie along an array's last axis"
        ),
        _ => return Ok(()),
    };
    Err(Error {
        kind: Kind::Value,
        text,
    })
}

fn choose_channel(path: &str, stream: &Stream, channel: Option<usize>) -> Result<usize> {
    let channels = stream.facts().geometry.channels;
    let last = channels - 1;
    let text = match channel {
        Some(channel) if channel < channels => return Ok(channel),
        None if channels == 1 => return Ok(0),
        Some(channel) => format!(
            "\"{path}\" has no channel {channel}; give a --channel from 0 to {last}, or check --stream-channels"
        ),
        None => format!(
            "\"{path}\" has {channels} channels; choose the one with the fringes with --channel, from 0 to {last}"
        ),
    };
    Err(Error {
        kind: Kind::Value,
        text,
    })
}

/// Scrambles a record's number, as SplitMix64 does. Keeping the records with the lowest results gives a selection
/// that is the same every time, and that does not follow any period of the file.
fn scramble(number: u64) -> u64 {
    let mut bits = number.wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// Streams a whole file, which is one of `file_count`, and keeps its share of records.
fn read(
    path: &str,
    stream: &Arc<Stream>,
    channel: usize,
    file_count: usize,
) -> Result<FileRecords> {
    let geometry = stream.facts().geometry;
    let record_len = geometry.record_len;
    let record_samples = record_len * geometry.channels;
    let mut samples = vec![0i16; geometry.bytes() / size_of::<i16>()];
    let mut valid_flags = vec![0u32; geometry.lines];
    let records_in_buffer = samples.len() / record_samples;
    let records_in_line = records_in_buffer / geometry.lines;
    let share = (MOST_RECORDS.min(MOST_SAMPLES / record_len) / file_count).max(1);

    let mut selection: BinaryHeap<(u64, Record)> = BinaryHeap::new();
    let mut usable = 0;
    let mut invalid = 0;
    stream.start()?;
    while let Outcome::Got(buffer) = Buffer::acquire(stream, ReaderId::OWN, Deadline::NEVER)? {
        buffer.read_valid(as_room(&mut valid_flags))?;
        buffer.read_samples(as_room(&mut samples))?;
        let first_number = buffer.delivery().metadata.sequence * records_in_buffer as u64;
        buffer.release()?;

        for (index, all_channels) in samples.chunks(record_samples).enumerate() {
            let of_channel = all_channels[channel..].iter().step_by(geometry.channels);
            // The zeros that fill a file's last buffer are among the constant records.
            if of_channel
                .clone()
                .all(|&sample| sample == all_channels[channel])
            {
                continue;
            }
            if valid_flags[index / records_in_line] == 0 {
                invalid += 1;
                continue;
            }
            usable += 1;
            let number = first_number + index as u64;
            let rank = scramble(number);
            if selection.len() == share {
                if selection.peek().is_some_and(|(highest, _)| rank > *highest) {
                    continue;
                }
                selection.pop();
            }
            let samples = of_channel.copied().collect();
            selection.push((rank, Record { number, samples }));
        }
    }

    let warning = Readings::take(stream, &["warning"])?.text("warning");
    if !warning.is_empty() {
        print_diagnostic(&warning);
    }
    let mut kept: Vec<Record> = selection.into_iter().map(|(_, record)| record).collect();
    kept.sort();
    Ok(FileRecords {
        path: path.into(),
        record_len,
        kept,
        usable,
        invalid,
    })
}
