"""Every kind of stage in NumPy and float64, with the error that a device may make in each element.

A stage may add a relative error of 1e-5 to what it computes. It also passes on the error of its input, which can grow:
the level or the phase of a number near 0 is uncertain, and so is the argmax of elements that are nearly equal. Only
those elements get a wide tolerance.
"""

import dataclasses

import numpy as np

TOLERANCE = 1e-5
# The relative error of rounding to float32, with some room.
ROUNDING = 2e-7
WINDOWS = {"none": np.ones, "hann": np.hanning, "hamming": np.hamming, "blackman": np.blackman}


@dataclasses.dataclass
class Array:
    """The samples, or the result of a stage. `values`, `error` and `valid` all have the same shape."""

    values: np.ndarray
    # How far a device's element may lie from the value.
    error: np.ndarray
    # Whether the element lies in a valid line.
    valid: np.ndarray
    axes: tuple
    type: str
    # The number of each line, or None if a stage has joined lines.
    line_numbers: np.ndarray | None
    is_decibels: bool = False

    def but(self, **changes):
        return dataclasses.replace(self, **changes)

    def length(self, axis):
        return self.values.shape[self.axes.index(axis)]

    def as_floats(self):
        """The array as a stage reads it, which is with NaN in invalid lines."""
        error = self.error + ROUNDING * abs(self.values) if self.type == "float64" else self.error
        kind = "complex64" if self.type == "complex64" else "float32"
        return self.but(values=np.where(self.valid, self.values, np.nan), error=error, type=kind)

    def as_found(self, found):
        """The array with the values that a device has delivered for it, which later stages have read exactly."""
        return self.but(values=found.astype(self.values.dtype), error=np.zeros(found.shape))

    def wrong_elements(self, found):
        """Which elements of `found` lie further from the values than they may."""
        return np.where(np.isnan(self.values), ~np.isnan(found), ~(abs(found - self.values) <= self.error))


def samples_array(samples, valid_lines, first_line):
    """A buffer's samples, which have the axes line, record, sample and channel."""
    return Array(
        values=samples.astype(np.float64),
        error=np.zeros(samples.shape),
        valid=np.broadcast_to(np.reshape(valid_lines, (-1, 1, 1, 1)) != 0, samples.shape),
        axes=("line", "record", "sample", "channel"),
        type="int16",
        line_numbers=first_line + np.arange(len(samples)),
    )


def between(lowest, highest):
    """The values and the error of elements that may lie anywhere between two bounds."""
    return {"values": (lowest + highest) / 2, "error": (highest - lowest) / 2}


def norm(values, axis):
    return np.sqrt((abs(values) ** 2).sum(axis, keepdims=True))


# select


def parse_slice(text):
    if ":" not in str(text):
        return [int(text)]
    return slice(*(int(part) if part else None for part in text.split(":")))


def select(x, flip="none", **slices):
    places = np.arange(x.values.size).reshape(x.values.shape)
    line_numbers = x.line_numbers
    for axis, text in slices.items():
        places = places.take(np.arange(x.length(axis))[parse_slice(text)], x.axes.index(axis))
        if axis == "line" and line_numbers is not None:
            line_numbers = line_numbers[parse_slice(text)]
    if flip != "none":
        lines = np.moveaxis(places, [x.axes.index("line"), x.axes.index("record")], [0, 1])
        flipped = line_numbers % 2 == {"even": 0, "odd": 1}[flip]
        lines[flipped] = lines[flipped, ::-1]
    values, error, valid = (np.ravel(array)[places] for array in (x.values, x.error, x.valid))
    return x.but(values=values, error=error, valid=valid, line_numbers=line_numbers)


# convert


def to_magnitude(x):
    return x.but(values=abs(x.values), error=x.error + TOLERANCE * abs(x.values), type="float32")


def to_power(x):
    size = abs(x.values)
    error = (2 * size + x.error) * x.error + TOLERANCE * size**2
    return x.but(values=size**2, error=error, type="float32", is_decibels=False)


