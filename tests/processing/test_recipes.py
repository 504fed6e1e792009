"""Runs each installed recipe on the host, and checks that its results show what the simulator's signal holds."""

import numpy as np
import pytest
from scipy.ndimage import maximum_filter

from support.binding import PREFIX
from support.command import run_json

RECIPES = PREFIX / "share/gpustream/c_examples/recipes"


def run_recipe(name, folder, results, *flags, buffers=1):
    """Runs a recipe, and returns the last row of each of the named `results`, without its axes of length 1."""
    summary = run_json(
        *("--config", RECIPES / f"{name}.toml", "--device", "host", "--rate", 0, "--buffers", buffers),
        *("--record", folder / "run.npy", "--recording-results", ",".join(results), *flags),
    )
    assert summary["buffers_delivered"] == buffers
    assert summary["bad_sweeps"] == 0
    assert summary["pulses_dropped"] == 0
    assert summary["warning"] == ""
    assert 16 << 20 <= summary["buffer_bytes"] <= 32 << 20
    return [np.load(folder / f"run.{result}.npy")[-1].squeeze() for result in results]


def vessel_radius(first_bin, bins):
    """For each position and bin of the sweeps, the distance from the vessel's centre. The wall is at 1."""
    across = np.arange(256)[:, None] / 256
    depth = (first_bin + np.arange(bins)) / 256
    return np.hypot((across - 0.625) / 0.1, (depth - 0.5) / 0.125)


def likeness_of_neighbouring_lines(enface):
    return np.corrcoef(enface[0::2].ravel(), enface[1::2].ravel())[0, 1]


def test_the_volume_shows_the_surface_and_the_vessels_and_no_flyback(tmp_path):
    bscan, enface = run_recipe("oct_volume", tmp_path, ["bscan", "enface"])
    across = np.arange(128) / 128
    surface_bin = 128 * (0.16 + 0.04 * np.sin(2 * np.pi * across) + 0.01 * np.cos(6 * np.pi * across))
    for lines in (bscan[0::2], bscan[1::2]):
        profiles = lines.mean(0)
        found = np.argmax(profiles > profiles.max(1, keepdims=True) - 6, axis=1)
        assert abs(found - surface_bin).max() < 2.5

    along = np.arange(64) / 64
    trunk = np.rint(128 * (0.2 + 0.15 * along + 0.05 * np.sin(2 * np.pi * along))).astype(int)
    assert enface[np.arange(64), trunk].max() < np.median(enface) - 5
    # A flyback record would be darker than any shadow.
    assert enface.min() > np.median(enface) - 17
    assert likeness_of_neighbouring_lines(enface) > 0.7


def test_without_flip_the_odd_and_even_lines_of_the_volume_do_not_match(tmp_path):
    (enface,) = run_recipe("oct_volume", tmp_path, ["enface"], "--set", "stage.aligned.flip=none")
    assert likeness_of_neighbouring_lines(enface) < 0.2


def test_angiography_shows_the_vessel_and_not_the_static_tissue(tmp_path):
    (angiogram,) = run_recipe("angiography", tmp_path, ["angiogram"])
    radius = vessel_radius(16, 240)
    assert np.percentile(angiogram[radius < 0.9], 5) > 10 * angiogram[radius > 1.2].max()


def test_doppler_shows_the_parabolic_flow_and_no_motion_in_the_tissue(tmp_path):
    (flow,) = run_recipe("doppler", tmp_path, ["flow"])
    radius = vessel_radius(64, 160)
    error = flow - 2 * (1 - radius**2)
    assert np.median(abs(error[:, radius < 0.9])) < 0.15
    assert np.median(flow[:, radius < 0.15]) == pytest.approx(2, abs=0.1)
    assert np.percentile(abs(flow[:, radius > 1.2]), 99) < 0.1


def test_the_histogram_peaks_at_the_arrival_times(tmp_path):
    (counts,) = run_recipe("arrival_times", tmp_path, ["arrivals"], buffers=4)
    records = 4 * 4096
    times = 4 * np.arange(512) + 2
    is_stray = np.ones(512, bool)
    for time, probability in [(512, 0.9), (768, 0.3), (1536, 0.6)]:
        is_near = abs(times - time) < 28
        assert np.average(times[is_near], weights=counts[is_near]) == pytest.approx(time, abs=1)
        assert counts[is_near].sum() / records == pytest.approx(probability, abs=0.03)
        is_stray &= ~is_near
    assert counts[is_stray].mean() * 512 / records == pytest.approx(0.5, abs=0.03)


def test_each_target_lies_at_its_range_and_speed(tmp_path):
    (maps,) = run_recipe("range_doppler", tmp_path, ["map"])
    # Each target's bin of speed, where 128 is static, and its sample. They are in the order of `np.argwhere`.
    targets = [[128 - 80, 768], [128, 256], [128, 512], [128 + 32, 512]]
    amplitudes = np.array([250, 4000, 2000, 1000])
    gain = np.hamming(63).sum() * np.hanning(256).sum()
    for levels in maps:
        is_peak = (levels == maximum_filter(levels, (9, 127))) & (levels > np.median(levels) + 18)
        assert np.argwhere(is_peak).tolist() == targets
        assert levels[is_peak] == pytest.approx(20 * np.log10(gain * amplitudes), abs=1.5)


def test_the_power_spectrum_has_each_tone_and_the_density_of_the_noise(tmp_path):
    (density,) = run_recipe("power_spectrum", tmp_path, ["density"], buffers=2)
    bin_width = 1e9 / 2**20
    noise = density[-50_000:]
    assert noise.mean() == pytest.approx(100**2 / 500e6, rel=0.02)
    # The mean of 16 spectra scatters by a quarter of its level.
    assert noise.std() / noise.mean() == pytest.approx(0.25, abs=0.02)
    for frequency, amplitude in [(50e6, 8000), (120e6, 2000), (310e6, 500), (400e6, 4)]:
        nearest = round(frequency / bin_width)
        assert np.argmax(density[nearest - 1000 : nearest + 1000]) == 1000
        power = (density[nearest - 5 : nearest + 6] - noise.mean()).sum() * bin_width
        assert np.sqrt(2 * power) == pytest.approx(amplitude, abs=0.2, rel=0.001)


def test_i_and_q_give_the_amplitude_and_phase_of_each_tone(tmp_path):
    iq, phase = run_recipe("iq_tones", tmp_path, ["iq", "phase"])
    assert iq.shape == (8, 3, 4096)
    for tone, (amplitude, angle) in enumerate([(8000, 0.5), (2000, -1), (500, 2)]):
        # The filter reaches beyond the record in the first and the last four samples.
        assert 2 * iq[:, tone, 4:-4].mean(1) == pytest.approx(amplitude * np.exp(1j * angle), abs=1)
        assert abs(phase[:, tone, 4:-4] - angle).max() < 0.1
