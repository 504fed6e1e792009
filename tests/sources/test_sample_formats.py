"""source=file: the formats that are read, those that are refused by name, and raw files that draw a warning."""

import bz2
import gzip
import io
import json
import lzma
import re
import resource
import struct
import tarfile
import wave

import numpy as np
import pytest
import scipy.io

from gpustream import Stream
from support.binding import PATIENCE, K
from support.command import run_json
from support.devices import needs_driver_doubles
from support.errors import refused
from support.recorded import FLAGS
from support.samples import SMALL, joined, noise, real_data
from support.streams import counts, drain, poll


class Played:
    """What a replay gave."""

    def __init__(self, path, **keys):
        with Stream(device="host", file=path, **keys) as stream:
            self.samples = joined(drain(stream.start()))
            self.warning = stream["warning"]
            self.channels = stream["stream_channels"]
            self.sample_rate = stream["sample_rate"]
            self.clip_limits = counts(stream, "clip_low clip_high clip_zero")

    def is_only(self, samples):
        """Whether it gave these samples, and then zeros to the end of the buffer."""
        samples = np.ravel(samples)
        return np.array_equal(self.samples[: samples.size], samples) and not self.samples[samples.size :].any()


def write_wav(path, stored, channels=1):
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, stored.itemsize, 44100, 0, "NONE", ""))
        file.writeframes(stored.tobytes())


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 8])
@pytest.mark.parametrize("bits", [8, 16])
def test_a_wav_file_plays_with_its_channels_and_its_sample_rate(bits, channels, tmp_path):
    codes = noise(5001, channels) >> (16 - bits)
    write_wav(tmp_path / "x.wav", (codes + 128).astype(np.uint8) if bits == 8 else codes, channels)
    played = Played(tmp_path / "x.wav")
    assert played.is_only(codes) and (played.channels, played.sample_rate, played.warning) == (channels, 44100, "")
    assert played.clip_limits == ([0, 255, 128] if bits == 8 else [-32768, 32767, 0])
    with refused(K.ERROR_VALUE, "stream_channels"):
        Played(tmp_path / "x.wav", stream_channels=channels % 8 + 1)


def test_an_rf64_file_of_12_bits_in_the_extensible_format_plays(tmp_path):
    codes = noise(100) & -16
    pcm = bytes.fromhex("0100000000001000800000aa00389b71")
    chunks = [
        struct.pack("<4sI4s", b"RF64", 2**32 - 1, b"WAVE"),
        struct.pack("<4sIQQQI", b"ds64", 28, 296, 200, 100, 0),
        struct.pack("<4sIHHIIHHHHI", b"fmt ", 40, 0xFFFE, 1, 8000, 16000, 2, 16, 22, 12, 0) + pcm,
        struct.pack("<4sI", b"data", 2**32 - 1) + codes.tobytes(),
    ]
    (tmp_path / "x.wav").write_bytes(b"".join(chunks))
    played = Played(tmp_path / "x.wav")
    assert played.is_only(codes) and played.clip_limits == [-32768, 32752, 0]


def test_a_wav_file_that_is_not_read_says_why(tmp_path):
    for stored, cause in [(np.zeros(9, np.float32), "32 bits in format 3"), (noise(9, 9), "9 channels")]:
        scipy.io.wavfile.write(tmp_path / "x.wav", 8000, stored)
        with refused(K.ERROR_FILE, "x.wav", cause, "numpy.save"):
            Played(tmp_path / "x.wav")


def write_sigmf(folder, stored, datatype, captures=({},), **fields):
    fields = {"datatype": datatype, "version": "1.0.0", "sample_rate": 2.5e6} | fields
    meta = {
        "global": {f"core:{name}": value for name, value in fields.items()},
        "captures": [{f"core:{name}": value for name, value in capture.items()} for capture in captures],
        "annotations": [{"core:sample_start": 0}],
    }
    (folder / "x.sigmf-meta").write_text(json.dumps(meta))
    (folder / fields.get("dataset", "x.sigmf-data")).write_bytes(stored)
    return folder / "x.sigmf-meta"


@pytest.mark.parametrize(
    "datatype", ["ri8", "ru8", "ci8", "cu8", "ri16_le", "ci16_le", "ci16_be", "cu16_le", "ru16_be"]
)
def test_a_sigmf_recording_plays_by_either_of_its_files(datatype, tmp_path):
    bits = 8 if "8" in datatype else 16
    codes = noise(3000) >> (16 - bits)
    midpoint = 2 ** (bits - 1) if datatype[1] == "u" else 0
    kind = f"{'>' if datatype.endswith('be') else '<'}{datatype[1]}{bits // 8}"
    write_sigmf(tmp_path, (codes.astype(int) + midpoint).astype(kind).tobytes(), datatype)
    for ending in ("meta", "data"):
        played = Played(tmp_path / f"x.sigmf-{ending}")
        assert played.is_only(codes) and (played.sample_rate, played.warning) == (2500000, "")
        assert played.channels == (2 if datatype[0] == "c" else 1)


