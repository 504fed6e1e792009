"""engine_mode=ahead: copies that are queued on the device before their markers come."""

import ctypes as c
import json
import subprocess
import sys

import numpy as np
import pytest

from gpustream import Error, Stream
from support.binding import PATIENCE, K, call, last_error, result, status_of
from support.command import command, run_json
from support.devices import REAL_GPU, needs_cuda, needs_driver_doubles
from support.doubles import Double
from support.errors import refused
from support.queues import CudaSide, P
from support.samples import SMALL, joined, ramp
from support.streams import counts, drain, keep, open_prepared, poll, take, take_on
from support.waiting import eventually

BUFFER_SAMPLES = 384
AHEAD = {"device": "cuda", "engine_mode": "ahead"} | SMALL


def stepped_card(**knobs):
    """The card's double, which writes a buffer only when the test says so."""
    return Double("adq").set(rate=0, **knobs)


def card_stream(**keys):
    return Stream(**AHEAD | {"source": "adq7"} | keys)


def ramps(numbers):
    return np.concatenate([ramp(number, BUFFER_SAMPLES) for number in numbers])


def stall_engine_while(stream, card, buffers):
    """The card writes so many buffers while the acquisition thread cannot learn of any."""
    # The thread needs the card for the overflow check of the first of them.
    call("card_lock", stream.handle, PATIENCE, c.byref(c.c_uint64()), c.byref(c.c_int32()))
    card.set(step=buffers)
    call("card_unlock", stream.handle)


def primary_context():
    context = P()
    assert c.CDLL("libcuda.so.1").cuDevicePrimaryCtxRetain(c.byref(context), 0) == 0
    return context.value


@needs_cuda
@pytest.mark.parametrize("first_marker", [1, 2**32 - 3])
def test_a_stall_that_the_ring_outlasts_loses_nothing(first_marker):
    card = stepped_card(first_marker=first_marker, short_line_every=4)
    with card_stream(ring_buffers=20, buffers=20, adq7_first_marker=first_marker).start() as stream:
        stall_engine_while(stream, card, 20)
        buffers = drain(stream)
    lines = np.concatenate([buffer.valid for buffer in buffers])
    assert lines.tolist() == [1, 1, 1, 0] * 15 and not any(buffer.flags for buffer in buffers)
    assert np.array_equal(joined(buffers).reshape(60, -1)[lines == 1], ramps(range(20)).reshape(60, -1)[lines == 1])


@needs_cuda
def test_the_same_stall_loses_buffers_with_notice():
    card = stepped_card()
    with card_stream(engine_mode="notice", ring_buffers=20, buffers=20).start() as stream:
        stall_engine_while(stream, card, 20)
        assert len(drain(stream)) <= 2 and stream["lost_late"] >= 18


@needs_cuda
@pytest.mark.parametrize(("ring", "kept"), [(6, 6), (600, 500)])
def test_a_longer_stall_loses_what_the_counters_say(ring, kept):
    card = stepped_card()
    with card_stream(ring_buffers=ring, buffers=kept + 10).start() as stream:
        stall_engine_while(stream, card, kept + 11)
        buffers = drain(stream)
        assert np.array_equal(joined(buffers), ramps(range(kept)))
        assert counts(stream, "buffers_completed buffers_lost lost_late") == [kept + 10, 10, 10]


@needs_cuda
@pytest.mark.parametrize("kind", [1, 2, 3])
def test_no_stale_slot_passes_after_an_overflow(kind):
    card = stepped_card(stale_notice=1)
    with card_stream().start() as stream:
        card.set(step=1)
        assert keep(take(stream)).marker == 1
        card.set(overflow=kind)
        eventually(lambda: card["epochs"] == 2)
        assert poll(stream, 50) == K.TIMEOUT
        card.set(step=1)
        after = keep(take(stream))
    assert (after.marker, after.lost_before, after.flags) == (1, 0, K.AFTER_OVERFLOW | K.AFTER_RESTART)
    assert np.array_equal(after.data, ramps([1]))


@needs_cuda
def test_a_stream_without_triggers_stops_and_starts_again_and_again():
    stepped_card()
    with card_stream(ring_buffers=600) as stream:
        for _ in range(3):
            stream.start()
            assert REAL_GPU or Double("cuda")["pending_waits"] == 500
            assert call("stop", stream.handle) == K.OK and poll(stream) == K.END and stream["buffers_completed"] == 0
            assert REAL_GPU or Double("cuda")["pending_waits"] == 0
        stream.start()


@needs_cuda
def test_memory_is_freed_while_waits_are_pending_and_the_copies_are_then_queued_again():
    card = stepped_card(short_line_every=2)
    with card_stream(buffers=7).start() as stream:
        card.set(step=1)
        buffers = [keep(take(stream))]
        call("pinned_free", stream.handle, result("pinned_alloc", stream.handle, 4096))
        card.set(step=1)
        buffers.append(keep(take(stream)))
        if not REAL_GPU:
            eventually(lambda: Double("cuda")["pending_waits"] == 8)
        for _ in range(5):
            card.set(step=1)
            buffers.append(keep(take(stream)))
        assert stream["buffers_lost"] == 0
    assert np.concatenate([buffer.valid for buffer in buffers]).tolist() == [1, 0] * 10 + [1]


