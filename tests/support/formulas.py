"""The stages for OCT, pulses and RF in SciPy and float64. Each function works along the last axis."""

import numpy as np
from scipy import signal


def convolve_same(x, taps):
    return np.apply_along_axis(signal.convolve, -1, x, taps, "same")


def demodulate(x, frequencies, sample_rate, decimate=1, taps=None):
    """The result has an axis of tones before the last."""
    mixed = x[..., None, :] * np.exp(-2j * np.pi * np.outer(frequencies, np.arange(x.shape[-1])) / sample_rate)
    if decimate == "record":
        return mixed.mean(-1, keepdims=True)
    if taps is None:
        taps = signal.firwin(8 * decimate + 1, 1 / decimate) if decimate > 1 else [1.0]
    return convolve_same(mixed, taps)[..., ::decimate]


def psd(x, sample_rate, segment_len, segment_overlap):
    is_real = not np.iscomplexobj(x)
    return signal.welch(x, sample_rate, "hann", segment_len, segment_overlap, detrend=False, return_onesided=is_real)[1]


def doppler_sums(x, group):
    """The sums whose angles are the result, and the sums of their terms' magnitudes. Terms of NaN are left out."""
    runs = x.reshape(*x.shape[:-1], -1, group)
    terms = runs[..., 1:] * runs[..., :-1].conj()
    sums = np.where(np.isnan(terms).all(-1), np.nan, np.nansum(terms, -1))
    return sums, np.nansum(abs(terms), -1)


def pulses_of_record(record, threshold, baseline=0, baseline_samples=None):
    """The time, height, area and width of every pulse."""
    if baseline_samples:
        baseline = record[:baseline_samples].mean()
    y = (record - baseline) * np.sign(threshold)
    edges = np.flatnonzero(np.diff(y >= abs(threshold), prepend=False, append=False))
    rows = []
    for start, end in edges.reshape(-1, 2):
        time = peak = start + y[start:end].argmax()
        if 0 < peak < len(y) - 1:
            before, highest, after = y[peak - 1 : peak + 2]
            time = peak + 0.5 * (before - after) / (before - 2 * highest + after)
        rows.append([time, y[peak], y[start:end].sum(), end - start])
    return rows


def pulses(x, max_pulses, **keys):
    """The result, and the number of pulses that it has no room for."""
    result = np.full((*x.shape[:-1], max_pulses, 4), np.nan)
    dropped = 0
    for index in np.ndindex(x.shape[:-1]):
        rows = pulses_of_record(x[index], **keys)
        dropped += len(rows[max_pulses:])
        result[index][: len(rows)] = np.reshape(rows[:max_pulses], (-1, 4))
    return result, dropped


def interpolate(record, positions):
    """The polynomial through the eight samples around each position. The first and the last sample repeat."""
    positions = positions.clip(0, len(record) - 1)
    nodes = np.arange(-3, 5)
    samples = record[(positions.astype(int) + nodes[:, None]).clip(0, len(record) - 1)]
    return np.polynomial.polynomial.polyval(
        positions % 1, np.linalg.solve(np.vander(nodes, increasing=True), samples), False
    )


class Kclock:
    """Resamples one buffer after another."""

    def __init__(self, points):
        self.points = points
        self.grid = None
        self.middle = None
        self.original_middle = None

    def resample(self, sweeps, clocks):
        """The result, and which sweeps are good. Both arguments have a row for each sweep."""
        length = clocks.shape[-1]
        margin = max(4, length // 128)
        used = np.arange(margin, length - margin)
        analytic = signal.hilbert(clocks - clocks.mean(-1, keepdims=True))
        turns = np.unwrap(np.angle(analytic[:, used])) / (2 * np.pi)
        is_good = (np.diff(turns) > 0).all(-1)
        result = np.full((len(sweeps), self.points), np.nan)
        if not is_good.any():
            return result, is_good

        middles = turns[:, len(used) // 2]
        self.follow(turns[is_good], middles[is_good])
        for sweep in np.flatnonzero(is_good):
            phases = turns[sweep] - np.round(middles[sweep] - self.middle)
            below = (np.searchsorted(phases, self.grid, "right") - 1).clip(0, len(used) - 2)
            positions = used[below] + (self.grid - phases[below]) / (phases[below + 1] - phases[below])
            result[sweep] = interpolate(sweeps[sweep], positions)
        return result, is_good

    def follow(self, turns, middles):
        reference = middles[0] if self.grid is None else self.middle
        self.middle = (middles - np.round(middles - reference)).mean()
        if self.grid is None:
            self.original_middle = self.middle
            first, last = (turns[:, [0, -1]] - middles[:, None]).mean(0) + self.middle
            self.grid = np.linspace(first, last, self.points)
        self.middle -= np.trunc(self.middle - self.original_middle)
