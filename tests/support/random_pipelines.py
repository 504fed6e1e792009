"""Seeded random pipelines. Each function `random_KIND` gives keys that suit its input, or None if no keys do."""

import dataclasses
import random

import numpy as np

from support import reference

# The stream's `volts_per_code` and `volts_offset`.
VOLTS = (3e-5, -0.25)
# No stage's result has more elements than this, or larger ones. Their squares then fit in a float.
MOST_ELEMENTS = 150_000
LARGEST_VALUE = 1e15


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def numbers(self, lowest, highest, shape):
        return np.random.default_rng(self.getrandbits(32)).uniform(lowest, highest, shape)


def random_slice(dice, length):
    if dice.chance(0.2):
        return str(dice.randrange(-length, length))
    while True:
        start, stop = (dice.choice(["", dice.randint(-length - 1, length + 1)]) for _ in range(2))
        text = f"{start}:{stop}{dice.choice(['', '', ':2', ':3', ':-1', ':-1', ':-2', ':37'])}"
        if range(length)[reference.parse_slice(text)]:
            return text


def random_select(dice, x):
    keys = {axis: random_slice(dice, x.length(axis)) for axis in x.axes if dice.chance(0.45)}
    if {"line", "record"} <= set(x.axes) and x.line_numbers is not None and dice.chance(0.5):
        keys["flip"] = dice.choice(["odd", "even"])
    return keys


def random_window(dice, length):
    if dice.chance(0.2):
        return {"window_values": dice.numbers(0.5, 2, length)}
    return {"window": dice.choice(list(reference.WINDOWS))} if dice.chance(0.7) else {}


def random_fft(dice, x):
    if not x.axes:
        return None
    along = dice.choice(x.axes)
    return {"along": along, "shift": dice.randrange(2)} | random_window(dice, x.length(along))


def typical_range(values):
    """Two numbers between which most of the `values` lie."""
    lowest, highest = np.percentile(values, [10, 90]).tolist()
    return lowest, max(highest, lowest + 1 + abs(lowest) / 10)


def display_range(levels):
    lowest, highest = typical_range(levels.clip(-190, 350))
    return {"display_min_db": lowest, "display_max_db": highest}


def random_convert(dice, x):
    is_complex = x.type == "complex64"
    to = dice.choice(["magnitude", "power", "db", "phase", "u8", "phase" if is_complex else "volts"])
    if to != "u8":
        return {"to": to}
    if dice.chance(0.5):
        lowest, highest = typical_range(abs(x.values) if is_complex else x.values)
        return {"to": to, "min": lowest, "max": highest}
    levels = x if x.is_decibels and not is_complex else reference.to_decibels(x)
    return {"to": to} | display_range(levels.values)


def random_reduce(dice, x):
    keys = {"op": dice.choice(["sum", "mean", "var"] + ([] if x.type == "complex64" else ["min", "max", "argmax"]))}
    if dice.chance(0.3):
        keys["buffers"] = dice.choice([2, 3])
    if x.axes and dice.chance(0.3):
        axis = dice.choice(x.axes)
        divisors = [group for group in range(1, x.length(axis) + 1) if x.length(axis) % group == 0]
        return keys | {"over": axis, "group": dice.choice(divisors)}
    axes = [axis for axis in x.axes if dice.chance(0.4)]
    dice.shuffle(axes)
    return keys | {"over": ",".join(axes)} if axes or "buffers" in keys else None


def random_average(dice, x):
    if "record" not in x.axes:
        return None
    return dice.choice([{}, {"average_over": "line"}, {"average_buffers": 2}])


def random_levels(dice, x):
    if x.type != "int16":
        return None
    return dice.choice([{}, {"threshold": dice.randrange(9000), "clip_low": -5000, "clip_high": dice.randrange(9000)}])


def random_background(dice, x):
    background = dice.choice(["none", "mean", "given", "line" if "record" in x.axes else "mean"])
    if background != "given":
        return {"background": background}
    channels = x.length("channel") if "channel" in x.axes and dice.chance(0.6) else 1
    size = min(float(abs(x.values).max()), 1e4)
    return {"background_values": dice.numbers(-size, size, (x.length("sample"), channels))}


