//! The device memory that the spectrum's kernels read, and the uploads that fill it.

use std::f64::consts::TAU;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::gpu_kernels::COMPLEX_BYTES;
use crate::device::{Device, Event, Memory, Op, Pinned, Queue, Span, Usage};
use crate::error::Result;
use crate::pipeline::calibration::Tables;
use crate::protocol::Geometry;

/// Every entry of every table is two 32-bit words.
const ENTRY_WORDS: usize = 2;

/// A calibration's tables on the device, with the FFT's twiddle factors and its workspace.
pub struct GpuTables {
    fft_len: usize,
    curve: Memory,
    weights: Memory,
    /// The given background record, or the mean record of each line.
    backgrounds: Memory,
    twiddles: Memory,
    workspace: Memory,
    /// Holds the curve, the weights and the given background, in that order, until `uploaded` has finished.
    staging: Pinned,
    uploaded: Option<Event>,
}

/// The memory that a spectrum kernel takes as its parameters. `kernels.cl` describes each.
pub struct TableSpans<'a> {
    pub curve: Span<'a>,
    pub weights: Span<'a>,
    pub twiddles: Span<'a>,
    pub backgrounds: Span<'a>,
    pub workspace: Span<'a>,
}

impl GpuTables {
    /// Allocates the tables, and uploads the twiddle factors. This waits for the device.
    pub fn new(
        device: &Arc<Device>,
        queue: &Queue,
        geometry: Geometry,
        fft_len: usize,
        workspace_bytes: usize,
    ) -> Result<GpuTables> {
        let alloc = |bytes: usize| device.alloc(bytes, Usage::Plain, 0);
        let table_bytes = fft_len * COMPLEX_BYTES;
        let background_bytes = geometry.record_samples() * COMPLEX_BYTES;
        let tables = GpuTables {
            fft_len,
            backgrounds: alloc(geometry.lines * background_bytes)?,
            curve: alloc(table_bytes)?,
            weights: alloc(table_bytes)?,
            twiddles: alloc(table_bytes)?,
            workspace: alloc(workspace_bytes)?,
            staging: device.pinned(2 * table_bytes + background_bytes)?,
            uploaded: None,
        };
        let twiddles = (0..fft_len).map(|index| twiddle_words(index, fft_len));
        let upload = tables.stage(0, &tables.twiddles, twiddles);
        queue.submit(&[upload])?.wait()?;
        Ok(tables)
    }

    /// The memory of each table.
    pub fn spans(&self) -> TableSpans<'_> {
        TableSpans {
            curve: self.curve.span(),
            weights: self.weights.span(),
            twiddles: self.twiddles.span(),
            backgrounds: self.backgrounds.span(),
            workspace: self.workspace.span(),
        }
    }

    /// Enqueues the upload of `tables`. The queue runs in order, so the jobs before this still see the old tables.
    /// It does nothing and returns `false` while the last upload still needs the staging memory.
    pub fn upload(&mut self, queue: &Queue, tables: &Tables) -> Result<bool> {
        if let Some(last_upload) = &self.uploaded
            && !last_upload.finished()?
        {
            return Ok(false);
        }
        let curve = tables.curve().iter().map(|point| point.to_words());
        let weights = tables.weights().iter().map(|weight| weight.to_words());
        let background = tables
            .given_background()
            .iter()
            .map(|value| value.to_words());
        let table_words = self.fft_len * ENTRY_WORDS;
        let uploads = [
            self.stage(0, &self.curve, curve),
            self.stage(table_words, &self.weights, weights),
            self.stage(2 * table_words, &self.backgrounds, background),
        ];
        self.uploaded = Some(queue.submit(&uploads)?);
        Ok(true)
    }

    /// Copies `entries` into the staging memory from `first_word` on, and gives the operation that uploads them to `to`.
    fn stage<'a>(
        &'a self,
        first_word: usize,
        to: &'a Memory,
        entries: impl Iterator<Item = [u32; ENTRY_WORDS]>,
    ) -> Op<'a> {
        let mut words = 0;
        for (staged, word) in self.staging.words()[first_word..]
            .iter()
            .zip(entries.flatten())
        {
            staged.store(word, Ordering::Relaxed);
            words += 1;
        }
        // For an empty table, one word is uploaded that no kernel reads, so that no operation is empty.
        let words = words.max(1);
        Op::Upload(
            to.span().part(0, words * size_of::<u32>()),
            self.staging.word_span(first_word, words),
        )
    }
}

/// exp(-2 pi i index / fft_len), as it lies in a device's memory.
fn twiddle_words(index: usize, fft_len: usize) -> [u32; ENTRY_WORDS] {
    let angle = -TAU * index as f64 / fft_len as f64;
    let re = angle.cos() as f32;
    let im = angle.sin() as f32;
    [re.to_bits(), im.to_bits()]
}
