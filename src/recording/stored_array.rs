//! One .npy file of an existing recording: its rows' checksums, and the count in its header.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::array::ArrayDescription;
use crate::error::{Result, bail};
use crate::formats::npy::{HEADER_BYTES, Header, header_bytes};
use crate::formats::{failed, open_file, open_regular, read_at, write_at};

/// One .npy file of a recording.
pub struct StoredArray {
    path: PathBuf,
    file: File,
    header: Header,
    row_bytes: u64,
    present: u64,
}

impl StoredArray {
    /// Opens the file for reading, and refuses one that does not fit its `description`. Without a description, it
    /// refuses one that no recording could have.
    pub fn open(path: &Path, description: Option<&ArrayDescription>) -> Result<StoredArray> {
        let (file, length) = open_regular(path)?;
        let header = Header::read(&file, length, &path.to_string_lossy())?;
        let has_recorded_shape = |header: &Header| match description {
            Some(array) => header.shape.get(1..) == Some(&array.row_shape()),
            None => header.shape.len() > 1,
        };
        let header = header.filter(|header| has_recorded_shape(header) && !header.fortran);
        let element_bytes = header.as_ref().and_then(Header::element_bytes);
        let (Some(header), Some(element_bytes)) = (header, element_bytes) else {
            bail!(
                File,
                "\"{}\" is no longer as it was recorded; restore it",
                path.display()
            )
        };
        let row_bytes = (header.shape[1..].iter().product::<u64>() * element_bytes).max(1);
        let present = (length - header.data) / row_bytes;
        Ok(StoredArray {
            path: path.into(),
            file,
            header,
            row_bytes,
            present,
        })
    }

    /// The shape that the header gives. Its first axis counts the rows.
    pub fn shape(&self) -> &[u64] {
        &self.header.shape
    }

    /// How many whole rows the file has, whatever its header says.
    pub fn present(&self) -> u64 {
        self.present
    }

    /// How many rows the header counted when the file was opened.
    pub fn counted(&self) -> u64 {
        self.header.shape[0]
    }

    /// Whether the file has this row, with this CRC-32. The row is read in pieces through `scratch`.
    pub fn has_row(&self, row: u64, crc32: u32, scratch: &mut [u8]) -> Result<bool> {
        Ok(row < self.present && self.checksum(row, scratch)? == crc32)
    }

    fn checksum(&self, row: u64, scratch: &mut [u8]) -> Result<u32> {
        let mut hasher = crc32fast::Hasher::new();
        let start = self.header.data + row * self.row_bytes;
        for done in (0..self.row_bytes).step_by(scratch.len()) {
            let count = (self.row_bytes - done).min(scratch.len() as u64) as usize;
            let piece = &mut scratch[..count];
            read_at(&self.file, start + done, piece)
                .map_err(|cause| failed("read", &self.path, &cause))?;
            hasher.update(piece);
        }
        Ok(hasher.finalize())
    }

    /// Makes the header count so many rows, and syncs it. A header that has that count is left alone.
    pub fn set_count(&self, count: u64) -> Result<()> {
        if count == self.counted() {
            return Ok(());
        }
        if self.header.data != HEADER_BYTES {
            bail!(
                File,
                "\"{}\" has been saved anew since it was recorded; recover the original",
                self.path.display()
            );
        }
        let header = header_bytes(&self.header.descr, count, &self.header.shape[1..]);
        let write = || {
            let file = open_file(&self.path, File::options().write(true))?;
            write_at(&file, 0, &header)?;
            file.sync_data()
        };
        write().map_err(|cause| failed("write", &self.path, &cause))
    }
}
