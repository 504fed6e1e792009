"""The type, the axes and the unit of an array."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Axis:
    """One axis of an array. Element i lies at `start + i * step`, in `unit`, which may be empty."""

    name: str
    length: int
    start: float = 0.0
    step: float = 1.0
    unit: str = ""

    @property
    def values(self) -> NDArray[np.float64]:
        """Where each element lies."""
        return self.start + self.step * np.arange(self.length, dtype=np.float64)


@dataclass(frozen=True)
class Shape:
    """What is known of the samples or of a result before any buffer has come."""

    dtype: np.dtype[Any]
    #: The axes, the slowest first.
    axes: tuple[Axis, ...]
    #: The unit of the elements, such as `codes`, `V` or `dB`. It may be empty.
    unit: str
    #: The number of buffers that the result spans.
    block: int

    @property
    def lengths(self) -> tuple[int, ...]:
        """The length of each axis."""
        return tuple(axis.length for axis in self.axes)
