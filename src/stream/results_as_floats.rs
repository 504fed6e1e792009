//! Reads arrays of doubles or of whole numbers as floats.

use std::mem::MaybeUninit;

use crate::device::as_room;
use crate::error::Result;
use crate::os::{Mutex, filled};
use crate::pipeline::{Element, Shape};
use crate::protocol::Verdict;

/// Converts one stream's results to floats.
#[derive(Default)]
pub struct FloatConverter {
    /// Room for unconverted results: one for each thread that has ever read at the same time.
    spare_room: Mutex<Vec<Vec<u8>>>,
}

impl FloatConverter {
    /// Fills `to` with a result of this `shape`, as floats. `read` copies the result as it is.
    pub fn read_as_floats(
        &self,
        shape: &Shape,
        to: &mut [MaybeUninit<u8>],
        read: impl FnOnce(&mut [MaybeUninit<u8>]) -> Result<Verdict>,
    ) -> Result<Verdict> {
        if matches!(shape.element, Element::F32 | Element::Complex) {
            return read(to);
        }
        let spare = self.spare_room.lock().pop();
        let mut unconverted = match spare {
            Some(room) if room.len() >= shape.bytes() => room,
            _ => filled(0u8, shape.bytes())?,
        };
        let bytes = &mut unconverted[..shape.bytes()];
        let verdict = read(as_room(bytes))?;
        match shape.element {
            Element::F64 => write_floats(to, bytes, |double| f64::from_ne_bytes(double) as f32),
            Element::I16 => write_floats(to, bytes, |sample| i16::from_ne_bytes(sample).into()),
            Element::I64 => write_floats(to, bytes, |field| i64::from_ne_bytes(field) as f32),
            _ => write_floats(to, bytes, |[byte]| byte.into()),
        }
        self.spare_room.lock().push(unconverted);
        Ok(verdict)
    }
}

/// Converts each element of `from`, which has `SIZE` bytes, into one float of `to`.
fn write_floats<const SIZE: usize>(
    to: &mut [MaybeUninit<u8>],
    from: &[u8],
    convert: impl Fn([u8; SIZE]) -> f32,
) {
    let (elements, _) = from.as_chunks();
    for (bytes, &element) in to.chunks_exact_mut(size_of::<f32>()).zip(elements) {
        bytes.copy_from_slice(&convert(element).to_ne_bytes().map(MaybeUninit::new));
    }
}
