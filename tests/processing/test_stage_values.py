"""The values of every kind of stage, against NumPy in float64."""

import itertools

import numpy as np
import pytest

from support.devices import KERNEL_DEVICES, REAL_GPU, THOROUGH, on_kernel_devices
from support.pipelines import check_stages, run_stages
from support.random_pipelines import random_pipeline
from support.samples import noise

every_device = pytest.mark.parametrize("device", KERNEL_DEVICES)

HOST_SEEDS = range(150 if THOROUGH else 60)
OTHER_SEEDS = range(150 if THOROUGH else 5)
OPS = ["sum", "mean", "min", "max", "argmax", "var"]


@pytest.mark.parametrize(("device", "seed"), on_kernel_devices(HOST_SEEDS, OTHER_SEEDS))
def test_a_random_pipeline_agrees_with_numpy(device, seed, tmp_path):
    pipeline = random_pipeline(seed, has_kernels=device != "host")
    check_stages(device, pipeline.stages, pipeline.samples, tmp_path, **pipeline.keys)


def test_the_random_pipelines_try_every_choice_and_would_notice_small_errors():
    pipelines = [random_pipeline(seed, has_kernels=False) for seed in HOST_SEEDS]
    stages = [(keys, pipeline.arrays[keys["input"]]) for pipeline in pipelines for keys in pipeline.stages.values()]
    choices = {
        "op": OPS,
        "to": ["magnitude", "power", "db", "phase", "volts", "u8"],
        "flip": ["odd", "even"],
        "along": ["line", "record", "sample", "channel", "bin"],
        "background": ["none", "mean", "line"],
        "interpolation": ["linear", "cubic"],
        "spectrum_output": ["db", "magnitude", "power", "complex", "u8"],
    }
    for key, words in choices.items():
        assert set(words) <= {keys.get(key) for keys, _ in stages}, key
    for key in ["group", "buffers", "average_buffers", "background_values", "first_bin", "threshold", "min"]:
        assert any(key in keys for keys, _ in stages), key
    pairs = {(keys["kind"], source.type) for keys, source in stages}
    assert pairs >= set(
        itertools.product(["select", "convert", "reduce", "spectrum", "fft"], ["int16", "float32", "complex64"])
    )

    results = [pipeline.arrays[name] for pipeline in pipelines for name in pipeline.stages]
    noticed = [result.wrong_elements(result.values * 1.0001).any() for result in results if result.values.any()]
    assert np.mean(noticed) > 0.85


# The shapes have long and short axes in every place, so that the work on them is divided in every way.
REDUCED_SHAPES = [(3, 70, 1100, 1), (2, 3, 9000, 3), (3, 2100, 5, 2), (300, 2, 7, 8)]


@pytest.mark.parametrize(
    ("device", "shape"), on_kernel_devices(REDUCED_SHAPES, REDUCED_SHAPES if THOROUGH else []), ids=str
)
def test_large_arrays_are_reduced_over_every_set_of_axes(device, shape, tmp_path):
    stages = {"floats": {"kind": "convert", "to": "magnitude", "keep": 1}}
    sets = [
        axes for count in range(5) for axes in itertools.combinations(["line", "record", "sample", "channel"], count)
    ]
    # The shapes take turns, so that each set of axes meets most ops.
    ops = itertools.islice(
        itertools.cycle(["argmax", "mean", "var", "max", "argmax", "sum", "min"]), REDUCED_SHAPES.index(shape), None
    )
    for number, axes in enumerate(sets):
        keys = {"kind": "reduce", "op": next(ops), "over": ",".join(axes), "buffers": 1 if number % 3 else 2}
        stages[f"over{number}"] = keys | {"input": "floats" if number % 2 else "samples"}
    assert check_stages(device, stages, noise(2, *shape) >> 4, tmp_path, sim_drop_trigger_every=shape[1] * 3) > 0


@every_device
def test_nan_in_a_valid_line_spreads_as_in_numpy_and_a_block_without_valid_lines_is_nan(device, tmp_path):
    stages = {
        # An invalid line spoils the whole of an FFT along the lines, whose own lines then all count as valid.
        "across": {"kind": "fft", "along": "line"},
        "size": {"kind": "convert", "input": "across", "to": "magnitude"},
        "greatest": {"kind": "reduce", "input": "size", "op": "max", "over": "record", "buffers": 4},
        "where": {"kind": "reduce", "input": "size", "op": "argmax", "over": "record", "buffers": 4},
        "line1": {"kind": "select", "line": "1"},
        "total": {"kind": "reduce", "input": "line1", "op": "sum", "over": "line,sample", "buffers": 2, "keep": 1},
        "of_totals": {"kind": "reduce", "input": "total", "op": "min", "over": "record"},
    }
    samples = noise(4, 2, 3, 5, 1)
    # This spoils the first line of buffer 1, and the second of buffer 2.
    keys = {"sim_drop_trigger_every": 9}
    assert check_stages(device, stages, samples, tmp_path, **keys) == 2
    results = run_stages(device, stages, samples, tmp_path, **keys)
    assert [np.isnan(result["greatest"]).all() for result in results] == [False, True, True, True]
    assert (results[3]["where"] == 3).all()
    assert [np.isnan(result["of_totals"]).all() for result in results] == [False, False, True, False]