def to_decibels(x):
    size = to_magnitude(x)
    lowest, highest = (20 * np.log10(np.maximum(size.values + sign * size.error, 1e-10)) for sign in (-1, 1))
    bounds = between(lowest - ROUNDING * abs(lowest), highest + ROUNDING * abs(highest))
    return x.but(**bounds, type="float32", is_decibels=True)


def to_phase(x):
    size = abs(x.values)
    phase = np.angle(x.values)
    error = np.full(size.shape, TOLERANCE)
    may_jump = size < x.error
    if x.type == "complex64":
        error += np.arcsin(np.minimum(x.error / np.maximum(size, 1e-300), 1))
        may_jump |= (abs(phase) + error > np.pi) & (x.error > 0)
    return x.but(values=phase, error=np.where(may_jump, 2 * np.pi + error, error), type="float32", is_decibels=False)


def to_volts(x, gain, offset):
    error = abs(gain) * x.error + ROUNDING * 2 * (abs(gain * x.values) + abs(offset))
    return x.but(values=x.values * gain + offset, error=error, is_decibels=False)


def to_byte(x, lowest, highest):
    gain = 255 / (highest - lowest)
    scaled = np.nan_to_num((x.values - lowest) * gain, nan=-1)
    doubt = np.nan_to_num(gain * (x.error + 2 * ROUNDING * (abs(x.values) + abs(lowest)))) + 255 * ROUNDING
    bounds = between(*(np.floor(scaled + sign * doubt + 0.5).clip(0, 255) for sign in (-1, 1)))
    return x.but(**bounds, type="uint8", is_decibels=False)


def convert(x, to, volts=(1, 0), display_min_db=60, display_max_db=120, **linear_scale):
    """`volts` are the stream's `volts_per_code` and `volts_offset`."""
    x = x.as_floats()
    if to == "volts":
        return to_volts(x, *volts)
    if to == "u8" and linear_scale:
        return to_byte(to_magnitude(x) if x.type == "complex64" else x, linear_scale["min"], linear_scale["max"])
    if to == "u8":
        is_a_level = x.is_decibels and x.type != "complex64"
        return to_byte(x if is_a_level else to_decibels(x), display_min_db, display_max_db)
    return {"magnitude": to_magnitude, "power": to_power, "db": to_decibels, "phase": to_phase}[to](x)


# fft and spectrum


def transform(points, error, weights, fft_len):
    """The FFT along the last axis, and its error, relative to the RMS of the bins or to a larger bin itself."""
    bins = np.fft.fft(points * weights, fft_len)
    own_error = TOLERANCE * np.maximum(norm(points * weights, -1), abs(bins))
    # A point whose weight is nearly 0 still carries the rounding of its neighbours, and of the weight.
    rounding = 4 * ROUNDING * abs(points).max(-1, keepdims=True)
    return bins, own_error + rounding + abs(error * weights).sum(-1, keepdims=True)


def fft(x, along, window="none", window_values=None, shift=0):
    x = x.as_floats()
    axis = x.axes.index(along)
    weights = WINDOWS[window](x.length(along)) if window_values is None else window_values
    found = transform(np.moveaxis(x.values, axis, -1), np.moveaxis(x.error, axis, -1), weights, len(weights))
    values, error = (np.moveaxis(np.fft.fftshift(array, -1) if shift else array, -1, axis) for array in found)
    if along == "line":
        x = x.but(valid=np.full(values.shape, True), line_numbers=None)
    return x.but(values=values, error=error, type="complex64")


def without_background(x, background, background_values):
    """The values of `x` minus their background, and their error."""
    floats = x.as_floats()
    if background_values is not None:
        given = np.reshape(background_values, (x.length("sample"), -1))
        places = np.indices(x.values.shape, sparse=True)
        channel = places[x.axes.index("channel")] if given.shape[1] > 1 else 0
        return floats.values - given[places[x.axes.index("sample")], channel], floats.error
    if background == "none":
        return floats.values, floats.error
    axis = x.axes.index({"mean": "sample", "line": "record"}[background])
    error = floats.error + floats.error.mean(axis, keepdims=True)
    if "int" not in x.type:
        error = error + ROUNDING * abs(floats.values).mean(axis, keepdims=True)
    return floats.values - floats.values.mean(axis, keepdims=True), error


