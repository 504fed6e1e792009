"""`ShapeHistory`: the shapes of a stream's arrays. A calibration can change their axes and units."""

from collections.abc import Callable

from .shapes import Shape


class ShapeHistory:
    """The library tells only the latest shapes, while buffers of earlier calibrations may still be waiting."""

    def __init__(self, shapes: dict[str, Shape]) -> None:
        # Each entry has the number of the first calibration with those shapes.
        self._changes = [(0, shapes)]
        self._latest_number = 0

    def add(self, number: int, shapes: dict[str, Shape]) -> None:
        """Notes the shapes under a new calibration."""
        if shapes != self._changes[-1][1]:
            self._changes.append((number, shapes))
        self._latest_number = number

    def find(self, name: str, calibration: int, read_latest: Callable[[str], Shape]) -> Shape:
        """The shape of an array under a calibration. `read_latest` asks the library."""
        # Another thread may be in the middle of a calibration.
        if calibration > self._latest_number:
            return read_latest(name)
        shapes = next(shapes for first, shapes in reversed(self._changes) if first <= calibration)
        return shapes.get(name) or read_latest(name)
