//! The type, the axes and the unit of an array.

use crate::error::{Result, bail};
use crate::protocol::Geometry;
use crate::settings::{SignalSettings, abridged_name, nearest};

/// The name of the axis of lines.
pub const LINE: &str = "line";
/// The name of the axis of the records in a line.
pub const RECORD: &str = "record";
/// The name of the axis of the samples in a record.
pub const SAMPLE: &str = "sample";
/// The name of the axis of channels.
pub const CHANNEL: &str = "channel";
/// The name of the axis of the bins of a spectrum or of a histogram.
pub const BIN: &str = "bin";

/// What an array is made of. The numbers are those of the C ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// `float`.
    F32 = 1,
    /// `double`.
    F64 = 2,
    /// Two floats: the real part, and then the imaginary part.
    Complex = 3,
    /// A byte.
    U8 = 4,
    /// A sample as the source gives it.
    I16 = 5,
    /// A field of a record header. No stage reads or makes these.
    I64 = 6,
}

impl Element {
    /// The size of one element.
    pub fn bytes(self) -> usize {
        match self {
            Element::U8 => 1,
            Element::I16 => 2,
            Element::F32 => 4,
            Element::F64 | Element::Complex | Element::I64 => 8,
        }
    }

    /// The number of floats that one element is converted to.
    pub fn floats(self) -> usize {
        match self {
            Element::Complex => 2,
            _ => 1,
        }
    }

    /// Whether the elements are whole numbers, which cannot be NaN in an invalid line.
    pub fn is_integer(self) -> bool {
        matches!(self, Element::U8 | Element::I16 | Element::I64)
    }

    /// The type's name in NumPy.
    pub fn name(self) -> &'static str {
        match self {
            Element::F32 => "float32",
            Element::F64 => "float64",
            Element::Complex => "complex64",
            Element::U8 => "uint8",
            Element::I16 => "int16",
            Element::I64 => "int64",
        }
    }
}

/// The unit of an array's values, or of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// A plain number, or a unit that is not known.
    None,
    /// The stream's int16 codes.
    Codes,
    /// The square of codes.
    CodesSquared,
    /// Volts.
    Volts,
    /// The square of volts.
    VoltsSquared,
    /// The square of codes, for each hertz.
    CodesSquaredPerHertz,
    /// The square of volts, for each hertz.
    VoltsSquaredPerHertz,
    /// Decibels.
    Decibels,
    /// Radians.
    Radians,
    /// Seconds.
    Seconds,
    /// Hertz.
    Hertz,
}

impl Unit {
    /// The unit as the user reads it. It is empty for [`Unit::None`].
    pub fn symbol(self) -> &'static str {
        match self {
            Unit::None => "",
            Unit::Codes => "codes",
            Unit::CodesSquared => "codes^2",
            Unit::Volts => "V",
            Unit::VoltsSquared => "V^2",
            Unit::CodesSquaredPerHertz => "codes^2/Hz",
            Unit::VoltsSquaredPerHertz => "V^2/Hz",
            Unit::Decibels => "dB",
            Unit::Radians => "rad",
            Unit::Seconds => "s",
            Unit::Hertz => "Hz",
        }
    }

    /// The unit of the power spectral density of a signal in this unit.
    pub fn squared_per_hertz(self) -> Unit {
        match self {
            Unit::Codes => Unit::CodesSquaredPerHertz,
            Unit::Volts => Unit::VoltsSquaredPerHertz,
            _ => Unit::None,
        }
    }

    /// The unit of the square of a value in this unit.
    pub fn squared(self) -> Unit {
        match self {
            Unit::Codes => Unit::CodesSquared,
            Unit::Volts => Unit::VoltsSquared,
            _ => Unit::None,
        }
    }
}

/// One axis of an array. The element with index i lies at `start` + i × `step`, in the axis's `unit`.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    /// The name by which keys refer to the axis.
    pub name: String,
    /// The number of elements along the axis.
    pub len: usize,
    /// Where the first element lies.
    pub start: f64,
    /// How far each element lies from the one before it.
    pub step: f64,
    /// The unit of `start` and `step`.
    pub unit: Unit,
}

impl Axis {
    /// An axis that only counts its elements, from 0.
    pub fn counting(name: &str, len: usize) -> Axis {
        Axis {
            name: name.into(),
            len,
            start: 0.0,
            step: 1.0,
            unit: Unit::None,
        }
    }

    /// The axis with one element for each `run` of this one's. Each lies in the middle of its run.
    pub fn of_runs(&self, run: usize) -> Axis {
        Axis {
            len: self.len / run,
            start: self.start + self.step * (run - 1) as f64 / 2.0,
            step: self.step * run as f64,
            ..self.clone()
        }
    }

