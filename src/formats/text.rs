//! Text files, in whatever encoding an editor or a spreadsheet has saved them.

use super::{failed, open_regular, read_at};
use crate::error::{Result, bail};

const LONGEST: u64 = 64 << 20;

/// All bytes of a file that is small enough to be read whole.
pub fn read_small(path: &str) -> Result<Vec<u8>> {
    let (file, length) = open_regular(path)?;
    if length > LONGEST {
        bail!(File, "\"{path}\" has {length} bytes, and at most {LONGEST} are read; check that it is the right file");
    }
    let mut bytes = crate::os::filled(0, length as usize)?;
    read_at(&file, 0, &mut bytes).map_err(|cause| failed("read", path, &cause))?;
    Ok(bytes)
}

/// UTF-8, UTF-16 with or without a byte order mark, or else Windows-1252, with plain line ends.
pub fn decode(bytes: &[u8]) -> String {
    let guess = match bytes {
        [1..=255, 0, ..] => encoding_rs::UTF_16LE,
        [0, 1..=255, ..] => encoding_rs::UTF_16BE,
        _ if std::str::from_utf8(bytes).is_ok() => encoding_rs::UTF_8,
        _ => encoding_rs::WINDOWS_1252,
    };
    // A byte order mark overrules the guess. Some old programs end a file with Ctrl-Z.
    guess.decode(bytes).0.trim_end_matches('\x1a').replace("\r\n", "\n").replace('\r', "\n")
}

/// The text of a small file.
pub fn read_text(path: &str) -> Result<String> {
    read_small(path).map(|bytes| decode(&bytes))
}
