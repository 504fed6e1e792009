"""The card model's faults, and running free."""

import numpy as np
import pytest

from gpustream import Stream
from support.binding import PATIENCE, K, call
from support.devices import DEVICES, RING_AND_DIRECT
from support.errors import refused
from support.samples import SMALL, noise, ramp
from support.streams import counts, drain, keep, poll, take
from support.waiting import eventually

pytestmark = pytest.mark.parametrize("device", DEVICES)
SIZE = 32 * 4 * 3


@RING_AND_DIRECT
def test_every_nth_buffer_overflows_and_a_restart_does_not_rewind_the_file(device, ring, tmp_path):
    data = noise(17, SIZE)
    data.tofile(tmp_path / "x.raw")
    with Stream(
        device=device, file=tmp_path / "x.raw", ring_buffers=ring, sim_overflow_every=4, sim_first_marker=9, **SMALL
    ) as stream:
        buffers = drain(stream.start())
        assert np.array_equal([buffer.data for buffer in buffers], np.delete(data, np.s_[3::4], axis=0))
        assert [buffer.marker for buffer in buffers] == [9, 10, 11] + [1, 2, 3] * 3 + [1]
        assert [buffer.epoch for buffer in buffers] == [n // 3 for n in range(13)]
        assert [buffer.flags for buffer in buffers] == [0, 0, 0] + [K.AFTER_OVERFLOW | K.AFTER_RESTART, 0, 0] * 3 + [9]
        # The first and the fourth write their marker; the others swallow it.
        assert counts(stream, "overflows restarts halts lost_overflow buffers_completed") == [4, 4, 2, 2, 15]


@RING_AND_DIRECT
def test_on_overflow_stop_delivers_what_is_sound_and_then_an_error(device, ring):
    with Stream(
        device=device, rate=0, ring_buffers=ring, sim_overflow_every=3, on_overflow="stop", **SMALL
    ).start() as stream:
        assert [keep(take(stream)).sequence for _ in range(2)] == [0, 1]
        with refused(K.ERROR_OVERFLOW, "on_overflow"):
            poll(stream, PATIENCE)
        assert call("stop", stream.handle) == K.OK and take(stream.start()).sequence == 0


@RING_AND_DIRECT
def test_a_missed_trigger_spoils_its_own_line_across_the_marker_wrap(device, ring):
    keys = {"sim_drop_trigger_every": 10, "sim_first_marker": 2**32 - 3}
    with Stream(device=device, rate=0, ring_buffers=ring, buffers=9, **keys, **SMALL) as stream:
        buffers = drain(stream.start())
        spoilt = {record // 4 for record in range(9, 9 * 12, 10)}
        assert np.concatenate([buffer.valid for buffer in buffers]).tolist() == [
            line not in spoilt for line in range(27)
        ]
        assert [buffer.marker for buffer in buffers] == [(2**32 - 3 + n) % 2**32 for n in range(9)]
        for buffer in buffers:
            right = (buffer.data == ramp(buffer.sequence, SIZE)).reshape(3, -1).all(axis=1)
            assert right.tolist() == buffer.valid.tolist() and buffer.flags == 0
        assert stream["invalid_lines"] == sum(buffer.invalid_lines for buffer in buffers) == len(spoilt)


@RING_AND_DIRECT
@pytest.mark.parametrize("rate", ["max", 30e6])
def test_running_free_nothing_wrong_is_vouched_for_and_no_gap_is_hidden(device, ring, rate):
    keys = {"record_len": 1024, "nof_rec_line": 16, "sim_overflow_every": 40, "sim_drop_trigger_every": 100}
    samples = np.empty(32768, np.int16)
    valid = np.empty(2, np.uint32)
    seen = set()

    def run_until_every_case_is_seen():
        known = 0
        epoch = 0
        for buffer in stream.start():
            call("read_samples", buffer.handle, samples, samples.size)
            call("read_valid", buffer.handle, valid, 2)
            if buffer.release():
                assert (samples == ramp(buffer.sequence, samples.size)).reshape(2, -1)[valid == 1].all()
                seen.update("valid line" if flag == 1 else "invalid line" for flag in valid)
            known += buffer.lost_before + 1
            assert known == buffer.sequence + 1 and bool(buffer.flags & K.AFTER_OVERFLOW) == (buffer.epoch != epoch)
            if buffer.lost_before:
                seen.add("gap")
            if buffer.epoch != epoch:
                seen.add("overflow")
            epoch = buffer.epoch
            completed, *parts = counts(stream, "buffers_completed buffers_delivered buffers_lost buffers_waiting")
            assert completed == sum(parts)
        assert stream["buffers_completed"] == 300 == stream["buffers_delivered"] + stream["buffers_lost"]
        return seen == {"valid line", "invalid line", "gap", "overflow"}

    # On a busy machine, a run may lose or tear every buffer.
    with Stream(device=device, rate=rate, ring_buffers=ring, buffers=300, **keys) as stream:
        eventually(run_until_every_case_is_seen)


def test_a_rate_that_cannot_be_kept_is_reported(device):
    with Stream(device=device, rate=1e15, **SMALL).start() as stream:
        eventually(lambda: not stream["rate_kept"] and "cannot keep its rate" in stream["warning"])
