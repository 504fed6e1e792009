//! Copies a buffer whose channels lie one after another to one in which they alternate sample by sample.

use std::ffi::CStr;
use std::sync::Arc;

use super::code::{Arg, Code, Language};
use super::event::Event;
use super::info::MemoryKind;
use super::kernel::Kernel;
use super::op::Op;
use super::open_device::Device;
use super::pinned::as_room;
use super::queue::Queue;
use super::span::Span;
use crate::error::Result;
use crate::protocol::Geometry;

const KERNEL_NAME: &CStr = c"interleave";
const OPENCL_TEXT: &str = include_str!("interleave.cl");
#[cfg(feature = "cuda")]
const CUDA_TEXT: &str = include_str!(concat!(env!("OUT_DIR"), "/step.ptx"));
/// A build without CUDA has no device that would load it.
#[cfg(not(feature = "cuda"))]
const CUDA_TEXT: &str = "";

const THREADS: usize = 256;
const REGISTERS: usize = 32;
/// Beyond so many groups, each thread takes several samples.
const MOST_GROUPS: usize = 8192;
/// On the host, so many samples of each channel are interleaved at a time. They stay in the processor's first cache.
const HOST_PIECE_SAMPLES: usize = 512;

/// Interleaves the buffers of one geometry.
pub struct Interleaver {
    device: Arc<Device>,
    geometry: Geometry,
    /// There is none for a single channel, or on the host.
    kernel: Option<Kernel>,
}

impl Interleaver {
    /// Compiles the kernel, if one is needed. A buffer must have fewer than 2³² records.
    pub fn new(device: &Arc<Device>, geometry: Geometry) -> Result<Interleaver> {
        assert!(u32::try_from(geometry.buffer_records()).is_ok());
        let mut kernel = None;
        if geometry.channels > 1 && !device.is_host() {
            kernel = Some(device.compile(&code_for(device.info().kind), KERNEL_NAME)?);
        }
        Ok(Interleaver {
            device: device.clone(),
            geometry,
            kernel,
        })
    }

    /// Submits the copy to a `queue` of the device. `to` and `from` must each be a whole allocation of a buffer's size.
    pub fn submit(&mut self, queue: &Queue, to: Span, from: Span) -> Result<Event> {
        let geometry = self.geometry;
        let copy = Op::Copy(to, from);
        if geometry.channels == 1 {
            return queue.submit(&[copy]);
        }
        assert!(to.bytes() == geometry.bytes() && to.offset() == 0 && from.offset() == 0);
        self.device.connection().check_ops(&[copy]);
        let Some(kernel) = &self.kernel else {
            self.interleave_on_host(to, from);
            return queue.submit(&[]);
        };

        let arguments = [
            Arg::Memory(to),
            Arg::Memory(from),
            Arg::Narrow(geometry.buffer_records() as u32),
            Arg::Narrow(geometry.record_len as u32),
            Arg::Narrow(geometry.channels as u32),
        ];
        let groups = self.channel_samples().div_ceil(THREADS).min(MOST_GROUPS);
        let mut batch = queue.batch()?;
        // SAFETY: these are the kernel's arguments, and both spans have been checked to be memory of the kernel's
        // device with the geometry's size. `&mut self` keeps other threads from launching the kernel.
        unsafe { batch.launch(kernel, groups, &arguments) }?;
        batch.finish()
    }

    fn channel_samples(&self) -> usize {
        self.geometry.samples() / self.geometry.channels
    }

    fn interleave_on_host(&self, to: Span, from: Span) {
        let channels = self.geometry.channels;
        let channel_samples = self.channel_samples();
        let mut piece = [0i16; HOST_PIECE_SAMPLES];
        let mut mixed = [0i16; HOST_PIECE_SAMPLES * Geometry::MAX_CHANNELS];
        for start in (0..channel_samples).step_by(HOST_PIECE_SAMPLES) {
            let count = HOST_PIECE_SAMPLES.min(channel_samples - start);
            for channel in 0..channels {
                let source = from.part(2 * (channel * channel_samples + start), 2 * count);
                self.device.read_in_place(as_room(&mut piece), source);
                for (frame, &sample) in mixed.chunks_exact_mut(channels).zip(&piece[..count]) {
                    frame[channel] = sample;
                }
            }
            let bytes: &[u8] = bytemuck::cast_slice(&mixed[..count * channels]);
            let destination = to.part(2 * start * channels, bytes.len());
            self.device.write_in_place(destination, bytes);
        }
    }
}

fn code_for(kind: MemoryKind) -> Code {
    let (language, text) = match kind {
        MemoryKind::Cuda => (Language::Ptx, CUDA_TEXT),
        _ => (Language::OpenClC, OPENCL_TEXT),
    };
    Code {
        text: text.into(),
        language,
        is_from_user: false,
        threads: THREADS,
        shared_bytes: 0,
        registers: REGISTERS,
    }
}
