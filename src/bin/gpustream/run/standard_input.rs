//! With `--source external`, pushes the samples on standard input into the stream.

use std::io::{self, Read};
use std::sync::{Arc, mpsc};
use std::thread;

use gpustream::internal::{Deadline, Error, Kind, Outcome, Pusher, Result, Samples, Stream};

/// The most bytes that are read and pushed at a time.
const CHUNK_BYTES: usize = 1 << 20;

/// The thread that pushes standard input. Nothing joins it, since it may be blocked in a read when the run ends.
pub struct InputThread {
    failure: mpsc::Receiver<Error>,
}

impl InputThread {
    /// Starts the thread. It ends the stream's input when standard input ends or fails.
    pub fn spawn(stream: Arc<Stream>) -> InputThread {
        let (sender, failure) = mpsc::channel();
        thread::spawn(move || {
            // The failure is sent first, so that it is there by the time that the reader sees the end.
            if let Err(cause) = push_all(&stream) {
                let _ = sender.send(cause);
            }
            let _ = Pusher::new(&stream).and_then(|pusher| pusher.report_end());
        });
        InputThread { failure }
    }

    /// Returns the thread's failure, if it has had one. It does not block.
    pub fn check(&self) -> Result<()> {
        match self.failure.try_recv() {
            Ok(failure) => Err(failure),
            Err(_) => Ok(()),
        }
    }
}

fn read_some(bytes: &mut [u8]) -> Result<usize> {
    io::stdin().read(bytes).map_err(|cause| Error {
        kind: Kind::File,
        text: format!("cannot read standard input ({cause}); pipe raw samples into it"),
    })
}

/// Pushes the little-endian samples on standard input, until either the input or the stream ends.
fn push_all(stream: &Stream) -> Result<()> {
    let mut bytes = vec![0; CHUNK_BYTES];
    // A read may end in the middle of a sample. That sample's first byte is carried over to the front of `bytes`.
    let mut carried = 0;
    loop {
        let read = read_some(&mut bytes[carried..])?;
        if read == 0 {
            return Ok(());
        }
        let filled = carried + read;
        let (pairs, _) = bytes[..filled].as_chunks::<2>();
        let samples: Vec<i16> = pairs.iter().copied().map(i16::from_le_bytes).collect();

        let mut taken = 0;
        let outcome = Pusher::new(stream)?.push(
            Samples::Interleaved(&samples),
            Deadline::NEVER,
            &mut taken,
        )?;
        if !matches!(outcome, Outcome::Got(())) {
            return Ok(());
        }

        carried = filled % 2;
        bytes.copy_within(filled - carried..filled, 0);
    }
}
