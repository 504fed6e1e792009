"""source=adq7 on an AMD GPU, against the doubles of the SDK and DirectGMA."""

import ctypes as c

import numpy as np
import pytest

from gpustream import Stream
from support.binding import PATIENCE, K, status_of
from support.card import RESTARTED, allow_hardware_queues, card_stream, next_buffer, nothing_is_left
from support.command import command
from support.devices import needs_driver_doubles
from support.doubles import Double
from support.errors import refused
from support.queues import cl_make
from support.samples import SMALL, ramp
from support.streams import counts, drain, poll, take
from support.waiting import eventually

pytestmark = needs_driver_doubles

CURES = ("adq7_directgma=words", "adq_route=host", "GPU_MAX_HW_QUEUES", "restart the program")
WITH_STAGES = {"process": "spectrum"}


def run_once(card, stream):
    """Starts the card, takes one buffer, and stops the card. That leaves a wait pending."""
    stream.start()
    card.set(step=1)
    take(stream).release()
    stream.stop()


def make_application_queues(stream, count):
    for _ in range(count):
        cl_make("clCreateCommandQueue", c.c_void_p(stream["context"]), c.c_void_p(stream["device_id"]), c.c_uint64(0))


def test_an_extension_that_is_exported_but_not_offered_is_not_used():
    Double("opencl").set(offer=0)
    with refused(K.ERROR_NO_DEVICE, "cl_amd_bus_addressable_memory", "ROCm"):
        card_stream("opencl")


@pytest.mark.parametrize("first", [0, 1, 3_000_000_001])
def test_marker_words_on_amd_can_learn_the_first_marker(first):
    card = Double("adq").set(rate=0, markers_anywhere=1, first_marker=first)
    with card_stream("opencl", adq7_directgma="words", adq7_first_marker=-1).start() as stream:
        for count in range(1, 5):
            card.set(step=1)
            eventually(lambda count=count: stream["buffers_completed"] >= count)
        stream.stop()
        buffers = drain(stream)
        assert stream["buffers_completed"] == 4 and len(buffers) >= 3
        assert all(np.array_equal(buffer.data, ramp(buffer.sequence, 384)) for buffer in buffers)


def test_no_card_is_started_on_a_late_failure_of_the_aperture_or_an_old_marker():
    allow_hardware_queues(34)
    for nth in range(1, 6):
        Double("opencl").set(fails_late=nth)
        with refused(K.ERROR_MEMORY, "aperture"):
            card_stream("opencl")
    # The wait passes on a thread of the double's, which may be late.
    Double("opencl").set(fails_late=0, fresh_marker=9)
    with card_stream("opencl") as stream, refused(K.ERROR_CARD, "adq7_directgma=words"):
        for _ in range(1000):
            stream.start().stop()


def test_where_a_pending_wait_holds_up_the_driver_close_returns_and_marker_words_need_no_wait():
    card, driver = Double("adq").set(rate=0, markers_anywhere=1), Double("opencl").set(frees_wait=1)
    with card_stream("opencl", adq7_directgma="words", adq7_quiet_ms=5).start() as stream:
        for epoch in range(40):
            eventually(lambda epoch=epoch: card["epochs"] == epoch + 1 and card["streaming"])
            buffer = next_buffer(card, stream)
            assert buffer.flags == RESTARTED * (epoch > 0) and np.array_equal(buffer.data, ramp(epoch, 384))
            card.set(overflow=3)
    assert driver["pending_waits"] == 0 and nothing_is_left()
    stream = card_stream("opencl", watchdog_ms=300).start()
    assert status_of("close", stream.handle) == K.ERROR_HUNG and card["streaming"] == 0


@pytest.mark.parametrize("wait_for_all", [0, 1])
def test_directgma_survives_the_wrap_and_a_close_with_a_wait_pending(wait_for_all):
    allow_hardware_queues(5)
    first, driver = 2**32 - 9, Double("opencl").set(wait_for_all=wait_for_all)
    card = Double("adq").set(rate=0, first_marker=first)
    with card_stream("opencl", adq7_first_marker=first).start() as stream:
        for epoch in range(3):
            eventually(lambda epoch=epoch: card["epochs"] == epoch + 1 and card["streaming"])
            for index in range(3):
                buffer = next_buffer(card, stream)
                assert (buffer.marker, buffer.epoch) == (first + index, epoch)
                assert buffer.flags == K.UNVERIFIED | K.AFTER_RESTART * (epoch > 0 == index)
                assert np.array_equal(buffer.data, ramp(buffer.sequence, 384))
            card.set(step=1)
        eventually(lambda: card["epochs"] == 4 and driver["pending_waits"] == 1)
        assert counts(stream, "overflows restarts buffers_lost") == [0, 3, 3]
    assert driver["pending_waits"] == 1 and nothing_is_left()


