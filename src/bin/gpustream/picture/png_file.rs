//! `PngFile`: the file that a picture is written to.

use std::fmt::Display;
use std::fs::{self, OpenOptions};
use std::io::{self, Read};

use gpustream::internal::{Error, Kind, Result};

use super::chart::Chart;

const PNG_SIGNATURE: &[u8] = b"\x89PNG";

/// Opens `path` for writing without changing what it holds, and reads as many bytes as a PNG's signature has.
/// A file that does not exist is created.
fn open_and_read_signature(path: &str) -> io::Result<Vec<u8>> {
    let file = OpenOptions::new()
        .read(true)
        .append(true)
        .create(true)
        .open(path)?;
    let mut signature = Vec::new();
    file.take(PNG_SIGNATURE.len() as u64)
        .read_to_end(&mut signature)?;
    Ok(signature)
}

/// A path that can be written, and that holds nothing but a picture.
pub struct PngFile {
    path: String,
}

impl PngFile {
    /// Refuses now, rather than after the run, a path that cannot be written or that holds anything but a picture.
    pub fn new(path: &str) -> Result<PngFile> {
        let file = PngFile { path: path.into() };
        let existed = fs::exists(path).unwrap_or(false);
        let signature = open_and_read_signature(path)
            .map_err(|cause| file.error(format!("{cause}; check its folder")))?;
        if !existed {
            let _ = fs::remove_file(path);
        } else if !signature.is_empty() && signature != PNG_SIGNATURE {
            return Err(file.error("it exists and is no PNG; choose another name"));
        }
        Ok(file)
    }

    pub fn write(&self, chart: &Chart) -> Result<()> {
        let png = chart.to_png().map_err(|cause| self.error(cause))?;
        fs::write(&self.path, png).map_err(|cause| self.error(cause))
    }

    /// The error that says why the picture cannot be written.
    pub fn error(&self, cause: impl Display) -> Error {
        Error {
            kind: Kind::File,
            text: format!("cannot write the picture \"{}\": {cause}", self.path),
        }
    }
}