    /// Refuses a `group` that does not divide the axis into whole runs.
    pub fn check_group(&self, group: usize) -> Result<()> {
        if !self.len.is_multiple_of(group) {
            bail!(
                Value,
                "group {group} does not divide the {} elements of the axis \"{}\"; choose a divisor, or select a \
                 multiple of {group} first",
                self.len,
                self.name
            );
        }
        Ok(())
    }

    /// The axis of the bins of an FFT of `fft_len` points along this axis. It is in hertz if this one is in seconds.
    pub fn of_fft(&self, name: &str, fft_len: usize) -> Axis {
        let mut bins = Axis::counting(name, fft_len);
        if self.unit == Unit::Seconds {
            bins.step = 1.0 / (self.step * fft_len as f64);
            bins.unit = Unit::Hertz;
        }
        bins
    }
}

/// The type, the axes and the unit of an array.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    /// The type of each element.
    pub element: Element,
    /// The axes, the slowest first.
    pub axes: Vec<Axis>,
    /// The unit of the elements.
    pub unit: Unit,
}

impl Shape {
    /// The shape of a buffer's samples.
    pub fn of_samples(geometry: Geometry, signal: SignalSettings) -> Shape {
        let mut sample = Axis::counting(SAMPLE, geometry.record_len);
        if let Some(sample_rate) = signal.sample_rate {
            sample.start = signal.trigger_delay;
            sample.step = 1.0 / sample_rate;
            sample.unit = Unit::Seconds;
        }
        Shape {
            element: Element::I16,
            axes: vec![
                Axis::counting(LINE, geometry.lines),
                Axis::counting(RECORD, geometry.records),
                sample,
                Axis::counting(CHANNEL, geometry.channels),
            ],
            unit: Unit::Codes,
        }
    }

    /// The shape of a buffer's record headers, each of which has so many `fields`.
    pub fn of_headers(geometry: Geometry, fields: usize) -> Shape {
        Shape {
            element: Element::I64,
            axes: vec![
                Axis::counting(LINE, geometry.lines),
                Axis::counting(RECORD, geometry.records),
                Axis::counting(CHANNEL, geometry.channels),
                Axis::counting("field", fields),
            ],
            unit: Unit::None,
        }
    }

    /// The length of each axis.
    pub fn lengths(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    /// The number of elements. It is `usize::MAX` if there are more than that.
    pub fn elements(&self) -> usize {
        self.axes
            .iter()
            .fold(1, |count, axis| count.saturating_mul(axis.len))
    }

    /// The length of the array in bytes.
    pub fn bytes(&self) -> usize {
        self.elements().saturating_mul(self.element.bytes())
    }

    /// The length of the array once it is converted to floats.
    pub fn floats(&self) -> usize {
        self.elements() * self.element.floats()
    }

    /// The names of the axes, with commas between them.
    pub fn names_text(&self) -> String {
        let names: Vec<&str> = self.axes.iter().map(|axis| axis.name.as_str()).collect();
        names.join(",")
    }

    /// The lengths of the axes, with commas between them.
    pub fn lengths_text(&self) -> String {
        let lengths: Vec<String> = self.axes.iter().map(|axis| axis.len.to_string()).collect();
        lengths.join(",")
    }

    /// The position of the axis with this name, if there is one.
    pub fn find_axis(&self, name: &str) -> Option<usize> {
        self.axes.iter().position(|axis| axis.name == name)
    }

    /// Adds an `axis` after the others. It refuses one whose name a stage's input has already.
    pub fn add_axis(&mut self, axis: Axis) -> Result<()> {
        if self.find_axis(&axis.name).is_some() {
            bail!(
                Value,
                "the input already has an axis \"{}\", which this stage would add again; reduce over that axis first, or \
                 give it another name",
                axis.name
            );
        }
        self.axes.push(axis);
        Ok(())
    }

    /// Refuses a complex input for a stage of this `kind`.
    pub fn require_real(&self, kind: &str) -> Result<()> {
        if self.element == Element::Complex {
            bail!(
                Value,
                "{kind} takes real numbers, and the input is complex; put a convert with to=magnitude before this stage"
            );
        }
        Ok(())
    }

    /// The position of the axis with this name in a stage's input. The error suggests the nearest name.
    pub fn require_axis(&self, name: &str) -> Result<usize> {
        if let Some(axis) = self.find_axis(name) {
            return Ok(axis);
        }
        if self.axes.is_empty() {
            bail!(
                Value,
                "the input is a single number, and so has no axis \"{}\"; choose another input",
                abridged_name(name)
            );
        }
        bail!(
            Value,
            "the input has no axis \"{}\", but only {}; the nearest is \"{}\"",
            abridged_name(name),
            self.names_text(),
            nearest(name, self.axes.iter().map(|axis| axis.name.as_str()))
        )
    }
}
