"""Events, several readers, views and contexts."""

import ctypes as c
import threading

import numpy as np
import pytest

from gpustream import Stream
from support.binding import PATIENCE, K, View, call, read_buffer, result
from support.devices import CUDA, DEVICES, DOUBLED_DEVICES, REAL_GPU, needs_cuda, needs_driver_doubles
from support.doubles import Double
from support.errors import refused
from support.queues import P, cl_make, opencl, side_of
from support.samples import SMALL, ramp
from support.streams import counts, drain, keep, open_prepared, poll, take, take_on
from support.waiting import eventually

every_device = pytest.mark.parametrize("device", DEVICES)


def waiting_stream(device, **keys):
    return Stream(**{"device": device, "rate": 0} | SMALL | keys)


def reading_events(buffer):
    events, count = np.zeros(8, np.uint64), c.c_uint64()
    call("get_reading_events", buffer.handle, events, events.size, c.byref(count))
    return events[: count.value].tolist()


@every_device
@pytest.mark.parametrize("way", ["add_reading_event", "set_writing_event", "release_on"])
def test_a_place_is_not_used_again_before_its_event_has_finished(device, way):
    if (device, way) == ("host", "release_on"):
        return pytest.skip("the host has no queues")
    with waiting_stream(device, ring_buffers=2, buffers=40) as stream:
        side = side_of(stream)
        first, event = take_on(stream.start(), side.queue), side.pending()
        try:
            call(way, first.handle, side.queue if way == "release_on" else event)
            assert way == "release_on" or first.release()
            for _ in range(30):
                assert (other := take(stream)).fields.samples != first.fields.samples and other.release()
        finally:
            side.finish(event)
        assert first.fields.samples in {take(stream).fields.samples, take(stream).fields.samples}
        side.free(event)


@every_device
def test_readers_wait_for_the_writing_event_and_writers_for_all(device):
    with waiting_stream(device) as stream:
        side, buffer = side_of(stream), take(stream.start())
        assert side.finished(written := result("get_writing_event", buffer.handle)) and reading_events(buffer) == []
        side.free_given(written)
        for way, readable in [("add_reading_event", K.OK), ("set_writing_event", K.TIMEOUT)]:
            event = side.pending()
            try:
                call(way, buffer.handle, event)
                given = reading_events(buffer) if readable == K.OK else [result("get_writing_event", buffer.handle)]
                assert [call("sync", buffer.handle, 1, 5), call("sync", buffer.handle, 0, 5)] == [readable, K.TIMEOUT]
                assert len(given) == 1 and not side.finished(given[0])
            finally:
                side.finish(event)
            side.free(event)
            assert (
                call("sync", buffer.handle, 0, PATIENCE) == K.OK
                and side.finished(given[0])
                and reading_events(buffer) == []
            )
            side.free_given(given[0])


@pytest.mark.parametrize("device", DOUBLED_DEVICES)
def test_sync_does_not_ask_twice_about_an_event(device):
    with waiting_stream(device, buffers=1) as stream:
        side, buffer = side_of(stream), take(stream.start())
        call("add_reading_event", buffer.handle, event := side.pending())
        side.finish(event)
        assert call("sync", buffer.handle, 0, PATIENCE) == K.OK and poll(stream, PATIENCE) == K.END
        calls = Double(device)["calls"]
        assert call("sync", buffer.handle, 0, 0) == K.OK and Double(device)["calls"] == calls


@pytest.mark.parametrize("device", [CUDA, "opencl"])
def test_a_direct_release_on_waits_for_the_queue_and_is_torn_if_its_bound_passes(device):
    with waiting_stream(device, ring_buffers=0, watchdog_ms=1000) as stream:
        side = side_of(stream)
        assert call("release_on", take_on(stream.start(), side.queue).handle, side.queue) == K.OK
        buffer, event = take_on(stream, side.queue), side.pending()
        try:
            assert call("release_on", buffer.handle, side.queue) == K.TORN and poll(stream, 20) == K.TIMEOUT
        finally:
            side.finish(event)
        assert take(stream).sequence == 2 and stream["buffers_torn"] == 1


def test_only_a_rings_only_reader_may_write_in_place():
    with waiting_stream("host", ring_buffers=0).start() as direct, waiting_stream("host").start() as shared:
        _other_reader = shared.add_reader(2, newest=True)
        for stream, cause in [(direct, "direct"), (shared, "other readers")]:
            with refused(K.ERROR_STATE, cause):
                call("set_writing_event", take(stream).handle, result("event_new"))


