"""Recordings of more than two channels."""

import numpy as np
import pytest

from gpustream import Stream
from support.binding import K
from support.command import command, run_json
from support.errors import refused
from support.recorded import FLAGS, described, info, right_buffers
from support.samples import SMALL, joined, ramp
from support.streams import counts, drain

many_channels = pytest.mark.parametrize("channels", [3, 4, 8])


def record(path, channels, *flags):
    run_json(*FLAGS, "--stream-channels", channels, "--buffers", 4, "--rate", 0, "--record", path, *flags)


@many_channels
def test_a_replay_has_the_recorded_channels_and_invalid_lines(channels, tmp_path):
    path = tmp_path / "x.npy"
    keys = {"stream_channels": channels, "rate": 0, "buffers": 4, "sim_drop_trigger_every": 17}
    with Stream(device="host", record=path, **keys, **SMALL).start() as stream:
        original = drain(stream)
    assert any(buffer.invalid_lines for buffer in original)
    assert np.load(path).shape == (4, 3, 4, 32, channels)
    with Stream(device="host", file=path).start() as replay:
        assert list(map(described, drain(replay))) == list(map(described, original))
        assert (replay["stream_channels"], replay["warning"]) == (channels, "")
    with refused(K.ERROR_VALUE, "file_index=0"):
        Stream(device="host", file=path, stream_channels=2)


def test_a_recording_keeps_its_channels_without_its_index(tmp_path):
    record(tmp_path / "x.npy", 4)
    (tmp_path / "x.index.jsonl").unlink()
    with Stream(device="host", file=tmp_path / "x.npy") as replay:
        assert counts(replay, "record_len stream_channels") == [32, 4]


def test_a_recording_in_parts_replays_whole(tmp_path):
    record(tmp_path / "x.npy", 3, "--recording-part-bytes", 6000)
    assert len(list(tmp_path.glob("*.npy"))) > 1
    with Stream(device="host", file=tmp_path / "x.npy").start() as replay:
        assert np.array_equal(joined(drain(replay)), np.concatenate([ramp(number, 1152) for number in range(4)]))
        assert (replay["stream_channels"], replay["warning"]) == (3, "")


@many_channels
def test_a_recording_that_was_never_closed_is_recovered_and_described(channels, tmp_path):
    path = tmp_path / "x.npy"
    index = tmp_path / "x.index.jsonl"
    record(path, channels)
    path.write_bytes(path.read_bytes().replace(b"(4, ", b"(0, ", 1))
    index.write_text("".join(index.read_text().splitlines(keepends=True)[:-1]))
    assert command("recover", path).returncode == 0
    assert right_buffers(path) == 4 and info(path)["shape"] == [4, 3, 4, 32, channels]
