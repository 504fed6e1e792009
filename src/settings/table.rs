//! The table of settings. The C setters, the command's flags, TOML files and `docs/keys.md` all come from it.

use super::key_type::Type;

/// One row of the table.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    /// The key that this row describes.
    pub key: Key,
    /// The key as users spell it.
    pub name: &'static str,
    /// The values that the key takes.
    pub kind: Type,
    /// The key's value if none is given. Empty text means that it then has no value.
    pub default: &'static str,
    /// The help text. It is shown alone, so it must not refer to the rows around it.
    pub help: &'static str,
}

impl Setting {
    /// Whether `text`, as this key's value, is a path that starts from some folder.
    pub fn takes_as_path(&self, text: &str) -> bool {
        let is_library = matches!(
            self.key,
            Key::Adq7Library
                | Key::Adq7Gdrcopy
                | Key::Adq3Library
                | Key::Adq3Gdrcopy
                | Key::NvrtcLibrary
        );
        // The system looks up a library's bare name.
        let is_bare_library_name = is_library && !text.contains('/');
        matches!(self.kind, Type::Path) && !text.is_empty() && !is_bare_library_name
    }
}

/// Defines `Key` and `ALL_KEYS` from rows of the form `Variant "name": type, "default", "help";`.
macro_rules! settings {
    ($($key:ident $name:literal: $kind:expr, $default:literal, $help:literal;)+) => {
        /// The index of a key's row in the table.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Key { $(#[doc = $help] $key),+ }

        /// The keys of a stream, and then those that only a stage has.
        pub(super) const ALL_KEYS: &[Setting] = {
            use Type::*;
            &[$(Setting { key: Key::$key, name: $name, kind: $kind, default: $default, help: $help }),+]
        };
    };
}

/// The keys of a stream.
pub const SETTINGS: &[Setting] = ALL_KEYS.split_at(Key::Kind as usize).0;
/// The keys that exist only as `stage.NAME.KEY`. A stage also takes those keys of a stream that suit its kind.
pub const STAGE_SETTINGS: &[Setting] = ALL_KEYS.split_at(Key::Kind as usize).1;

impl Key {
    /// The key's row in the table.
    pub fn setting(self) -> &'static Setting {
        &ALL_KEYS[self as usize]
    }

    /// The key as users spell it.
    pub fn name(self) -> &'static str {
        self.setting().name
    }
}

/// Off or on.
const SWITCH: Type = Type::Int(0, 1);
/// Any count that a double holds exactly.
const COUNT: Type = Type::Int(0, 1 << 53);
const U32: i64 = u32::MAX as i64;
/// A sample's code, signed or unsigned.
const CODE: Type = Type::Int(-32768, 65535);
/// The format of a calibration file.
const LIST_FORMAT: Type = Type::Choice(&["auto", "f32", "f64", "i16", "u16"]);

