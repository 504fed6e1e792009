"""Known samples, and a small geometry to stream them in."""

import os
from pathlib import Path

import numpy as np
import pytest

SMALL = {"record_len": 32, "nof_rec_line": 4, "nof_lines_buf": 3}


def real_data(name):
    """The path of a real recording. Skips the test if there are none."""
    if "GPUSTREAM_REAL_DATA" not in os.environ:
        pytest.skip("GPUSTREAM_REAL_DATA is not set")
    return Path(os.environ["GPUSTREAM_REAL_DATA"]) / name


def ramp(number, count):
    """A buffer of the simulator's, or of the card's double."""
    return ((np.arange(count) + 32 * number) % 65521 - 32760).astype(np.int16)


def noise(*shape):
    """Random samples over the whole range. They are the same on every call."""
    return np.random.default_rng(1).integers(-32768, 32768, shape, np.int16)


def padded(samples, buffer_samples):
    """`samples`, flattened and filled up with zeros to a whole number of buffers."""
    return np.pad(samples.ravel(), (0, -samples.size % buffer_samples))


def joined(buffers):
    """The samples of buffers that were read with `keep`, end to end."""
    return np.concatenate([buffer.data for buffer in buffers])
