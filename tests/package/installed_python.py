"""Checks a Python package that pip has installed into FOLDER, and that it loads the BUILD that suits the machine.

python3 installed_python.py FOLDER BUILD
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import gpustream
from gpustream.library import loaded_file

folder, build = Path(sys.argv[1]).resolve(), sys.argv[2]
assert loaded_file().parent == folder / "gpustream/native" / build, loaded_file()
assert (folder / "gpustream/py.typed").exists() and ("cuda" in gpustream.version()) == (build == "cuda")

if data := os.environ.get("GPUSTREAM_REAL_DATA"):
    path = Path(data, "radar.npy")
else:
    print("skipped: radar.npy, as GPUSTREAM_REAL_DATA is not set; the checked-in recording stands in for it")
    path = Path(__file__).parents[1] / "data/version1.npy"
with gpustream.Stream(file=path, nof_rec_line=1, nof_lines_buf=3, file_index=False) as stream:
    played = np.concatenate([np.from_dlpack(buffer.samples, device="cpu")[buffer.valid] for buffer in stream])
assert np.array_equal(played.ravel(), np.load(path).ravel())

for command, flag, expected in [
    ("gpustream", "--version", gpustream.version()),
    ("gpustream-convert", "--help", "--name VARIABLE"),
    ("gpustream-view", "--help", "--config FILE"),
]:
    assert expected in subprocess.check_output([folder / "bin" / command, flag], text=True)
print(f"{path.name} came out bit for bit from the installed package, with its {build} build")
