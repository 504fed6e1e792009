"""Arrays that are shared without a copy: they never change and never dangle."""

import ctypes as c
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import gpustream
from gpustream import Stream
from support.binding import K, result
from support.devices import CUDA, REAL_GPU, needs_cuda, needs_driver_doubles
from support.doubles import Double
from support.errors import refused
from support.queues import CudaSide
from support.samples import SMALL, ramp
from support.streams import poll, take
from support.waiting import eventually

SIMULATOR = SMALL | {"rate": 0, "ring_buffers": 2}
ENGINE_MODES = pytest.mark.parametrize("mode", ["notice", "ahead"])


class Tensor(c.Structure):
    """The start of DLManagedTensorVersioned."""

    _fields_ = [
        ("version", c.c_uint32 * 2),
        ("owner", c.c_void_p),
        ("deleter", c.CFUNCTYPE(None, c.c_void_p)),
        ("flags", c.c_uint64),
        ("data", c.c_uint64),
        ("device", c.c_int32 * 2),
    ]

    @classmethod
    def export(cls, buffer):
        return cls.from_address(result("export_dlpack", buffer.handle, "samples"))

    def delete(self):
        self.deleter(c.addressof(self))


class OldConsumer:
    """Asks for a capsule as libraries did before DLPack 1.0."""

    def __init__(self, array):
        self.__dlpack__ = lambda **_: array.__dlpack__()
        self.__dlpack_device__ = array.__dlpack_device__


def test_every_type_and_shape_is_shared_read_only_at_its_own_address():
    stages = {
        "levels": {"kind": "levels"},
        "complex": {"kind": "fft", "along": "sample"},
        "bytes": {"kind": "convert", "to": "u8"},
        "number": {"kind": "reduce", "op": "max", "over": "line,record,sample,channel"},
    }
    with Stream(device="host", stream_channels=2, stages=stages, **SIMULATOR).start() as stream:
        buffer = take(stream)
        for array in (buffer[name] for name in ["samples", *stages]):
            for shared in (np.from_dlpack(array), np.from_dlpack(OldConsumer(array))):
                assert (shared.ctypes.data, shared.dtype, shared.flags.writeable) == (array.address, array.dtype, False)
                assert np.array_equal(shared, array.numpy())


def test_an_array_keeps_its_entry_through_later_buffers_a_new_run_and_the_close():
    with Stream(device="host", buffers=9, **SIMULATOR) as stream:
        for buffer in stream:
            if buffer.sequence == 1:
                # Only a view of the array is kept.
                kept = np.from_dlpack(buffer.samples)[1:]
        assert stream["buffers_held"] == 1 and len([None for _ in stream]) == 9
    with Stream(device="host", **SIMULATOR).start() as other:
        take(other)
    assert np.array_equal(kept.ravel(), ramp(1, 384)[128:])


def test_the_entry_comes_back_with_the_last_array_or_unused_capsule_on_any_thread():
    with Stream(device="host", **SIMULATOR).start() as stream:
        with take(stream) as buffer:
            array = buffer.samples
            holders = [np.from_dlpack(array), array.__dlpack__(), array.__dlpack__(max_version=(1, 0))]
        while holders:
            assert stream["buffers_held"] == 1
            thread = threading.Thread(target=holders.pop)
            thread.start()
            thread.join()
        assert stream["buffers_held"] == 0
        with pytest.raises(gpustream.HandleError):
            np.from_dlpack(array)


def test_a_loop_that_keeps_every_array_is_an_error_and_no_hang():
    with Stream(device="host", watchdog_ms=300, **SIMULATOR) as stream:
        with pytest.raises(gpustream.StateError, match=r"2 ring entries.*numpy\(\)"):
            [np.from_dlpack(buffer.samples) for buffer in stream]


@pytest.mark.parametrize(("device", "ring"), [("host", 0), pytest.param("cuda", 0, marks=needs_cuda), ("opencl", 2)])
def test_direct_delivery_and_opencl_give_only_copies(device, ring):
    with Stream(device=device, **SIMULATOR | {"ring_buffers": ring}).start() as stream:
        with take(stream) as buffer:
            copy = np.from_dlpack(buffer.samples)
            with pytest.raises(BufferError, match="copy"):
                buffer.samples.__dlpack__(copy=False)
            with refused(K.ERROR_NO_DEVICE if ring else K.ERROR_STATE, "copy"):
                Tensor.export(buffer)
        assert stream["buffers_held"] == 0 and np.array_equal(copy.ravel(), ramp(0, 384))


