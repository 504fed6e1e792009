//! The one table of settings. It feeds the C setters, the command's flags, TOML files and the reference page.

use super::key_type::Type;

/// One row of the table.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    /// The key.
    pub key: Key,
    /// Its name.
    pub name: &'static str,
    /// What it takes.
    pub kind: Type,
    /// Its value where none is given; empty if it then has none.
    pub default: &'static str,
    /// What it does.
    pub help: &'static str,
}

macro_rules! settings {
    ($($key:ident $name:literal: $kind:expr, $default:literal, $help:literal;)+) => {
        /// A setting's place in [`SETTINGS`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Key { $(#[doc = $help] $key),+ }

        /// Every setting.
        pub const SETTINGS: &[Setting] = {
            use Type::*;
            &[$(Setting { key: Key::$key, name: $name, kind: $kind, default: $default, help: $help }),+]
        };
    };
}

impl Key {
    /// The key as users spell it.
    pub fn name(self) -> &'static str {
        SETTINGS[self as usize].name
    }
}

const SWITCH: Type = Type::Int(0, 1);
const COUNT: Type = Type::Int(0, 1 << 53);
const U32: i64 = u32::MAX as i64;
const CODE: Type = Type::Int(-32768, 65535);
const LIST_FORMAT: Type = Type::Choice(&["auto", "f32", "f64", "i16", "u16"]);