def relative_error(found, expected, axis=-1):
    return (np.linalg.norm(found - expected, axis=axis) / np.linalg.norm(expected, axis=axis)).max()


@every_device
@pytest.mark.parametrize("kind", ["float32", "complex64"])
def test_means_and_variances_of_floats_keep_the_digits_of_a_small_signal_on_a_large_offset(device, kind, tmp_path):
    samples = (noise(1, 2, 9, 300, 3) >> 12) + np.array([30000, -9000, 500], np.int16)
    first = {"kind": "fft", "along": "channel"} if kind == "complex64" else {"kind": "convert", "to": "magnitude"}
    spectrum = {"kind": "spectrum", "input": "floats", "fft_len": 300, "window": "none", "spectrum_output": "complex"}
    stages = {
        "floats": first | {"keep": 1},
        "mean": spectrum | {"background": "mean"},
        "line": spectrum | {"background": "line"},
        "variance": {"kind": "reduce", "input": "floats", "op": "var", "over": "record,sample"},
    }
    (found,) = run_stages(device, stages, samples, tmp_path)
    floats = np.moveaxis(found["floats"].astype(np.complex128), 2, 3)
    for name, axis in [("mean", 3), ("line", 1)]:
        expected = np.fft.fft(floats - floats.mean(axis, keepdims=True))[..., : found[name].shape[-1]]
        assert relative_error(found[name], expected) < 1e-5, name
    np.testing.assert_allclose(found["variance"], floats.var((1, 3)), 1e-5)


SHORT_LENGTHS = [2, 3, 4, 5, 7, 8, 11, 13, 16, 17, 31, 32, 60, 64, 127, 128, 143, 210, 243, 254, 256, 343, 625, 1000]
MEDIUM_LENGTHS = [1009, 1024, 1664, 2176, 3000, 4093, 4096, 4445, 6561, 8192, 11025, 16381, 16384]
LONG_LENGTHS = [16385, 20000, 32768, 65536, 65537, 100_000, 127 * 1024, 11 * 13 * 17 * 105, 3**12, 1_048_573, 2**20]
ALL_LENGTHS = SHORT_LENGTHS + MEDIUM_LENGTHS + LONG_LENGTHS + ([2**24] if REAL_GPU else [])
HOST_LENGTHS = ALL_LENGTHS if THOROUGH else [2, 3, 17, 143, 254, 1009, 3000, 4096, 20000, 65537]
OTHER_LENGTHS = ALL_LENGTHS if THOROUGH else [2, 210, 1009, 20000]
every_length = pytest.mark.parametrize(("device", "length"), on_kernel_devices(HOST_LENGTHS, OTHER_LENGTHS))


@every_length
def test_a_spectrum_of_any_length_agrees_with_numpy(device, length, tmp_path):
    samples = noise(1, 1, 1 if length > 2**20 else 3, length, 1)
    stages = {"bins": {"kind": "spectrum", "fft_len": length, "window": "hamming", "spectrum_output": "complex"}}
    (found,) = run_stages(device, stages, samples, tmp_path, ring_buffers=2)
    expected = np.fft.fft(samples[0, ..., 0] * np.hamming(length))[..., : length // 2]
    assert relative_error(found["bins"][:, :, 0], expected) < 1e-5


@every_length
def test_an_fft_of_any_length_along_a_strided_axis_agrees_with_numpy(device, length, tmp_path):
    samples = noise(1, 1, length, 2 if length > 5000 else 75, 1)
    stages = {"bins": {"kind": "fft", "along": "record", "shift": 1}}
    (found,) = run_stages(device, stages, samples, tmp_path, ring_buffers=2)
    expected = np.fft.fftshift(np.fft.fft(samples[0].astype(np.float64), axis=1), 1)
    assert relative_error(found["bins"], expected, axis=1) < 1e-5


@every_device
def test_results_have_the_same_bits_on_each_run_however_the_work_is_divided(device, tmp_path):
    stages = {
        "bins": {"kind": "spectrum", "background": "line", "spectrum_output": "complex", "fft_len": 300},
        "across": {"kind": "fft", "input": "bins", "along": "record"},
        "power": {"kind": "convert", "input": "across", "to": "power", "keep": 1},
        "total": {"kind": "reduce", "input": "power", "op": "sum", "over": "line,record,channel,bin"},
        "spread": {"kind": "reduce", "input": "bins", "op": "var", "over": "record", "buffers": 2},
    }
    samples = noise(2, 2, 150, 290, 3)
    runs = [
        run_stages(device, stages, samples, tmp_path, **keys)
        for keys in [{"host_threads": 1}, {"host_threads": 2}, {"host_threads": 7, "launch_budget_ms": 0.001}]
    ]
    bits = [[{name: values.tobytes() for name, values in buffer.items()} for buffer in run] for run in runs]
    assert bits[0] == bits[1] == bits[2]
    assert all(np.isfinite(values).all() and values.any() for values in runs[0][1].values())
