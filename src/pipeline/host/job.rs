//! Reads a job's samples and writes its result, on the host.

use crate::device::{Device, as_room};
use crate::pipeline::job::Job;
use crate::protocol::Geometry;

/// A job, with the means to read and write its memory.
///
/// Without a ring, the samples lie in a slot that the card may overwrite meanwhile. They are therefore only ever
/// copied, and never borrowed.
pub struct HostJob<'a> {
    job: Job<'a>,
    device: &'a Device,
    geometry: Geometry,
}

impl<'a> HostJob<'a> {
    /// Wraps a job whose memory belongs to the host `device`.
    pub fn new(job: Job<'a>, device: &'a Device, geometry: Geometry) -> HostJob<'a> {
        HostJob {
            job,
            device,
            geometry,
        }
    }

    /// The geometry of the buffer.
    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// The number of valid records that go into the result.
    pub fn valid_records(&self) -> u64 {
        self.job.records
    }

    /// Whether this job adds to the sums of the job before it.
    pub fn continues(&self) -> bool {
        self.job.continues
    }

    /// Whether a line's flag says that the line is valid.
    pub fn is_valid(&self, line: usize) -> bool {
        let mut flag = [0u32];
        let from = self
            .job
            .valid
            .part(line * size_of::<u32>(), size_of::<u32>());
        self.device.read_in_place(as_room(&mut flag), from);
        flag == [1]
    }

    /// Fills `to` with the buffer's samples from index `first` on.
    pub fn read_samples(&self, first: usize, to: &mut [i16]) {
        let from = self
            .job
            .samples
            .part(first * size_of::<i16>(), size_of_val(to));
        self.device.read_in_place(as_room(to), from);
    }

    /// Writes `values` to the result, taken as an array of `T`, from index `first` on.
    pub fn write_result<T: bytemuck::Pod>(&self, first: usize, values: &[T]) {
        let to = self
            .job
            .result
            .part(first * size_of::<T>(), size_of_val(values));
        self.device.write_in_place(to, bytemuck::cast_slice(values));
    }
}