settings! {
    Source "source": Choice(&["sim", "file", "adq7", "external"]), "sim",
        "Who fills the buffers. With `file` set and no source named, it is `file`.";
    Device "device": Device, "auto",
        "Where the buffers live. `auto` takes CUDA, then an OpenCL GPU, then the host.";
    RecordLen "record_len": Int(1, 1 << 30), "2048", "Samples in a record (A-scan), for each channel.";
    NofRecLine "nof_rec_line": Int(1, 1 << 30), "512", "Records in a line (B-scan).";
    NofLinesBuf "nof_lines_buf": Int(1, 1 << 20), "2", "Lines in a buffer.";
    StreamChannels "stream_channels": Int(1, 2), "1", "Channels. Two alternate sample by sample.";
    ValidFlags "valid_flags": SWITCH, "1", "1 if a B-scan trigger flags short lines; 0 if there is none.";
    RingBuffers "ring_buffers": Int(0, 1 << 16), "8",
        "Depth of the ring. 0 is direct delivery: the application reads the card's slots.";
    Reader "reader": Choice(&["in_order", "newest"]), "in_order",
        "Whether the stream's own reader gets every buffer of the ring, or the newest only.";
    Buffers "buffers": COUNT, "0", "End after this many completed buffers, lost ones included. 0 never ends.";
    OnOverflow "on_overflow": Choice(&["restart", "stop"]), "restart",
        "After an overflow: restart the card, or deliver what is sound and then give an error.";
    Rate "rate": Rate, "",
        "Bytes a second. `max` runs free at the link's limit, and 0 waits for the readers. \
         The default is 200e6 for `sim`, and 0 for `file` and for `external`, which takes only 0 and `max`. `adq7` ignores it.";
    File "file": Path, "", "A file to replay: a recording, .npy, WAV, SigMF or raw.";
    FileLoop "file_loop": SWITCH, "0", "1 plays the file again and again.";
    FileOffset "file_offset": COUNT, "0", "Bytes to skip at the start of a raw file.";
    FileTrailer "file_trailer": COUNT, "0", "Bytes to leave out at the end of a raw file.";
    FileFormat "file_format": Choice(&["i16", "u16", "i8", "u8", "i12_packed", "u12_packed"]), "i16",
        "The samples of a raw file. Unsigned ones lose their midpoint, such as 32768. Packed ones are two in three bytes.";
    FileScale "file_scale": Real(-1e30, 1e30), "",
        "For a file of floats or of integers wider than 16 bits: each code is a value times this scale, rounded.";
    FileByteOrder "file_byte_order": Choice(&["little", "big"]), "little", "The byte order of a raw file.";
    FileRecordHeader "file_record_header": Int(0, 1 << 30), "0", "Bytes to skip before each record of a raw file.";
    FilePlanar "file_planar": SWITCH, "0", "1 if each record of a raw file holds all of channel A, then all of B.";
    FileIndex "file_index": SWITCH, "1", "0 plays a recording's samples alone, without its gaps, flags and checksums.";
    FileRecordedPace "file_recorded_pace": SWITCH, "0", "1 gives no buffer of a recording sooner than it came.";
    SimFirstMarker "sim_first_marker": Int(0, U32), "1", "Fault for `sim` and `file`: the first marker after a start.";
    SimOverflowEvery "sim_overflow_every": COUNT, "0", "Fault for `sim` and `file`: every Nth buffer overflows. 0 is never.";
    SimDropTriggerEvery "sim_drop_trigger_every": COUNT, "0",
        "Fault for `sim` and `file`: every Nth A-scan trigger is missed, which spoils its line. 0 is never.";
    SimSignal "sim_signal": Choice(&["ramp", "fringes"]), "ramp",
        "What `sim` plays: `GPUSTREAM_SIM_SAMPLE`, or the OCT fringes of a layered sample that moves on with each buffer.";
    ExternalFormat "external_format": Choice(&["i16", "u16"]), "i16", "The samples that are pushed. `u16` is offset binary.";
    ExternalBuffers "external_buffers": Int(2, 1024), "4", "Pinned host buffers between the application and the device.";
    Adq7Card "adq7_card": Int(1, 255), "1", "The card to open: its place in the SDK's list, from 1.";
    Adq7Serial "adq7_serial": Text, "", "The serial number of the card to open, in place of `adq7_card`.";
    Adq7Trigger "adq7_trigger": Choice(&["software", "trig", "level", "internal", "sync"]), "",
        "The A-scan trigger. Like the next five, it is left as it is unless given.";
    Adq7Edge "adq7_edge": Choice(&["falling", "rising"]), "", "The edge of `adq7_trigger`.";
    Adq7Level "adq7_level": Real(-100.0, 100.0), "", "The threshold of `adq7_trigger`, in volts.";
    Adq7Period "adq7_period": Int(1, U32), "", "The period of the internal trigger, in samples.";
    Adq7SampleSkip "adq7_sample_skip": Int(1, U32), "", "Keep one sample in N.";
    Adq7TestPattern "adq7_test_pattern": Choice(&["off", "up", "down", "up_down"]), "", "A counter in place of the signal.";
    Adq7Library "adq7_library": Path, "", "The vendor's library, if the system does not find it as libadq.so.";
    Adq7Gdrcopy "adq7_gdrcopy": Path, "", "The vendor's gdrcopy, if the system does not find it as libgdrapi.so.";
    Adq7Flags "adq7_flags": Choice(&["marks_invalid", "marks_valid", "unknown"]), "marks_invalid",
        "Whether the card writes 0 for an invalid line or 1 for a valid one. `unknown` makes all flags uncertain.";
    Adq7FirstMarker "adq7_first_marker": Int(-1, U32), "1",
        "The card's first marker after a set-up. -1 learns it, at the cost of each epoch's first buffer.";
    Adq7Verify "adq7_verify": SWITCH, "1", "0 does not trust the marker words: every buffer is `GPUSTREAM_UNVERIFIED`.";
    Adq7DirectGma "adq7_directgma": Choice(&["signals", "words"]), "signals",
        "Where the markers go on AMD: to DirectGMA's own addresses, or to words that can be read, as on NVIDIA.";
    Adq7LeastWaitMs "adq7_least_wait_ms": Int(0, 1), "0", "1 never gives the SDK's marker wait a timeout of 0.";
    Adq7QuietMs "adq7_quiet_ms": Int(0, 10_000), "20", "How long the card may go on writing after a stop.";
    Adq7RecordMultiple "adq7_record_multiple": Int(1, 1 << 16), "32", "What `record_len` must be a multiple of.";
    Process "process": Choice(&["none", "levels", "average", "spectrum"]), "none", "The result that comes with each buffer.";
    Threshold "threshold": Int(0, 32768), "30000", "`levels` counts the samples of this magnitude or more.";
    ClipLow "clip_low": CODE, "",
        "`levels` counts the samples at or below this code as clipped. The default is the source's lowest code.";
    ClipHigh "clip_high": CODE, "",
        "`levels` counts the samples at or above this code as clipped. The default is the source's highest: 32764 for an ADQ7.";
    ClipZero "clip_zero": CODE, "",
        "The code that stands for 0 in `clip_low` and `clip_high`. The default is the midpoint of an unsigned source, so that they are in its own codes.";
    AverageOver "average_over": Choice(&["buffer", "line"]), "buffer", "Whether `average` gives one mean record, or one for each line.";
    AverageBuffers "average_buffers": Int(1, 1 << 24), "1",
        "The mean runs over blocks of so many buffers. Each buffer's result is that of its block so far.";
    Background "background": Choice(&["none", "mean", "line", "given"]), "none",
        "What `spectrum` takes off: the record's own mean, its line's mean record, or the record that the next keys give.";
    BackgroundFile "background_file": Path, "", "The background record, from a file.";
    BackgroundValues "background_values": Numbers, "", "The same as an array.";
    BackgroundPoly "background_poly": Numbers, "", "The same as a polynomial c0, c1, ... in x, which runs from 0 to 1 along the record.";
    BackgroundFormat "background_format": LIST_FORMAT, "", "What `background_file` holds, in place of `calibration_format`.";
    BackgroundZero "background_zero": Real(-1e5, 1e5), "",
        "The code that stands for 0 in the background: 32768 if it is in uint16 codes, or 0 if it is in the stream's own. Without it, that is worked out.";
    ResampleFile "resample_file": Path, "", "The resampling curve, from a file.";
    ResampleValues "resample_values": Numbers, "", "The same as an array.";
    ResamplePoly "resample_poly": Numbers, "", "The same as a polynomial c0, c1, ... in x, which runs from 0 to 1 along the record.";
    ResampleFormat "resample_format": LIST_FORMAT, "", "What `resample_file` holds, in place of `calibration_format`.";
    ResampleMeaning "resample_meaning": Choice(&["positions", "wavenumbers", "wavelengths"]), "positions",
        "What the curve gives: the positions to resample at, in samples from 0, or each sample's own wavenumber or wavelength, in any unit.";
    Interpolation "interpolation": Choice(&["linear", "cubic"]), "linear", "How to resample. `cubic` is Catmull-Rom.";
    Window "window": Choice(&["hann", "none", "hamming", "blackman", "given"]), "hann",
        "The window, symmetric as NumPy's, or the one that the next keys give.";
    WindowFile "window_file": Path, "", "The window, from a file.";
    WindowValues "window_values": Numbers, "", "The same as an array.";
    WindowPoly "window_poly": Numbers, "", "The same as a polynomial c0, c1, ... in x, which runs from 0 to 1 along the record.";
    WindowFormat "window_format": LIST_FORMAT, "", "What `window_file` holds, in place of `calibration_format`.";
    DispersionFile "dispersion_file": Path, "", "The phase to take off, in radians, from a file.";
    DispersionValues "dispersion_values": Numbers, "", "The same as an array.";
    DispersionPoly "dispersion_poly": Numbers, "", "The same as a polynomial c0, c1, ... in x, which runs from 0 to 1 along the record.";
    DispersionFormat "dispersion_format": LIST_FORMAT, "", "What `dispersion_file` holds, in place of `calibration_format`.";
    CalibrationFormat "calibration_format": LIST_FORMAT, "auto",
        "What a calibration file holds unless its own key says: `auto` is text or .npy, and the others are raw and little-endian.";
    FftLen "fft_len": Int(0, 16384), "0", "A power of two from 64. 0 is the least that fits.";
    SpectrumOutput "spectrum_output": Choice(&["db", "magnitude", "complex", "u8"]), "db", "What is given of each bin.";
    FirstBin "first_bin": Int(0, 8191), "0", "The first bin that is given.";
    Bins "bins": Int(0, 8192), "0", "How many are. 0 is all up to `fft_len`/2.";
    DisplayMinDb "display_min_db": Real(-200.0, 400.0), "60", "The level that `u8` shows as 0.";
    DisplayMaxDb "display_max_db": Real(-200.0, 400.0), "120", "The level that `u8` shows as 255.";
    LaunchBudgetMs "launch_budget_ms": Real(0.001, 1000.0), "10", "Kernels are split so that no launch takes longer.";
    HostThreads "host_threads": Int(0, 1024), "0", "Threads that process on the host. 0 is one for each core.";
    Record "record": Path, "", "A .npy file to record to, from the start.";
    RecordWhat "recording_what": Choice(&["samples", "results", "both"]), "samples", "What a recording holds.";
    RecordBuffers "recording_buffers": COUNT, "0", "`record` ends after so many buffers. 0 is the end of the run.";
    RecordOverwrite "recording_overwrite": SWITCH, "0", "1 lets a recording replace files that exist.";
    RecordRing "recording_ring": Int(0, 1 << 16), "0",
        "Places added to the ring for the recorder. With `record`, 0 adds as many as `ring_buffers`; without, a recorder takes half the places of the stream's own reader.";
    RecordPartBytes "recording_part_bytes": COUNT, "0",
        "Splits a recording into parts of at most so many bytes, such as 4e9, with no gap: scan.0000.npy, scan.0001.npy and so on. 0 makes one file.";
    RecordText "recording_text": Text, "", "Free text for the recording's index. The next four go there too, and change nothing else.";
    SampleRate "sample_rate": Real(0.0, 1e15), "", "Samples a second, in each channel.";
    VoltsPerCode "volts_per_code": Real(-1e9, 1e9), "", "A sample in volts is its code times this, plus `volts_offset`.";
    VoltsOffset "volts_offset": Real(-1e9, 1e9), "", "The volts of code 0.";
    TriggerDelay "trigger_delay": Real(-1e9, 1e9), "", "Seconds from the trigger to a record's first sample.";
    SettingsFrom "settings_from": Path, "",
        "A recording that supplies the keys that you do not give: its geometry, trigger, sample rate, volts, processing and calibration.";
    SettingsFromCalibration "settings_from_calibration": COUNT, "",
        "The number of the calibration that `settings_from` takes. Without it, that is the one at the recording's start.";
    EngineWait "engine_wait": Choice(&["auto", "spin", "sleep"]), "auto",
        "How the engine and `acquire` wait while buffers flow. `auto` spins if there are four cores or more \
         and buffers come less than 10 ms apart. An idle stream always sleeps.";
    EnginePriority "engine_priority": Int(0, 99), "0", "The engine thread's real-time priority (SCHED_FIFO). 0 is normal.";
    EngineCore "engine_core": Int(-1, 1023), "-1", "The core of the engine thread. -1 is any.";
    WatchdogMs "watchdog_ms": Int(100, 3_600_000), "10000",
        "How long a device, a card or a driver call may fail to answer before the stream gives up.";
}
