"""Opens one part of a recording: its index, and each of its files as a memory map."""

import math
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import FileError
from ..shapes import Axis, Shape
from .index import Index, read_index
from .paths import array_paths, index_path

#: The axes of the samples, and of each value of the key `process`, for an index that does not describe its arrays.
AXES_IN_VERSION_1 = {
    "samples": ("line", "record", "sample", "channel"),
    "levels": ("channel", "level"),
    "average": ("line", "sample", "channel"),
    "spectrum": ("line", "record", "channel", "bin"),
}


@dataclass
class Part:
    """A part of a recording. Its arrays have only those rows that both the index and all files have."""

    index: Index
    arrays: dict[str, NDArray[Any]]
    #: The shapes at the start of the part.
    shapes: dict[str, Shape]
    #: The shapes under each calibration that the part's buffers have, by its number.
    shapes_by_calibration: dict[int, dict[str, Shape]]
    #: The number of buffers.
    count: int
    #: Whether the index has its last line, and the files have all that it lists.
    is_complete: bool


def open_part(main: Path) -> Part:
    """Opens the recording or the part that has the name `main`."""
    try:
        index = read_index(index_path(main))
        arrays = {name: _map_rows(path) for name, path in array_paths(main, index.start).items()}
        shapes = _shapes_of(arrays, index.start)
        by_calibration = {
            number: _shapes_of(arrays, index.start | {"arrays": described}) if described else shapes
            for number, described in index.arrays_by_calibration.items()
        }
    except OSError as cause:
        raise FileError(
            f'cannot read "{cause.filename}" ({cause.strerror}); keep a recording\'s files together'
        ) from None
    except (ValueError, LookupError, TypeError) as cause:
        raise FileError(f'the recording "{main}" is damaged ({cause}); `gpustream info` says more') from None

    rows_of_buffers = [len(rows) for name, rows in arrays.items() if shapes[name].block == 1]
    count = min([len(index.numbers), *rows_of_buffers])
    is_complete = index.end is not None and index.end["end"] == count
    for name, rows in arrays.items():
        listed = count if shapes[name].block == 1 else len(index.rows.get(name, []))
        is_complete = is_complete and len(rows) >= listed
        arrays[name] = rows[:listed]
    return Part(index, arrays, shapes, by_calibration, count, is_complete)


def find_damaged_row(part: Part) -> tuple[str, int] | None:
    """The name of an array and the number of a row in it whose checksum is wrong, if there is one."""
    with_row_for_each_buffer = [name for name in part.arrays if part.shapes[name].block == 1]
    for name, rows in part.arrays.items():
        for number in range(len(rows)):
            if name in with_row_for_each_buffer:
                expected = part.index.checksums[number][with_row_for_each_buffer.index(name)]
            else:
                expected = part.index.rows[name][number]["crc32"]
            if zlib.crc32(rows[number : number + 1].data) != expected:
                return name, number
    return None


def _map_rows(path: Path) -> NDArray[Any]:
    """Maps the whole rows of a .npy file, which may have been cut short."""
    with open(path, "rb") as file:
        np.lib.format.read_magic(file)
        (claimed, *row_lengths), is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
        offset = file.tell()
    if is_fortran or dtype.kind not in "iufc" or 0 in row_lengths:
        raise ValueError(f"{path.name} is not as it was recorded")
    present = (path.stat().st_size - offset) // (math.prod(row_lengths) * dtype.itemsize)
    return np.memmap(path, dtype, "r", offset, (min(claimed, present), *row_lengths))


def _shapes_of(arrays: dict[str, NDArray[Any]], start: dict[str, Any]) -> dict[str, Shape]:
    return {name: _shape_of(name, rows, start) for name, rows in arrays.items()}


def _shape_of(name: str, rows: NDArray[Any], start: dict[str, Any]) -> Shape:
    """The shape of one row of an array, as the first line of the index describes it."""
    for described in start.get("arrays", []):
        if described["name"] == name:
            facts = ("name", "length", "start", "step", "unit")
            axes = tuple(Axis(*(axis[fact] for fact in facts)) for axis in described["axes"])
            shape = Shape(np.dtype(described["type"]), axes, described["unit"], described["buffers_per_row"])
            if (shape.dtype, shape.lengths) != (rows.dtype, rows.shape[1:]):
                raise ValueError(f"the file of {name} has another shape than its index says")
            return shape
    return _shape_in_version_1(name, rows, start)


def _shape_in_version_1(name: str, rows: NDArray[Any], start: dict[str, Any]) -> Shape:
    lengths = rows.shape[1:]
    names = AXES_IN_VERSION_1["samples" if name == "samples" else start["settings"]["process"]]
    axes = []
    # The average over a whole buffer has no axis of lines.
    for axis_name, length in zip(names[-len(lengths) :], lengths, strict=True):
        if axis_name == "sample" and start["sample_rate"]:
            axes.append(Axis(axis_name, length, start["trigger_delay"] or 0.0, 1 / start["sample_rate"], "s"))
        elif axis_name == "bin":
            axes.append(Axis(axis_name, length, start["settings"]["first_bin"]))
        else:
            axes.append(Axis(axis_name, length))
    return Shape(rows.dtype, tuple(axes), "codes" if name == "samples" else "", 1)
