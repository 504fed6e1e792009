"""`RecordedArray`: the samples or one result of a recording, over all of its parts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..errors import ArgumentError
from ..shapes import Axis, Shape


class RecordedArray:
    """An array on the disk, with one row for each buffer or block. It is indexed as in NumPy.

    Only the rows that you use are read. `numpy.asarray` gives the memory map itself, unless the recording has parts.
    """

    def __init__(self, parts: list[NDArray[Any]], shapes: dict[int, Shape], blocks: list[dict[str, Any]]) -> None:
        row = next(iter(shapes.values()))
        #: The axes and the unit of a row under each calibration, by its number. `axes` and `unit` are the first's.
        self.shape_by_calibration = shapes
        #: The memory map of each part.
        self.parts = parts
        #: The type of the elements.
        self.dtype = row.dtype
        #: The unit of the elements. It may be empty.
        self.unit = row.unit
        #: The number of buffers that a row spans.
        self.block = row.block
        #: For a result that spans blocks, the index's line for each row. It says which buffers went into the row.
        self.blocks = blocks
        #: The axes. The first counts the rows, and is named `buffer` or `block`.
        self.axes = (Axis("buffer" if row.block == 1 else "block", sum(map(len, parts))), *row.axes)
        #: The length of each axis.
        self.shape = tuple(axis.length for axis in self.axes)

    def __repr__(self) -> str:
        axes = ", ".join(f"{axis.name}={axis.length}" for axis in self.axes)
        return f"<gpustream.RecordedArray: {self.dtype} ({axes})>"

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        for part in self.parts:
            yield from part

    def __getitem__(self, index: Any) -> Any:
        if len(self.parts) == 1:
            return self.parts[0][index]
        rows, *within_row = index if isinstance(index, tuple) else (index,)
        if isinstance(rows, int | np.integer):
            return self._row(range(len(self))[rows])[(0, *within_row)]
        if not isinstance(rows, slice):
            raise ArgumentError("index a recording in parts with a number or a slice first, or use numpy.asarray")
        chosen = [self._row(row) for row in range(len(self))[rows]] or [self.parts[0][:0]]
        in_each = (slice(None), *within_row)
        if any(isinstance(one, list | np.ndarray) for one in within_row):
            # NumPy may put the axis of such an index first, so the rows are joined before it is applied.
            return np.concatenate(chosen)[in_each]
        return np.concatenate([row[in_each] for row in chosen])

    def _row(self, row: int) -> NDArray[Any]:
        """One row, with an axis of rows whose length is 1."""
        for part in self.parts:
            if row < len(part):
                return part[row : row + 1]
            row -= len(part)
        raise IndexError(row)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if len(self.parts) > 1 and copy is False:
            raise ArgumentError("the parts of a recording cannot be joined without a copy; use .parts")
        if len(self.parts) > 1 or copy:
            return np.concatenate(self.parts, dtype=dtype)
        return np.asarray(self.parts[0], dtype)