def resampled(values, error, positions, interpolation):
    """The values at `positions` along the last axis, and their error. The cubic is Catmull-Rom."""
    last = values.shape[-1] - 1
    positions = np.clip(positions, 0, last)
    t = positions % 1
    if interpolation == "cubic":
        weights = [
            -t * (1 - t) ** 2 / 2,
            1 - 2.5 * t**2 + 1.5 * t**3,
            t / 2 + 2 * t**2 - 1.5 * t**3,
            (t - 1) * t**2 / 2,
        ]
    else:
        weights = [0, 1 - t, t, 0]
    places = [np.clip(positions.astype(int) + offset, 0, last) for offset in (-1, 0, 1, 2)]
    error = error + 4 * ROUNDING * abs(values).max(-1, keepdims=True)
    terms = list(zip(weights, places, strict=True))
    return (
        sum(weight * values[..., place] for weight, place in terms),
        sum(abs(weight) * error[..., place] for weight, place in terms),
    )


def spectrum(
    x,
    background="none",
    background_values=None,
    resample_values=None,
    interpolation="linear",
    window="hann",
    window_values=None,
    dispersion_values=0,
    fft_len=None,
    first_bin=0,
    bins=None,
    spectrum_output="db",
    **display,
):
    axis = x.axes.index("sample")
    points, error = (np.moveaxis(array, axis, -1) for array in without_background(x, background, background_values))
    if resample_values is not None:
        points, error = resampled(points, error, resample_values, interpolation)
    count = points.shape[-1]
    weights = (WINDOWS[window](count) if window_values is None else window_values) * np.exp(-1j * dispersion_values)
    fft_len = fft_len or max(64, 1 << (count - 1).bit_length())
    available = fft_len if x.type == "complex64" else fft_len // 2
    chosen = slice(first_bin, first_bin + bins if bins else available)
    values, error = (array[..., chosen] for array in transform(points, error, weights, fft_len))
    valid = np.broadcast_to(np.moveaxis(x.valid, axis, -1)[..., :1], values.shape)
    axes = (*x.axes[:axis], *x.axes[axis + 1 :], "bin")
    result = x.but(values=values, error=error, valid=valid, axes=axes, type="complex64")
    return result if spectrum_output == "complex" else convert(result, spectrum_output, **display)


# reduce and average


def argmax_bounds(values, error, valid):
    """The first and the last index along the last axis that may be that of the first greatest element, or first NaN."""
    lowest, highest = (np.where(np.isnan(values), np.inf, values + sign * error) for sign in (-1, 1))
    lowest = np.where(valid, lowest, -np.inf)
    greatest_before = np.roll(np.maximum.accumulate(lowest, -1), 1, -1)
    greatest_before[..., 0] = -np.inf
    is_possible = valid & (highest > greatest_before) & (highest >= lowest.max(-1, keepdims=True))
    return is_possible.argmax(-1), values.shape[-1] - 1 - is_possible[..., ::-1].argmax(-1)


def statistic(op, values, error, valid):
    """The values and the error of a statistic of the valid elements along the last axis."""
    if op == "argmax":
        return between(*argmax_bounds(values, error, valid))
    if op in ("min", "max"):
        extreme, initial = (np.min, np.finfo(float).max / 4) if op == "min" else (np.max, np.finfo(float).min / 4)
        return between(*(extreme(values + sign * error, -1, where=valid, initial=initial) for sign in (-1, 1)))
    count = np.maximum(valid.sum(-1), 1)
    values, error = np.where(valid, values, 0), np.where(valid, error, 0)
    total = values.sum(-1)
    if op == "var":
        variance = (abs(values - (total / count)[..., None]) ** 2).sum(-1, where=valid) / count
        doubt = np.sqrt((error**2).sum(-1) / count) + 1e-15 * abs(total / count)
        return {"values": variance, "error": TOLERANCE * variance + (2 * np.sqrt(variance) + doubt) * doubt}
    # Terms may cancel, so the error is relative to the sum that they would typically have, or to a larger sum itself.
    error = error.sum(-1) + TOLERANCE * np.maximum(abs(total), norm(values, -1)[..., 0])
    divisor = count if op == "mean" else 1
    return {"values": total / divisor, "error": error / divisor}


