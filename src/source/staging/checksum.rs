//! Checks the buffers of a replayed recording against the checksums in its index.

use crc32fast::Hasher;

use crate::error::{Result, bail};
use crate::source::metadata::SourceMetadata;

/// Sums one buffer after another. It runs on the card emulator's side, so as not to slow the reading of the file.
pub struct ChecksumVerifier {
    /// The recording's path, for the error.
    path: String,
    /// The sum of the current buffer so far.
    hasher: Hasher,
}

impl ChecksumVerifier {
    /// A verifier for the recording at `path`.
    pub fn new(path: String) -> ChecksumVerifier {
        ChecksumVerifier {
            path,
            hasher: Hasher::new(),
        }
    }

    /// Forgets the current buffer.
    pub(super) fn reset(&mut self) {
        self.hasher.reset();
    }

    /// Adds a chunk's bytes. A buffer's last chunk comes with `metadata`, and fails if the buffer's sum is wrong.
    pub(super) fn add_chunk(
        &mut self,
        bytes: &[u8],
        metadata: Option<&SourceMetadata>,
    ) -> Result<()> {
        self.hasher.update(bytes);
        let Some(metadata) = metadata else {
            return Ok(());
        };
        let actual = std::mem::take(&mut self.hasher).finalize();
        if metadata
            .expected_crc32()
            .is_some_and(|expected| expected != actual)
        {
            bail!(
                File,
                "a buffer of \"{}\" does not match its checksum; `gpustream info --verify` lists the damaged buffers, \
                 and file_index=0 plays them as they are",
                self.path
            );
        }
        Ok(())
    }
}
