"""The application's side of each device: a queue, and events that finish when the test says so.

Every side has the same methods:

- `pending()` makes an event that stays unfinished until `finish(event)`.
- `finished(event)` asks whether an event has finished.
- `free(event)` frees an event of the test's own, and `free_given(event)` one that the library gave it.
- `read(memory, count)` copies samples from the device.
"""

import ctypes as c
import os

import numpy as np

from support.binding import call, result, status_of
from support.devices import REAL_GPU
from support.doubles import Double

P = c.c_void_p

CU_STREAM_NON_BLOCKING = 1
CU_MEMHOSTALLOC_DEVICEMAP = 2
CU_EVENT_DISABLE_TIMING = 2
CU_STREAM_WAIT_VALUE_GEQ = 0
CL_TRUE = 1
CL_COMPLETE = 0
CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11D3


class HostSide:
    queue = 0

    def __init__(self, _):
        pass

    def pending(self):
        return result("event_new")

    def finish(self, event):
        call("event_finish", event)

    def free(self, event):
        call("event_free", event)

    free_given = free

    def finished(self, event):
        return status_of("event_wait", event, 0) == 0

    def read(self, memory, count):
        return np.ctypeslib.as_array((c.c_int16 * count).from_address(memory)).copy()


class CudaSide:
    """The application's CUDA stream is held up from `pending` until `finish`."""

    def __init__(self, stream):
        self.cu = c.CDLL("libcuda.so.1")
        # The address of a word in host memory. On a real GPU, the queue waits until that word is 1.
        self.gate = P()
        self.call("cuCtxSetCurrent", P(stream["context"]))
        self.queue = self.make("cuStreamCreate", CU_STREAM_NON_BLOCKING)
        self.call("cuMemHostAlloc", c.byref(self.gate), c.c_size_t(4), CU_MEMHOSTALLOC_DEVICEMAP)

    def call(self, name, *arguments):
        assert getattr(self.cu, name)(*arguments) == 0, name

    def make(self, name, *arguments):
        made = P()
        self.call(name, c.byref(made), *arguments)
        return made.value

    def set_gate(self, value):
        c.c_uint32.from_address(self.gate.value).value = value

    def pending(self):
        event = self.make("cuEventCreate", CU_EVENT_DISABLE_TIMING)
        self.set_gate(0)
        if REAL_GPU:
            self.call("cuStreamWaitValue32_v2", P(self.queue), self.gate, 1, CU_STREAM_WAIT_VALUE_GEQ)
        else:
            Double("cuda").set(hold=self.queue)
        self.call("cuEventRecord", P(event), P(self.queue))
        return event

    def finish(self, _):
        self.set_gate(1)
        if not REAL_GPU:
            Double("cuda").set(resume=self.queue)

    def free(self, event):
        self.call("cuEventDestroy_v2", P(event))

    def free_given(self, _):
        pass

    def finished(self, event):
        return self.cu.cuEventQuery(P(event)) == 0

    def read(self, memory, count):
        samples = np.empty(count, np.int16)
        self.call("cuMemcpyDtoH_v2", P(samples.ctypes.data), P(memory), c.c_size_t(samples.nbytes))
        return samples


def opencl():
    return c.CDLL(os.environ.get("OPENCL_DYLIB_PATH", "libOpenCL.so.1"))


def cl_make(name, *arguments):
    """Calls an OpenCL function that returns a new object, and has its status as its last parameter."""
    function = getattr(opencl(), name)
    status = c.c_int()
    function.restype = P
    made = function(*arguments, c.byref(status))
    assert status.value == 0, name
    return made


class OpenClSide:
    """The application's OpenCL queue is held up from `pending` until `finish`."""

    def __init__(self, stream):
        self.context = P(stream["context"])
        device = P(stream["device_id"])
        self.queue = cl_make("clCreateCommandQueue", self.context, device, c.c_uint64(0))
        # Reads go through a second queue, which is never held up.
        self.reader = cl_make("clCreateCommandQueue", self.context, device, c.c_uint64(0))

    def call(self, name, *arguments):
        assert getattr(opencl(), name)(*arguments) == 0, name

    def pending(self):
        event = cl_make("clCreateUserEvent", self.context)
        self.call("clEnqueueBarrierWithWaitList", P(self.queue), 1, c.byref(P(event)), None)
        return event

    def finish(self, event):
        self.call("clSetUserEventStatus", P(event), CL_COMPLETE)

    def free(self, event):
        self.call("clReleaseEvent", P(event))

    free_given = free

    def finished(self, event):
        status = c.c_int()
        self.call("clGetEventInfo", P(event), CL_EVENT_COMMAND_EXECUTION_STATUS, c.c_size_t(4), c.byref(status), None)
        return status.value == CL_COMPLETE

    def read(self, memory, count):
        samples = np.empty(count, np.int16)
        offset = c.c_size_t(0)
        size = c.c_size_t(samples.nbytes)
        to = P(samples.ctypes.data)
        self.call("clEnqueueReadBuffer", P(self.reader), P(memory), CL_TRUE, offset, size, to, 0, None, None)
        return samples


def side_of(stream):
    """The application's side of the device that `stream` uses."""
    return [HostSide, CudaSide, OpenClSide][stream["memory_kind"]](stream)
