//! Samples that the application pushes, and their conversion to a buffer's own order and encoding.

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
    ) -> usize {
        let flip = bits_to_flip(format);
        match self {
            Samples::Interleaved(samples) => {
                let samples = &samples[first..];
                for (to, sample) in destination.iter_mut().zip(samples) {
                    *to = sample ^ flip;
                }
                samples.len().min(destination.len())
            }
            Samples::Planar(channel_a, channel_b) => {
                let (pairs, _) = destination.as_chunks_mut::<2>();
                let samples = channel_a[first..].iter().zip(&channel_b[first..]);
                let taken = samples.len().min(pairs.len());
                for (to, (a, b)) in pairs.iter_mut().zip(samples) {
                    *to = [a ^ flip, b ^ flip];
                }
                taken
            }
        }
    }
}

/// Converts samples that the application wrote in `format` to two's complement.
pub(super) fn convert_in_place(samples: &mut [i16], format: ExternalFormat) {
    if format == ExternalFormat::TwosComplement {
        return;
    }
    let flip = bits_to_flip(format);
    for sample in samples {
        *sample ^= flip;
    }
}

/// Offset binary and two's complement differ in the top bit alone.
fn bits_to_flip(format: ExternalFormat) -> i16 {
    match format {
        ExternalFormat::TwosComplement => 0,
        ExternalFormat::OffsetBinary => i16::MIN,
    }
}
