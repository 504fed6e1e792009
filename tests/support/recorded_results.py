"""Stages to record, and helpers that make and read recordings of their results."""

import shutil
import zlib

import numpy as np

from gpustream import Stream
from support.recorded import VERSION_2, index_of
from support.samples import SMALL, ramp
from support.streams import keep, results_of, take


def stage(name, **keys):
    return {f"stage.{name}.{key}": value for key, value in keys.items()}


# The mean record of each block of four buffers.
MEAN = stage("mean", kind="reduce", op="mean", over="line,record", buffers=4)
STAGES = (
    MEAN
    | stage("middle", kind="select", record="1:3", keep=1)
    | stage("bscan", kind="spectrum", input="middle", spectrum_output="complex", first_bin=2, bins=5)
    | stage("highest", kind="reduce", op="max", over="line,record,sample,channel")
)


def file_of(path, name):
    return path if name == "samples" else path.with_suffix(f".{name}.npy")


def rows_of(path, name):
    return [line for line in index_of(path) if line.get("array") == name]


def coverage_of(path, name):
    fields = ["first_sequence", "last_sequence", "buffers", "records"]
    return [tuple(row[field] for field in fields) for row in rows_of(path, name)]


def keep_with_results(buffer):
    """Reads a buffer's samples, flags and `results`, and releases it."""
    buffer.results = results_of(buffer)
    return keep(buffer)


def run(**keys):
    """The buffers of a whole run, with their results."""
    with Stream(**{"device": "host", "rate": 0} | keys).start() as stream:
        return [keep_with_results(buffer) for buffer in stream]


def record(path, buffers, **keys):
    return run(record=path, buffers=buffers, **SMALL | keys)


def valid_records(buffers):
    records = np.concatenate([buffer.data.reshape(3, 4, 32, 1)[buffer.valid == 1] for buffer in buffers])
    return records.reshape(-1, 32, 1)


def assert_rows_are_means_of(path, blocks):
    """Each of `blocks` lists the buffers that must have gone into one row of the result `mean`."""
    means = np.load(file_of(path, "mean"))
    assert coverage_of(path, "mean") == [
        (block[0].sequence, block[-1].sequence, len(block), len(valid_records(block))) for block in blocks
    ]
    np.testing.assert_allclose(means, [valid_records(block).mean(axis=0) for block in blocks], rtol=1e-5, atol=1e-2)
    assert [(row["row"], row["crc32"]) for row in rows_of(path, "mean")] == list(enumerate(map(zlib.crc32, means)))


def in_blocks(buffers):
    numbers = sorted({buffer.sequence // 4 for buffer in buffers})
    return [[buffer for buffer in buffers if buffer.sequence // 4 == number] for number in numbers]


def push_one(stream):
    stream.push(ramp(stream["buffers_completed"], 384))
    return keep_with_results(take(stream))


def copy_of_version_2(folder):
    for file in VERSION_2.parent.glob("version2.*"):
        shutil.copy(file, folder)
    return folder / VERSION_2.name
