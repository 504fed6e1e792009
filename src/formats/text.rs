//! Small files that are read whole, and text in whatever encoding an editor or a spreadsheet has saved it.
//!
//! Every allocation that grows with the file can fail with an error, so that no file ends the host.

use encoding_rs::{CoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::file::{failed, open_regular, read_at};
use crate::error::{Error, Result, bail, error};

/// Text is decoded in pieces of this size.
const PIECE_BYTES: usize = 64 << 10;
/// Some old programs end a file with this character.
const CTRL_Z: char = '\x1a';

/// The error for memory that reading a file needs and cannot have.
pub fn no_memory_to_read() -> Error {
    error!(
        Memory,
        "there is not enough memory to read it; free some, or check that it is the right file"
    )
}

/// Puts the name of the file before an error's text.
pub fn in_file(path: &str, cause: Error) -> Error {
    Error {
        kind: cause.kind,
        text: format!("\"{path}\": {cause}"),
    }
}

/// All bytes of a file. A file of more than `most_bytes` is refused unread, and the error ends with `cure`.
pub fn read_small(path: &str, most_bytes: u64, cure: &str) -> Result<Vec<u8>> {
    let (file, length) = open_regular(path)?;
    if length > most_bytes {
        bail!(
            File,
            "\"{path}\" has {length} bytes, and at most {most_bytes} are read; {cure}"
        );
    }
    let mut bytes =
        crate::os::filled(0, length as usize).map_err(|_| in_file(path, no_memory_to_read()))?;
    read_at(&file, 0, &mut bytes).map_err(|cause| failed("read", path, &cause))?;
    Ok(bytes)
}

fn guess_encoding(bytes: &[u8]) -> &'static Encoding {
    match bytes {
        [1..=255, 0, ..] => UTF_16LE,
        [0, 1..=255, ..] => UTF_16BE,
        _ if std::str::from_utf8(bytes).is_ok() => UTF_8,
        _ => WINDOWS_1252,
    }
}

/// Decodes UTF-8, UTF-16 with or without a byte order mark, or else Windows-1252. Every line end becomes `\n`.
pub fn decode(bytes: Vec<u8>) -> Result<String> {
    // A byte order mark overrules the guess.
    let mut decoder = guess_encoding(&bytes).new_decoder();
    let mut text = String::new();
    text.try_reserve_exact(bytes.len())
        .map_err(|_| no_memory_to_read())?;

    let mut piece = String::with_capacity(PIECE_BYTES);
    let mut unread = &bytes[..];
    let mut after_carriage_return = false;
    loop {
        piece.clear();
        let (state, bytes_read, _) = decoder.decode_to_string(unread, &mut piece, true);
        unread = &unread[bytes_read..];

        let mut plain = &piece[..];
        if after_carriage_return {
            // The end of the last piece may have split a "\r\n".
            plain = plain.strip_prefix('\n').unwrap_or(plain);
        }
        after_carriage_return = piece.ends_with('\r');
        text.try_reserve(plain.len())
            .map_err(|_| no_memory_to_read())?;
        text.push_str(&plain.replace("\r\n", "\n").replace('\r', "\n"));
        if state == CoderResult::InputEmpty {
            break;
        }
    }
    text.truncate(text.trim_end_matches(CTRL_Z).len());
    Ok(text)
}

/// The text of a file. A file of more than `most_bytes` is refused unread, and the error ends with `cure`.
pub fn read_text(path: &str, most_bytes: u64, cure: &str) -> Result<String> {
    let bytes = read_small(path, most_bytes, cure)?;
    decode(bytes).map_err(|cause| in_file(path, cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_end_that_is_split_between_two_pieces_counts_once() {
        for length in PIECE_BYTES - 8..PIECE_BYTES + 8 {
            let first_line = "x".repeat(length);
            let text = decode(format!("{first_line}\r\ny").into_bytes()).unwrap();
            assert!(text == format!("{first_line}\ny"), "after {length} bytes");
        }
    }
}
