"""source=external."""

import ctypes as c
import json
import os
import subprocess
import threading

import numpy as np
import pytest

from gpustream import Stream
from support.binding import COMMAND, PATIENCE, K, call, push
from support.command import run_json
from support.devices import DEVICES
from support.errors import refused
from support.samples import SMALL, joined, noise, padded, ramp
from support.streams import counts, drain, keep, take
from support.waiting import eventually

every_device = pytest.mark.parametrize("device", DEVICES)


def lend(stream):
    address, capacity = c.c_uint64(), c.c_uint64()
    assert call("external_lend", stream.handle, PATIENCE, c.byref(address), c.byref(capacity)) == K.OK
    return np.ctypeslib.as_array((c.c_int16 * capacity.value).from_address(address.value))


@every_device
@pytest.mark.parametrize("form", ["i16", "u16"])
def test_pushed_planar_and_lent_pieces_of_any_size_make_one_run(device, form):
    samples, random = noise(5000, 2), np.random.default_rng(2)
    given = samples ^ np.int16(-32768 * (form == "u16"))

    def produce():
        done = 0
        while done < len(given):
            piece, way, taken = given[done : done + random.integers(0, 700)], random.integers(3), c.c_uint64()
            if way == 0:
                assert push(stream, piece) == (K.OK, piece.size)
            elif way == 1:
                call(
                    "external_push_planar",
                    stream.handle,
                    piece[:, 0].copy(),
                    piece[:, 1].copy(),
                    len(piece),
                    PATIENCE,
                    c.byref(taken),
                )
                assert taken.value == len(piece)
            else:
                piece = piece[: (room := lend(stream)).size // 2]
                room[: piece.size] = piece.ravel()
                call("external_commit", stream.handle, piece.size)
            done += len(piece)
        stream.push_end()

    with Stream(device=device, source="external", external_format=form, stream_channels=2, **SMALL).start() as stream:
        (producer := threading.Thread(target=produce)).start()
        buffers = drain(stream)
        producer.join()
    assert np.array_equal(joined(buffers), padded(samples, 768)) and buffers[-1].valid.tolist() == [0, 0, 0]


@every_device
def test_a_push_that_times_out_says_how_much_it_took_and_a_stop_hides_none_of_it(device):
    samples, done = noise(20 * 384), 0
    with Stream(device=device, source="external", ring_buffers=2, external_buffers=2, **SMALL).start() as stream:
        # The ring, a slot, and the pinned buffers.
        while done < 5 * 384:
            status, taken = push(stream, samples[done:], timeout=10)
            assert status == K.TIMEOUT
            done += taken
        assert push(stream, samples[done:], timeout=30) == (K.TIMEOUT, 0) and call("stop", stream.handle) == K.OK
        assert np.array_equal(joined(drain(stream)), samples[: 5 * 384])
        assert counts(stream, "buffers_completed buffers_lost") == [5, 0] and push(stream, samples) == (K.END, 0)


@every_device
def test_a_reported_overflow_ends_the_buffer_and_begins_an_epoch(device):
    samples = noise(3, 384)
    with Stream(device=device, source="external", **SMALL).start() as stream:
        push(stream, samples.ravel()[: 384 + 200])
        call("external_overflow", stream.handle), call("external_overflow", stream.handle)
        push(stream, samples[2])
        stream.stop()
        buffers = drain(stream)
    assert [(buffer.epoch > 0, buffer.flags, buffer.valid.tolist()) for buffer in buffers] == [
        (False, 0, [1, 1, 1]),
        (False, 0, [1, 0, 0]),
        (True, K.AFTER_OVERFLOW | K.AFTER_RESTART, [1, 1, 1]),
    ]
    assert np.array_equal(buffers[2].data, samples[2])


def test_at_rate_max_a_full_ring_drops_buffers_rather_than_holding_up_the_digitizer():
    with Stream(device="host", source="external", rate="max", ring_buffers=3, **SMALL).start() as stream:
        assert push(stream, noise(50 * 384)) == (K.OK, 50 * 384)
        eventually(lambda: counts(stream, "buffers_waiting lost_ring_full buffers_lost") == [3, 47, 47])


@every_device
@pytest.mark.parametrize("form", ["i16", "u16"])
def test_several_lent_buffers_are_committed_in_order_and_leave_no_gap(device, form):
    samples = noise(60 * 384)
    given = samples ^ np.int16(-32768 * (form == "u16"))
    random = np.random.default_rng(3)
    keys = {"external_format": form, "external_buffers": 5, "ring_buffers": 64}
    with Stream(device=device, source="external", **keys, **SMALL).start() as stream:
        posted = [lend(stream) for _ in range(3)]
        assert len({room.ctypes.data for room in posted}) == 3
        done = 0
        while done < samples.size:
            room = posted.pop(0)
            # The first buffers are full, as a digitizer's are. Later ones may have any length.
            count = room.size if done < 20 * 384 else random.choice([0, 1, 100, 383, 384])
            piece = given[done : done + min(count, room.size)]
            room[: piece.size] = piece
            assert call("external_commit", stream.handle, piece.size) == K.OK
            done += piece.size
            posted.append(lend(stream))
        stream.stop()
        assert np.array_equal(joined(drain(stream)), samples)
        assert [call("external_commit", stream.handle, 384) for _ in posted] == [K.END] * 3


@pytest.mark.parametrize(("pushed", "loans"), [(0, 3), (200, 2)])
def test_a_loan_beyond_external_buffers_is_refused_and_a_stop_still_passes_on_what_was_pushed(pushed, loans):
    with Stream(device="host", source="external", external_buffers=3, **SMALL).start() as stream:
        push(stream, ramp(0, pushed))
        assert [lend(stream).size for _ in range(loans)] == [384 - pushed] + [384] * (loans - 1)
        with refused(K.ERROR_STATE, "3 external_buffers", "gpustream_external_commit"):
            lend(stream)
        stream.stop()
        assert [buffer.data[:pushed].tolist() for buffer in drain(stream)] == [ramp(0, pushed).tolist()] * (pushed > 0)
        with refused(K.ERROR_STATE, "still lent"):
            stream.start()


def test_calls_out_of_turn_are_refused():
    with Stream(device="host", source="external", **SMALL) as stream, Stream(device="host", **SMALL) as simulator:
        with refused(K.ERROR_STATE, "source=external"):
            push(simulator, noise(1))
        with refused(K.ERROR_STATE, "gpustream_start"):
            push(stream, noise(1))
        with refused(K.ERROR_STATE, "lend first"):
            call("external_commit", stream.start().handle, 0)
        with refused(K.ERROR_STATE, "stream_channels=2"):
            call("external_push_planar", stream.handle, noise(1), noise(1), 1, 0, c.byref(c.c_uint64()))
        lend(stream)
        with refused(K.ERROR_STATE, "is lent"):
            push(stream, noise(1))
        with refused(K.ERROR_ARGUMENT, "385", "384"):
            call("external_commit", stream.handle, 385)
        assert call("stop", stream.handle) == K.OK and call("external_commit", stream.handle, 384) == K.END
    with refused(K.ERROR_VALUE, "rate=max"):
        Stream(device="host", source="external", rate=1e6)


def test_the_command_takes_samples_from_standard_input():
    facts = run_json(
        "--source", "external", "--record-len", 100, "--nof-rec-line", 10, stdin=noise(1_000_500).tobytes()
    )
    assert (facts["buffers_delivered"], facts["invalid_lines"]) == (501, 2)


@pytest.mark.parametrize("device", DEVICES)
def test_a_stop_passes_on_what_was_pushed_although_the_rest_of_its_buffer_is_lent(device):
    with Stream(device=device, source="external", external_buffers=2, **SMALL).start() as stream:
        push(stream, ramp(0, 384 + 300))
        room = lend(stream)
        room[:] = 7
        stream.stop()
        _, last = drain(stream)
        assert last.data.tolist() == [*ramp(0, 684)[384:], *[0] * 84] and last.valid.tolist() == [1, 1, 0]
        assert (room == 7).all() and call("external_commit", stream.handle, 0) == K.END
        push(stream.start(), ramp(1, 384))
        assert np.array_equal(keep(take(stream)).data, ramp(1, 384))


def test_the_command_fails_when_standard_input_does(tmp_path):
    arguments = [COMMAND, "run", "--json", "--source", "external", "--device", "host"]
    done = subprocess.run(arguments, stdin=os.open(tmp_path, os.O_RDONLY), capture_output=True)
    assert done.returncode == 1 and "standard input" in json.loads(done.stdout)["error"]


def push_until_full(stream, samples, count):
    """Pushes `count` samples, which is all that the stream takes while nobody acquires."""
    assert push(stream, samples[:count]) == (K.OK, count)
    assert push(stream, samples[count:], timeout=20) == (K.TIMEOUT, 0)


@every_device
@pytest.mark.parametrize("ring", [2, 0], ids=["ring", "direct"])
def test_a_stop_returns_at_once_and_every_pushed_sample_still_arrives_run_after_run(device, ring):
    samples = noise(20 * 384)
    # Beside the ring or the one direct buffer, a slot and the pinned buffers take samples.
    accepted = (max(ring, 1) + 1 + 3) * 384
    with Stream(device=device, source="external", ring_buffers=ring, external_buffers=3, **SMALL) as stream:
        for drained in (True, False, True):
            push_until_full(stream.start(), samples, accepted)
            assert call("stop", stream.handle) == K.OK and not stream["running"]
            if drained:
                assert np.array_equal(joined(drain(stream)), samples[:accepted])
                assert counts(stream, "buffers_lost buffers_torn") == [0, 0]
        push_until_full(stream.start(), samples, accepted)
        assert call("stop", stream.handle) == K.OK


@every_device
@pytest.mark.parametrize("ending", ["stop", "close"])
def test_a_recording_has_every_pushed_sample_although_the_reader_took_none(device, ending, tmp_path):
    samples = noise(20 * 384)
    path = tmp_path / "x.npy"
    with Stream(device=device, source="external", ring_buffers=2, record=path, **SMALL).start() as stream:
        push_until_full(stream, samples, 7 * 384)
        call(ending, stream.handle)
        assert np.array_equal(np.load(path).ravel(), samples[: 7 * 384])