def reduce(block, op, over="", group=None, buffers=1):
    """`block` has the input of each buffer of the block so far."""
    x = block[-1]
    names = [name for name in over.split(",") if name]
    runs = [(group or x.length(axis)) if axis in names else 1 for axis in x.axes]
    lengths = [length // run for length, run in zip(x.values.shape, runs, strict=True)]
    axes = tuple(axis for axis in x.axes if group or axis not in names)
    shape = [length for axis, length in zip(x.axes, lengths, strict=True) if axis in axes]

    def elements_of_each_result(arrays):
        split = np.reshape(arrays, [len(block), *(n for pair in zip(lengths, runs, strict=True) for n in pair)])
        return split.transpose(*range(1, split.ndim, 2), *range(0, split.ndim, 2)).reshape(*shape, -1)

    floats = [array.as_floats() for array in block]
    values, error, valid = (
        elements_of_each_result([getattr(array, field) for array in floats]) for field in ("values", "error", "valid")
    )
    result = statistic(op, values, error, valid)
    return x.but(
        values=np.where(valid.any(-1), result["values"], np.nan),
        error=result["error"],
        valid=valid.any(-1),
        axes=axes,
        type="float32" if op == "var" else floats[-1].type,
        line_numbers=None if "line" in names or buffers > 1 else x.line_numbers,
        is_decibels=x.is_decibels and op not in ("var", "argmax"),
    )


def average(block, average_over="buffer", average_buffers=1):
    if average_over == "line" or "line" not in block[-1].axes:
        return reduce(block, "mean", "record", buffers=average_buffers)
    mean = reduce(block, "mean", "line,record", buffers=average_buffers)
    axes = tuple(axis for axis in block[-1].axes if axis != "record")
    values, error, valid = (
        np.expand_dims(array, axes.index("line")) for array in (mean.values, mean.error, mean.valid)
    )
    return mean.but(values=values, error=error, valid=valid, axes=axes)


# levels and kernel


def levels(x, threshold=30000, clip_low=-32768, clip_high=32767):
    rows = []
    for channel in range(x.length("channel")):
        codes = x.values[..., channel][x.valid[..., channel]].astype(np.int64)
        squares = (codes**2).sum()
        sizes = [codes.min(), codes.max(), codes.mean(), np.sqrt(squares / codes.size)] if codes.size else [np.nan] * 4
        counts = [((codes <= clip_low) | (codes >= clip_high)).sum(), (abs(codes) >= threshold).sum(), codes.size]
        rows.append([*sizes, *counts, codes.sum(), *divmod(squares, 2**32)])
    values = np.array(rows, np.float64)
    return Array(values, 1e-14 * abs(values), np.full(values.shape, True), ("channel", "level"), "float64", None)


class Code(str):
    """The code of a kernel, together with a function of the input and the parameters that gives the same `Array`."""

    def __new__(cls, text, in_numpy):
        code = super().__new__(cls, text)
        code.in_numpy = in_numpy
        return code


def kernel(x, code, parameter_values=(), **_):
    return code.in_numpy(x.as_floats(), parameter_values)


def block_length(keys):
    """The number of buffers in the blocks that a stage with these keys reduces over."""
    return keys.get("buffers", keys.get("average_buffers", 1))


def compute(keys, block, volts=(1, 0)):
    """The result of a stage with these `keys`. `block` has its input in each buffer of its block so far."""
    own_keys = {key: value for key, value in keys.items() if key not in ("kind", "input", "keep")}
    match keys["kind"]:
        case "reduce":
            return reduce(block, **own_keys)
        case "average":
            return average(block, **own_keys)
        case "convert":
            return convert(block[-1], volts=volts, **own_keys)
    function = {"select": select, "fft": fft, "spectrum": spectrum, "levels": levels, "kernel": kernel}[keys["kind"]]
    return function(block[-1], **own_keys)
