//! The settings that say how to read a file of samples, and the keys that such a file may fill in.

use crate::error::Result;
use crate::protocol::Geometry;
use crate::settings::store::Settings;
use crate::settings::table::Key;
use crate::settings::value::Value;

/// The keys that describe a raw file. Giving any of them says that the file is raw, whatever it looks like.
pub const RAW_KEYS: [Key; 6] = [
    Key::FileFormat,
    Key::FileByteOrder,
    Key::FileOffset,
    Key::FileTrailer,
    Key::FileRecordHeader,
    Key::FilePlanar,
];

/// How a raw file stores each sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RawFormat {
    /// Signed, in 16 bits.
    I16,
    /// Unsigned, in 16 bits.
    U16,
    /// Signed, in 8 bits.
    I8,
    /// Unsigned, in 8 bits.
    U8,
    /// Signed, with two samples of 12 bits in three bytes.
    I12Packed,
    /// Unsigned, with two samples of 12 bits in three bytes.
    U12Packed,
}

/// How to read a file of samples. All but `scale` and `given_channels` describe a raw file.
#[derive(Clone, Debug)]
pub struct SampleFileSettings {
    /// What floats and wide integers are multiplied by to make codes.
    pub scale: Option<f64>,
    /// The number of channels, if `stream_channels` is given.
    pub given_channels: Option<u64>,
    /// Whether any of [`RAW_KEYS`] is given.
    pub declared_raw: bool,
    /// How each sample is stored.
    pub format: RawFormat,
    /// Whether the most significant byte comes first.
    pub big_endian: bool,
    /// The bytes to skip at the start.
    pub offset: u64,
    /// The bytes to leave out at the end.
    pub trailer: u64,
    /// The bytes to skip before each record.
    pub record_header: u64,
    /// Whether each record has all of channel A, then all of B, and so on.
    pub planar: bool,
    /// The geometry that the keys give. An error here matters only for a raw file, as others may supply their own.
    pub geometry: Result<Geometry>,
}

impl SampleFileSettings {
    /// Reads the keys that describe a file.
    pub fn new(settings: &Settings) -> SampleFileSettings {
        let channels = settings.given(Key::StreamChannels).and_then(Value::int);
        SampleFileSettings {
            scale: settings.given(Key::FileScale).and_then(Value::real),
            given_channels: channels.map(i64::unsigned_abs),
            declared_raw: RAW_KEYS.iter().any(|&key| settings.given(key).is_some()),
            format: match &*settings.text(Key::FileFormat) {
                "u16" => RawFormat::U16,
                "i8" => RawFormat::I8,
                "u8" => RawFormat::U8,
                "i12_packed" => RawFormat::I12Packed,
                "u12_packed" => RawFormat::U12Packed,
                _ => RawFormat::I16,
            },
            big_endian: settings.text(Key::FileByteOrder) == "big",
            offset: settings.int(Key::FileOffset).unsigned_abs(),
            trailer: settings.int(Key::FileTrailer).unsigned_abs(),
            record_header: settings.int(Key::FileRecordHeader).unsigned_abs(),
            planar: settings.on(Key::FilePlanar),
            geometry: settings.geometry(),
        }
    }

    /// Whether the settings skip bytes or reorder samples.
    pub fn changes_layout(&self) -> bool {
        self.offset > 0 || self.trailer > 0 || self.record_header > 0 || self.planar
    }

    /// Whether the settings name anything but the default, which is little-endian int16.
    pub fn changes_encoding(&self) -> bool {
        self.format != RawFormat::I16 || self.big_endian
    }
}

/// The keys that a file may fill in. Each `supply` method leaves a key that has been given as it is.
pub struct SuppliedByFile<'a> {
    settings: &'a mut Settings,
}

impl<'a> SuppliedByFile<'a> {
    /// Lets a file fill in keys of `settings`.
    pub fn new(settings: &'a mut Settings) -> SuppliedByFile<'a> {
        SuppliedByFile { settings }
    }

    /// The number of channels that the keys give so far.
    pub fn channels(&self) -> u64 {
        self.settings.int(Key::StreamChannels).unsigned_abs()
    }

    /// The geometry that the keys give so far.
    pub fn geometry(&self) -> Result<Geometry> {
        self.settings.geometry()
    }

    /// Supplies the sample rate, in hertz.
    pub fn supply_sample_rate(&mut self, rate: f64) -> Result<()> {
        self.settings.supply(Key::SampleRate, Value::Real(rate))
    }

    /// Supplies the number of channels.
    pub fn supply_channels(&mut self, channels: u64) -> Result<()> {
        self.settings.supply(Key::StreamChannels, channels)
    }

    /// Supplies the number of samples that a record has for each channel.
    pub fn supply_record_len(&mut self, record_len: u64) -> Result<()> {
        self.settings.supply(Key::RecordLen, record_len)
    }

    /// Supplies the number of records in a line.
    pub fn supply_records(&mut self, records: u64) -> Result<()> {
        self.settings.supply(Key::NofRecLine, records)
    }

    /// Supplies the number of lines in a buffer.
    pub fn supply_lines(&mut self, lines: u64) -> Result<()> {
        self.settings.supply(Key::NofLinesBuf, lines)
    }
}
