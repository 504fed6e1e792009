"""`pulses` and `histogram` against NumPy, and the count of the pulses that a result has no room for."""

import json

import numpy as np
import pytest
from scipy import ndimage

from gpustream import Stream
from support import formulas
from support.command import run_json
from support.devices import KERNEL_DEVICES, with_seeds
from support.inputs import random_case
from support.pipelines import WATCHDOG_MS, run_stages
from support.samples import real_data
from support.streams import take

REAL_FRONTS = ("samples", "slice", "floats")


@with_seeds(for_opencl=[2])
def test_pulses_agree_with_their_definition_and_those_beyond_the_room_are_counted(device, seed, tmp_path):
    case = random_case(seed, [3, 32, 60, 255, 1500, 2048, 9000, 140_000], REAL_FRONTS)
    dice = case.dice
    # Smoothing makes the pulses longer, and rounding then gives them flat tops.
    width = dice.choice([1, 5, 40]) if case.samples.shape[3] < 9000 else dice.choice([40, 30_000])
    case.samples = ndimage.uniform_filter1d(case.samples, width, axis=3)
    x = case.first_input()
    keys = {"threshold": dice.choice([-1, 1]) * max(1, round(x.std() * dice.choice([0.2, 1.5])))}
    if seed % 2:
        keys["baseline"] = round(x.mean()) + dice.choice([0, 0.3])
    else:
        keys["baseline_samples"] = dice.randint(1, min(x.shape[2], 300))
    keys["max_pulses"] = dice.choice([1, 3, 8, 50])

    total = 0
    for buffer, x, found in case.run(device, {"kind": "pulses"} | keys, tmp_path):
        expected, dropped = formulas.pulses(np.moveaxis(x, 2, -1), **keys)
        assert found.shape == expected.shape
        np.testing.assert_allclose(found, expected, rtol=1e-5)
        total += dropped
        assert (buffer.pulses_dropped, buffer.reader["pulses_dropped"], buffer.bad_sweeps) == (dropped, total, 0)


@pytest.mark.parametrize("device", KERNEL_DEVICES)
def test_real_lidar_pulses_have_the_times_that_the_scanners_own_software_found(device):
    stages = {"echoes": {"kind": "pulses", "threshold": 10, "baseline_samples": 4}}
    keys = {"file": real_data("lidar.npy"), "nof_rec_line": 2220, "nof_lines_buf": 1, "watchdog_ms": WATCHDOG_MS}
    with Stream(device=device, stages=stages, **keys).start() as stream:
        assert stream["stage.echoes.axes"] == "line,record,channel,pulse,field"
        found = take(stream)["echoes"].numpy()[0, :, 0]
    counts = np.isfinite(found[..., 0]).sum(-1)
    assert (counts.sum(), np.bincount(counts).tolist()) == (2631, [1, 1810, 406, 3])
    with_pulses = found[counts > 0]
    times = with_pulses[np.arange(2219), np.nanargmax(with_pulses[..., 1], -1), 0]
    differences = times - np.loadtxt(real_data("lidar_times.txt"))[counts > 0]
    assert ((abs(differences) <= 1).sum(), round(np.median(differences), 3)) == (2216, 0.013)


def test_dropped_pulses_are_in_the_summary_and_in_a_recordings_index(tmp_path):
    samples = np.zeros((2, 1, 1, 16, 1), np.int16)
    samples[1, ..., ::2, :] = 9
    np.save(tmp_path / "comb.npy", samples)
    flags = [f"--set=stage.teeth.{key}" for key in ("kind=pulses", "threshold=5", "max_pulses=3")]
    facts = run_json(
        "--device",
        "host",
        "--file",
        tmp_path / "comb.npy",
        "--stream-channels",
        1,
        "--record",
        tmp_path / "scan.npy",
        *flags,
    )
    assert facts["pulses_dropped"] == 5
    lines = [json.loads(line) for line in (tmp_path / "scan.index.jsonl").read_text().splitlines()]
    assert [line.get("pulses_dropped", 0) for line in lines if "sequence" in line] == [0, 5]


@with_seeds(for_opencl=[3])
def test_a_histogram_has_exactly_numpys_counts(device, seed, tmp_path):
    case = random_case(seed, [3, 60, 255, 2048, 9000], REAL_FRONTS)
    lowest, highest = np.percentile(case.first_input(), [5, 95]).round().tolist()
    # Whole edges lie exactly on samples, and edges a tenth apart lie on them but for their rounding.
    width = highest - lowest
    bins = int([1, 10, width, 20_000, min(10 * width, 70_000), 256, 7][seed % 7])
    if case.dice.chance(0.3):
        lowest -= 0.1
    buffers = case.dice.choice([1, 2])
    stage = {"kind": "histogram", "bins": bins, "min": lowest, "max": highest, "buffers": buffers}
    for buffer, x, found in case.run(device, stage, tmp_path):
        if buffer.sequence % buffers == 0:
            expected = np.zeros(bins)
        expected += np.histogram(x[~np.isnan(x)], bins, (lowest, highest))[0]
        assert found.dtype == np.float64 and np.array_equal(found, expected)
        assert buffer.reader["stage.tested.bin.start"] == pytest.approx(lowest + (highest - lowest) / bins / 2)


def test_a_histogram_of_floats_puts_each_beside_an_edge_on_its_own_side(tmp_path):
    samples = np.arange(-32768, 32768).astype(np.int16).reshape(1, 1, 1, -1, 1)
    stages = {
        "volts": {"kind": "convert", "to": "volts", "keep": 1},
        "counts": {"kind": "histogram", "input": "volts", "bins": 4000, "min": 99.8, "max": 100.2},
    }
    (found,) = run_stages("host", stages, samples, tmp_path, volts_per_code=1e-5, volts_offset=100)
    assert np.array_equal(found["counts"], np.histogram(found["volts"].astype(float), 4000, (99.8, 100.2))[0])
