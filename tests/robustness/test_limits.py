"""Limits on small files and long values: what is real fits, and what is beyond is refused in little memory."""

import contextlib
import json
import resource
import struct
import subprocess

import numpy as np
import pytest

from gpustream import Error, Stream
from support.binding import COMMAND, K, call, result
from support.command import command
from support.devices import needs_driver_doubles
from support.errors import refused
from support.streams import take

MIB = 2**20
MOST_NUMBERS = 2**22
SPECTRA = {"device": "host", "process": "spectrum", "nof_rec_line": 1, "nof_lines_buf": 1, "host_threads": 1, "rate": 0}
# With real drivers, the tests share one process.
pytestmark = needs_driver_doubles


@contextlib.contextmanager
def memory_cap(spare_bytes):
    """Lets this process grow by so much and no more. An allocation that cannot fail then aborts it."""
    result("config_new")
    before = resource.getrlimit(resource.RLIMIT_AS)
    with open("/proc/self/statm") as sizes:
        used = int(sizes.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + spare_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def npy(descr, shape, data):
    header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}\n".encode()
    return b"\x93NUMPY\x02\x00" + struct.pack("<I", len(header)) + header + data


# For each wrong file: what makes its content, the status, and words of the error.
WRONG_FILES = {
    "many lines": (lambda: b"1234\n" * 10_000_000, K.ERROR_LIMIT, str(MOST_NUMBERS)),
    "one line": (lambda: b"1 " * 25_000_000, K.ERROR_LIMIT, str(MOST_NUMBERS)),
    "commas of either kind": (lambda: b"1,5\n" * 3_000_000, K.ERROR_LIMIT, str(MOST_NUMBERS)),
    "UTF-16": (lambda: ("1\r\n" * 8_000_000).encode("utf-16"), K.ERROR_LIMIT, str(MOST_NUMBERS)),
    "headings": (lambda: b"text\n" * 10_000_000, K.ERROR_FILE, "no numbers"),
    "one word": (lambda: b"1" + b"x" * 50_000_000, K.ERROR_FILE, "line 1"),
    "the most lines": (lambda: b"7\n" * MOST_NUMBERS, K.ERROR_VALUE, f"{MOST_NUMBERS} values"),
    "npy of bytes": (lambda: npy("|u1", "25000000, 2", bytes(50_000_000)), K.ERROR_LIMIT, str(MOST_NUMBERS)),
    "npy before other data": (lambda: npy("|u1", "3,", bytes(50_000_000)), K.ERROR_VALUE, "3 values"),
    "npy header": (lambda: npy("|u1", "1," * 25_000_000, b"1"), K.ERROR_FILE, "header"),
    "raw": (lambda: bytes(60_000_000), K.ERROR_LIMIT, str(MOST_NUMBERS)),
    "too many bytes": (lambda: b"1\n" * (32 * MIB + 1), K.ERROR_FILE, str(64 * MIB)),
}


@pytest.mark.parametrize("case", WRONG_FILES)
def test_a_wrong_calibration_file_is_refused_in_little_more_than_twice_its_size(case, tmp_path):
    make_content, status, cause = WRONG_FILES[case]
    path = tmp_path / "wrong"
    path.write_bytes(make_content())
    calibration_format = "f32" if case == "raw" else "auto"
    with memory_cap(128 * MIB), refused(status, "wrong", cause):
        Stream(background_file=path, calibration_format=calibration_format, **SPECTRA)
    path.unlink()


def test_a_calibration_file_that_the_memory_cannot_hold_is_an_error_at_every_step(tmp_path):
    path = tmp_path / "long.txt"
    path.write_bytes(b"1.234567890123\n" * MOST_NUMBERS)
    statuses = []
    for spare_mib in (8, 80, 110):
        with memory_cap(spare_mib * MIB), pytest.raises(Error, match="long.txt") as caught:
            Stream(background_file=path, **SPECTRA)
        statuses.append(caught.value.status)
    # The C library may find more room in a heap of another thread's, and then the file's count is refused.
    assert statuses[0] == K.ERROR_MEMORY and set(statuses) <= {K.ERROR_MEMORY, K.ERROR_VALUE}
    path.unlink()


