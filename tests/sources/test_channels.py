"""More than two channels, from each source. WAV and SigMF files are in test_sample_formats.py."""

import numpy as np
import pytest

from gpustream import Stream
from support.binding import K, call
from support.command import command
from support.errors import refused
from support.samples import SMALL, joined, noise, padded, ramp
from support.streams import counts, drain

many_channels = pytest.mark.parametrize("channels", [3, 4, 8])
GEOMETRY = "nof_lines_buf nof_rec_line record_len stream_channels"


def play(path, **keys):
    """The samples, the geometry and the warning of a replay."""
    with Stream(device="host", file=path, **keys).start() as stream:
        return joined(drain(stream)), counts(stream, GEOMETRY), stream["warning"]


@many_channels
def test_the_ramp_runs_through_all_channels(channels):
    with Stream(device="host", stream_channels=channels, rate=0, buffers=3, **SMALL).start() as stream:
        buffers = drain(stream)
    assert np.array_equal(joined(buffers), np.concatenate([ramp(number, 384 * channels) for number in range(3)]))


@many_channels
def test_each_channel_has_fringes_of_its_own_that_move_on_by_one_record(channels):
    keys = {"sim_signal": "fringes", "stream_channels": channels, "rate": 0, "buffers": 2}
    with Stream(device="host", **keys, **SMALL).start() as stream:
        first, second = (buffer.data.reshape(12, 32, channels) for buffer in drain(stream))
    assert np.array_equal(first[1:], second[:-1])
    assert len({first[..., channel].tobytes() for channel in range(channels)}) == channels
    # The light source is brightest in the middle of a record.
    assert (first[:, 12:20].mean((0, 1)) > 1.5 * first[:, :4].mean((0, 1))).all()


@many_channels
def test_a_push_may_end_on_any_channel_and_two_planar_arrays_are_refused(channels):
    samples = noise(384 + 130, channels).ravel()
    with Stream(device="host", source="external", stream_channels=channels, **SMALL).start() as stream:
        with refused(K.ERROR_STATE, "stream_channels=2", f"has {channels}", "interleaved"):
            call("external_push_planar", stream.handle, noise(1), noise(1), 1, 0, np.zeros(1, np.uint64))
        for start in range(0, samples.size, 101):
            stream.push(samples[start : start + 101])
        stream.push_end()
        buffers = drain(stream)
    assert np.array_equal(joined(buffers), padded(samples, 384 * channels)) and buffers[-1].valid.tolist() == [1, 0, 0]


@many_channels
def test_the_last_axis_of_an_array_holds_the_channels_that_the_key_names(channels, tmp_path):
    samples = noise(2, 3, 5, 16, channels)
    for order in "CF":
        np.save(tmp_path / "x.npy", np.array(samples, order=order))
        played, geometry, warning = play(tmp_path / "x.npy", stream_channels=channels)
        assert np.array_equal(played, samples.ravel()) and (geometry, warning) == ([3, 5, 16, channels], "")


@pytest.mark.parametrize(
    ("shape", "keys", "expected"),
    [
        ((50, 4), {}, [1, 50, 4, 1]),
        ((5, 6, 8), {}, [1, 6, 8, 1]),
        ((2, 5, 6, 7, 3), {}, [6, 7, 3, 1]),
        ((50, 4), {"stream_channels": 1}, [1, 50, 4, 1]),
        ((5, 6, 8), {"stream_channels": 2}, [1, 6, 4, 2]),
        ((5, 64), {"stream_channels": 4}, [1, 5, 16, 4]),
        ((384, 4), {"stream_channels": 4} | SMALL, [3, 4, 32, 4]),
        ((1152,), {"stream_channels": 3} | SMALL, [3, 4, 32, 3]),
    ],
)
def test_a_short_last_axis_holds_samples_with_a_warning_until_the_key_is_set(shape, keys, expected, tmp_path):
    np.save(tmp_path / "x.npy", noise(*shape))
    played, geometry, warning = play(tmp_path / "x.npy", **keys)
    assert np.array_equal(played, noise(*shape).ravel()) and geometry == expected
    assert not warning if keys else f"stream_channels={shape[-1]}" in warning


@pytest.mark.parametrize("shape", [(4, 64), (5, 4, 64), (5, 16, 8), (5, 16, 2), (5, 63)])
def test_an_array_whose_channels_seem_to_lie_elsewhere_is_refused(shape, tmp_path):
    np.save(tmp_path / "x.npy", noise(*shape))
    with refused(K.ERROR_VALUE, "x.npy", "stream_channels", "numpy.moveaxis"):
        play(tmp_path / "x.npy", stream_channels=4)


@many_channels
def test_raw_records_play_interleaved_or_planar(channels, tmp_path):
    samples = noise(24, 32, channels)
    for planar, header in [(0, 0), (0, 3), (1, 0), (1, 3)]:
        records = (b"h" * header + (record.T if planar else record).tobytes() for record in samples)
        (tmp_path / "x.raw").write_bytes(b"".join(records))
        keys = {"file_planar": planar, "file_record_header": header, "stream_channels": channels}
        assert np.array_equal(play(tmp_path / "x.raw", **keys, **SMALL)[0], samples.ravel())


def test_a_planar_record_may_be_read_in_chunks_that_end_on_any_channel(tmp_path):
    # A chunk has 2**21 samples, which is not a multiple of 3.
    samples = noise(700_000, 3)
    samples.T.tofile(tmp_path / "x.raw")
    keys = {"record_len": len(samples), "nof_rec_line": 1, "nof_lines_buf": 1, "ring_buffers": 2}
    assert np.array_equal(play(tmp_path / "x.raw", file_planar=1, stream_channels=3, **keys)[0], samples.ravel())


def test_nine_channels_are_refused():
    with refused(K.ERROR_VALUE, "stream_channels", "1 to 8"):
        Stream(device="host", stream_channels=9)


def test_the_adq7_and_its_check_refuse_a_third_channel():
    with refused(K.ERROR_VALUE, "stream_channels 3", "ADQ7", "use 1 or 2"):
        Stream(source="adq7", stream_channels=3)
    done = command("check", "--stream-channels", 3)
    assert done.returncode != 0 and "use 1 or 2" in done.stderr and not done.stdout
