"""The widgets that draw the shown part of an array: as a trace, an image, a histogram or numbers."""

import html
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QLabel, QWidget

from .. import declarations as c
from ..shapes import Axis, Shape
from .frame import Part
from .layout import Layout

CURVE_COLOUR = (90, 200, 255)
INVALID_COLOUR = (230, 40, 40)
#: The units that take prefixes such as k and µ.
SI_UNITS = ("s", "Hz", "V")
#: A histogram of the shown values has so many bins.
HISTOGRAM_BINS = 128
#: A trace with no more values than this has a dot for each.
MOST_DOTS = 64
#: The width of an upright axis with its numbers, in pixels.
AXIS_WIDTH = 72
#: The contrast is found from no more values than this.
CONTRAST_VALUES = 1 << 16


def _label_axis(plot: Any, side: str, name: str, unit: str) -> None:
    if side == "left":
        plot.getAxis(side).setWidth(AXIS_WIDTH)
    if unit in SI_UNITS:
        plot.setLabel(side, name, units=unit)
    else:
        plot.setLabel(side, html.escape(f"{name} ({unit})" if unit else name))
        plot.getAxis(side).enableAutoSIPrefix(False)


def _value_name(layout: Layout) -> str:
    return "magnitude" if layout.shape.dtype.kind == "c" else "value"


def _real_values(part: Part) -> NDArray[Any]:
    """The values as floats, or their magnitudes. Those of invalid lines among them are NaN."""
    values = np.abs(part.values) if np.iscomplexobj(part.values) else part.values
    values = values.astype(np.result_type(values.dtype, np.float32))
    if part.invalid_lines is not None:
        values[part.invalid_lines] = np.nan
    return values


def _edges(axis: Axis) -> tuple[float, float]:
    """Where the first element of an axis begins, and how far all reach. Each lies around its value."""
    return axis.start - axis.step / 2, axis.step * axis.length


class Plot:
    """The base of the plots. The mouse zooms and pans each."""

    widget: QWidget

    def draw(self, part: Part) -> None:
        raise NotImplementedError

    def fit(self) -> None:
        """Undoes the zoom, and fits the contrast to the values."""


class TracePlot(Plot):
    def __init__(self, layout: Layout) -> None:
        (axis,) = layout.shown_axes
        self._positions = axis.values
        self._plot = self.widget = pg.PlotWidget()
        # A single value between two NaNs, such as a record's only pulse, would give no line.
        self._curve = self._plot.plot(symbol="o" if axis.length <= MOST_DOTS else None, symbolSize=5)
        self._curve.setDownsampling(auto=True, method="peak")
        _label_axis(self._plot, "bottom", axis.name, axis.unit)
        _label_axis(self._plot, "left", _value_name(layout), layout.shape.unit)
        # A spectral density spans many powers of ten.
        self._plot.setLogMode(y=layout.shape.unit.endswith("/Hz"))
        self.fit()

    def draw(self, part: Part) -> None:
        colour = INVALID_COLOUR if part.is_invalid else CURVE_COLOUR
        self._curve.setData(self._positions, _real_values(part), pen=colour, connect="finite")

    def fit(self) -> None:
        # The curve is thinned out to suit the range, so the range cannot be found from the curve.
        self._plot.setXRange(self._positions.min(), self._positions.max(), padding=0.01)
        self._plot.enableAutoRange(axis="y")


class HistogramPlot(Plot):
    """Draws the result of a `histogram` stage, or counts the shown values of any other array."""

    def __init__(self, layout: Layout) -> None:
        self._plot = self.widget = pg.PlotWidget()
        self._steps = self._plot.plot(stepMode="center", fillLevel=0)
        self._bins = layout.shown_axes[0] if layout.kind == "histogram" else None
        if self._bins:
            _label_axis(self._plot, "bottom", "value", self._bins.unit)
        else:
            _label_axis(self._plot, "bottom", _value_name(layout), layout.shape.unit)
        _label_axis(self._plot, "left", "count", "")

    def draw(self, part: Part) -> None:
        values = _real_values(part)
        if self._bins:
            counts = values
            first_edge, width = _edges(self._bins)
            edges = np.linspace(first_edge, first_edge + width, self._bins.length + 1)
        else:
            counts, edges = np.histogram(values[np.isfinite(values)].astype(np.float64), HISTOGRAM_BINS)
        colour = INVALID_COLOUR if part.is_invalid else CURVE_COLOUR
        self._steps.setData(edges, counts, pen=colour, brush=colour)

    def fit(self) -> None:
        self._plot.enableAutoRange()