def test_a_polynomial_that_the_memory_cannot_hold_is_an_error():
    with memory_cap(128 * MIB), refused(K.ERROR_MEMORY):
        Stream(record_len=2**28, resample_values=[0, 1], background_poly=[1], **SPECTRA)


def test_a_background_for_two_channels_of_a_million_samples_fits_as_savetxt_writes_it(tmp_path):
    background = np.random.default_rng(3).uniform(-1000, 1000, 2 * 2**20)
    path = tmp_path / "background.txt"
    np.savetxt(path, background)
    keys = SPECTRA | {"record_len": 2**20, "stream_channels": 2, "ring_buffers": 2}
    keys["resample_values"] = np.linspace(0, 2**20 - 1, 64)
    with Stream(background_values=background, **keys) as stream:
        expected = take(stream.start())["result"].numpy()
    with Stream(**keys) as stream:
        with memory_cap(128 * MIB):
            assert stream.calibrate(background_file=path) == 1
        assert np.array_equal(take(stream.start())["result"].numpy(), expected)
    path.unlink()


def test_a_huge_text_is_refused_as_a_value_without_being_repeated():
    config = result("config_new")
    text = b"1," * 25_000_000
    with memory_cap(128 * MIB):
        with refused(K.ERROR_VALUE, "25000000 numbers", "16777216"):
            call("config_set", config, "background_values", text)
        with refused(K.ERROR_VALUE, "record_len", "1,1,...", "whole number"):
            call("config_set", config, "record_len", text)


def run_config(path):
    """Runs one buffer with a TOML file, in 300 MiB."""

    def cap_memory():
        resource.setrlimit(resource.RLIMIT_AS, (300 * MIB, 300 * MIB))

    arguments = [COMMAND, "run", "--json", "--device", "host", "--config", path]
    return subprocess.run(arguments, capture_output=True, text=True, preexec_fn=cap_memory)


WRONG_CONFIGS = {
    "too many bytes": (lambda: "background_values = [" + "1," * 15_000_000 + "]", str(4 * MIB)),
    "too many values": (lambda: "background_values = [" + "1," * 2_000_000 + "]", "131072 values"),
    "too many tables": (lambda: "".join(f"[t{number}.a]\n" for number in range(300_000)), "131072 values"),
    "dotted keys": (lambda: "".join(f"t{number}{'.a' * 60}=1\n" for number in range(30_000)), "131072 values"),
}


@pytest.mark.parametrize("case", WRONG_CONFIGS)
def test_a_huge_config_file_is_refused_with_the_cure(case, tmp_path):
    make_text, cause = WRONG_CONFIGS[case]
    path = tmp_path / "huge.toml"
    path.write_text(make_text())
    done = run_config(path)
    assert done.returncode == 1, done.stderr[:1000]
    assert "huge.toml" in done.stderr and cause in done.stderr and "background_file" in done.stderr


def test_a_config_file_holds_every_array_of_the_longest_fft_and_the_help_has_its_limits(tmp_path):
    lines = [
        'process = "spectrum"',
        "record_len = 16384",
        "stream_channels = 2",
        "nof_rec_line = 1",
        "host_threads = 1",
    ]
    lines += ["buffers = 1", "rate = 0"]
    for name, count in [("background", 32768), ("resample", 16384), ("window", 16384), ("dispersion", 16384)]:
        numbers = "".join(f"    {number:.18e},\n" for number in np.linspace(-1, 1, count))
        lines.append(f"{name}_values = [\n{numbers}]")
    path = tmp_path / "full.toml"
    path.write_text("\n".join(lines))
    done = command("run", "--json", "--device", "host", "--config", path)
    assert len(json.loads(done.stdout)["background_values"]) == 32768 and done.returncode == 0
    assert "4 MiB and 131072 values" in " ".join(command("run", "--help").stdout.split())
