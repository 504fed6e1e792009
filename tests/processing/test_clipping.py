"""The limits at which samples count as clipped, and the levels that the command prints."""

import numpy as np
import pytest

from gpustream import Stream
from support.binding import K
from support.command import command, run_json
from support.devices import KERNEL_DEVICES, needs_cuda
from support.errors import refused
from support.samples import SMALL, noise, real_data
from support.streams import counts, take


def clipped(path, **keys):
    with Stream(**{"device": "host", "file": path, "process": "levels"} | keys).start() as stream:
        return take(stream)["result"].numpy()[:, K.LEVEL_CLIPPED].tolist()


@pytest.mark.parametrize("device", KERNEL_DEVICES)
@pytest.mark.parametrize("channels", [1, 2])
def test_samples_at_or_beyond_either_limit_count_as_clipped(device, channels, tmp_path):
    np.save(tmp_path / "x.npy", samples := noise(37, 1001, channels))
    low, high = np.sort(samples.ravel())[[40, -70]].tolist()
    expected = ((samples <= low) | (samples >= high)).sum(axis=(0, 1)).tolist()
    assert clipped(tmp_path / "x.npy", device=device, clip_low=low, clip_high=high) == expected


@pytest.mark.parametrize("kind", [np.int8, np.uint8, np.int16, np.uint16])
def test_a_file_clips_at_the_ends_of_its_own_type_and_so_does_its_recording(kind, tmp_path):
    least, greatest = np.iinfo(kind).min, np.iinfo(kind).max
    np.save(tmp_path / "x.npy", np.array([[least, least + 1, 50, 100, greatest - 1, greatest, greatest]], kind))
    assert clipped(tmp_path / "x.npy", record=tmp_path / "y.npy") == clipped(tmp_path / "y.npy") == [3]
    assert clipped(tmp_path / "x.npy", clip_high=100) == clipped(tmp_path / "y.npy", clip_high=100) == [5]


def test_limits_that_no_sample_could_have_are_refused(tmp_path):
    np.save(tmp_path / "x.npy", noise(3, 8))
    for keys in ({"clip_low": 5, "clip_high": 5}, {"clip_high": 65535}):
        with refused(K.ERROR_VALUE, "clip_high"):
            clipped(tmp_path / "x.npy", **keys)


@needs_cuda
def test_an_adq7_clips_at_the_top_of_its_14_bits():
    with Stream(source="adq7", device="cuda", **SMALL) as stream:
        assert counts(stream, "clip_low clip_high") == [-32768, 32764]


def test_the_real_12_bit_fringes_clip_at_4095():
    assert clipped(real_data("foreign/u16_fringes.npy"), clip_high=4095) == [19]


def test_the_command_prints_the_levels_of_the_whole_run(tmp_path):
    np.save(tmp_path / "x.npy", samples := noise(5, 3, 100, 2))
    flags = ["--device", "host", "--file", tmp_path / "x.npy", "--process", "levels", "--clip-high", 30000]
    summary = command("run", *flags).stdout
    for channel, levels in enumerate(run_json(*flags)["levels"]):
        codes = samples[..., channel].astype(float)
        rms = np.sqrt((codes**2).mean())
        expected = {"min": codes.min(), "max": codes.max(), "mean": codes.mean(), "rms": rms, "sum": codes.sum()}
        expected |= {"clipped": (codes >= 30000).sum(), "beyond": (np.abs(codes) >= 30000).sum(), "samples": 1500}
        assert levels == pytest.approx(expected)
        assert f"channel {'AB'[channel]}: min {codes.min():.0f}, max {codes.max():.0f}" in summary
    assert channel == 1