@needs_driver_doubles
def test_opencl_references_balance():
    driver = Double("opencl")
    with waiting_stream("opencl", buffers=300, sim_drop_trigger_every=7) as stream:
        side = side_of(stream)
        for buffer in stream.start():
            call("add_reading_event", buffer.handle, event := side.pending())
            [side.free(given) for given in [*reading_events(buffer), result("get_writing_event", buffer.handle)]]
            result("view_line", buffer.handle, 1, kind=View)
            call("release_on", buffer.handle, side.queue)
            side.finish(event), side.free(event)
        [side.call("clReleaseCommandQueue", P(queue)) for queue in (side.queue, side.reader)]
    assert [driver[kind] for kind in ("events", "mems", "queues", "contexts")] == [0] * 4


@needs_cuda
@needs_driver_doubles
def test_nothing_is_allocated_on_the_device_while_streaming_and_all_is_freed():
    driver = Double("cuda")
    with waiting_stream("cuda", buffers=500, sim_overflow_every=50, sim_drop_trigger_every=7) as stream:
        allocations = driver["allocations"]
        for buffer in stream.start():
            buffer.samples.numpy().ravel()
            call("release_on", buffer.handle, 0)
        assert driver["allocations"] == allocations
        driver.dll.cuDevicePrimaryCtxRetain(c.byref(P()), 0)
    assert not any(driver[kind] for kind in ("device_bytes", "pinned_bytes", "streams", "events", "graphs"))
    assert driver["context_refs"] == 1


@needs_cuda
@needs_driver_doubles
@pytest.mark.parametrize("old", [0, 1])
def test_a_driver_that_is_too_old_for_the_graph_gives_the_same_buffers(old):
    driver = Double("cuda").set(old_driver=old)
    with waiting_stream("cuda", buffers=6, sim_drop_trigger_every=13) as stream:
        buffers = drain(stream.start())
    assert np.concatenate([buffer.valid for buffer in buffers]).tolist() == [
        (4 * line + 4) // 13 == 4 * line // 13 for line in range(18)
    ]
    assert np.array_equal(buffers[0].data, ramp(0, 384)) and bool(driver["calls:cuGraphLaunch"]) != old


@needs_cuda
def test_the_application_may_capture_a_graph_while_buffers_flow():
    with waiting_stream("cuda", buffers=40) as stream:
        side = side_of(stream)
        side.call("cuStreamBeginCapture_v2", P(side.queue), 0)
        for buffer in stream.start():
            with refused(K.ERROR_ARGUMENT, "capturing"):
                call("release_on", buffer.handle, side.queue)
            assert np.array_equal(keep(buffer).data, ramp(buffer.sequence, 384))
        side.call("cuStreamEndCapture", P(side.queue), c.byref(P()))


@needs_driver_doubles
def test_events_that_fail_end_one_run_and_not_the_next():
    with waiting_stream("opencl", buffers=30, ring_buffers=4) as stream:
        side, event = side_of(stream.start()), cl_make("clCreateUserEvent", P(stream["context"]))
        for buffer in [take(stream) for _ in range(3)]:
            call("add_reading_event", buffer.handle, event)
            buffer.release()
        side.call("clSetUserEventStatus", P(event), -5)
        with refused(K.ERROR_DEVICE):
            drain(stream)
        assert len(drain(stream.start())) == 30


@every_device
def test_a_stuck_reader_costs_the_others_nothing_and_nothing_is_copied_twice(device):
    with Stream(device=device, source="external", rate="max", ring_buffers=7, **SMALL) as stream:
        stuck, newest = stream.add_reader(3), stream.add_reader(2, newest=True)
        stream.start()
        for n in range(20):
            stream.push(ramp(n, 384))
            assert (own := take(stream)).sequence == n and own.release()
        counters = "buffers_completed buffers_delivered buffers_waiting lost_ring_full lost_skipped"
        assert [counts(reader, counters) for reader in (stream, stuck, newest)] == [
            [20, 20, 0, 0, 0],
            [20, 0, 3, 17, 0],
            [20, 0, 1, 0, 19],
        ]
        latest = keep(take(newest))
        assert (latest.fields.samples, latest.lost_before) == (own.fields.samples, 19) and np.array_equal(
            latest.data, ramp(19, 384)
        )
        assert all(np.array_equal(keep(take(stuck)).data, ramp(n, 384)) for n in range(3))
        stream.push(ramp(20, 384))
        assert take(stuck).lost_before == 17


def test_readers_come_and_go_while_streaming_and_their_shares_return():
    with waiting_stream("host", ring_buffers=12, reader="newest").start() as stream:
        for _ in range(20):
            reader = stream.add_reader(11)
            first, second = take(reader), keep(take(reader))
            assert (first.lost_before, second.sequence - second.lost_before) == (0, first.sequence + 1)
            reader.close()
            assert (
                np.array_equal(read_buffer(first, "read_samples", 384, np.int16), ramp(first.sequence, 384))
                and first.release()
            )
            # A place that was reserved for it comes back with the next buffer.
            call("release", take(stream).handle), call("release", take(stream).handle)
        with refused(K.ERROR_ARGUMENT, "11 are to spare"):
            stream.add_reader(12, newest=True)
        with refused(K.ERROR_LIMIT, "at most 8"):
            [stream.add_reader(1, newest=True) for _ in range(8)]
    with waiting_stream("host", ring_buffers=0) as direct, refused(K.ERROR_STATE, "ring_buffers"):
        direct.add_reader(1, newest=True)


