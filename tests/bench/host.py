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

COMMAND = os.environ["GPUSTREAM_PREFIX"] + "/bin/gpustream"
DEVICE = sys.argv[2] if len(sys.argv) > 2 else "host"
BYTES = 16 << 20
missed = []


def report(met, text):
    print("met   " if met else "MISSED", text, flush=True)
    missed.extend([] if met else [text])


def ours(*arguments):
    """The command's figures, and its peak memory in MiB."""
    process, peak = subprocess.Popen([COMMAND, *map(str, arguments), "--json"], stdout=subprocess.PIPE), [0]
    while process.poll() is None:
        peak += map(int, re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()))
        time.sleep(0.02)
    assert process.returncode == 0
    return json.load(process.stdout), peak[-1] >> 10


def spectrum():
    samples, x = np.random.default_rng(0).integers(-32768, 32768, (4096, 2048), np.int16), np.linspace(0, 1, 2048)
    curve = 2046 * (0.9 * x + 0.1 * x**2)
    at, beyond, weights = (
        curve.astype(int),
        (curve % 1).astype(np.float32),
        (np.hanning(2048) * np.exp(-30j * x**2)).astype(np.complex64),
    )

    def chain(block):
        block = block.astype(np.float32)
        block -= block.mean(1, keepdims=True)
        low = block.take(at, 1)
        bins = scipy.fft.fft((low + beyond * (block.take(at + 1, 1) - low)) * weights, overwrite_x=True)[:, :1024]
        return np.maximum(20 * np.log10(np.abs(bins)), -200)

    # Blocks that stay in the cache, on as many threads: faster than whole arrays with scipy's own workers.
    for workers in sorted({1, len(os.sched_getaffinity(0))}):
        best = 0
        with ThreadPoolExecutor(workers) as pool:
            for blocks in (workers, 32, 128) * 3:
                began = time.perf_counter()
                list(pool.map(chain, np.array_split(samples, blocks)))
                best = max(best, len(samples) / (time.perf_counter() - began))
        flags = [
            "--background",
            "mean",
            "--resample-poly",
            "0,1841.4,204.6",
            "--dispersion-poly",
            "0,0,30",
            "--nof-lines-buf",
            8,
        ]
        rate = ours("bench", "--kernels", "--device", "host", "--host-threads", workers, *flags)[0][
            "records_per_second"
        ]
        report(
            rate >= 3 * best,
            f"host spectrum, {workers} threads: {rate / 1e6:.3f} M records/s, {rate / best:.2f} times NumPy and SciPy",
        )


def record(path, buffers):
    return ours(
        "run",
        "--device",
        DEVICE,
        "--rate",
        0,
        "--nof-lines-buf",
        8,
        "--ring-buffers",
        4,
        "--buffers",
        buffers,
        "--record",
        path,
        "--recording-overwrite",
    )


def forget(path):
    with open(path) as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def bare_write(path, buffers):
    block, began = np.random.default_rng(0).bytes(BYTES), time.perf_counter()
    with open(path, "wb", 0) as file:
        for _ in range(buffers):
            file.write(block)
        os.fdatasync(file.fileno())
    rate = buffers * BYTES / (time.perf_counter() - began)
    path.unlink()
    return rate


def bare_read(path):
    block, began = bytearray(b"x" * (4 << 20)), time.perf_counter()
    with open(path, "rb", 0) as file:
        while file.readinto(block):
            pass
    return path.stat().st_size / (time.perf_counter() - began)


def disk(folder):
    path, replay = folder / "x.npy", ["run", "--device", DEVICE, "--file", folder / "x.npy"]
    bare_write(path, 64)
    bare, rate = bare_write(path, 128), record(path, 128)[0]["bytes_per_second"]
    report(rate >= 0.9 * bare, f"recording: {rate / 1e9:.2f} GB/s, {rate / bare:.2f} of a bare write and sync")
    for where, prepare in (("the disk", forget), ("the page cache", bare_read)):
        rate, bare = (prepare(path), ours(*replay)[0]["bytes_per_second"])[1], (prepare(path), bare_read(path))[1]
        report(rate >= 0.9 * bare, f"replay from {where}: {rate / 1e9:.2f} GB/s, {rate / bare:.2f} of a bare read")
    peaks = [[peak for _, peak in (record(path, buffers), ours(*replay))] for buffers in (60, 600)]
    report(
        max(np.subtract(*peaks[::-1])) < 4,
        f"peak MiB to record and to replay: {peaks[0]} for 1 GB, {peaks[1]} for 10 GB",
    )


def idle():
    """All threads of a process whose stream gets no triggers, while its reader waits."""
    process = subprocess.Popen(
        [COMMAND, "run", "--device", DEVICE, "--rate", "1", "--engine-wait", "spin"], stdout=subprocess.DEVNULL
    )
    used = []
    for seconds in (2, 4):
        time.sleep(seconds)
        used.append(
            sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat"))
            / 1e9
        )
    process.terminate(), process.wait()
    report(used[1] - used[0] < 0.08, f"idle: {(used[1] - used[0]) / 0.04:.2f}% of a core")


with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
    for name in sys.argv[3:] or ["spectrum", "idle", "disk"]:
        {"spectrum": spectrum, "idle": idle, "disk": lambda: disk(Path(folder))}[name]()
sys.exit(bool(missed))