@pytest.mark.parametrize(("datatype", "signals", "channels"), [("ri16_le", 3, 3), ("ci16_le", 2, 4), ("ci16_le", 4, 8)])
def test_each_signal_of_a_sigmf_recording_is_one_channel_or_two(datatype, signals, channels, tmp_path):
    codes = noise(500, channels)
    played = Played(write_sigmf(tmp_path, codes.tobytes(), datatype, num_channels=signals))
    assert played.is_only(codes) and (played.channels, played.warning) == (channels, "")


def test_sigmf_with_a_header_a_trailer_floats_or_several_captures(tmp_path):
    codes = noise(64)
    stored = b"head" + codes.tobytes() + b"tail!"
    meta = write_sigmf(tmp_path, stored, "ri16_le", [{"header_bytes": 4}], trailing_bytes=5, dataset="other.bin")
    assert Played(meta).is_only(codes)
    write_sigmf(tmp_path, (codes / 32768).astype("<f4").tobytes(), "cf32_le")
    assert Played(meta, file_scale=32768).is_only(codes)
    write_sigmf(tmp_path, codes.tobytes(), "ri16_le", [{"sample_start": 0}, {"sample_start": 9}])
    assert "2 SigMF captures" in Played(meta).warning
    write_sigmf(tmp_path, codes.tobytes(), "ci16_le", num_channels=5)
    with refused(K.ERROR_FILE, "10 channels"):
        Played(meta)
    meta.unlink()
    with refused(K.ERROR_FILE, "x.sigmf-meta", "file_format"):
        Played(tmp_path / "x.sigmf-data")
    assert Played(tmp_path / "x.sigmf-data", file_format="i16").is_only(codes)


@needs_driver_doubles
def test_a_header_that_lies_about_its_size_is_refused_under_a_memory_cap(tmp_path):
    write_wav(tmp_path / "good.wav", noise(100))
    good = (tmp_path / "good.wav").read_bytes()
    huge = struct.pack("<I", 2**32 - 2)
    lies = {
        "data": good[:40] + huge + good[44:],
        "unclosed": good[:40] + bytes(4) + good[44:],
        "format": good[:16] + huge + good[20:],
        "chunk": good[:36] + b"junk" + huge + good[36:],
    }
    Stream(device="host", **SMALL).close()
    with open("/proc/self/statm") as sizes:
        resource.setrlimit(resource.RLIMIT_AS, (int(sizes.read().split()[0]) * 4096 + 2**28, -1))
    for name, content in lies.items():
        (tmp_path / f"{name}.wav").write_bytes(content)
        with refused(K.ERROR_FILE, f"{name}.wav", "WAV"):
            Played(tmp_path / f"{name}.wav")
    for capture, fields in [
        ({"header_bytes": 2**63}, {}),
        ({"sample_start": 2**40}, {}),
        ({}, {"trailing_bytes": 2**63}),
    ]:
        with refused(K.ERROR_FILE, "fewer than its SigMF"):
            Played(write_sigmf(tmp_path, bytes(100), "ci16_le", [capture], **fields))


@pytest.mark.parametrize("kind", ["i1", "u1"])
def test_bytes_keep_their_values_and_unsigned_ones_lose_their_midpoint(kind, tmp_path):
    codes = noise(12, 32) >> 8
    stored = (codes + (128 if kind == "u1" else 0)).astype(kind)
    stored.tofile(tmp_path / "x.raw")
    assert Played(tmp_path / "x.raw", file_format=kind[0] + "8", **SMALL).is_only(codes)
    for order in "CF":
        np.save(tmp_path / "x.npy", np.array(stored, order=order))
        assert Played(tmp_path / "x.npy").is_only(codes)


def packed(codes, byte_order):
    first, second = (codes.astype(np.uint32) & 0xFFF).reshape(-1, 2).T
    pairs = first | second << 12 if byte_order == "little" else first << 12 | second
    return b"".join(int(pair).to_bytes(3, byte_order) for pair in pairs)