settings! {
    // The stream
    Source "source": Choice(&["sim", "file", "adq7", "external", "adq3"]), "sim",
        "Where the samples come from. If you set `file` and no source, the source is `file`.";
    Device "device": Device, "auto",
        "Where the buffers are kept and processed. `auto` tries CUDA, then an OpenCL GPU, then the host.";
    RecordLen "record_len": Int(1, 1 << 30), "2048",
        "The number of samples in a record (A-scan), for each channel.";
    NofRecLine "nof_rec_line": Int(1, 1 << 30), "512",
        "The number of records in a line (B-scan).";
    NofLinesBuf "nof_lines_buf": Int(1, 1 << 20), "2",
        "The number of lines in a buffer.";
    StreamChannels "stream_channels": Int(1, 8), "1",
        "The number of channels. They are interleaved, sample by sample. The ADQ7 has at most 2, and the ADQ3 series 4.";
    ValidFlags "valid_flags": SWITCH, "1",
        "Set 1 if there is a B-scan trigger, so that the card marks short lines as invalid. Set 0 if there is none. Of \
         the cards, only an ADQ7 with `adq_route=peer` uses such a trigger.";
    RingBuffers "ring_buffers": Int(0, 1 << 16), "8",
        "The number of entries in the ring. 0 chooses direct delivery, in which the application reads the card's \
         slots.";
    Reader "reader": Choice(&["in_order", "newest"]), "in_order",
        "Whether the stream's own reader gets every buffer in order, or only the newest.";
    Buffers "buffers": COUNT, "0",
        "The run ends after this many completed buffers, lost ones included. 0 means no limit.";
    OnOverflow "on_overflow": Choice(&["restart", "stop"]), "restart",
        "What happens after an overflow. `restart` restarts the card. `stop` delivers the intact buffers, and then \
         returns an error.";
    Rate "rate": Rate, "",
        "The source's rate in bytes a second. `max` is as fast as the link allows, and 0 waits for the readers. The \
         default is 200e6 for `sim`, and 0 for `file` and `external`. `external` takes only 0 and `max`. A card \
         ignores this key.";

    // Replay
    File "file": Path, "",
        "The file to replay: a recording, or a .npy, WAV, SigMF or raw file.";
    FileLoop "file_loop": SWITCH, "0",
        "1 repeats the file without end.";
    FileOffset "file_offset": COUNT, "0",
        "The number of bytes to skip at the start of a raw file.";
    FileTrailer "file_trailer": COUNT, "0",
        "The number of bytes to leave out at the end of a raw file.";
    FileFormat "file_format": Choice(&["i16", "u16", "i8", "u8", "i12_packed", "u12_packed"]), "i16",
        "The type of a raw file's samples. From unsigned samples the midpoint, such as 32768, is subtracted. The \
         packed types store two samples in three bytes.";
    FileScale "file_scale": Real(-1e30, 1e30), "",
        "The scale for a file of floats, or of integers wider than 16 bits. Each code is the file's value times this \
         scale, rounded.";
    FileByteOrder "file_byte_order": Choice(&["little", "big"]), "little",
        "The byte order of a raw file.";
    FileRecordHeader "file_record_header": Int(0, 1 << 30), "0",
        "The number of bytes to skip before each record of a raw file.";
    FilePlanar "file_planar": SWITCH, "0",
        "Set 1 if each record of a raw file holds its channels one after another, rather than interleaved.";
    FileIndex "file_index": SWITCH, "1",
        "0 ignores a recording's index, and plays only its samples, without gaps, flags or checksums.";
    FileRecordedPace "file_recorded_pace": SWITCH, "0",
        "1 replays a recording at its original pace: no buffer is delivered sooner than it was recorded.";

    // The card emulator
    SimFirstMarker "sim_first_marker": Int(0, U32), "1",
        "Injects a fault into `sim` or `file`: the card emulator's first marker after a start has this value.";
    SimOverflowEvery "sim_overflow_every": COUNT, "0",
        "Injects a fault into `sim` or `file`: every Nth buffer overflows. 0 means never.";
    SimDropTriggerEvery "sim_drop_trigger_every": COUNT, "0",
        "Injects a fault into `sim` or `file`: every Nth A-scan trigger is missed, which makes its line invalid. 0 \
         means never.";
    SimSignal "sim_signal": Choice(&["ramp", "fringes", "sweeps", "volume", "pulses", "echoes", "tones"]), "ramp",
        "The simulator's signal. `ramp` is the pattern of `GPUSTREAM_SIM_SAMPLE`. `fringes` is the OCT signal of a \
         layered object that moves with each buffer. `sweeps` and `volume` are swept-source OCT with a clock in channel \
         1: a repeated B-scan with a flowing vessel, and a volume that is scanned in both directions. `pulses` is a \
         detector's pulses, `echoes` is a radar's chirp echoes as I and Q, and `tones` is four tones over noise.";

    // Other digitizers
    ExternalFormat "external_format": Choice(&["i16", "u16"]), "i16",
        "The type of the samples that you give to `source=external`. `u16` is offset binary.";
    ExternalBuffers "external_buffers": Int(2, 1024), "4",
        "The number of pinned host buffers in which the samples of `source=external` wait for the device. Each one \
         that is empty can be lent.";

    // Teledyne's cards
    AdqRoute "adq_route": Choice(&["peer", "host", "auto"]), "",
        "How a card's records reach the device. With `peer` the card writes to the GPU. `host` takes them through host \
         memory, to any device. `auto` takes `peer` where it can. The default is `peer` for `adq7`, and `auto` for \
         `adq3`. An open stream gives the route that it has.";
    AdqHoldMs "adq_hold_ms": Int(0, 3_600_000), "200",
        "For `adq3`, and for `adq_route=host`: how long the card keeps its buffers for a reader whose quota is full, in \
         milliseconds. After that the reader loses buffers, until it has caught up.";
    AdqTransferBytes "adq_transfer_bytes": Int(0, 1 << 31), "0",
        "For `adq3`, and for `adq_route=host`: the most bytes in each of the card's transfer buffers. 0 chooses 1 MiB for \
         `host`, or 2 MiB without headers, and for `peer` 8 MiB over all channels.";
    AdqFirstRecord "adq_first_record": Int(-1, U32), "0",
        "The number in the header of the card's first record after each start. -1 takes whichever record comes first \
         for the first.";
    AdqTraceFolder "adq_trace_folder": Path, "",
        "The folder of the SDK's trace, from which errors quote the SDK's reasons. For a card that gpustream opens, the \
         default is a temporary folder. For an adopted card, give the folder of your own trace.";

    // The ADQ7
    Adq7Card "adq7_card": Int(1, 255), "1",
        "The card to open, by its position in the SDK's list, from 1.";
    Adq7Serial "adq7_serial": Text, "",
        "The card to open, by its serial number. Use it instead of `adq7_card`.";
    Adq7Trigger "adq7_trigger": Choice(&["software", "trig", "level", "internal", "sync"]), "",
        "The source of the A-scan trigger. If it is not set, the card's setting stays as it is.";
    Adq7Edge "adq7_edge": Choice(&["falling", "rising"]), "",
        "The edge on which `adq7_trigger` fires. If it is not set, the card's setting stays as it is.";
    Adq7Level "adq7_level": Real(-100.0, 100.0), "",
        "The threshold of `adq7_trigger`, in volts. If it is not set, the card's setting stays as it is.";
    Adq7LevelChannel "adq7_level_channel": Int(0, 1), "",
        "The input that `adq7_trigger=level` watches: 0 is A, and 1 is B. The default is A.";
    Adq7TriggerDelay "adq7_trigger_delay": Int(0, U32), "",
        "The samples between a trigger and its record: a multiple of 16, or of 32 with one channel. If it is not set, the \
         card's setting stays as it is with `adq_route=peer`, and there is no delay with `host`.";
    Adq7Clock "adq7_clock": Choice(&["internal", "reference", "reference_cleaned", "external"]), "",
        "The card's clock: its own, its own locked to a 10 MHz `reference` (with or without jitter cleaning), or an \
         `external` sample clock. If it is not set, the card's setting stays as it is.";
    Adq7Bias "adq7_bias": Numbers, "",
        "The bias that the card adds to its inputs, in codes: one number for both, or one for A and one for B. It takes \
         half a second to settle, which the open waits for. If it is not set, the card's setting stays as it is.";
    Adq7Period "adq7_period": Int(1, U32), "",
        "The period of the card's internal trigger, in samples. If it is not set, the card's setting stays as it is.";
    Adq7SampleSkip "adq7_sample_skip": Int(1, U32), "",
        "The card keeps one sample in this many. If it is not set, the card's setting stays as it is.";
    Adq7TestPattern "adq7_test_pattern": Choice(&["off", "up", "down", "up_down"]), "",
        "Replaces the card's signal with a counter. If it is not set, the card's setting stays as it is.";
    Adq7Library "adq7_library": Path, "",
        "The file of the vendor's SDK, if the system does not find it as libadq.so or ADQAPI.dll.";
    Adq7Gdrcopy "adq7_gdrcopy": Path, "",
        "The file of the vendor's gdrcopy, if the system does not find it as libgdrapi.so.";
    Adq7Flags "adq7_flags": Choice(&["marks_invalid", "marks_valid", "unknown"]), "marks_invalid",
        "How the card writes the valid flags: 0 for an invalid line (`marks_invalid`), or 1 for a valid one \
         (`marks_valid`). `unknown` makes all valid flags uncertain.";
    Adq7FirstMarker "adq7_first_marker": Int(-1, U32), "1",
        "The card's first marker after each set-up. -1 learns it from the card, which costs the first buffer of each \
         epoch.";
    Adq7Verify "adq7_verify": SWITCH, "1",
        "0 ignores the marker words, so every buffer is `GPUSTREAM_UNVERIFIED`.";
    Adq7DirectGma "adq7_directgma": Choice(&["signals", "words"]), "signals",
        "Where the card writes its markers on AMD. `signals` uses DirectGMA's own marker addresses. `words` uses \
         marker words that can be read, as on NVIDIA.";
    Adq7LeastWaitMs "adq7_least_wait_ms": Int(0, 1), "0",
        "The shortest timeout that is given to the SDK's marker wait. Set 1 if a wait with a timeout of 0 does not \
         return at once.";
    Adq7QuietMs "adq7_quiet_ms": Int(0, 10_000), "20",
        "How long the card may go on writing after a stop, in milliseconds.";
    Adq7RecordMultiple "adq7_record_multiple": Int(1, 1 << 16), "32",
        "For an ADQ7, `record_len` must be a multiple of this number.";
    Adq7HostHeaders "adq7_host_headers": SWITCH, "1",
        "With `adq_route=host`, 1 takes records with headers, which the SDK copies on one thread. 0 takes them without, \
         which is faster.";
    Adq7FlushMs "adq7_flush_ms": Int(0, 3_600_000), "50",
        "With `adq_route=host` and headers, the card is asked for a partly filled transfer buffer when none has come for \
         so many milliseconds. 0 never asks.";

    // The ADQ3 series
    Adq3Card "adq3_card": Int(1, 255), "1",
        "The card to open, by its position in the SDK's list, from 1.";
    Adq3Serial "adq3_serial": Text, "",
        "The card to open, by its serial number. Use it instead of `adq3_card`.";
    Adq3Parameters "adq3_parameters": Path, "",
        "A JSON file with one of the card's own parameter sets, or with an array of them. It is sent to the card first, \
         so the other keys overrule it.";
    Adq3Trigger "adq3_trigger": Choice(&["software", "trig", "level", "internal", "sync"]), "",
        "The source of the A-scan trigger. If it is not set, the card's setting stays as it is, or is `trig` if the card \
         has none.";
    Adq3Edge "adq3_edge": Choice(&["falling", "rising"]), "",
        "The edge on which the trigger fires. If it is not set, the card's setting stays as it is.";
    Adq3Period "adq3_period": Int(1, U32), "",
        "The period of the card's internal trigger, in samples. If it is not set, the card's setting stays as it is.";
    Adq3SampleSkip "adq3_sample_skip": Int(1, U32), "",
        "The card keeps one sample in this many. If it is not set, the card's setting stays as it is.";
    Adq3TestPattern "adq3_test_pattern": Choice(&["off", "up", "down", "up_down"]), "",
        "Replaces the card's signal with a counter. If it is not set, the card's setting stays as it is.";
    Adq3PeerHeaders "adq3_peer_headers": SWITCH, "0",
        "1 gives each buffer the array `headers` with `adq_route=peer` too. Their timestamps are then 0.";
    Adq3Library "adq3_library": Path, "",
        "The file of the vendor's SDK, if the system does not find it as libadq.so or ADQAPI.dll.";
    Adq3Gdrcopy "adq3_gdrcopy": Path, "",
        "The file of the vendor's gdrcopy, if the system does not find it as libgdrapi.so.";
    Adq3QuietMs "adq3_quiet_ms": Int(0, 10_000), "20",
        "How long the card may go on writing to the GPU after a stop, in milliseconds.";

    // Processing
    Process "process": Choice(&["none", "levels", "average", "spectrum"]), "none",
        "The result that is computed for each buffer. It is the stage named `result`, and takes its keys from the \
         stream's own. The keys `stage.NAME.KEY` set more stages.";
    Threshold "threshold": Int(0, 32768), "30000",
        "`process=levels` counts the samples whose magnitude is this or more.";
    ClipLow "clip_low": CODE, "",
        "`process=levels` counts the samples at or below this code as clipped. The default is the source's lowest \
         code.";
    ClipHigh "clip_high": CODE, "",
        "`process=levels` counts the samples at or above this code as clipped. The default is the source's highest \
         code, which is 32764 for an ADQ7 and 32752 for the ADQ3 series.";
    ClipZero "clip_zero": CODE, "",
        "The code that stands for 0 in `clip_low` and `clip_high`. For an unsigned source the default is its \
         midpoint, so that those two keys are in the source's own codes.";
    AverageOver "average_over": Choice(&["buffer", "line"]), "buffer",
        "Whether `process=average` gives one mean record for the buffer, or one for each line.";
    AverageBuffers "average_buffers": Int(1, 1 << 24), "1",
        "`process=average` averages over blocks of this many buffers. Each buffer's result is the mean of its block \
         so far.";
    Background "background": Choice(&["none", "mean", "line", "given"]), "none",
        "What `process=spectrum` subtracts from each record: its own `mean`, the mean record of its `line`, or the \
         record that is `given` by `background_file`, `background_values` or `background_poly`.";
    BackgroundFile "background_file": Path, "",
        "A file that holds the background record.";
    BackgroundValues "background_values": Numbers, "",
        "The background record, as an array.";
    BackgroundPoly "background_poly": Numbers, "",
        "The background record, as the coefficients c0, c1, ... of a polynomial in x, where x runs from 0 to 1 along \
         the record.";
    BackgroundFormat "background_format": LIST_FORMAT, "",
        "The format of `background_file`. It takes precedence over `calibration_format`.";
    BackgroundZero "background_zero": Real(-1e5, 1e5), "",
        "The code that stands for 0 in the background: 32768 if the background is in uint16 codes, or 0 if it is in \
         the stream's own codes. If it is not set, it is inferred.";
    ResampleFile "resample_file": Path, "",
        "A file that holds the resampling curve.";
    ResampleValues "resample_values": Numbers, "",
        "The resampling curve, as an array.";
    ResamplePoly "resample_poly": Numbers, "",
        "The resampling curve, as the coefficients c0, c1, ... of a polynomial in x, where x runs from 0 to 1 along \
         the record.";
    ResampleFormat "resample_format": LIST_FORMAT, "",
        "The format of `resample_file`. It takes precedence over `calibration_format`.";
    ResampleMeaning "resample_meaning": Choice(&["positions", "wavenumbers", "wavelengths"]), "positions",
        "What the resampling curve holds: the positions at which to resample, in samples from 0, or the wavenumber or \
         wavelength of each sample, in any unit.";
    Interpolation "interpolation": Choice(&["linear", "cubic"]), "linear",
        "The interpolation that resampling uses. `cubic` is Catmull-Rom.";
    Window "window": Choice(&["hann", "none", "hamming", "blackman", "given"]), "hann",
        "The spectrum's window. The named windows are symmetric, like NumPy's. `given` takes the window from \
         `window_file`, `window_values` or `window_poly`.";
    WindowFile "window_file": Path, "",
        "A file that holds the window.";
    WindowValues "window_values": Numbers, "",
        "The window, as an array.";
    WindowPoly "window_poly": Numbers, "",
        "The window, as the coefficients c0, c1, ... of a polynomial in x, where x runs from 0 to 1 along the record.";
    WindowFormat "window_format": LIST_FORMAT, "",
        "The format of `window_file`. It takes precedence over `calibration_format`.";
    DispersionFile "dispersion_file": Path, "",
        "A file that holds the dispersion phase to subtract, in radians.";
    DispersionValues "dispersion_values": Numbers, "",
        "The dispersion phase to subtract, in radians, as an array.";
    DispersionPoly "dispersion_poly": Numbers, "",
        "The dispersion phase to subtract, in radians, as the coefficients c0, c1, ... of a polynomial in x, where x \
         runs from 0 to 1 along the record.";
    DispersionFormat "dispersion_format": LIST_FORMAT, "",
        "The format of `dispersion_file`. It takes precedence over `calibration_format`.";
    CalibrationFormat "calibration_format": LIST_FORMAT, "auto",
        "The format of every calibration file whose own format key is not set. `auto` reads text or .npy. The other \
         formats are raw and little-endian.";
    FftLen "fft_len": Int(0, 1 << 24), "0",
        "The length of the spectrum's FFT: any length from 2 that holds the record. 0 chooses the least power of two \
         that holds it, and at least 64.";
    SpectrumOutput "spectrum_output": Choice(&["db", "magnitude", "complex", "u8", "power"]), "db",
        "The form in which the spectrum gives each bin.";
    FirstBin "first_bin": Int(0, (1 << 24) - 1), "0",
        "The first bin that the spectrum gives, from 0.";
    Bins "bins": Int(0, 1 << 24), "0",
        "The number of bins that the spectrum gives. 0 gives all from `first_bin` up to `fft_len`/2, or up to \
         `fft_len` for complex input. For a `histogram` it is the number of bins, and 0 gives 256.";
    DisplayMinDb "display_min_db": Real(-200.0, 400.0), "60",
        "The level in dB that `spectrum_output=u8`, or a conversion to `u8`, shows as 0.";
    DisplayMaxDb "display_max_db": Real(-200.0, 400.0), "120",
        "The level in dB that `spectrum_output=u8`, or a conversion to `u8`, shows as 255.";
    LaunchBudgetMs "launch_budget_ms": Real(0.001, 1000.0), "10",
        "The longest that one kernel launch should take, in milliseconds. Longer work is split into several launches.";
    HostThreads "host_threads": Int(0, 1024), "0",
        "The number of threads that process buffers when the device is `host`. 0 means one for each core.";
    NvrtcLibrary "nvrtc_library": Path, "",
        "The file of NVIDIA's run-time compiler, if the system does not find it. Only a `kernel` stage on CUDA needs \
         it.";

    // Recording
    Record "record": Path, "",
        "A .npy file to which each run is recorded, from its start.";
    RecordWhat "recording_what": Choice(&["samples", "results", "both"]), "samples",
        "Whether a recording holds the samples, the results or both. The results are all that are delivered, unless \
         `recording_results` chooses some.";
    RecordResults "recording_results": Text, "",
        "The results that a recording holds: the names of their stages, with commas between them. The samples are \
         recorded too if you list `samples`, or set `recording_what=both`. A result that spans a block of buffers is \
         recorded once for each block.";
    RecordBuffers "recording_buffers": COUNT, "0",
        "The recording that `record` starts ends after this many buffers. 0 records until the run ends.";
    RecordOverwrite "recording_overwrite": SWITCH, "0",
        "1 lets a recording replace existing files.";
    RecordRing "recording_ring": Int(0, 1 << 16), "0",
        "The number of entries that are added to the ring as the recorder's quota. If it is 0 and `record` is set, as \
         many as `ring_buffers` are added. If it is 0 without `record`, a recorder takes half of the quota of the \
         stream's own reader.";
    RecordPartBytes "recording_part_bytes": COUNT, "0",
        "Splits a recording into parts of at most this many bytes, such as 4e9, with no gap between them: \
         scan.0000.npy, scan.0001.npy and so on. 0 makes one file.";
    RecordText "recording_text": Text, "",
        "Any text that describes a recording. It is stored in a recording's index, and has no other effect.";
    SampleRate "sample_rate": Real(0.0, 1e15), "",
        "The samples a second in each channel. It gives the axes of results their units, and is stored in a \
         recording's index. If it is not set, a card supplies it.";
    VoltsPerCode "volts_per_code": Real(-1e9, 1e9), "",
        "A sample in volts is its code times this number, plus `volts_offset`. A conversion to `volts` uses it, and \
         it is stored in a recording's index. If it is not set, a card supplies it.";
    VoltsOffset "volts_offset": Real(-1e9, 1e9), "",
        "The voltage of code 0. A conversion to `volts` uses it, and it is stored in a recording's index.";
    TriggerDelay "trigger_delay": Real(-1e9, 1e9), "",
        "The time in seconds from the trigger to a record's first sample. It is the start of the axis `sample`, and \
         is stored in a recording's index.";
    SettingsFrom "settings_from": Path, "",
        "A recording that supplies the keys that you do not set: its geometry, trigger, sample rate, volts, \
         processing, stages and calibration. The stream then runs any kernel code that the recording holds.";
    SettingsFromCalibration "settings_from_calibration": COUNT, "",
        "The number of the calibration that `settings_from` takes from its recording. The default is the calibration \
         at the recording's start.";

    // The acquisition thread
    EngineMode "engine_mode": Choice(&["notice", "ahead", "auto"]), "notice",
        "When the copy of a slot is queued. `notice` queues it after the card's notification. `ahead` queues it in \
         advance, in a CUDA context of its own, so that a late host loses nothing while the ring has room. `auto` takes \
         `ahead` where it can, and is the default of `gpustream run`. An open stream gives the mode that it has.";
    EngineWait "engine_wait": Choice(&["auto", "spin", "sleep"]), "auto",
        "How the acquisition thread and `acquire` wait while buffers arrive. `auto` spins if there are four cores or \
         more and buffers come less than 10 ms apart. An idle stream always sleeps.";
    EnginePriority "engine_priority": Int(0, 99), "0",
        "The real-time priority (SCHED_FIFO) of the acquisition thread. 0 is normal priority.";
    EngineCore "engine_core": Int(-1, 1023), "-1",
        "The core on which the acquisition thread runs. -1 allows any core.";
    WatchdogMs "watchdog_ms": Int(100, 3_600_000), "10000",
        "How long a device, a card or a driver call may fail to answer before the stream gives up, in milliseconds.";

    // The keys that only a stage has. `Kind` must be the first of them.
    Kind "kind": Text, "",
        "What the stage computes. Every stage needs this key.";
    Input "input": Text, "samples",
        "What the stage reads: `samples`, or the name of another stage.";
    Keep "keep": SWITCH, "0",
        "1 delivers the stage's result even though another stage reads it.";
    Flip "flip": Choice(&["none", "odd", "even"]), "none",
        "`select` reverses the records of the odd or the even lines. Lines are numbered as in the buffer's \
         `first_line`.";
    Along "along": Text, "",
        "The axis along which `fft` transforms, or along which `doppler` compares. For `doppler` the default is \
         `record`.";
    Shift "shift": SWITCH, "0",
        "1 makes `fft` put frequency 0 in the middle of the axis, as NumPy's `fftshift` does.";
    To "to": Choice(&["magnitude", "power", "db", "phase", "volts", "u8", "complex"]), "",
        "What `convert` makes of each element. `complex` reads each two channels as I and Q.";
    Min "min": Real(-1e30, 1e30), "",
        "The lower edge of a `histogram`, or the value that a conversion to `u8` shows as 0. There, with `max`, it \
         chooses a linear scale in place of decibels.";
    Max "max": Real(-1e30, 1e30), "",
        "The upper edge of a `histogram`, or the value that a conversion to `u8` shows as 255. There, with `min`, it \
         chooses a linear scale in place of decibels.";
    Op "op": Choice(&["sum", "mean", "min", "max", "argmax", "var"]), "",
        "What `reduce` computes.";
    Over "over": Text, "",
        "The axes that `reduce` works over, with commas between them.";
    Group "group": Int(1, 1 << 30), "",
        "`reduce` or `doppler` works on runs of this many elements along its one axis, which then stays. For `doppler` \
         the default is 2.";
    BlockBuffers "buffers": Int(1, 1 << 24), "1",
        "`reduce` or `histogram` also works over blocks of this many buffers. Each buffer's result is that of its \
         block so far.";
    Code "code": Text, "",
        "The body of the C function with which `kernel` computes one element of its result.";
    CodeFile "code_file": Path, "",
        "A file that holds the `code` of a `kernel`.";
    Shape "shape": Text, "",
        "The axes of a `kernel`'s result, with commas between them: an axis of the input by its name, or a new one as \
         `name=N`. The default is the input's axes.";
    ParameterValues "parameter_values": Numbers, "",
        "The numbers that a `kernel`'s code reads as `p[0]`, `p[1]` and so on.";
    SecondInput "input2": Text, "",
        "A second array that a `kernel` reads: `samples`, or the name of another stage.";
    OutputType "output_type": Choice(&["float32", "complex64"]), "float32",
        "The type of a `kernel`'s result.";
    Channel "channel": Int(0, 1 << 30), "0",
        "The channel that `kclock` resamples, from 0.";
    ClockChannel "clock_channel": Int(0, 1 << 30), "1",
        "The channel that holds the clock of `kclock`, from 0.";
    Points "points": Int(2, 1 << 24), "",
        "The number of points that `kclock` makes of each record. The default is the record's length.";
    PulseThreshold "threshold": Real(-1e30, 1e30), "",
        "How far from the baseline a sample must lie to belong to one of the `pulses`. Its sign is their polarity.";
    Baseline "baseline": Real(-1e30, 1e30), "0",
        "The level from which `pulses` are measured.";
    BaselineSamples "baseline_samples": Int(1, 1 << 30), "",
        "The baseline of `pulses` is the mean of this many samples at the start of each record.";
    MaxPulses "max_pulses": Int(1, 1 << 24), "8",
        "The most `pulses` that are measured in each record. Further ones are counted in `pulses_dropped`.";
    FilterValues "filter_values": Numbers, "",
        "The taps of `filter` or of `demodulate`. For complex taps, these are the real parts.";
    FilterImagValues "filter_imag_values": Numbers, "",
        "The imaginary part of each tap in `filter_values`.";
    FilterFile "filter_file": Path, "",
        "A text or .npy file that holds the taps of `filter` or of `demodulate`. Complex taps are complex numbers, or \
         two columns.";
    Matched "matched": SWITCH, "0",
        "1 makes `filter` reverse and conjugate its taps, so that it finds the pulse that they describe.";
    FrequencyValues "frequency_values": Numbers, "",
        "The frequency of each tone that `demodulate` moves to 0, in hertz.";
    Decimate "decimate": Text, "1",
        "`demodulate` keeps one sample in this many. The word `record` gives one mean for each record instead.";
    SegmentLen "segment_len": Int(2, 1 << 24), "",
        "The samples in each segment of `psd`. The default is 256, or the record's length if that is less.";
    SegmentOverlap "segment_overlap": Int(0, 1 << 24), "",
        "The samples that each segment of `psd` shares with the next. The default is half of `segment_len`.";
}
