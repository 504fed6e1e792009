//! Where the card emulator gets its samples.

use crate::error::{Error, Result};
use crate::source::metadata::SourceMetadata;
use crate::source::piece::Piece;

/// A provider's answer when the emulator asks for samples.
pub enum Provided {
    /// The next samples of the current buffer. They stay unchanged until [`SampleProvider::piece_written`].
    Piece(Piece),
    /// There are no samples at the moment.
    NotYet,
    /// The application's digitizer overflowed here. This is the answer until [`SampleProvider::acknowledge_overflow`].
    Overflow,
    /// There are no more samples. The metadata is that of the buffer that would have come next.
    End(SourceMetadata),
    /// There are no more samples, because of this error.
    Failure(Error),
}

/// Gives the card emulator the samples of one buffer after another, in pieces.
pub trait SampleProvider: Send {
    /// Begins a run.
    fn rewind(&mut self) -> Result<()>;

    /// Begins an epoch whose first buffer has this `sequence`.
    /// The last epoch stopped after it had written `abandoned_bytes` of a buffer, which is lost.
    fn begin_epoch(&mut self, sequence: u64, abandoned_bytes: usize);

    /// Gives up to `max_bytes` of the current buffer, from its byte `offset` on.
    fn next_piece(&mut self, offset: usize, max_bytes: usize) -> Provided;

    /// The oldest piece that is still in use has reached the device, so its memory may be reused.
    fn piece_written(&mut self) {}

    /// Moves on to the next buffer, and gives the metadata of the one whose last piece was given.
    fn complete_buffer(&mut self) -> Option<SourceMetadata>;

    /// The emulator has acted on [`Provided::Overflow`].
    fn acknowledge_overflow(&mut self) {}

    /// Asks the provider to end once it has given the samples that it has accepted. Says whether it will.
    fn finish(&mut self) -> bool {
        false
    }
}