@pytest.mark.parametrize("byte_order", ["little", "big"])
@pytest.mark.parametrize("sign", "iu")
def test_packed_samples_of_12_bits_play_with_any_layout(sign, byte_order, tmp_path):
    codes = noise(30, 33, 2) >> 4
    stored = codes + (2048 if sign == "u" else 0)
    keys = {"file_format": f"{sign}12_packed", "file_byte_order": byte_order, "record_len": 33, "nof_rec_line": 1}
    (tmp_path / "x.raw").write_bytes(packed(stored, byte_order) + b"end")
    assert Played(tmp_path / "x.raw", file_trailer=3, nof_lines_buf=1, **keys).is_only(codes)
    (tmp_path / "x.raw").write_bytes(b"".join(b"head." + packed(record.T, byte_order) for record in stored))
    assert Played(tmp_path / "x.raw", file_record_header=5, file_planar=1, stream_channels=2, **keys).is_only(codes)


def test_packed_planes_of_three_channels_may_begin_within_a_byte(tmp_path):
    codes = noise(5, 33, 3) >> 4
    # A record has an odd number of samples, so half of its last byte is unused.
    records = [packed(np.append(record.T, 0), "little")[:-1] for record in codes]
    (tmp_path / "x.raw").write_bytes(b"".join(records))
    keys = {"file_format": "i12_packed", "file_planar": 1, "record_len": 33, "nof_rec_line": 5, "nof_lines_buf": 1}
    assert Played(tmp_path / "x.raw", stream_channels=3, **keys).is_only(codes)


@pytest.mark.parametrize("kind", ["<i4", ">i4", "<i8", "<u4", "<f2", "<f4", ">f8"])
def test_wide_numbers_play_if_they_are_whole_and_fit(kind, tmp_path):
    codes = np.abs(noise(12, 32) >> 5) if "u" in kind else noise(12, 32) >> 5
    for order in "CF":
        np.save(tmp_path / "x.npy", np.array(codes, kind, order=order))
        assert Played(tmp_path / "x.npy").is_only(codes)


@pytest.mark.parametrize("values", [[-0.0123, 0.004], [0, 40000.0], [-3e9, 17]])
def test_other_wide_numbers_are_refused_with_their_range_and_a_scale_that_works(values, tmp_path):
    np.save(tmp_path / "x.npy", values)
    with pytest.raises(Exception, match=f"from {values[0]:.10g} to {values[1]:.10g}") as refusal:
        Played(tmp_path / "x.npy")
    scale = float(re.search(r"file_scale=(\S+) fits", str(refusal.value))[1])
    played = Played(tmp_path / "x.npy", file_scale=scale)
    assert played.is_only(np.rint(np.multiply(values, scale))) and np.abs(played.samples).max() > 13000
    assert "astype" not in str(refusal.value) and not played.warning
    assert "under 5 bits" in Played(tmp_path / "x.npy", file_scale=scale / 1e4).warning
    with refused(K.ERROR_FILE, "beyond an int16"):
        Played(tmp_path / "x.npy", file_scale=scale * 3)


def test_a_wide_value_that_the_open_did_not_see_ends_the_replay(tmp_path):
    values = np.zeros(257 * 2**16, np.float16)
    values[2**16] = 0.5
    np.save(tmp_path / "x.npy", values)
    with Stream(device="host", file=tmp_path / "x.npy").start() as stream, refused(K.ERROR_FILE, "0.5", "file_scale"):
        poll(stream, PATIENCE)


def test_nan_complex_numbers_and_a_recordings_results_are_refused(tmp_path):
    for values, cause in [([1, np.nan], "NaN"), ([1j], "two channels")]:
        np.save(tmp_path / "x.npy", values)
        with refused(K.ERROR_FILE, cause):
            Played(tmp_path / "x.npy", file_scale=1)
    keys = ["--process", "spectrum", "--spectrum-output", "u8", "--recording-what", "results"]
    run_json(*FLAGS, *keys, "--buffers", 1, "--rate", 0, "--record", tmp_path / "y.npy")
    with refused(K.ERROR_FILE, "results"):
        Played(tmp_path / "y.npy")


def test_a_npy_file_that_was_never_closed_gets_advice_that_works(tmp_path):
    path = tmp_path / "x.npy"
    np.save(path, np.zeros((0, 32), np.int16))
    path.write_bytes(path.read_bytes() + noise(3, 32).tobytes())
    with refused(K.ERROR_FILE, "never closed", 'numpy.fromfile(path, "<i2", offset=128)'):
        Played(path)
    assert np.array_equal(np.fromfile(path, "<i2", offset=128), noise(96))
    run_json(*FLAGS, "--buffers", 2, "--rate", 0, "--record", path, "--recording-overwrite")
    path.write_bytes(path.read_bytes().replace(b"(2, ", b"(0, ", 1))
    with refused(K.ERROR_FILE, "never closed", "gpustream recover"):
        Played(path)


