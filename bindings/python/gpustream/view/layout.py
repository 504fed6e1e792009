"""Decides which part of an array a panel shows, and so which part is fetched from the device."""

from dataclasses import dataclass
from typing import Literal

from ..shapes import Axis, Shape

Mode = Literal["image", "trace", "histogram", "numbers"]

#: One index of these axes is always chosen, since their elements are different quantities.
ALWAYS_CHOSEN = ("channel", "field", "tone")


@dataclass(frozen=True)
class Layout:
    """How one array is shown."""

    name: str
    #: The kind of the stage, or `samples` or `headers`.
    kind: str
    shape: Shape
    mode: Mode

    @property
    def shown_axes(self) -> list[Axis]:
        """The axes that are shown whole, the slowest first. Of every other axis, one index is chosen."""
        if self.mode == "numbers":
            return list(self.shape.axes)
        return _long_axes(self.shape)[-1 if self.mode == "trace" or self.kind == "histogram" else -2 :]

    @property
    def chosen_axes(self) -> list[Axis]:
        """The axes of which the user chooses one index."""
        return [axis for axis in self.shape.axes if axis.length > 1 and axis not in self.shown_axes]

    def index(self, choices: dict[str, int]) -> tuple[int | slice, ...]:
        """The index of the shown part. `choices` has the user's index for some axes, by their names."""
        shown = self.shown_axes
        return tuple(
            slice(None) if axis in shown else min(choices.get(axis.name, 0), axis.length - 1)
            for axis in self.shape.axes
        )


def _long_axes(shape: Shape) -> list[Axis]:
    return [axis for axis in shape.axes if axis.length > 1 and axis.name not in ALWAYS_CHOSEN]


def modes_for(kind: str, shape: Shape) -> list[Mode]:
    """The ways in which an array can be shown. The first is the default."""
    long_axes = len(_long_axes(shape))
    if kind == "levels" or long_axes == 0:
        return ["numbers"]
    if kind == "histogram":
        return ["histogram"]
    if long_axes == 1:
        return ["trace", "histogram"]
    # A few long records make a poor image.
    is_narrow = _long_axes(shape)[-2].length < 16
    if kind in ("samples", "headers") or is_narrow:
        return ["trace", "image", "histogram"]
    return ["image", "trace", "histogram"]
