"""The benchmarks that need no GPU, each against a baseline in the same run.

GPUSTREAM_PREFIX=build/install python3 tests/bench/host.py FOLDER [DEVICE [spectrum | idle | disk]...]

It writes up to 10 GB in FOLDER, and removes them.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import scipy.fft
from goals import missed, report

COMMAND = os.environ["GPUSTREAM_PREFIX"] + "/bin/gpustream"
DEVICE = sys.argv[2] if len(sys.argv) > 2 else "host"
BUFFER_BYTES = 16 << 20


def run_command(*arguments):
    """The command's figures, and its peak memory in MiB."""
    process = subprocess.Popen([COMMAND, *map(str, arguments), "--json"], stdout=subprocess.PIPE)
    peak_kib = 0
    while process.poll() is None:
        status = Path(f"/proc/{process.pid}/status").read_text()
        if found := re.search(r"VmHWM:\s+(\d+)", status):
            peak_kib = int(found[1])
        time.sleep(0.02)
    assert process.returncode == 0
    return json.load(process.stdout), peak_kib >> 10


def numpy_spectra_per_second(threads):
    """The baseline works on blocks that stay in the cache, which is faster than SciPy's own workers on whole arrays."""
    samples = np.random.default_rng(0).integers(-32768, 32768, (4096, 2048), np.int16)
    x = np.linspace(0, 1, 2048)
    curve = 2046 * (0.9 * x + 0.1 * x**2)
    whole = curve.astype(int)
    fraction = (curve % 1).astype(np.float32)
    weights = (np.hanning(2048) * np.exp(-30j * x**2)).astype(np.complex64)

    def spectra_of(block):
        block = block.astype(np.float32)
        block -= block.mean(1, keepdims=True)
        low = block.take(whole, 1)
        # This is one expression, so that NumPy can reuse its temporary arrays.
        bins = scipy.fft.fft((low + fraction * (block.take(whole + 1, 1) - low)) * weights, overwrite_x=True)
        return np.maximum(20 * np.log10(np.abs(bins[:, :1024])), -200)

    best = 0
    with ThreadPoolExecutor(threads) as pool:
        for blocks in (threads, 32, 128) * 3:
            began = time.perf_counter()
            list(pool.map(spectra_of, np.array_split(samples, blocks)))
            best = max(best, len(samples) / (time.perf_counter() - began))
    return best


def measure_spectrum():
    flags = "--background mean --resample-poly 0,1841.4,204.6 --dispersion-poly 0,0,30 --nof-lines-buf 8".split()
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        baseline = numpy_spectra_per_second(threads)
        figures, _ = run_command("bench", "--kernels", "--device", "host", "--host-threads", threads, *flags)
        rate = figures["records_per_second"]
        text = f"{rate / 1e6:.3f} M records/s, {rate / baseline:.2f} times NumPy and SciPy"
        report(rate >= 3 * baseline, f"host spectrum, {threads} threads: {text}")


def record(path, buffers):
    flags = "--rate 0 --nof-lines-buf 8 --ring-buffers 4 --recording-overwrite".split()
    return run_command("run", "--device", DEVICE, "--buffers", buffers, "--record", path, *flags)


def replay(path):
    return run_command("run", "--device", DEVICE, "--file", path)


def drop_from_page_cache(path):
    with open(path) as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def bare_write(path, buffers):
    """Writes and syncs a file, removes it, and returns the bytes per second."""
    block = np.random.default_rng(0).bytes(BUFFER_BYTES)
    began = time.perf_counter()
    with open(path, "wb", 0) as file:
        for _ in range(buffers):
            file.write(block)
        os.fdatasync(file.fileno())
    rate = buffers * BUFFER_BYTES / (time.perf_counter() - began)
    path.unlink()
    return rate


def bare_read(path):
    """Reads a file, which leaves it in the page cache, and returns the bytes per second."""
    block = bytearray(b"x" * (4 << 20))
    began = time.perf_counter()
    with open(path, "rb", 0) as file:
        while file.readinto(block):
            pass
    return path.stat().st_size / (time.perf_counter() - began)


def measure_recording(path):
    # The first write only warms the disk up.
    bare_write(path, 64)
    bare = bare_write(path, 128)
    figures, _ = record(path, 128)
    rate = figures["bytes_per_second"]
    report(rate >= 0.9 * bare, f"recording: {rate / 1e9:.2f} GB/s, {rate / bare:.2f} of a bare write and sync")


def measure_replay(path):
    for where, prepare in (("the disk", drop_from_page_cache), ("the page cache", bare_read)):
        prepare(path)
        figures, _ = replay(path)
        rate = figures["bytes_per_second"]
        prepare(path)
        bare = bare_read(path)
        report(rate >= 0.9 * bare, f"replay from {where}: {rate / 1e9:.2f} GB/s, {rate / bare:.2f} of a bare read")


def peaks_to_record_and_replay(path, buffers):
    _, recording_peak = record(path, buffers)
    _, replay_peak = replay(path)
    return [recording_peak, replay_peak]


def measure_memory(path):
    short = peaks_to_record_and_replay(path, 60)
    long = peaks_to_record_and_replay(path, 600)
    growth = max(np.subtract(long, short))
    report(growth < 4, f"peak MiB to record and to replay: {short} for 1 GB, {long} for 10 GB")


def measure_disk():
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        path = Path(folder, "x.npy")
        measure_recording(path)
        measure_replay(path)
        measure_memory(path)


def processor_seconds(process):
    """The time for which all threads of a process have run so far."""
    files = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def measure_idle():
    """Measures a process whose stream gets no triggers, while its reader waits."""
    arguments = [COMMAND, "run", "--device", DEVICE, "--rate", "1", "--engine-wait", "spin"]
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL)
    # The stream opens in these first seconds.
    time.sleep(2)
    before = processor_seconds(process)
    seconds = 4
    time.sleep(seconds)
    share = (processor_seconds(process) - before) / seconds
    process.terminate()
    process.wait()
    report(share < 0.02, f"idle: {share:.2%} of a core")


BENCHMARKS = {"spectrum": measure_spectrum, "idle": measure_idle, "disk": measure_disk}
for name in sys.argv[3:] or BENCHMARKS:
    BENCHMARKS[name]()
sys.exit(bool(missed))