def written_by(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def tar_archive(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("x.sigmf-data"))


SAMPLES = noise(64, 32)
CSV = "time (µs),code\n" + "".join(f"{n},{code}\n" for n, code in enumerate(SAMPLES.ravel()))
FOREIGN = {
    "x.mat": (written_by(lambda file: scipy.io.savemat(file, {"x": SAMPLES})), "MAT"),
    "old.mat": (written_by(lambda file: scipy.io.savemat(file, {"x": SAMPLES}, format="4")), "MAT"),
    "x.h5": (b"\x89HDF\r\n\x1a\n" + SAMPLES.tobytes(), "HDF5"),
    "after_a_user_block.bin": (bytes(1024) + b"\x89HDF\r\n\x1a\n" + SAMPLES.tobytes(), "HDF5"),
    "x.tdms": (b"TDSm" + SAMPLES.tobytes(), "TDMS"),
    "zip.dat": (written_by(lambda file: np.savez(file, SAMPLES)), "zip"),
    "x.raw.gz": (gzip.compress(SAMPLES.tobytes(), mtime=0), "gzip"),
    "x.raw.bz2": (bz2.compress(SAMPLES.tobytes()), "bzip2"),
    "x.raw.xz": (lzma.compress(SAMPLES.tobytes()), "xz"),
    "x.sigmf": (written_by(tar_archive), "tar"),
    "utf8.dat": (CSV.encode(), "text"),
    "windows.dat": (CSV.encode("cp1252"), "text"),
    "utf16.dat": (CSV.encode("utf-16"), "text"),
    "short.txt": (b"1\n2\n", "text"),
    "tektronix.bin": (b"\x0f\x0f:WFM#003" + SAMPLES.tobytes(), "Tektronix"),
    "x.isf": (b":WFMPRE:BYT_NR 2;:CURVE #44096" + SAMPLES.tobytes(), "Tektronix"),
    "keysight.bin": (b"AG10" + SAMPLES.tobytes(), "Keysight"),
    "rigol.bin": (b"RG01" + SAMPLES.tobytes(), "Rigol"),
    "rigol.wfm": (b"\x01\xff\xff\xff" + SAMPLES.tobytes(), "Rigol"),
    "x.trc": (b"#9000004096WAVEDESC" + SAMPLES.tobytes(), "LeCroy"),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_another_format_is_refused_by_name_unless_a_key_says_that_it_is_raw(name, tmp_path):
    content, format_name = FOREIGN[name]
    (tmp_path / name).write_bytes(content)
    with refused(K.ERROR_FILE, name, format_name, "file_offset"):
        Played(tmp_path / name)
    assert Played(tmp_path / name, file_offset=0).is_only(np.frombuffer(content, np.int16, len(content) // 2))


def test_a_raw_file_that_nobody_described_draws_a_warning_if_it_looks_odd(tmp_path):
    for name, count, cause in [("x.raw", 64, ""), ("x.xyz", 64, "ending"), ("x", 64, "ending"), ("x.raw", 70, "whole")]:
        noise(count).tofile(tmp_path / name)
        played = Played(tmp_path / name, **SMALL)
        assert played.is_only(noise(count)) and cause in played.warning
        assert ("raw little-endian int16" in played.warning) == bool(cause)
        assert not Played(tmp_path / name, file_format="i16", **SMALL).warning


def test_the_settings_of_a_recording_do_not_turn_its_wav_file_into_a_raw_one(tmp_path):
    write_wav(tmp_path / "x.wav", noise(64))
    run_json("--device", "host", "--file", tmp_path / "x.wav", "--record", tmp_path / "y.npy")
    settings = json.loads((tmp_path / "y.index.jsonl").read_text().split("\n")[0])["settings"]
    with Stream(**settings).start() as stream:
        assert np.array_equal(drain(stream)[0].data[:64], noise(64))


def test_the_real_wav_file_has_its_samples_and_not_the_chunk_after_them():
    played = Played(real_data("foreign/equisat.wav"))
    assert played.samples.sum() == -5319680 and not played.samples[34944:].any() and played.sample_rate == 48000


@pytest.mark.parametrize(
    ("name", "format_name"),
    [
        ("raw1.tdms", "TDMS"),
        ("phase.mat", "7.3"),
        ("Fantom_mirror_old_setup.mat", "MAT"),
        ("pulse_sequence.trc", "LeCroy"),
        ("ChirpGanymede.dat", "text"),
    ],
)
def test_real_files_of_other_formats_are_refused_by_name(name, format_name):
    with refused(K.ERROR_FILE, name, format_name):
        Played(real_data(f"foreign/{name}"))


def test_the_real_oscilloscope_file_plays_with_the_raw_keys():
    keys = {"file_offset": 677, "record_len": 502, "nof_rec_line": 20, "nof_lines_buf": 1}
    played = Played(real_data("foreign/pulse_sequence.trc"), **keys)
    assert (played.samples.size, played.samples.sum(), played.warning) == (20 * 502, -79624960, "")
