//! Reads results of doubles or bytes as floats.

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
        if !matches!(shape.element, Element::F64 | Element::U8) {
            return read(to);
        }
        let spare = self.spare_room.lock().pop();
        let mut unconverted = match spare {
            Some(room) => room,
            None => filled(0u8, shape.bytes())?,
        };
        let verdict = read(as_room(&mut unconverted))?;
        if shape.element == Element::F64 {
            let (doubles, _) = unconverted.as_chunks();
            write_floats(
                to,
                doubles
                    .iter()
                    .map(|&bytes| f64::from_ne_bytes(bytes) as f32),
            );
        } else {
            write_floats(to, unconverted.iter().map(|&byte| f32::from(byte)));
        }
        self.spare_room.lock().push(unconverted);
        Ok(verdict)
    }
}

fn write_floats(to: &mut [MaybeUninit<u8>], values: impl Iterator<Item = f32>) {
    for (bytes, value) in to.chunks_exact_mut(size_of::<f32>()).zip(values) {
        bytes.copy_from_slice(&value.to_ne_bytes().map(MaybeUninit::new));
    }
}