@pytest.mark.skipif(not REAL_GPU, reason="CUDA kernels need a GPU")
def test_a_calibration_loads_a_new_kernel_while_no_triggers_come():
    card = stepped_card()
    stage = {"kind": "kernel", "shape": "k=1", "code": "return 1;"}
    with card_stream(stages={"one": stage}).start() as stream:
        stream.calibrate(stages={"one": {"code": "return 2;"}})
        card.set(step=1)
        buffer = take(stream)
        assert (buffer.sequence, buffer.flags, buffer["one"].numpy().tolist()) == (0, 0, [2])


@needs_cuda
@pytest.mark.parametrize("knob", ["no_marker_words", "markers_continue"])
def test_a_card_that_behaves_the_other_way_still_delivers(knob):
    Double("adq").set(**{knob: 1})
    keys = {"adq7_first_marker": -1} if knob == "markers_continue" else {}
    with card_stream(buffers=30, ring_buffers=30, **keys) as stream:
        for _ in range(2):
            last = drain(stream.start())[-1]
            assert last.flags & K.UNVERIFIED == K.UNVERIFIED * (knob == "no_marker_words")


@needs_cuda
@pytest.mark.parametrize("way", ["release_on", "add_reading_event", "set_writing_event"])
def test_the_applications_own_context_reads_buffers_and_holds_them_until_its_work_is_done(way):
    with Stream(**AHEAD, rate=0, ring_buffers=2, buffers=40) as stream:
        application = {"context": primary_context()}
        assert application["context"] != stream["context"]
        side = CudaSide(application)
        first = take_on(stream.start(), side.queue)
        assert np.array_equal(side.read(first.fields.samples, BUFFER_SAMPLES), ramps([0]))
        event = side.pending()
        try:
            if way == "release_on":
                call("release_on", first.handle, side.queue)
            else:
                call(way, first.handle, event)
                assert first.release()
            for _ in range(30):
                other = take_on(stream, 0)
                assert other.fields.samples != first.fields.samples and call("release_on", other.handle, 0) == K.OK
        finally:
            side.finish(event)
        assert first.fields.samples in {take(stream).fields.samples, take(stream).fields.samples}


@needs_cuda
@needs_driver_doubles
def test_a_queue_on_another_gpu_is_refused_and_nothing_is_left_after_the_close():
    driver = Double("cuda").set(devices=2)
    with Stream(**AHEAD | {"device": "cuda:1"}, rate=1e6).start() as stream:
        call("release_on", take_on(stream, 0).handle, 0)
        side = CudaSide({"context": primary_context()})
        with refused(K.ERROR_ARGUMENT, "cuda:0", "cuda:1"):
            take_on(stream, side.queue)
    # The test's own context and its queue remain.
    assert [driver[key] for key in ("context_refs", "streams", "events", "graphs", "device_bytes")] == [1, 1, 0, 0, 0]


@needs_cuda
@needs_driver_doubles
def test_a_gpu_that_does_not_order_a_cards_writes_flushes_twice_for_each_copy_or_is_refused():
    driver = Double("cuda").set(attribute118=0, attribute117=3)
    card = stepped_card()
    with card_stream(ring_buffers=4, buffers=4).start() as stream:
        assert driver["flushing_waits"] == 8
        stall_engine_while(stream, card, 4)
        assert np.array_equal(joined(drain(stream)), ramps(range(4)))
    driver.set(attribute117=1)
    with refused(K.ERROR_NO_DEVICE, "engine_mode=ahead", "in order", "engine_mode=notice"):
        card_stream()
    with card_stream(engine_mode="auto") as stream:
        assert stream["engine_mode"] == "notice"


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"ring_buffers": 0}, "direct delivery"),
        ({"device": "host"}, "the device is host"),
        ({"device": "opencl"}, "the device is opencl"),
        ({"source": "adq7", "adq7_verify": 0}, "adq7_verify=0"),
    ],
)
def test_settings_that_rule_it_out_are_named(keys, cause):
    with refused(K.ERROR_VALUE, "engine_mode=ahead", cause, "engine_mode=notice"):
        Stream(**AHEAD | keys)


@needs_cuda
def test_the_applications_context_is_refused_and_auto_takes_notice_there():
    with Stream(device="cuda", **SMALL) as first:
        assert first["engine_mode"] == "notice"

        def hand_in_context(config):
            call("config_set_cuda_context", config, first["context"])

        with refused(K.ERROR_VALUE, "engine_mode=ahead", "context was handed in"):
            open_prepared(hand_in_context, **AHEAD)
        with open_prepared(hand_in_context, **AHEAD | {"engine_mode": "auto"}) as second:
            assert (second["engine_mode"], second["context"]) == ("notice", first["context"])


