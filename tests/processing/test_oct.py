"""`kclock` and `doppler` against SciPy, and what each sweep's own clock gains."""

import numpy as np
import pytest

from support import formulas
from support.devices import KERNEL_DEVICES, THOROUGH, with_seeds
from support.inputs import assert_records_agree, random_case
from support.pipelines import open_stages, run_stages
from support.reference import TOLERANCE

AMPLITUDE = 12000


def wavenumbers(length, delays):
    """From about 0 to 1 along each sweep, which begins late by its delay in samples. The sweeps speed up by a third."""
    time = (np.arange(length) + np.asarray(delays)[..., None]) / length
    return 0.85 * time + 0.15 * time**2


def sweeps_of(length, delays, mirror_cycles, clock_cycles, clock_phase=0.0):
    """Samples whose last axis has a mirror's fringes and then their clock."""
    k = wavenumbers(length, delays)
    channels = [np.cos(2 * np.pi * mirror_cycles * k), np.cos(2 * np.pi * clock_cycles * k + clock_phase)]
    return (AMPLITUDE * np.stack(channels, -1)).round().astype(np.int16)


@with_seeds(for_opencl=[], count=18)
def test_kclock_agrees_with_scipy_and_counts_bad_sweeps(device, seed, tmp_path):
    case = random_case(seed, [65, 256, 1009, 1500, 2048, 20_000], ("samples", "slice"), fewest_channels=2)
    dice = case.dice
    *records, length, channels = case.samples.shape
    channel, clock_channel = dice.sample(range(channels), 2)
    delays = dice.numbers(-0.6, 0.6, records) + 0.7 * np.arange(3)[:, None, None]
    sweeps = sweeps_of(
        length, delays, dice.uniform(0.02, 0.3) * length, dice.uniform(0.15, 0.3) * length, dice.uniform(0, 7)
    )
    sweeps[..., 1] += dice.choice([0, 5000])
    # Some clocks are silent, and some are noise. In some cases, so are all those of the first buffer.
    sweeps[dice.numbers(0, 1, records) < 0.1, :, 1] = dice.choice([0, 100])
    is_noise = dice.numbers(0, 1, records) < 0.1
    is_noise[0] |= seed % 3 == 0
    sweeps[is_noise, :, 1] = case.samples[is_noise, :, 0]
    case.samples[..., [channel, clock_channel]] = sweeps
    keys = {"channel": channel, "clock_channel": clock_channel}
    if dice.chance(0.5):
        keys["points"] = dice.randint(length // 2, 2 * length)

    formula = formulas.Kclock(keys.get("points", case.first_input().shape[2]))
    for buffer, x, found in case.run(device, {"kind": "kclock"} | keys, tmp_path):
        rows = x.reshape(-1, *x.shape[2:])
        expected, is_good = formula.resample(rows[..., channel], rows[..., clock_channel])
        assert found.shape == (*x.shape[:2], formula.points, 1)
        assert_records_agree(found.reshape(expected.shape), expected)
        assert buffer.bad_sweeps == (~is_good & np.isfinite(rows[:, 0, 0])).sum()


def mirror_peaks(device, samples, folder, with_kclock=True):
    """The complex bin at the mirror's peak in each sweep, as a fraction of its ideal height."""
    spectrum = {"kind": "spectrum", "fft_len": 8192, "spectrum_output": "complex"}
    stages = {"even": {"kind": "kclock"}, "bins": spectrum | {"input": "even"}} if with_kclock else {"bins": spectrum}
    results = run_stages(device, stages, samples, folder)
    bins = np.concatenate([result["bins"][0, :, 0] for result in results])
    return bins[:, abs(bins).mean(0).argmax()] / (AMPLITUDE / 2 * np.hanning(samples.shape[3]).sum())


def phase_noise(peaks):
    return np.angle(peaks * peaks.mean().conj()).std()


@pytest.mark.parametrize("device", KERNEL_DEVICES)
def test_with_half_a_sample_of_jitter_a_mirror_keeps_its_height_and_its_phase(device, tmp_path):
    delays = np.random.default_rng(1).normal(0, 0.5, (3, 1, 40))
    # Whatever the clock's phase, no sweep may slip by a turn.
    for clock_phase in np.arange(0, 6.2, 0.8 if device == "host" or THOROUGH else 7):
        samples = sweeps_of(2048, delays, 600, 450, clock_phase)
        peaks = mirror_peaks(device, samples, tmp_path)
        assert abs(20 * np.log10(abs(peaks))).max() < 1
        assert phase_noise(peaks) < 0.02
    assert phase_noise(mirror_peaks("host", samples, tmp_path, with_kclock=False)) > 0.5


def test_a_slow_drift_of_the_clock_is_followed_and_the_grid_stays_within_a_turn_of_the_records(tmp_path):
    # The sweeps come about a fifth of the clock's period later in each buffer.
    period = 2048 / 450
    delays = np.random.default_rng(1).normal(0, 0.2, (13, 1, 20)) + period / 5.3 * np.arange(13)[:, None, None]
    peaks = mirror_peaks("host", sweeps_of(2048, delays, 600, 450), tmp_path).reshape(13, 20)
    assert max(map(phase_noise, peaks)) < 0.02
    steps = abs(np.angle(peaks[1:, 0] * peaks[:-1, 0].conj()))
    assert np.flatnonzero(steps > 0.02).tolist() == [5, 10]


def test_a_new_run_finds_its_grid_afresh(tmp_path):
    samples = sweeps_of(256, np.array([0, 1.5, 3]).reshape(3, 1, 1), 30, 50)
    with open_stages("host", {"even": {"kind": "kclock"}}, samples, tmp_path) as stream:
        runs = []
        for _ in range(2):
            runs.append([])
            for buffer in stream.start():
                runs[-1].append(buffer["even"].numpy())
                assert buffer.release()
        assert len(runs[0]) == 3 and np.array_equal(*runs) and stream["bad_sweeps"] == 0


@with_seeds(for_opencl=[1])
def test_doppler_agrees_with_numpy_and_leaves_out_pairs_with_an_invalid_line(device, seed, tmp_path):
    case = random_case(seed, [2, 36, 300, 2048, 30_000], ["complex"])
    shape = case.first_input().shape
    axis = [1, 0, 2][seed % 3] if shape[1] > 1 else 2
    groups = [group for group in range(2, shape[axis] + 1) if shape[axis] % group == 0]
    group = case.dice.choice([groups[-1], case.dice.choice(groups)])
    stage = {"kind": "doppler", "along": ["line", "record", "sample"][axis], "group": group}
    for _, x, found in case.run(device, stage, tmp_path):
        sums, sizes = formulas.doppler_sums(np.moveaxis(x, axis, -1), group)
        angles = np.moveaxis(found, axis, -1)
        assert np.array_equal(np.isnan(angles), np.isnan(sums))
        # The angle of a sum whose terms nearly cancel is only as exact as that sum.
        errors = abs(abs(sums) * np.exp(1j * angles) - sums)
        assert not (errors > TOLERANCE * np.maximum(abs(sums), sizes / np.sqrt(group))).any()
