//! Reads runs of samples in the order in which a file stores them.

use std::fs::File;

use super::encoding::{Encoding, Unfit};
use crate::error::{Result, error};
use crate::formats::file::{failed, read_at};

/// Samples that need decoding are read in pieces of so many.
const PIECE_SAMPLES: usize = 1 << 16;

/// An open file, and the encoding of its samples.
pub struct StoredSamples {
    file: File,
    name: String,
    encoding: Encoding,
    /// The bytes of the latest piece.
    bytes: Vec<u8>,
}

impl StoredSamples {
    pub fn new(file: File, name: String, encoding: Encoding) -> StoredSamples {
        StoredSamples {
            file,
            name,
            encoding,
            bytes: Vec::new(),
        }
    }

    /// The file's path, for messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The stored bytes of `count` samples from `first`, in a run that begins at byte `offset`.
    pub fn read_bytes(&mut self, offset: u64, first: u64, count: usize) -> Result<&[u8]> {
        let start = self.encoding.bytes_of(first);
        let end = self.encoding.bytes_of(first + count as u64);
        self.bytes.resize((end - start) as usize, 0);
        read_at(&self.file, offset + start, &mut self.bytes)
            .map_err(|cause| failed("read", &self.name, &cause))?;
        Ok(&self.bytes)
    }

    /// Fills `codes` with the samples from `first` on, in a run that begins at byte `offset`.
    pub fn read(&mut self, offset: u64, mut first: u64, codes: &mut [i16]) -> Result<()> {
        let encoding = self.encoding;
        if let Encoding::Codes(number) = encoding
            && number.bytes() == 2
        {
            let read = read_at(
                &self.file,
                offset + 2 * first,
                bytemuck::cast_slice_mut(codes),
            );
            read.map_err(|cause| failed("read", &self.name, &cause))?;
            Encoding::convert_in_place(number, codes);
            return Ok(());
        }
        for piece in codes.chunks_mut(PIECE_SAMPLES) {
            let aligned = encoding.byte_aligned(first);
            let skipped = (first - aligned) as usize;
            let bytes = self.read_bytes(offset, aligned, skipped + piece.len())?;
            if let Err(Unfit(value)) = encoding.decode(bytes, skipped, piece) {
                let name = &self.name;
                return Err(error!(
                    File,
                    "\"{name}\" has the value {value}, which makes no int16; set a file_scale that suits it"
                ));
            }
            first += piece.len() as u64;
        }
        Ok(())
    }
}
