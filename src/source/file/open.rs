//! Opens the source `file`.

use super::playlist::Playlist;
use super::reader::FileReader;
use super::thread::ReaderThread;
use crate::error::Result;
use crate::settings::EmulatorSettings;
use crate::source::context::SourceContext;
use crate::source::emulator;
use crate::source::interface::Source;
use crate::source::staging::{ChecksumVerifier, StagedProvider, Staging};

const CHUNKS: usize = 4;
/// A larger buffer is read in several chunks.
const LONGEST_CHUNK_BYTES: usize = 4 << 20;

/// Opens a source that plays the files of `playlist`.
pub fn open(
    playlist: Playlist,
    settings: &EmulatorSettings,
    context: &SourceContext,
) -> Result<Box<dyn Source>> {
    let chunk_bytes = settings.geometry.bytes().min(LONGEST_CHUNK_BYTES);
    let staging = Staging::new(CHUNKS, chunk_bytes, context)?;
    let verifier = playlist
        .has_index()
        .then(|| ChecksumVerifier::new(playlist.settings().path.clone()));
    let reader = FileReader::new(playlist, staging.clone());
    let thread = ReaderThread::new(reader, context.device.timeout() / 2);
    let provider = StagedProvider::new(Box::new(thread), staging, verifier);
    emulator::open(Box::new(provider), settings, context)
}
