//! WAV files of 8 or 16 bits, RF64 included.

use std::fs::File;
use std::io::Cursor;
use std::path::Path;

use waveadapter::FmtChunk;
use waveadapter::header::read_wav_header;

use super::description::{Description, Structure};
use super::encoding::Encoding;
use crate::error::{Result, bail, error};
use crate::formats::file::{failed, read_at};
use crate::formats::number_type::NumberType;

/// The samples must begin within so many bytes. The parser sees no more, so no chunk can make it allocate more.
const LONGEST_HEADER: u64 = 1 << 20;
const INTEGER_PCM: u16 = 1;

/// Whether a file that begins with `start` is a WAV file.
pub fn is_wav(start: &[u8]) -> bool {
    let is_riff = [b"RIFF", b"RF64", b"BW64"]
        .iter()
        .any(|signature| start.starts_with(*signature));
    is_riff && start.get(8..12) == Some(b"WAVE")
}

/// Describes a WAV file of `length` bytes.
pub fn describe(path: &Path, file: &File, length: u64) -> Result<Description> {
    let mut start = vec![0; length.min(LONGEST_HEADER) as usize];
    read_at(file, 0, &mut start).map_err(|cause| failed("read", path, &cause))?;
    parse(path, &start, length)
}

fn parse(path: &Path, start: &[u8], length: u64) -> Result<Description> {
    let name = path.display();
    let header = read_wav_header(Cursor::new(start)).map_err(|cause| {
        error!(
            File,
            "\"{name}\" is not a sound WAV file ({cause}); save or copy it again"
        )
    })?;
    let format = &header.fmt;
    let Some(number) = number_type(format) else {
        bail!(
            File,
            "\"{name}\" is a WAV file of {} bits in format {}, and only integer PCM of 8 or 16 bits is read; read it with \
             scipy.io.wavfile, and save its samples with numpy.save",
            format.bits_per_sample,
            format_code(format)
        );
    };
    let present = length.saturating_sub(header.data_offset);
    let promised = header.data_length;
    if promised > present || promised == 0 || !promised.is_multiple_of(format.block_align.into()) {
        bail!(
            File,
            "the WAV header of \"{name}\" claims {promised} bytes of samples, and {present} follow; copy it again, or \
             play what it has with file_offset={}, file_format={} and stream_channels={}",
            header.data_offset,
            if number.is_unsigned() { "u8" } else { "i16" },
            format.channels
        );
    }
    let encoding = Encoding::Codes(number);
    let sample_rate = (format.sample_rate > 0).then_some(format.sample_rate.into());
    let structure = Structure::Signal {
        channels: format.channels.into(),
        sample_rate,
    };
    let mut description = Description::new(
        header.data_offset,
        encoding.samples_in(promised),
        encoding,
        structure,
    );
    // A converter with fewer bits than the container leaves the lowest ones zero.
    let used_bits = format
        .valid_bits_per_sample()
        .filter(|&bits| bits > 0)
        .unwrap_or(format.bits_per_sample);
    let unused_bits = encoding.bits().saturating_sub(used_bits.max(1).into());
    description.code_range.highest &= -1 << unused_bits;
    Ok(description)
}

/// The format's number, which the extensible format keeps at the start of its subformat.
fn format_code(format: &FmtChunk) -> u16 {
    match format.sub_format() {
        Some([low, high, ..]) if format.is_extensible() => u16::from_le_bytes([low, high]),
        _ => format.format_code,
    }
}

fn number_type(format: &FmtChunk) -> Option<NumberType> {
    let bytes = format.bits_per_sample.div_ceil(8);
    if format_code(format) != INTEGER_PCM
        || Some(format.block_align) != bytes.checked_mul(format.channels)
    {
        return None;
    }
    match bytes {
        1 => NumberType::from_numpy("u1", false),
        2 => NumberType::from_numpy("i2", false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn chunk(name: &[u8; 4], body: &[u8]) -> Vec<u8> {
        [
            name,
            &(body.len() as u32).to_le_bytes()[..],
            body,
            &[0][..body.len() % 2],
        ]
        .concat()
    }

    fn wav(channels: u16, bytes: u16, frames: usize, note: &[u8]) -> Vec<u8> {
        let frame = channels * bytes;
        // The sample rate and the byte rate have 32 bits.
        let fields = [
            INTEGER_PCM,
            channels,
            4000,
            0,
            4000 * frame,
            0,
            frame,
            8 * bytes,
        ];
        let format: Vec<u8> = fields.into_iter().flat_map(u16::to_le_bytes).collect();
        let samples = vec![7; frames * usize::from(frame)];
        let chunks = [
            chunk(b"fmt ", &format),
            chunk(b"note", note),
            chunk(b"data", &samples),
            chunk(b"note", note),
        ];
        chunk(b"RIFF", &[b"WAVE", &chunks.concat()[..]].concat())
    }

    proptest! {
        #![proptest_config(crate::seeded::config(512))]

        #[test]
        fn the_samples_are_found_between_chunks_of_any_length(
            channels in 1..9u16,
            bytes in 1..3u16,
            frames in 1..20usize,
            note in prop::collection::vec(any::<u8>(), 0..9),
        ) {
            let file = wav(channels, bytes, frames, &note);
            let found = parse(Path::new("x.wav"), &file, file.len() as u64).unwrap();
            prop_assert_eq!(found.offset as usize, 52 + note.len().next_multiple_of(2));
            prop_assert_eq!(found.samples as usize, frames * usize::from(channels));
        }

        #[test]
        fn a_damaged_header_is_refused_or_stays_within_the_file(
            edits in prop::collection::vec((0..56usize, any::<u8>()), 1..4),
            cut in 0..150usize,
        ) {
            let mut file = wav(2, 2, 10, b"abc");
            for (position, byte) in edits {
                file[position] = byte;
            }
            file.truncate(cut);
            if let Ok(found) = parse(Path::new("x.wav"), &file, file.len() as u64) {
                prop_assert!(found.offset + found.encoding.bytes_of(found.samples) <= file.len() as u64);
            }
        }
    }
}
