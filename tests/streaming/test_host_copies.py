"""Large reads and pushes, from ordinary memory and from pinned memory."""

import ctypes as c

import numpy as np
import pytest

from gpustream import Stream
from support.binding import PATIENCE, K, call, result
from support.devices import DEVICES, needs_cuda, needs_driver_doubles
from support.doubles import Double
from support.errors import refused
from support.queues import CudaSide, P
from support.samples import SMALL, joined, noise, padded, ramp
from support.streams import drain, take

every_device = pytest.mark.parametrize("device", DEVICES)

# A buffer has 3.0 MB, which is enough to be shared among threads, and is no multiple of a chunk.
LARGE = {"record_len": 1009, "nof_rec_line": 499, "nof_lines_buf": 3}
LARGE_SAMPLES = 1009 * 499 * 3


def as_samples(address, count):
    return np.ctypeslib.as_array((c.c_int16 * count).from_address(address))


def make_memory(stream, kind, count):
    """An array of so many samples, in memory of this kind."""
    if kind == "allocated":
        return as_samples(result("pinned_alloc", stream.handle, 2 * count), count)
    samples = np.zeros(count, np.int16)
    if kind == "registered":
        call("pinned_register", stream.handle, samples.ctypes.data, samples.nbytes)
    return samples


every_kind = pytest.mark.parametrize("kind", ["ordinary", "allocated", "registered"])


@every_device
@every_kind
def test_a_read_fills_its_own_part_of_the_memory_and_nothing_else(device, kind):
    with Stream(device=device, rate=0, ring_buffers=2, **LARGE) as stream:
        memory = make_memory(stream, kind, LARGE_SAMPLES + 8)
        buffer = take(stream.start())
        assert call("read_samples", buffer.handle, memory[3:], LARGE_SAMPLES + 5) == K.OK
        assert np.array_equal(memory, np.pad(ramp(0, LARGE_SAMPLES), (3, 5)))
        memory[:] = 0
        assert call("read_stage_bytes", buffer.handle, "samples", 2002, memory[1:], 2_500_000) == K.OK
        assert np.array_equal(memory[1:1_250_001], ramp(0, LARGE_SAMPLES)[1001:1_251_001])
        assert not memory[0] and not memory[1_250_001:].any()


@every_device
@every_kind
@pytest.mark.parametrize("form", ["i16", "u16"])
def test_pushes_of_any_size_and_loans_make_one_run_and_the_memory_is_free_after_each(device, kind, form):
    lengths = [LARGE_SAMPLES, 5, 200_000, 7, 100_000, "lend", 1_700_000, "lend", 2 * LARGE_SAMPLES + 3, 90_000]
    samples = noise(6 * LARGE_SAMPLES)
    given = samples ^ np.int16(-32768 * (form == "u16"))
    with Stream(device=device, source="external", external_format=form, **LARGE) as stream:
        memory = make_memory(stream, kind, 3 * LARGE_SAMPLES)
        stream.start()
        done = 0
        for length in lengths:
            if length == "lend":
                address, capacity = c.c_uint64(), c.c_uint64()
                call("external_lend", stream.handle, PATIENCE, c.byref(address), c.byref(capacity))
                as_samples(address.value, capacity.value)[:11] = given[done : done + 11]
                call("external_commit", stream.handle, 11)
                done += 11
                continue
            piece = memory[1 : 1 + length]
            piece[:] = given[done : done + length]
            assert stream.push(piece.view(np.uint16 if form == "u16" else np.int16)) == length
            piece[:] = 0
            done += length
        stream.push_end()
        assert np.array_equal(joined(drain(stream)), padded(samples[:done], LARGE_SAMPLES))


def test_a_large_planar_push_is_interleaved():
    samples = noise(LARGE_SAMPLES + 100, 2)
    with Stream(device="host", source="external", stream_channels=2, **LARGE).start() as stream:
        first, second = samples[:, 0].copy(), samples[:, 1].copy()
        call("external_push_planar", stream.handle, first, second, len(samples), PATIENCE, c.byref(c.c_uint64()))
        stream.push_end()
        assert np.array_equal(joined(drain(stream)), padded(samples, 2 * LARGE_SAMPLES))


@needs_cuda
@needs_driver_doubles
@pytest.mark.parametrize("kind", ["allocated", "registered", "pinned by the application"])
def test_pinned_memory_takes_one_transfer_each_way_and_is_given_back(kind):
    driver = Double("cuda")
    with Stream(device="cuda", source="external", **LARGE) as stream:
        side = CudaSide(stream)
        if kind == "pinned by the application":
            memory = as_samples(side.make("cuMemHostAlloc", c.c_size_t(2 * LARGE_SAMPLES), 0), LARGE_SAMPLES)
            pinned_before = driver["pinned_bytes"]
            call("pinned_register", stream.handle, memory.ctypes.data, memory.nbytes)
        else:
            pinned_before = driver["pinned_bytes"]
            memory = make_memory(stream, kind, LARGE_SAMPLES)
        memory[:] = ramp(0, LARGE_SAMPLES)
        stream.start().push(memory)
        # The emulator's only way from the host to a slot is an upload, so a copy on the device shows the other way.
        buffer = take(stream)
        assert driver["calls:cuMemcpyHtoDAsync_v2"] == driver["calls:cuMemcpyDtoDAsync_v2"] == 1
        memory[:] = 0
        stream.stop()
        downloads_before = driver["calls:cuMemcpyDtoHAsync_v2"]
        call("read_samples", buffer.handle, memory, memory.size)
        assert driver["calls:cuMemcpyDtoHAsync_v2"] == downloads_before + 1
        assert np.array_equal(memory, ramp(0, LARGE_SAMPLES))
        call("pinned_free", stream.handle, memory.ctypes.data)
        assert driver["pinned_bytes"] == pinned_before
        if kind == "pinned by the application":
            side.call("cuMemFreeHost", P(memory.ctypes.data))


@every_device
def test_wrong_ranges_are_refused(device):
    samples = np.zeros(10_000, np.int16)
    with Stream(device=device, **SMALL) as stream:
        with refused(K.ERROR_ARGUMENT, "0 bytes"):
            result("pinned_alloc", stream.handle, 0)
        with refused(K.ERROR_MEMORY):
            result("pinned_alloc", stream.handle, 2**64 - 1)
        for address, size in [(0, 8), (samples.ctypes.data, 0), (samples.ctypes.data, 2**64 - 1)]:
            with refused(K.ERROR_ARGUMENT, "no host memory"):
                call("pinned_register", stream.handle, address, size)
        call("pinned_register", stream.handle, samples.ctypes.data, samples.nbytes)
        with refused(K.ERROR_ARGUMENT, "overlaps"):
            call("pinned_register", stream.handle, samples[9999:].ctypes.data, 2)
        call("pinned_free", stream.handle, samples.ctypes.data)
        with refused(K.ERROR_ARGUMENT, "gpustream_pinned_alloc"):
            call("pinned_free", stream.handle, samples.ctypes.data)
        if device == "cuda":
            with refused(K.ERROR_ARGUMENT, "on a GPU"):
                call("pinned_register", stream.handle, take(stream.start()).samples.address, 16)
