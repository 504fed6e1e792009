"""Streams a digitizer's records into GPU memory, and tells the truth about every buffer.

    with gpustream.Stream(file="scan.npy", stages={"bscan": {"kind": "spectrum"}}) as stream:
        for buffer in stream:
            image = buffer["bscan"].numpy()

The manual's page python.md describes this package, and keys.md lists the settings and counters.
"""

from .array import Array
from .buffer import Buffer
from .config import Config
from .errors import (
    ArgumentError,
    Cancelled,
    CapacityError,
    CardError,
    CardOverflowError,
    DeviceError,
    EndOfStream,
    Error,
    ExportError,
    FileError,
    HandleError,
    HungError,
    InternalError,
    LibraryError,
    LimitError,
    NoDeviceError,
    OutOfMemoryError,
    SettingError,
    StateError,
    StreamWarning,
    TornError,
    UnknownKeyError,
)
from .process import devices, read_log, set_log_level, version
from .reader import Reader
from .recording import Gap, RecordedArray, Recording, open_recording
from .shapes import Axis, Shape
from .stream import Stream

__all__ = [
    "ArgumentError",
    "Array",
    "Axis",
    "Buffer",
    "Cancelled",
    "CapacityError",
    "CardError",
    "CardOverflowError",
    "Config",
    "DeviceError",
    "EndOfStream",
    "Error",
    "ExportError",
    "FileError",
    "Gap",
    "HandleError",
    "HungError",
    "InternalError",
    "LibraryError",
    "LimitError",
    "NoDeviceError",
    "OutOfMemoryError",
    "Reader",
    "RecordedArray",
    "Recording",
    "SettingError",
    "Shape",
    "StateError",
    "Stream",
    "StreamWarning",
    "TornError",
    "UnknownKeyError",
    "devices",
    "open_recording",
    "read_log",
    "set_log_level",
    "version",
]