def random_spectrum(dice, x):
    if "sample" not in x.axes or "bin" in x.axes:
        return None
    keys = random_background(dice, x)
    points = length = x.length("sample")
    if dice.chance(0.5):
        points = dice.randint(length // 2 + 1, length * 3 // 2 + 1)
        keys["resample_values"] = np.sort(dice.numbers(-1, length, points))
        keys["interpolation"] = dice.choice(["linear", "cubic"])
    keys |= random_window(dice, points)
    if dice.chance(0.4):
        keys["dispersion_values"] = dice.numbers(-20, 20, points)
    if dice.chance(0.8):
        least = max(points, 2)
        prime = next(n for n in range(least, 2 * least) if all(n % divisor for divisor in range(2, n)))
        keys["fft_len"] = dice.choice([least, prime, dice.randint(least, 2 * least) | 1, 2 * least])
    complex_bins = reference.spectrum(x, spectrum_output="complex", **keys)
    if dice.chance(0.3):
        keys["first_bin"] = dice.randrange(complex_bins.length("bin"))
        keys["bins"] = dice.randint(0, complex_bins.length("bin") - keys["first_bin"])
    keys["spectrum_output"] = dice.choice(["db", "magnitude", "power", "complex", "complex", "u8"])
    if keys["spectrum_output"] == "u8":
        keys |= display_range(reference.to_decibels(complex_bins).values)
    return keys


def random_kernel(dice, x):
    """A weighted sum of each element and a neighbour. It shuffles the axes, and adds one that chooses the neighbour."""
    along = dice.choice([axis for axis in x.axes if axis != "line"] or [None])
    if along is None or "tap" in x.axes:
        return None
    axes = (*x.axes, "tap")
    order = dice.sample(range(len(axes)), len(axes))
    here = ", ".join(x.axes)
    beside = ", ".join(f"{axis} + 2 * tap - 1" if axis == along else axis for axis in x.axes)
    sums = {read: f"p[0] * {read}({here}) + p[1] * {read}({beside})" for read in ("in", "in_re", "in_im")}
    text = f"return complex({sums['in_re']}, {sums['in_im']});" if x.type == "complex64" else f"return {sums['in']};"

    def in_numpy(floats, p):
        def weighted_sum(values, weights):
            indices = np.arange(floats.length(along))
            neighbours = (values.take(indices + step, floats.axes.index(along), mode="clip") for step in (-1, 1))
            return np.stack([weights[0] * values + weights[1] * other for other in neighbours], -1).transpose(order)

        return floats.but(
            values=weighted_sum(floats.values, p),
            error=weighted_sum(floats.error + 2 * reference.ROUNDING * abs(floats.values), abs(p)),
            valid=np.stack([floats.valid] * 2, -1).transpose(order),
            axes=tuple(axes[position] for position in order),
            is_decibels=False,
        )

    return {
        "code": reference.Code(text, in_numpy),
        "shape": ",".join("tap=2" if axes[position] == "tap" else axes[position] for position in order),
        "parameter_values": dice.numbers(-2, 2, 2),
        "output_type": "complex64" if x.type == "complex64" else "float32",
    }


# The function of each kind, and how often it is tried.
KINDS = {
    "select": (random_select, 4),
    "fft": (random_fft, 2),
    "convert": (random_convert, 4),
    "reduce": (random_reduce, 5),
    "spectrum": (random_spectrum, 4),
    "average": (random_average, 1),
    "levels": (random_levels, 1),
    "kernel": (random_kernel, 2),
}


@dataclasses.dataclass
class Pipeline:
    # The axes are buffer, line, record, sample and channel.
    samples: np.ndarray
    # The keys of the stream.
    keys: dict
    stages: dict
    # The samples and each stage's result in the first buffer, as they are if all its lines are valid.
    arrays: dict


def random_samples(dice, channels):
    while True:
        lines = dice.choice([1, 2, 3, 3, 4, 5, 6])
        records = dice.choice([1, 2, 3, 6, 7, 9, 15, 22, 33, 75])
        length = dice.choice([1, 3, 12, 31, 45, 64, 77, 100, 129, 255, 331, 1030])
        if lines * records * length * channels <= MOST_ELEMENTS // 2:
            break
    # A small amplitude gives many equal samples.
    amplitude, offset = dice.choice([(32767, 0), (32767, 0), (9000, -3000), (20, 10)])
    return dice.numbers(offset - amplitude, offset + amplitude, (3, lines, records, length, channels)).astype(np.int16)


def random_pipeline(seed, has_kernels):
    dice = Dice(seed)
    samples = random_samples(dice, channels=seed % 8 + 1)
    _, lines, records, _, _ = samples.shape
    keys = {"volts_per_code": VOLTS[0], "volts_offset": VOLTS[1], "host_threads": dice.randint(1, 3)}
    if dice.chance(0.8):
        keys["sim_drop_trigger_every"] = dice.randint(records + 1, records * (lines + 2))

    kinds = [kind for kind in KINDS if has_kernels or kind != "kernel"]
    stages = {}
    arrays = {"samples": reference.samples_array(samples[0], np.ones(lines), 0)}
    spans_blocks = {"samples": False}
    count = dice.randint(3, 7)
    while len(stages) < count:
        source = list(arrays)[-1] if dice.chance(0.7) else dice.choice(list(arrays))
        (kind,) = dice.choices(kinds, [KINDS[kind][1] for kind in kinds])
        own_keys = KINDS[kind][0](dice, arrays[source])
        if own_keys is None or spans_blocks[source] and reference.block_length(own_keys) > 1:
            continue
        stage = {"kind": kind, "input": source, "keep": int(dice.chance(0.25))} | own_keys
        result = reference.compute(stage, [arrays[source]], VOLTS)
        if result.values.size <= MOST_ELEMENTS and abs(result.values).max() <= LARGEST_VALUE:
            name = f"{kind}{len(stages)}"
            stages[name] = stage
            arrays[name] = result
            spans_blocks[name] = spans_blocks[source] or reference.block_length(stage) > 1
    return Pipeline(samples, keys, stages, arrays)
