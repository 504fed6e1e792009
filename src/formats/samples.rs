//! A raw or .npy file as one run of int16 samples, in the buffer's order.

use std::fs::File;
use std::path::Path;

use super::fortran::Transposer;
use super::npy::Header;
use super::{failed, open_regular, read_at};
use crate::error::{Result, bail};
use crate::settings::{Key, Settings};

/// The most bytes that a 2-D array may have and still be taken as one line.
const LONGEST_IMPLIED_LINE: u64 = 64 << 20;

/// How the samples lie in the file.
enum Layout {
    Plain,
    Fortran(Transposer),
    /// Each record of `samples` follows a `header` of so many bytes, and may hold all of A before B.
    Records {
        header: u64,
        samples: u64,
        planar: bool,
    },
}

/// An open file of samples.
pub struct SampleFile {
    file: File,
    path: String,
    /// Where the first sample, or the first record's header, begins.
    data: u64,
    samples: u64,
    layout: Layout,
    big_endian: bool,
    unsigned: bool,
    /// Empty for a raw file.
    shape: Vec<u64>,
    warning: Option<String>,
    is_a_recording: bool,
}

impl SampleFile {
    /// Whether `path` is a recording that was cut short before its header counted a buffer.
    pub fn counts_no_buffers(path: &Path) -> bool {
        let Ok((file, length)) = open_regular(path) else { return false };
        let header = Header::read(&file, length, &path.to_string_lossy());
        matches!(header, Ok(Some(header)) if header.is_of_a_recording() && header.shape[0] == 0)
    }

    /// Its path, for messages.
    pub fn name(&self) -> &str {
        &self.path
    }

    /// Whether gpustream recorded it.
    pub fn is_a_recording(&self) -> bool {
        self.is_a_recording
    }

    /// Opens a file as `settings` describe it.
    pub fn open(path: &Path, settings: &Settings) -> Result<SampleFile> {
        let (file, length) = open_regular(path)?;
        let path = path.to_string_lossy().into_owned();
        let header = Header::read(&file, length, &path)?;
        let mut opened = SampleFile {
            file,
            path,
            data: settings.int(Key::FileOffset).unsigned_abs(),
            samples: 0,
            layout: Layout::Plain,
            big_endian: settings.text(Key::FileByteOrder) == "big",
            unsigned: settings.text(Key::FileFormat) == "u16",
            shape: Vec::new(),
            warning: None,
            is_a_recording: header.as_ref().is_some_and(|header| header.is_of_a_recording() && header.shape.len() == 5),
        };
        match header {
            Some(header) => opened.describe_npy(header, length, settings)?,
            None => opened.describe_raw(length, settings)?,
        }
        if opened.samples == 0 {
            bail!(
                File,
                "\"{}\" holds no samples after its first {} bytes; check the file and file_offset",
                opened.path,
                opened.data
            );
        }
        Ok(opened)
    }

    fn describe_npy(&mut self, header: Header, length: u64, settings: &Settings) -> Result<()> {
        let path = &self.path;
        if self.data > 0 || settings.int(Key::FileRecordHeader) > 0 || settings.on(Key::FilePlanar) {
            bail!(
                Value,
                "\"{path}\" is a .npy file, which describes itself; leave out file_offset, file_record_header and file_planar"
            );
        }
        let (big_endian, element @ ("i2" | "u2")) = header.element() else {
            let cure = match path.ends_with(".results.npy") {
                true => "these are a recording's results, so name its other .npy file",
                false => "convert it with astype(numpy.int16)",
            };
            bail!(File, "\"{path}\" holds {}, and samples are int16 or uint16; {cure}", header.descr);
        };
        (self.big_endian, self.unsigned, self.data) = (big_endian, element == "u2", header.data);
        let (promised, present) = (header.elements(), (length - header.data) / 2);
        let axes: Vec<u64> = header.shape.iter().copied().filter(|&axis| axis != 1).collect();
        if header.fortran && axes.len() > 1 {
            if present < promised {
                bail!(File, "\"{path}\" is cut short, and in Fortran order that leaves no record whole; copy it again");
            }
            self.layout = Layout::Fortran(Transposer::new(&axes));
        }
        self.warning = (present < promised).then(|| {
            format!("\"{path}\" is truncated: it has {present} of the {promised} samples that its header promises, and those are played")
        });
        (self.samples, self.shape) = (promised.min(present), header.shape);
        Ok(())
    }