@needs_cuda
def test_a_copy_of_a_buffer_that_the_card_has_overwritten_is_refused():
    card = Double("adq").set(rate=0)
    with Stream(source="adq7", device="cuda", ring_buffers=0, **SMALL).start() as stream:
        card.set(step=1)
        buffer = take(stream)
        card.set(step=2)
        with pytest.raises(gpustream.TornError):
            np.from_dlpack(buffer.samples)


@pytest.mark.parametrize("device", ["host", CUDA])
def test_a_copy_on_the_host_can_be_asked_for(device):
    with Stream(device=device, **SIMULATOR).start() as stream:
        with take(stream) as buffer:
            copy = np.from_dlpack(buffer.samples, device="cpu", copy=True)
        assert stream["buffers_held"] == 0 and np.array_equal(copy.ravel(), ramp(0, 384))


@needs_cuda
@ENGINE_MODES
def test_on_cuda_an_entry_is_reused_only_after_the_work_on_any_queue_has_finished(mode):
    with Stream(device="cuda", **SIMULATOR) as in_primary_context:
        side = CudaSide(in_primary_context)
        with Stream(device="cuda", engine_mode=mode, **SIMULATOR | {"ring_buffers": 1}).start() as stream:
            with take(stream) as buffer:
                tensor = Tensor.export(buffer)
                assert (tensor.data, list(tensor.device)) == (buffer.samples.address, [2, 0])
            work = side.pending()
            tensor.delete()
            assert stream["buffers_held"] == 0 and poll(stream, 100) == K.TIMEOUT
            side.finish(work)
            assert take(stream).sequence == 1


@needs_cuda
@needs_driver_doubles
@pytest.mark.parametrize("waits_because", ["closed", "old_driver"])
def test_after_a_close_or_with_an_old_driver_the_deleter_waits_for_the_work_and_then_frees_all(waits_because):
    cuda = Double("cuda").set(old_driver=waits_because == "old_driver")
    stream = Stream(device="cuda", **SIMULATOR).start()
    side = CudaSide(stream)
    with take(stream) as buffer:
        tensor = Tensor.export(buffer)
    if waits_because == "closed":
        stream.close()
        assert cuda["device_bytes"] == 768 and np.array_equal(side.read(tensor.data, 384), ramp(0, 384))
    work = side.pending()
    deleting = threading.Thread(target=tensor.delete)
    deleting.start()
    eventually(lambda: cuda["calls:cuCtxRecordEvent"])
    deleting.join(0.05)
    assert deleting.is_alive()
    side.finish(work)
    deleting.join()
    stream.close()
    assert cuda["device_bytes"] == 0


@needs_driver_doubles
def test_a_forked_child_can_drop_an_array_without_touching_the_parents_stream():
    with Stream(device="host", **SIMULATOR).start() as stream:
        with take(stream) as buffer:
            shared = np.from_dlpack(buffer.samples)
        if (child := os.fork()) == 0:
            del shared
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0 and stream["buffers_held"] == 1


def test_arrays_and_capsules_may_live_until_the_interpreter_ends():
    program = """if True:
        import gpustream, numpy
        stream = gpustream.Stream(device="host", nof_rec_line=4).start()
        buffer = stream.acquire()
        array, capsule = numpy.from_dlpack(buffer.samples), buffer.samples.__dlpack__()"""
    done = subprocess.run([sys.executable, "-X", "dev", "-c", program], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.skipif(not REAL_GPU, reason="CuPy and PyTorch need a GPU")
@pytest.mark.parametrize("library", ["cupy", "torch"])
@ENGINE_MODES
def test_cupy_and_pytorch_share_the_memory_and_keep_it_after_the_close(library, mode):
    module = pytest.importorskip(library)
    with Stream(device="cuda", engine_mode=mode, process="spectrum", buffers=9, **SIMULATOR) as stream:
        for buffer in stream:
            if buffer.sequence == 1:
                samples, spectra = module.from_dlpack(buffer.samples), module.from_dlpack(buffer["result"])
                address, expected = buffer.samples.address, buffer["result"].numpy()
    assert samples.__cuda_array_interface__["data"][0] == address
    assert samples.ravel().tolist() == ramp(1, 384).tolist() and spectra.tolist() == expected.tolist()
