"""Gives NumPy arrays to a stream whose source is `external`."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import declarations as c
from .calls import call, short_waits
from .errors import ArgumentError, Cancelled, EndOfStream
from .reader import Reader

#: The type of the samples, for each value of the key `external_format`.
SAMPLE_TYPES = {"i16": np.dtype(np.int16), "u16": np.dtype(np.uint16)}


def push_interleaved(stream: Reader, samples: ArrayLike, timeout: float | None) -> int:
    """Pushes one array, and returns how many samples were taken."""
    return _push(stream, "external_push", [_as_samples(stream, samples)], timeout)


def push_planar(stream: Reader, a: ArrayLike, b: ArrayLike, timeout: float | None) -> int:
    """Pushes one array for each of two channels, and returns how many samples of each were taken."""
    channels = [_as_samples(stream, a), _as_samples(stream, b)]
    if channels[0].size != channels[1].size:
        raise ArgumentError(
            f"the channels have {channels[0].size} and {channels[1].size} samples; give as many of each"
        )
    return _push(stream, "external_push_planar", channels, timeout)


def _as_samples(stream: Reader, samples: ArrayLike) -> NDArray[Any]:
    """The samples as one contiguous row. No other type is converted, since that could silently change the values."""
    given = np.asarray(samples)
    wanted = SAMPLE_TYPES[stream["external_format"]]
    if not np.can_cast(given.dtype, wanted, "equiv"):
        raise ArgumentError(
            f"the samples are {given.dtype}, and the stream takes {wanted}; convert them with astype, or set "
            "external_format"
        )
    return np.ascontiguousarray(given, wanted).reshape(-1)


def _push(stream: Reader, function: str, arrays: list[NDArray[Any]], timeout: float | None) -> int:
    total = arrays[0].size
    pushed = 0
    taken = ctypes.c_uint64()
    for wait_ms in short_waits(timeout):
        addresses = [array[pushed:].ctypes.data for array in arrays]
        status = call(function, stream.handle, *addresses, total - pushed, wait_ms, ctypes.byref(taken))
        pushed += taken.value
        if status == c.OK:
            break
        if status == c.END:
            raise EndOfStream(f"the run has ended, after {pushed} of these {total} samples; start the stream first")
        if status == c.CANCELLED:
            raise Cancelled(f"the stream was cancelled or closed, after {pushed} of these {total} samples")
    return pushed
