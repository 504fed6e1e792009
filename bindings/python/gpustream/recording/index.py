"""Reads the index of one part of a recording. The manual's page recordings.md describes its lines."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import FileError

FORMAT = "gpustream recording"
NEWEST_VERSION = 2
#: The longest line that the format allows.
LONGEST_LINE_BYTES = 64 << 20
#: The numbers in the line of each buffer. The last two may be missing, which means 0.
BUFFER_NUMBERS = (
    "sequence",
    "epoch",
    "marker",
    "first_line",
    "flags",
    "timestamp_ns",
    "lost",
    "restarts",
    "overflows",
    "calibration",
    "result_records",
    "pulses_dropped",
    "bad_sweeps",
)


@dataclass
class Index:
    """The lines of an index, up to the first that is damaged or unfinished."""

    start: dict[str, Any]
    #: For each buffer, its `BUFFER_NUMBERS`.
    numbers: list[tuple[int, ...]] = field(default_factory=list)
    #: For each buffer, a character for each line.
    valid: list[bytes] = field(default_factory=list)
    #: For each buffer, the checksum of each array that has a row for each buffer.
    checksums: list[list[int]] = field(default_factory=list)
    #: For each calibration, the descriptions of the arrays if they differ from those in the first line.
    arrays_by_calibration: dict[int, list[dict[str, Any]] | None] = field(default_factory=dict)
    #: The lines of the rows that span blocks, by the name of their array.
    rows: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    #: The last line, unless the recording was cut short.
    end: dict[str, Any] | None = None


def parse_start(line: bytes, name: object) -> dict[str, Any]:
    """The first line of the index with this `name`."""
    try:
        start: dict[str, Any] = json.loads(line)
        is_recording = start["format"] == FORMAT and isinstance(start["version"], int)
    except (ValueError, LookupError, TypeError):
        is_recording = False
    if not is_recording:
        raise FileError(f'"{name}" does not begin as the index of a recording does; restore it')
    if start["version"] > NEWEST_VERSION:
        raise FileError(f'"{name}" has format version {start["version"]}; use a newer gpustream')
    return start


def read_index(path: Path) -> Index:
    """Reads the index at `path`."""
    with open(path, "rb") as file:
        index = Index(parse_start(file.readline(LONGEST_LINE_BYTES), path))
        lines_in_buffer = index.start["settings"]["nof_lines_buf"]
        while index.end is None and (line := file.readline(LONGEST_LINE_BYTES)):
            try:
                _add_line(index, json.loads(line), lines_in_buffer)
            except (ValueError, LookupError, TypeError, AttributeError):
                # A crash may leave half a line.
                break
    return index


def _add_line(index: Index, line: dict[str, Any], lines_in_buffer: int) -> None:
    if "end" in line:
        index.end = line | {name: _count(line[name]) for name in ("end", "lost", "restarts", "overflows")}
    elif "array" in line:
        index.rows.setdefault(line["array"], []).append(line)
    else:
        line = {"pulses_dropped": 0, "bad_sweeps": 0} | line
        numbers = tuple(_count(line[name]) for name in BUFFER_NUMBERS)
        valid = line["valid"].encode()
        if len(valid) != lines_in_buffer:
            raise ValueError("the line has another number of valid flags than a buffer")
        index.checksums.append(line["crc32"])
        index.arrays_by_calibration.setdefault(line["calibration"], line.get("arrays"))
        index.numbers.append(numbers)
        index.valid.append(valid)


def _count(number: Any) -> int:
    if not isinstance(number, int) or not 0 <= number < 2**63:
        raise ValueError(f"{number!r} is no count")
    return number
