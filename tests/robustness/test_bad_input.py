"""Every misuse gets an error that names its cause, and costs nothing."""

import ctypes as c
import re
import resource
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gpustream import Stream
from support.binding import HEADER, SIGNATURES, BufferStruct, K, call, last_error, result, status_of
from support.devices import DEVICES, needs_driver_doubles
from support.errors import refused
from support.samples import SMALL, ramp
from support.streams import keep, take

PARAMETERS = {
    name: re.findall(r"(\w+)(?:,|$)", text)
    for name, text in re.findall(r"int32_t gpustream_(\w+)\((.*?)\);", HEADER, re.S)
}
KINDS = ("config", "stream", "buffer", "reader", "event")
# The package closes a reader and a stream that nothing refers to.
KEPT_OPEN = []


def live_handles():
    stream = Stream(device="host", source="external", stream_channels=2, **SMALL).start()
    stream.push(ramp(0, 768))
    reader = stream.add_reader(1)
    KEPT_OPEN.append(reader)
    handles = [
        result("config_new"),
        stream.handle,
        take(stream).handle,
        reader.handle,
        result("event_new"),
    ]
    return dict(zip(KINDS, handles, strict=True))


def test_every_function_refuses_zero_stale_and_foreign_handles():
    live, stale, room = live_handles(), live_handles(), c.create_string_buffer(b"buffers", 4096)
    call("close", stale["stream"]), call("config_free", stale["config"]), call("event_free", stale["event"])
    takers = [name for name in SIGNATURES if PARAMETERS[name][0] in KINDS and SIGNATURES[name][0] is c.c_uint64]
    assert len(takers) > 40
    for name in takers:
        kind, rest = PARAMETERS[name][0], [room if kind is c.c_void_p else 1 for kind in SIGNATURES[name][1:]]
        foreign = [live[other] for other in KINDS if other != kind and (kind, other) != ("stream", "reader")]
        for handle in [0, 1, 2**64 - 1, stale[kind], *foreign]:
            assert status_of(name, handle, *rest) == K.ERROR_HANDLE, name
            assert str(handle) in last_error(), name


def test_every_pointer_may_be_null():
    live, tried = live_handles(), 0
    for name, kinds in SIGNATURES.items():
        for null in (at for at, kind in enumerate(kinds) if kind is c.c_void_p):
            if name == "log_callback" or PARAMETERS[name][null] == "device":
                continue
            room = c.create_string_buffer(b"buffers", 4096)
            arguments = [
                live.get(PARAMETERS[name][0], 0) if kinds[0] is c.c_uint64 else room if kinds[0] is c.c_void_p else 0
            ]
            arguments += [room if kind is c.c_void_p else 1 for kind in kinds[1:]]
            arguments[null] = None
            assert status_of(name, *arguments) == K.ERROR_ARGUMENT, (name, null)
            tried += 1
    assert tried > 60


def test_a_bad_key_or_value_names_the_cure_and_keeps_the_old_value():
    config = result("config_new")
    call("config_set_int", config, "record_len", 64)
    for key, nearest in [
        ("recordlen", "record_len"),
        ("RING_BUFFERS", "ring_buffers"),
        ("nof_line_buf", "nof_lines_buf"),
    ]:
        with refused(K.ERROR_KEY, key, f'"{nearest}"'):
            call("config_set", config, key, "1")
    for key, value, cure in [
        ("record_len", "0", "from 1"),
        ("record_len", "2k", "whole"),
        ("source", "adq", "adq7"),
        ("rate", "-1", "max"),
    ]:
        with refused(K.ERROR_VALUE, key, value, cure):
            call("config_set", config, key, value)
    for setter in [
        ("config_set_double", 1.5),
        ("config_set_double", float("nan")),
        ("config_set_array", np.ones(3), 3),
    ]:
        with refused(K.ERROR_VALUE, "record_len"):
            call(setter[0], config, "record_len", *setter[1:])
    with refused(K.ERROR_ARGUMENT, "UTF-8"):
        call("config_set", config, "file", b"caf\xe9")
    call("config_set", config, "device", "host")
    assert result("get_int", stream := result("open", config), "record_len") == 64
    with refused(K.ERROR_KEY, "buffers_lost"):
        result("get_int", stream, "buffer_lost")
    with refused(K.ERROR_VALUE, "get_string"):
        result("get_int", stream, "source")


@pytest.mark.parametrize("device", DEVICES)
def test_a_geometry_that_overflows_or_exceeds_the_memory_is_refused(device):
    with refused(K.ERROR_VALUE, "64 GiB"):
        Stream(device=device, record_len=2**30, nof_rec_line=2**30, nof_lines_buf=2**20)
    with refused(K.ERROR_MEMORY, "ring_buffers"):
        Stream(device=device, record_len=2**20, nof_rec_line=2**10, ring_buffers=60000)
    with refused(K.ERROR_NO_DEVICE, "gpustream devices"):
        Stream(device=f"{device}:99")


@needs_driver_doubles
def test_a_failed_allocation_is_an_error_and_not_an_abort():
    Stream(device="host", **SMALL).close()
    with open("/proc/self/statm") as sizes:
        resource.setrlimit(resource.RLIMIT_AS, (int(sizes.read().split()[0]) * 4096 + 2**28, -1))
    with refused(K.ERROR_MEMORY, "cannot allocate"):
        Stream(device="host", nof_lines_buf=32)


@pytest.mark.parametrize("device", DEVICES)
def test_a_small_capacity_a_bad_queue_and_a_second_release_lose_nothing(device):
    with Stream(device=device, rate=0, **SMALL).start() as stream:
        if device != "cuda":
            with refused(K.ERROR_ARGUMENT, "queue"):
                call("acquire_on", stream.handle, 0, int(device == "host"), c.byref(BufferStruct()))
        buffer, untouched = take(stream), np.zeros(384, np.int16)
        for name, capacity in [("read_samples", 383), ("read_valid", 2)]:
            with refused(K.ERROR_CAPACITY, str(capacity + 1)):
                call(name, buffer.handle, untouched, capacity)
        if device != "cuda":
            with refused(K.ERROR_ARGUMENT, "queue"):
                call("release_on", buffer.handle, int(device == "host"))
        assert not untouched.any() and np.array_equal(keep(buffer).data, ramp(0, 384))
        assert status_of("release", buffer.handle) == K.ERROR_HANDLE and take(stream).sequence == 1


def test_error_text_is_cut_at_a_whole_character_and_terminated():
    config, text = result("config_new"), c.create_string_buffer(b"x" * 40)
    status_of("config_set", config, "ééé", "1")
    assert status_of("last_error", config, text, 21) == K.OK
    assert text.raw[:22] == 'there is no key "é'.encode() + b"\0xx"
    assert status_of("last_error", config, text, 0) == K.ERROR_CAPACITY and "ééé" in last_error(config)


def test_threads_that_share_a_stream_each_read_their_own_error():
    with Stream(device="host", **SMALL) as stream, ThreadPoolExecutor(1) as other_thread:

        def fail(key):
            assert status_of("get_int", stream.handle, key, c.byref(c.c_int64())) == K.ERROR_KEY

        fail("mine")
        other_thread.submit(fail, "theirs").result()
        assert '"mine"' in last_error(stream.handle) and '"mine"' in last_error(stream.handle)
        assert '"theirs"' in other_thread.submit(last_error, stream.handle).result()
        # LabVIEW may fail on one thread and ask on another.
        other_thread.submit(fail, "moved").result()
        assert '"moved"' in last_error(stream.handle)
