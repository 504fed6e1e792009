"""Reading recordings, for the tests that make them."""

import json
import shutil
from pathlib import Path

import numpy as np

from gpustream import Stream
from support.command import command
from support.samples import SMALL, ramp

FLAGS = ["--device", "host", "--record-len", "32", "--nof-rec-line", "4", "--nof-lines-buf", "3"]
VERSION_1 = Path(__file__).parent.parent / "data/version1.npy"
VERSION_2 = VERSION_1.with_name("version2.npy")


def index_of(path):
    """The complete lines of a recording's index, parsed."""
    return [json.loads(line) for line in path.with_suffix(".index.jsonl").read_text().split("\n")[:-1]]


def info(path, *flags):
    """What `gpustream info --json` says of a recording."""
    return json.loads(command("info", "--json", path, *flags).stdout)


def described(buffer):
    """All that a replay must reproduce of a buffer that was read with `keep`."""
    names = "sequence lost_before marker epoch flags invalid_lines first_line".split()
    return [getattr(buffer, name) for name in names], buffer.valid.tolist(), buffer.data.tobytes()


def right_buffers(path):
    """How many buffers NumPy finds in a recording of the simulator. Each must hold the right samples."""
    samples = np.load(path)
    assert samples.shape == np.load(path, mmap_mode="r").shape
    assert all(np.array_equal(buffer.ravel(), ramp(n, buffer.size)) for n, buffer in enumerate(samples))
    return len(samples)


def copy_of_version_1(folder):
    """Copies the checked-in recording into `folder`. Returns the paths of its samples and its index."""
    return [Path(shutil.copy(VERSION_1.with_suffix(ending), folder)) for ending in (".npy", ".index.jsonl")]


def record_eventful_run(path, **keys):
    """Records samples and two results, with overflows and invalid lines. Returns the buffers, with their `arrays`."""
    stages = {
        "bscan": {"kind": "spectrum"},
        "mean": {"kind": "reduce", "op": "mean", "over": "line,record", "buffers": 4},
    }
    faults = {"sim_overflow_every": 4, "sim_drop_trigger_every": 17}
    keys = SMALL | faults | {"stream_channels": 2, "sample_rate": 1e9, "recording_text": 'µ "x"'} | keys
    buffers = []
    with Stream(device="host", rate=0, buffers=8, record=path, recording_what="both", stages=stages, **keys) as stream:
        for buffer in stream:
            buffer.arrays = {name: buffer[name].numpy() for name in ("samples", "bscan")}
            buffers.append(buffer)
    return buffers
