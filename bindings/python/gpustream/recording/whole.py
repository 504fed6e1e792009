"""`Recording`: all parts of a recording as one, with its valid lines and its gaps."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import FileError, StreamWarning, UnknownKeyError
from ..shapes import Shape
from .arrays import RecordedArray
from .index import BUFFER_NUMBERS
from .part import Part, find_damaged_row, open_part
from .paths import find_parts


@dataclass(frozen=True)
class Gap:
    """A place at which data is missing. After a restart, more is missing than the `lost` buffers."""

    #: The position in the recording of the buffer after the gap. For a gap at the end, it is the number of buffers.
    before: int
    lost: int
    restarts: int
    overflows: int


class Recording:
    """An open recording. `recording.samples` and `recording[name]` are its arrays, and `len` counts its buffers."""

    def __init__(self, parts: list[Part]) -> None:
        self._parts = parts
        first = parts[0]
        #: The first line of the index, with `sample_rate`, `volts_per_code`, `text` and the `settings`.
        self.info: dict[str, Any] = first.index.start
        #: The samples and the results, by their names.
        self.arrays = {name: _join_array(name, parts) for name in first.arrays}
        #: For each buffer, the numbers of its line in the index, as fields such as `sequence` and `timestamp_ns`.
        self.buffers = _join_numbers(parts)
        #: For each buffer, whether each of its lines is valid.
        self.valid = _join_valid(parts)
        #: The places at which data is missing.
        self.gaps = _find_gaps(self.buffers, parts[-1].index.end)
        #: Whether the recording was finished, and no part of it is missing at the end or cut short.
        self.is_complete = all(part.is_complete for part in parts)
        #: Why the recorded run failed, if it did.
        self.error: str | None = (parts[-1].index.end or {}).get("error")

    def __len__(self) -> int:
        return len(self.buffers)

    def __repr__(self) -> str:
        return f"<gpustream.Recording: {len(self)} buffers of {', '.join(self.arrays)}, {len(self.gaps)} gaps>"

    def verify(self) -> None:
        """Reads the whole recording, and raises `FileError` if a checksum is wrong."""
        for part in self._parts:
            if damaged := find_damaged_row(part):
                where = f" in part {part.index.start['part']}" if "part" in part.index.start else ""
                raise FileError(f"row {damaged[1]} of {damaged[0]}{where} has a wrong checksum; restore the recording")

    @property
    def samples(self) -> RecordedArray:
        """The samples, with the axes buffer, line, record, sample and channel."""
        return self["samples"]

    def __getitem__(self, name: str) -> RecordedArray:
        """The result of the stage with this name."""
        if name not in self.arrays:
            raise UnknownKeyError(f"the recording has no array {name!r}; it has {', '.join(self.arrays)}")
        return self.arrays[name]


def open_recording(path: str | os.PathLike[str]) -> Recording:
    """Opens a recording, with all of its parts. Only its method `verify` checks the checksums."""
    names = find_parts(Path(path))
    parts = [open_part(name) for name in names]
    if any(_identity(part) != _identity(parts[0]) for part in parts):
        raise FileError(f'the parts of "{path}" are of several recordings; open one part, or keep them apart')
    recording = Recording(parts)

    is_named_part = len(names) == 1 and Path(path).name.startswith(names[0].stem + ".")
    if not is_named_part and _lacks_parts(parts):
        recording.is_complete = False
        warnings.warn(f'a part of "{path}" is missing; keep its parts together', StreamWarning, stacklevel=2)
    elif not recording.is_complete:
        text = f'"{path}" was cut short after {len(recording)} buffers, or is damaged; `gpustream info` says which'
        warnings.warn(text, StreamWarning, stacklevel=2)
    if recording.error:
        warnings.warn(f'the run that "{path}" recorded failed: {recording.error}', StreamWarning, stacklevel=2)
    for name, array in recording.arrays.items():
        if len(set(array.shape_by_calibration.values())) > 1:
            text = f"a calibration has changed the axes or the unit of {name} midway; see its shape_by_calibration"
            warnings.warn(text, StreamWarning, stacklevel=2)
    return recording


def _identity(part: Part) -> list[Any]:
    """What all parts of one recording have in common."""
    arrays = [(name, shape.dtype, shape.lengths) for name, shape in part.shapes.items()]
    return [part.index.start["started_unix"], arrays]


def _lacks_parts(parts: list[Part]) -> bool:
    numbers = [part.index.start.get("part", 0) for part in parts]
    goes_on = bool((parts[-1].index.end or {}).get("continues"))
    return goes_on or numbers != list(range(len(parts)))


def _join_array(name: str, parts: list[Part]) -> RecordedArray:
    blocks = []
    shapes: dict[int, Shape] = {}
    for part in parts:
        shapes |= {number: of_all[name] for number, of_all in part.shapes_by_calibration.items()}
        blocks += part.index.rows.get(name, [])[: len(part.arrays[name])]
    return RecordedArray([part.arrays[name] for part in parts], shapes or {0: parts[0].shapes[name]}, blocks)


def _join_numbers(parts: list[Part]) -> NDArray[Any]:
    fields = [(name, np.int64) for name in BUFFER_NUMBERS]
    buffers = np.concatenate([np.array(part.index.numbers[: part.count], fields) for part in parts])
    # The buffers of a part that is missing are in no line's count.
    skipped = np.diff(buffers["sequence"]) - 1
    buffers["lost"][1:] = np.maximum(buffers["lost"][1:], skipped)
    return buffers


def _join_valid(parts: list[Part]) -> NDArray[np.bool_]:
    text = b"".join(flags for part in parts for flags in part.index.valid[: part.count])
    is_valid: NDArray[np.bool_] = np.frombuffer(text, np.uint8) == ord("1")
    return is_valid.reshape(-1, parts[0].index.start["settings"]["nof_lines_buf"])


def _find_gaps(buffers: NDArray[Any], end: dict[str, Any] | None) -> list[Gap]:
    counts = ["lost", "restarts", "overflows"]
    follows_gap = np.any([buffers[count] > 0 for count in counts], axis=0)
    gaps = [Gap(int(position), *buffers[counts][position].item()) for position in np.flatnonzero(follows_gap)]
    if end is not None and any(end[count] for count in counts):
        gaps.append(Gap(len(buffers), *(end[count] for count in counts)))
    return gaps
