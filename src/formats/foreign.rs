//! Recognises files in formats that gpustream does not read, so that none is played as raw samples.

use std::path::Path;

/// So many bytes from the start of a file are enough to recognise it.
pub const START_BYTES: usize = 4096;

const CONVERT: &str =
    "convert it with `gpustream-convert IN OUT.npy`, from the Python package gpustream";
const FROM_OCTAVE: &str =
    "save it in Octave with `save -v7`, and convert that with `gpustream-convert IN OUT.npy`";
const FROM_TDMS_INDEX: &str =
    "convert the .tdms file beside it with `gpustream-convert IN OUT.npy`";
const UNPACK: &str = "unpack it, and give the file that it holds";
const FROM_ZIP: &str =
    "convert a .npz file with `gpustream-convert IN OUT.npy`, and unzip any other";
const FROM_TEXT: &str = "read it with numpy.loadtxt and save its samples with numpy.save, or with readmatrix in MATLAB \
                         and push them to a stream with source=external";
const FROM_INSTRUMENT: &str = "read it with its maker's reader in Python and save its samples with numpy.save, or in \
                               MATLAB and push them to a stream with source=external";
const TO_WAV: &str = "convert it to a WAV file of 16 bits, or save its samples with numpy.save";

/// A format that is not read, and how to get at its samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Foreign {
    /// Its name, as in "the file is …".
    pub name: &'static str,
    /// What the user can do.
    pub cure: &'static str,
}

/// Bytes that a format has at one of several places.
struct Signature {
    offsets: &'static [usize],
    /// Each `?` stands for a decimal digit.
    bytes: &'static [u8],
    format: Foreign,
}

const fn at(
    offsets: &'static [usize],
    bytes: &'static [u8],
    name: &'static str,
    cure: &'static str,
) -> Signature {
    Signature {
        offsets,
        bytes,
        format: Foreign { name, cure },
    }
}

/// Each signature is long enough that real samples do not begin with it by chance.
const SIGNATURES: &[Signature] = &[
    at(
        &[0],
        b"MATLAB 7.3 MAT-file",
        "a MATLAB MAT file of version 7.3, which is HDF5",
        CONVERT,
    ),
    at(&[0], b"MATLAB ?.? MAT-file", "a MATLAB MAT file", CONVERT),
    at(&[0], b"Octave-1-", "an Octave binary MAT file", FROM_OCTAVE),
    at(
        &[0, 512, 1024, 2048],
        b"\x89HDF\r\n\x1a\n",
        "an HDF5 file",
        CONVERT,
    ),
    at(&[0], b"TDSm", "an NI TDMS file", CONVERT),
    at(
        &[0],
        b"TDSh",
        "the index of an NI TDMS file",
        FROM_TDMS_INDEX,
    ),
    at(&[0], b"PK\x03\x04", "a zip archive, such as .npz", FROM_ZIP),
    at(&[0], b"PK\x05\x06", "an empty zip archive", FROM_ZIP),
    at(&[0], b"\x1f\x8b\x08", "compressed with gzip", UNPACK),
    at(&[0], b"BZh?1AY&SY", "compressed with bzip2", UNPACK),
    at(&[0], b"\xfd7zXZ\0", "compressed with xz", UNPACK),
    at(&[0], b"\x28\xb5\x2f\xfd", "compressed with zstd", UNPACK),
    at(&[0], b"7z\xbc\xaf\x27\x1c", "a 7z archive", UNPACK),
    at(&[257], b"ustar", "a tar archive, such as .sigmf", UNPACK),
    at(
        &[2],
        b":WFM#???",
        "a Tektronix oscilloscope's WFM file",
        FROM_INSTRUMENT,
    ),
    at(
        &[0],
        b":WFM",
        "a Tektronix oscilloscope's ISF file",
        FROM_INSTRUMENT,
    ),
    at(&[0], b"<DataFile ", "a Tektronix TIQ file", FROM_INSTRUMENT),
    at(
        &[0],
        b"Tektronix RSA",
        "a Tektronix R3F file",
        FROM_INSTRUMENT,
    ),
    at(
        &[0],
        b"AG0?",
        "a Keysight (Agilent) oscilloscope's BIN file",
        FROM_INSTRUMENT,
    ),
    at(
        &[0],
        b"AG1?",
        "a Keysight (Agilent) oscilloscope's BIN file",
        FROM_INSTRUMENT,
    ),
    at(
        &[0],
        b"RG0?",
        "a Rigol oscilloscope's BIN file",
        FROM_INSTRUMENT,
    ),
    at(
        &[0],
        b"%WDF",
        "a Yokogawa oscilloscope's WDF file",
        FROM_INSTRUMENT,
    ),
    at(&[0], b"GS V.?", "a GaGe SIG file", FROM_INSTRUMENT),
    at(&[0], b"<SALEAE>", "a Saleae export", FROM_INSTRUMENT),
    at(&[0], b"BLUE", "a MIDAS BLUE file", FROM_INSTRUMENT),
    at(&[0], b"RIFX", "a big-endian WAV file", TO_WAV),
    at(&[0], b"fLaC", "a FLAC file", TO_WAV),
    at(&[0], b"OggS", "an Ogg file", TO_WAV),
    at(&[8], b"AIFF", "an AIFF file", TO_WAV),
    at(
        &[0],
        b"\x89PNG\r\n\x1a\n",
        "a PNG picture",
        "give the file of samples",
    ),
];