@every_device
def test_a_view_has_its_records_and_its_real_alignment(device):
    with waiting_stream(device, record_len=24, nof_rec_line=256) as stream:
        side, buffer, alignment = side_of(stream), take(stream.start()), stream["alignment"]
        samples = ramp(0, stream["buffer_samples"])
        views = [result("view_line", buffer.handle, 2, kind=View)]
        views += [result("view_records", buffer.handle, first, 5, kind=View) for first in (0, 1, 2, 763)]
        assert [(view.offset, view.bytes) for view in views] == [
            (24576, 12288),
            (0, 240),
            (48, 240),
            (96, 240),
            (36624, 240),
        ]
        assert alignment >= 128 and [view.alignment for view in views] == [alignment, alignment, 16, 32, 16]
        for view in views:
            assert view.parent == buffer.fields.samples and (view.samples == 0) == (
                device == "opencl" and view.alignment < alignment
            )
            assert not view.samples or np.array_equal(
                side.read(view.samples, view.bytes // 2), samples[view.offset // 2 :][: view.bytes // 2]
            )
        for name, arguments in [
            ("view_line", [3]),
            ("view_records", [764, 5]),
            ("view_records", [0, 0]),
            ("view_records", [2**63, 2**63]),
        ]:
            with refused(K.ERROR_ARGUMENT):
                result(name, buffer.handle, *arguments, kind=View)


@needs_cuda
def test_the_callers_cuda_context_is_as_it_left_it_and_can_be_the_streams():
    cuda, own, current = c.CDLL("libcuda.so.1"), P(), P()
    assert cuda.cuInit(0) == cuda.cuCtxCreate_v2(c.byref(own), 0, 0) == 0
    for handed_in in (False, True):
        with open_prepared(
            lambda config, yes=handed_in: yes and call("config_set_cuda_context", config, own), device="cuda", rate=0
        ) as stream:
            assert (stream["context"] == own.value) == handed_in and keep(take(stream.start())).sequence == 0
            if not handed_in:
                assert cuda.cuStreamCreate(c.byref(queue := P()), 1) == 0
                with refused(K.ERROR_ARGUMENT, "another context"):
                    take_on(stream, queue.value)
        assert cuda.cuCtxGetCurrent(c.byref(current)) == 0 and current.value == own.value
    assert cuda.cuCtxDestroy_v2(own) == 0


def test_the_applications_opencl_context_can_be_the_streams():
    with waiting_stream("opencl") as first:
        device = P(first["device_id"])
    own = cl_make("clCreateContext", None, 1, c.byref(device), None, None)
    with open_prepared(lambda config: call("config_set_opencl_context", config, own, None), rate=0, **SMALL) as stream:
        assert stream["context"] == own and opencl().clReleaseContext(P(own)) == 0
        assert np.array_equal(side_of(stream).read(take(stream.start()).samples.address, 384), ramp(0, 384))
        with refused(K.ERROR_VALUE, "contradicts"):
            open_prepared(lambda config: call("config_set_opencl_context", config, own, None), device="host")


@every_device
def test_several_streams_run_side_by_side(device):
    if device == "cuda" and not REAL_GPU:
        Double("cuda").set(devices=2)
    names = [device, device, "cuda:1" if device == "cuda" and not REAL_GPU else "host"]
    streams, right = [waiting_stream(name, buffers=100).start() for name in names], []

    def check(stream):
        right.extend(np.array_equal(buffer.data, ramp(buffer.sequence, 384)) for buffer in drain(stream))

    threads = [threading.Thread(target=check, args=[stream]) for stream in streams]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert right == [True] * 300 and [call("close", stream.handle) for stream in streams] == [K.OK] * 3


@needs_driver_doubles
def test_the_log_is_silent_by_default_and_can_be_polled_or_sent_to_a_callback():
    level, text, lines = c.c_uint32(), c.create_string_buffer(1000), []
    waiting_stream("auto").close()
    assert call("log_poll", c.byref(level), text, 1000) == K.TIMEOUT
    call("log_level", K.LOG_INFO)
    waiting_stream("auto").close()
    assert (
        call("log_poll", c.byref(level), text, 1000) == K.OK
        and level.value == K.LOG_INFO
        and b"device=auto took" in text.value
    )
    callback = c.CFUNCTYPE(None, c.c_uint32, c.c_char_p, P)(lambda *line: lines.append(line))
    call("log_callback", callback, 7)
    with waiting_stream("host", sim_overflow_every=2).start():
        eventually(lambda: (K.LOG_WARNING, b"the card overflowed after 1 buffers", 7) in lines)
    assert call("log_callback", None, None) == K.OK
