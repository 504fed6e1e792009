"""Runs the examples that were built in a folder, on the host and on each device that is named."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

folder, devices = Path(sys.argv[1]), ["host", *sys.argv[2:]]


def run(name, *arguments):
    done = subprocess.run([folder / name, *arguments], capture_output=True, timeout=200)
    assert done.returncode == 0, (name, arguments, done.stderr.decode())
    return done


assert b"begins with" in run("minimal").stdout
for device in devices:
    assert b"marker" in run("direct_two_channels", f"device={device}", "rate=0").stdout
    assert run("external", f"device={device}").stdout.count(b"on the device") == 20
    assert run("stages", f"device={device}", "rate=0").stdout.count(b"enface begins") == 5
for name, device, words in [
    ("live_view_opencl", "opencl", b"sums to"),
    ("live_view_cuda", "cuda", b"sums to"),
    ("own_kernel", "cuda", b"peaked"),
]:
    if device in devices:
        assert words in run(name).stdout
    else:
        print(f"skipped: {name}, as there is no {device} device that runs kernels")

if "GPUSTREAM_REAL_DATA" in os.environ:
    path = Path(os.environ["GPUSTREAM_REAL_DATA"]) / "radar.npy"
    expected = np.pad(np.load(path), [(0, 9), (0, 0)]).tobytes()
    for device, ring in ((device, ring) for device in devices for ring in (8, 0)):
        done = run(
            "replay", f"file={path}", f"device={device}", f"ring_buffers={ring}", "nof_rec_line=2", "nof_lines_buf=5"
        )
        assert done.stdout == expected and done.stderr.endswith(b"54 buffers, 0 lost, 0 torn, 5 invalid lines\n"), (
            done.stderr
        )
        print(f"radar.npy came out bit for bit on {device} with ring_buffers={ring}")
else:
    print("skipped: radar.npy, as GPUSTREAM_REAL_DATA is not set")