impl Signature {
    fn matches(&self, start: &[u8]) -> bool {
        let agrees = |(&wanted, found): (&u8, &u8)| {
            if wanted == b'?' {
                found.is_ascii_digit()
            } else {
                wanted == *found
            }
        };
        let is_at = |&offset: &usize| match start.get(offset..offset + self.bytes.len()) {
            Some(found) => self.bytes.iter().zip(found).all(agrees),
            None => false,
        };
        self.offsets.iter().any(is_at)
    }
}

/// The format whose signature is in the `start` of a file, if any is.
pub fn by_signature(start: &[u8]) -> Option<Foreign> {
    SIGNATURES
        .iter()
        .find(|signature| signature.matches(start))
        .map(|signature| signature.format)
}

/// The format of a file that begins with `start`, if it is one that gpustream does not read.
pub fn recognise(path: &Path, start: &[u8]) -> Option<Foreign> {
    if let Some(format) = by_signature(start) {
        return Some(format);
    }
    let name = path.to_string_lossy().to_ascii_lowercase();
    let instrument = |name: &'static str| {
        Some(Foreign {
            name,
            cure: FROM_INSTRUMENT,
        })
    };
    // A length of varying size comes before LeCroy's signature.
    if start[..start.len().min(64)]
        .windows(8)
        .any(|bytes| bytes == b"WAVEDESC")
    {
        return instrument("a LeCroy oscilloscope's TRC file");
    }
    // These formats have no signature that samples could not have too, so their names must agree.
    if name.ends_with(".mat") && is_mat_version_4(start) {
        return Some(Foreign {
            name: "a MATLAB MAT file of version 4",
            cure: CONVERT,
        });
    }
    if name.ends_with(".wfm") {
        return instrument("an oscilloscope's WFM file, such as Rigol's");
    }
    if name.ends_with(".wfm.bin") {
        return instrument("a Rohde & Schwarz oscilloscope's waveform file");
    }
    let named_as_text = [".txt", ".csv", ".tsv", ".json", ".lvm"]
        .iter()
        .any(|ending| name.ends_with(ending));
    if is_text(start) || named_as_text && (is_printable(start) || is_printable_utf16(start)) {
        return Some(Foreign {
            name: "text, such as CSV",
            cure: FROM_TEXT,
        });
    }
    None
}

/// Version 4 begins with five 32-bit numbers: a type code, rows, columns, a flag for complex, and the name's length.
fn is_mat_version_4(start: &[u8]) -> bool {
    let (words, _) = start.as_chunks::<4>();
    let [type_code, _, _, complex, name_bytes, ..] = *words else {
        return false;
    };
    [u32::from_le_bytes, u32::from_be_bytes]
        .into_iter()
        .any(|number| {
            let name = start[20..]
                .get(..number(name_bytes) as usize)
                .unwrap_or_default();
            let is_a_name = matches!(name, [first, .., 0] if first.is_ascii_alphabetic());
            number(type_code) < 2000 && number(complex) <= 1 && is_a_name
        })
}

/// Whether nearly all bytes are printable ASCII, and none is a control character. A heading may have a µ or a °.
fn is_printable(bytes: &[u8]) -> bool {
    let is_control = |byte: &u8| byte.is_ascii_control() && !b"\t\n\r\x1a".contains(byte);
    let beyond_ascii = bytes.iter().filter(|byte| !byte.is_ascii()).count();
    !bytes.iter().any(is_control) && beyond_ascii <= 3 + bytes.len() / 10
}

fn is_printable_utf16(bytes: &[u8]) -> bool {
    let without_zeros: Vec<u8> = bytes.iter().copied().filter(|&byte| byte != 0).collect();
    without_zeros.len() * 3 >= bytes.len() && is_printable(&without_zeros)
}

/// Whether these first bytes of a file can only be text, whatever its name.
pub fn is_text(start: &[u8]) -> bool {
    const SHORTEST: usize = 32;
    if start.len() < SHORTEST || !start.iter().any(|byte| b"\n\r\t ,;".contains(byte)) {
        return false;
    }
    // Without its byte order mark, UTF-16 is the same as small positive samples.
    if start.starts_with(b"\xff\xfe") || start.starts_with(b"\xfe\xff") {
        return is_printable_utf16(start);
    }
    // A quiet signal on an offset can be printable too, but its high bytes hardly differ.
    let high_bytes = || start.iter().skip(1).step_by(2);
    let spread = high_bytes().max().unwrap_or(&0) - high_bytes().min().unwrap_or(&0);
    spread > 1 && is_printable(start)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded::config(2048))]

        #[test]
        fn a_noisy_signal_on_any_offset_is_not_taken_for_another_format(
            offset in -32000..32000i16,
            noise_bits in 0..9u32,
            noise in prop::collection::vec(any::<u8>(), 64..300),
        ) {
            let sample = |&noise: &u8| offset + (i16::from(noise) >> (8 - noise_bits));
            let bytes: Vec<u8> = noise.iter().map(sample).flat_map(i16::to_le_bytes).collect();
            prop_assert_eq!(recognise(Path::new("x.raw"), &bytes), None);
        }

        #[test]
        fn a_table_of_numbers_is_text_under_any_name(
            numbers in prop::collection::vec(-1e4..1e4f64, 12..100),
            between in "(,|;|\t| |\n|\r\n)",
            heading in "(|time \\(µs\\),volts\n)",
        ) {
            let text = heading + &numbers.iter().map(|number| format!("{number:.2}{between}")).collect::<String>();
            prop_assert!(recognise(Path::new("x.dat"), text.as_bytes()).is_some_and(|found| found.name.contains("text")));
        }
    }
}