    fn describe_raw(&mut self, length: u64, settings: &Settings) -> Result<()> {
        let (path, bytes) = (&self.path, length.saturating_sub(self.data));
        let mut start = [0; 4];
        let zip = read_at(&self.file, 0, &mut start).is_ok() && start == *b"PK\x03\x04";
        if zip && self.data == 0 && path.to_ascii_lowercase().ends_with(".npz") {
            bail!(File, "\"{path}\" is a zip archive of arrays; unzip it, or save the one array with numpy.save");
        }
        let (header, geometry) = (settings.int(Key::FileRecordHeader).unsigned_abs(), settings.geometry()?);
        let (samples, planar) =
            (geometry.record_samples() as u64, settings.on(Key::FilePlanar) && geometry.channels == 2);
        let unit = if header > 0 || planar { header + samples * 2 } else { 2 };
        if unit == 2 && bytes % 2 == 1 && self.data % 2 == 1 {
            bail!(File, "\"{path}\" has an odd number of bytes after file_offset {}; check file_offset", self.data);
        }
        self.samples = bytes / unit;
        if unit > 2 {
            (self.samples, self.layout) = (self.samples * samples, Layout::Records { header, samples, planar });
        }
        let (left, piece) = (bytes % unit, if unit > 2 { "record" } else { "sample" });
        self.warning =
            (left > 0).then(|| format!("\"{path}\" is truncated within a {piece}: its last {left} bytes are left out"));
        Ok(())
    }

    /// How many samples it has.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// The shape of a .npy file; empty for a raw one.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// What is missing from it, if anything.
    pub fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }

    /// Supplies what its shape says of the geometry: from the last axis back, channels (if there are at
    /// most two), samples, records and lines.
    pub fn supply_geometry(&self, settings: &mut Settings) -> Result<()> {
        let mut axes = self.shape.clone();
        if axes.len() < 2 {
            return Ok(());
        }
        let channels = axes.pop_if(|last| *last <= 2);
        if let Some(channels) = channels.filter(|_| settings.given(Key::StreamChannels).is_none()) {
            settings.supply(Key::StreamChannels, channels)?;
        }
        if axes.len() < 2 {
            return Ok(());
        }
        // Without an axis of their own, two channels alternate along the last.
        let within = if channels.is_none() { settings.count(Key::StreamChannels) as u64 } else { 1 };
        let record_len = axes.pop().unwrap_or(1);
        settings.supply(Key::RecordLen, (record_len / within).max(1))?;
        let records = axes.pop().unwrap_or(1);
        if axes.is_empty() && self.samples * 2 > LONGEST_IMPLIED_LINE {
            return Ok(());
        }
        settings.supply(Key::NofRecLine, records)?;
        // The lines of a buffer are an axis only where the buffers are another.
        settings.supply(Key::NofLinesBuf, if axes.len() >= 2 { axes[axes.len() - 1] } else { 1 })
    }

    /// Fills `to` with the samples from `first` on, which the file has.
    pub fn read(&mut self, first: u64, to: &mut [i16]) -> Result<()> {
        let pairs: &mut [[u8; 2]] = bytemuck::cast_slice_mut(to);
        let read = match &mut self.layout {
            _ if pairs.is_empty() => Ok(()),
            Layout::Plain => read_at(&self.file, self.data + first * 2, pairs.as_flattened_mut()),
            Layout::Fortran(transposer) => transposer.read(&self.file, self.data, first, pairs),
            &mut Layout::Records { header, samples, planar } => {
                self.read_records(first, pairs, header, samples, planar)
            }
        };
        read.map_err(|cause| failed("read", &self.path, &cause))?;
        if self.big_endian != cfg!(target_endian = "big") {
            to.iter_mut().for_each(|sample| *sample = sample.swap_bytes());
        }
        if self.unsigned {
            to.iter_mut().for_each(|sample| *sample ^= i16::MIN);
        }
        Ok(())
    }

    fn read_records(
        &self,
        mut first: u64,
        mut to: &mut [[u8; 2]],
        header: u64,
        samples: u64,
        planar: bool,
    ) -> std::io::Result<()> {
        let mut plane = Vec::new();
        while !to.is_empty() {
            let (start, within) = (self.data + first / samples * (header + samples * 2) + header, first % samples);
            let (now, later) = to.split_at_mut(to.len().min((samples - within) as usize));
            if planar {
                for (skip, at) in (within..).take(2.min(now.len())).enumerate() {
                    plane.resize((now.len() - skip).div_ceil(2), [0; 2]);
                    read_at(&self.file, start + at % 2 * samples + at / 2 * 2, plane.as_flattened_mut())?;
                    now[skip..].iter_mut().step_by(2).zip(&plane).for_each(|(to, from)| *to = *from);
                }
            } else {
                read_at(&self.file, start + within * 2, now.as_flattened_mut())?;
            }
            (first, to) = (first + now.len() as u64, later);
        }
        Ok(())
    }
}