@needs_cuda
@needs_driver_doubles
def test_a_driver_that_cannot_do_it_is_named():
    driver = Double("cuda").set(old_driver=1)
    with refused(K.ERROR_NO_DEVICE, "engine_mode=ahead", "update the driver"):
        Stream(**AHEAD)
    driver.set(old_driver=0).fail("cuStreamWaitValue32_v2", 0, 801)
    with refused(K.ERROR_NO_DEVICE, "engine_mode=ahead", "wait for a word"):
        Stream(**AHEAD)
    assert driver["context_refs"] == 0


@needs_cuda
def test_the_command_takes_ahead_where_it_can():
    def mode(*flags, **environment):
        return run_json("--buffers", 3, *flags, **environment)["engine_mode"]

    assert mode("--device", "cuda") == "ahead"
    assert mode("--device", "cuda", "--engine-mode", "notice") == "notice"
    assert mode("--device", "cuda", "--ring-buffers", 0) == mode("--device", "host") == "notice"
    assert mode("--device", "cuda", CUDA_DEVICE_MAX_CONNECTIONS="1") == "notice"


@needs_cuda
def test_bench_measures_both_modes():
    done = command("bench", "--device", "cuda", "--rate", 2e7, "--trial-ms", 150, "--json")
    found = json.loads(done.stdout)
    assert (found["link"]["engine_mode"], found["ahead"]["link"]["engine_mode"]) == ("notice", "ahead")
    assert found["ahead"]["trials"] and found["advised_engine_mode"] in ("notice", "ahead")


@needs_cuda
def test_bench_advises_a_mode_in_words():
    text = command("bench", "--device", "cuda", "--rate", 2e7, "--trial-ms", 150).stdout
    assert "With engine_mode=notice:" in text and "With engine_mode=ahead:" in text
    assert text.splitlines()[-1].startswith(("Use engine_mode=ahead.", "Keep engine_mode=notice,"))


EXIT_WITH_WAITS_PENDING = """
from gpustream import Config
from support.binding import call, result
from support.doubles import Double
Double("adq").set(rate=0)
config = Config(device="cuda", engine_mode="ahead", source="adq7", ring_buffers=64, nof_rec_line=4)
# The package would close its own stream before the exit.
call("start", result("open", config.handle))
"""


@needs_cuda
def test_a_process_exits_while_waits_are_pending():
    program = f"import sys; sys.path[:] = {sys.path!r}" + EXIT_WITH_WAITS_PENDING
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=PATIENCE / 1000)
    assert (done.returncode, done.stderr) == (0, b"")


@needs_cuda
@needs_driver_doubles
def test_after_any_one_failed_call_no_wait_is_left_and_the_next_run_is_right():
    driver = Double("cuda")

    def run(stream):
        taken = 0
        for buffer in stream.start():
            try:
                assert np.array_equal(buffer.samples.numpy().ravel(), ramps([buffer.sequence]))
                taken += 1
            finally:
                buffer.release()
        return taken

    reported = 0
    with Stream(**AHEAD, rate=4e5, buffers=2, ring_buffers=3) as stream:
        for nth in range(1, 5000):
            driver.set(reset=1).fail("*", nth, 719)
            try:
                run(stream)
            except Error as failure:
                assert failure.status == K.ERROR_DEVICE, (nth, failure)
                reported += 1
            status_of("stop", stream.handle)
            injected = driver["injected"]
            assert not driver.violations(), nth
            driver.set(reset=1)
            eventually(lambda: driver["pending_waits"] == 0)
            assert run(stream) + stream["buffers_lost"] == 2, (nth, last_error(stream.handle))
            if not injected:
                break
    assert reported > 50


@needs_cuda
@needs_driver_doubles
@pytest.mark.parametrize("nth", range(1, 15))
def test_a_stop_and_a_close_return_although_one_event_never_finishes(nth):
    stepped_card()
    stream = card_stream(ring_buffers=4, watchdog_ms=100)
    driver = Double("cuda").set(stuck_event=nth)
    statuses = [status_of(name, stream.handle) for name in ("start", "stop", "close")]
    assert driver["injected"] and set(statuses) <= {K.OK, K.ERROR_HUNG}
    # The events 3 to 6 are those of the queued copies.
    assert statuses[1] == K.ERROR_HUNG or not 3 <= nth <= 6


@needs_cuda
@needs_driver_doubles
def test_memory_that_cannot_be_unpinned_yet_is_reported_and_can_be_unpinned_later():
    stepped_card()
    driver = Double("cuda")
    samples = np.zeros(4096, np.int16)
    with card_stream(watchdog_ms=100) as stream:
        call("pinned_register", stream.handle, samples.ctypes.data, samples.nbytes)
        call("card_lock", stream.start().handle, PATIENCE, c.byref(c.c_uint64()), c.byref(c.c_int32()))
        # The acquisition thread needs the card to judge this buffer, so it cannot withdraw the other copies.
        Double("adq").set(step=1)
        with refused(K.ERROR_HUNG, "unlock the card"):
            call("pinned_free", stream.handle, samples.ctypes.data)
        call("card_unlock", stream.handle)
        call("pinned_free", stream.handle, samples.ctypes.data)
        assert driver["calls:cuMemHostUnregister"] == 1
