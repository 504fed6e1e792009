//! Samples that the application pushes, and their conversion to a buffer's own order and encoding.

use crate::error::Result;
use crate::os::CopyThreads;
use crate::settings::ExternalFormat;

/// Samples that the application pushes.
#[derive(Clone, Copy)]
pub enum Samples<'a> {
    /// Samples in the buffer's own order, in which the channels alternate.
    Interleaved(&'a [i16]),
    /// Channel A and channel B, in two arrays of one length.
    Planar(&'a [i16], &'a [i16]),
}

impl Samples<'_> {
    /// How many samples each array has.
    pub fn count(self) -> usize {
        match self {
            Samples::Interleaved(samples) => samples.len(),
            Samples::Planar(channel_a, _) => channel_a.len(),
        }
    }

    /// How many arrays there are.
    pub(super) fn arrays(self) -> usize {
        match self {
            Samples::Interleaved(_) => 1,
            Samples::Planar(..) => 2,
        }
    }

    /// Copies as many samples as fit to `destination`, from number `first` of each array on, as two's complement.
    /// Gives the number that it took from each array.
    pub(super) fn copy_to(
        self,
        destination: &mut [i16],
        first: usize,
        format: ExternalFormat,
        threads: &CopyThreads,
    ) -> Result<usize> {
        let flip = bits_to_flip(format);
        let taken = (self.count() - first).min(destination.len() / self.arrays());
        match self {
            Samples::Interleaved(samples) => threads.fill(&mut destination[..taken], |part| {
                let from = &samples[first + part.start..][..part.elements.len()];
                copy_flipped(part.elements, from, flip);
                Ok(())
            })?,
            Samples::Planar(channel_a, channel_b) => {
                let (pairs, _) = destination.as_chunks_mut::<2>();
                threads.fill(&mut pairs[..taken], |part| {
                    let start = first + part.start;
                    let samples = channel_a[start..].iter().zip(&channel_b[start..]);
                    for (to, (a, b)) in part.elements.iter_mut().zip(samples) {
                        *to = [a ^ flip, b ^ flip];
                    }
                    Ok(())
                })?;
            }
        }
        Ok(taken)
    }
}

/// Copies `from` to `to`, which is as long, and inverts the bits `flip` of each sample.
fn copy_flipped(to: &mut [i16], from: &[i16], flip: i16) {
    if flip == 0 {
        to.copy_from_slice(from);
        return;
    }
    for (to, sample) in to.iter_mut().zip(from) {
        *to = sample ^ flip;
    }
}

/// Converts samples that the application wrote in `format` to two's complement.
pub(super) fn convert_in_place(
    samples: &mut [i16],
    format: ExternalFormat,
    threads: &CopyThreads,
) -> Result<()> {
    if format == ExternalFormat::TwosComplement {
        return Ok(());
    }
    let flip = bits_to_flip(format);
    threads.fill(samples, |part| {
        for sample in part.elements {
            *sample ^= flip;
        }
        Ok(())
    })
}

/// Offset binary and two's complement differ in the top bit alone.
fn bits_to_flip(format: ExternalFormat) -> i16 {
    match format {
        ExternalFormat::TwosComplement => 0,
        ExternalFormat::OffsetBinary => i16::MIN,
    }
}