class ImagePlot(Plot):
    """The slower axis runs across and the faster one down, as the depth of a B-scan does."""

    def __init__(self, layout: Layout) -> None:
        across, down = layout.shown_axes
        (left, width), (top, height) = _edges(across), _edges(down)
        self._area = QRectF(left, top, width, height)
        self._plot = self.widget = pg.PlotWidget()
        self._plot.invertY()
        self._plot.getViewBox().setDefaultPadding(0)
        _label_axis(self._plot, "bottom", across.name, across.unit)
        _label_axis(self._plot, "left", down.name, down.unit)

        self._image = pg.ImageItem(axisOrder="col-major", autoDownsample=True)
        # This lies over the image, and colours its invalid lines.
        self._marks = pg.ImageItem(axisOrder="col-major")
        self._plot.addItem(self._image)
        self._plot.addItem(self._marks)
        self._shape = layout.shape
        is_phase = layout.shape.unit == "rad"
        colours = pg.colormap.get("CET-D1") if is_phase else pg.ColorMap([0, 1], [(0, 0, 0), (255, 255, 255)])
        self._contrast = pg.ColorBarItem(colorMap=colours, label=html.escape(layout.shape.unit), rounding=1e-12)
        self._contrast.setImageItem(self._image, insert_in=self._plot.getPlotItem())
        self._contrast.getAxis("right").setWidth(AXIS_WIDTH)
        self._is_fitted = False

    def draw(self, part: Part) -> None:
        self._image.setImage(_real_values(part), autoLevels=False, rect=self._area)
        invalid = np.array([part.is_invalid]) if part.invalid_lines is None else part.invalid_lines
        marks = np.where(invalid[:, None, None], (*INVALID_COLOUR, 160), 0).astype(np.uint8)
        self._marks.setImage(marks, levels=(0, 255), rect=self._area)
        if not self._is_fitted and not part.is_invalid:
            self.fit()

    def fit(self) -> None:
        self._plot.enableAutoRange()
        if self._image.image is None:
            return
        values = self._image.image[np.isfinite(self._image.image)]
        if values.size > 0:
            self._contrast.setLevels(_contrast_for(values, self._shape))
            self._is_fitted = True


def _contrast_for(values: NDArray[Any], shape: Shape) -> tuple[float, float]:
    """The values that are shown as the two ends of the colours."""
    if shape.unit == "rad":
        return -np.pi, np.pi
    if shape.dtype == np.uint8:
        return 0, 255
    some = np.random.default_rng(0).choice(values, CONTRAST_VALUES)
    # In decibels the noise reaches far down, and a target may have only a few pixels.
    low, high = (np.percentile(some, 3), values.max()) if shape.unit == "dB" else np.percentile(some, (1, 99.9))
    if high <= low:
        low, high = values.min(), max(values.max(), values.min() + 1)
    return float(low), float(high)


class NumbersPlot(Plot):
    """Writes out the result of `levels`, or an array that has only a few numbers."""

    LEVELS = {
        "min": c.LEVEL_MIN,
        "max": c.LEVEL_MAX,
        "mean": c.LEVEL_MEAN,
        "rms": c.LEVEL_RMS,
        "clipped": c.LEVEL_CLIPPED,
        "beyond threshold": c.LEVEL_BEYOND,
    }

    def __init__(self, layout: Layout) -> None:
        self._label = self.widget = QLabel()
        self._label.setTextFormat(Qt.TextFormat.PlainText)
        self._label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._label.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))

    def draw(self, part: Part) -> None:
        if part.layout.kind != "levels":
            self._label.setText(f"{np.array2string(part.values.squeeze(), threshold=64)} {part.layout.shape.unit}")
            return
        rows = ["channel".ljust(18) + "".join(f"{channel:>12}" for channel in range(len(part.values)))]
        for name, level in self.LEVELS.items():
            rows.append(name.ljust(18) + "".join(f"{value:>12.7g}" for value in part.values[:, level]))
        self._label.setText("\n".join(rows))


def new_plot(layout: Layout) -> Plot:
    """The plot for a layout's mode."""
    kinds = {"trace": TracePlot, "image": ImagePlot, "histogram": HistogramPlot, "numbers": NumbersPlot}
    plot: Plot = kinds[layout.mode](layout)
    return plot