@pytest.mark.parametrize(
    ("aperture", "status", "cause"), [(2**27, "ERROR_LIMIT", "cap of 32"), (30_000, "ERROR_MEMORY", "aperture")]
)
def test_repeated_directgma_restarts_end_at_a_cap_that_is_named(aperture, status, cause):
    allow_hardware_queues(40)
    card, driver = Double("adq").set(rate=0), Double("opencl").set(aperture=aperture)
    with card_stream("opencl", adq7_quiet_ms=0).start() as stream, refused(getattr(K, status), cause):
        for epoch in range(1, 100):
            eventually(lambda epoch=epoch: card["epochs"] == epoch and card["streaming"] or not stream["running"])
            poll(stream)
            next_buffer(card, stream)
            card.set(overflow=3)
    assert driver["pending_waits"] <= 32 and driver["resident_bytes"] <= 32 * 768


@pytest.mark.parametrize(
    ("limit", "keys", "starts"), [(None, {}, 3), (None, WITH_STAGES, 2), (6, {}, 5)], ids=["usual", "stages", "raised"]
)
def test_the_hardware_queues_allow_as_many_starts_as_the_manual_says(limit, keys, starts):
    if limit:
        allow_hardware_queues(limit)
    card = Double("adq").set(rate=0)
    driver = Double("opencl")
    with card_stream("opencl", adq7_quiet_ms=0, **keys) as stream:
        for _ in range(starts):
            run_once(card, stream)
        with refused(K.ERROR_LIMIT, *CURES):
            stream.start()
        assert driver["queues"] == driver["hardware_queues"] == (limit or 4)
    assert driver["pending_waits"] == driver["hardware_queues"] == starts


def test_a_restart_that_finds_no_hardware_queue_ends_the_run_and_other_streams_still_open():
    card = Double("adq").set(rate=0, markers_anywhere=1)
    with card_stream("opencl").start() as stream:
        for epoch in (1, 2, 3):
            eventually(lambda epoch=epoch: card["epochs"] == epoch and card["streaming"])
            next_buffer(card, stream)
            card.set(overflow=3)
        with refused(K.ERROR_LIMIT, *CURES):
            poll(stream, PATIENCE)
    with refused(K.ERROR_LIMIT, "3 for DirectGMA waits"):
        card_stream("opencl")
    with card_stream("opencl", adq7_directgma="words").start() as stream:
        assert next_buffer(card, stream).flags == 0
        with refused(K.ERROR_LIMIT, "3 for DirectGMA waits"):
            Stream(device="opencl", **SMALL)


def test_no_wait_is_made_while_another_stream_holds_the_hardware_queues():
    with Stream(device="opencl", **SMALL), refused(K.ERROR_LIMIT, "open streams"):
        card_stream("opencl")
    assert Double("opencl")["hardware_queues"] == 0


def test_a_start_that_brings_no_buffer_uses_up_no_hardware_queue():
    card = Double("adq").set(rate=0)
    with card_stream("opencl", adq7_quiet_ms=0) as stream:
        for _ in range(10):
            stream.start().stop()
        assert np.array_equal(next_buffer(card, stream.start()).data, ramp(0, 384))
    assert card["epochs"] == 11 and Double("opencl")["hardware_queues"] == 1


@pytest.mark.parametrize("application_queues", [2, 3], ids=["holds_up_the_copies", "is_held_up"])
def test_a_hardware_queue_that_is_shared_because_of_the_applications_queues_is_named(application_queues):
    # With 2, the second wait joins the queue of the copies. With 3, it joins the first wait, which never passes.
    card = Double("adq").set(rate=0)
    with card_stream("opencl", watchdog_ms=500) as stream:
        run_once(card, stream)
        make_application_queues(stream, application_queues)
        with refused(K.ERROR_HUNG, "shares a hardware queue", *CURES):
            stream.start()
        assert card["epochs"] == 1
        status_of("close", stream.handle)


def test_the_command_raises_the_limit_unless_the_user_has_set_it():
    flags = ["run", "--source", "adq7", "--device", "opencl", "--record-len", 64, "--adq7-quiet-ms", 0]
    card = "overflow_every=3,linger_us=0"
    assert "cap of 32" in command(*flags, ADQ_DOUBLE=card).stderr
    assert "driver allows 3" in command(*flags, ADQ_DOUBLE=card, GPU_MAX_HW_QUEUES="3").stderr
