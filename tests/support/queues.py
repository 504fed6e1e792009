"""The application's side of each device: a queue, and events that finish when the test says so."""

import ctypes as c
import os

import numpy as np

from support.binding import call, result, status_of
from support.helpers import REAL_GPU, Double

P = c.c_void_p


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
    """Its one queue is held up from `pending` until `finish`."""

    def __init__(self, stream):
        self.cu, self.gate = c.CDLL("libcuda.so.1"), P()
        self.call("cuCtxSetCurrent", P(stream["context"]))
        self.queue = self.make("cuStreamCreate", 1)
        self.call("cuMemHostAlloc", c.byref(self.gate), c.c_size_t(4), 2)

    def call(self, name, *arguments):
        assert getattr(self.cu, name)(*arguments) == 0, name

    def make(self, name, *arguments):
        self.call(name, c.byref(made := P()), *arguments)
        return made.value

    def pending(self):
        event, c.c_uint32.from_address(self.gate.value).value = self.make("cuEventCreate", 2), 0
        if REAL_GPU:
            self.call("cuStreamWaitValue32_v2", P(self.queue), self.gate, 1, 0)
        else:
            Double("cuda").set(hold=self.queue)
        self.call("cuEventRecord", P(event), P(self.queue))
        return event

    def finish(self, _):
        c.c_uint32.from_address(self.gate.value).value = 1
        if not REAL_GPU:
            Double("cuda").set(resume=self.queue)

    def free(self, event):
        self.call("cuEventDestroy_v2", P(event))

    def free_given(self, _):
        pass

    def finished(self, event):
        return self.cu.cuEventQuery(P(event)) == 0

    def read(self, memory, count):
        self.call("cuMemcpyDtoH_v2", P((to := np.empty(count, np.int16)).ctypes.data), P(memory), c.c_size_t(2 * count))
        return to


def opencl():
    return c.CDLL(os.environ.get("OPENCL_DYLIB_PATH", "libOpenCL.so.1"))


def cl_make(name, *arguments):
    function, status = getattr(opencl(), name), c.c_int()
    function.restype = P
    made = function(*arguments, c.byref(status))
    assert status.value == 0, name
    return made


class OpenClSide:
    """Its one queue is held up from `pending` until `finish`."""

    def __init__(self, stream):
        self.context = P(stream["context"])
        self.queue, self.reader = (
            cl_make("clCreateCommandQueue", self.context, P(stream["device_id"]), c.c_uint64(0)) for _ in "ab"
        )

    def call(self, name, *arguments):
        assert getattr(opencl(), name)(*arguments) == 0, name

    def pending(self):
        event = cl_make("clCreateUserEvent", self.context)
        self.call("clEnqueueBarrierWithWaitList", P(self.queue), 1, c.byref(P(event)), None)
        return event

    def finish(self, event):
        self.call("clSetUserEventStatus", P(event), 0)

    def free(self, event):
        self.call("clReleaseEvent", P(event))

    free_given = free

    def finished(self, event):
        self.call("clGetEventInfo", P(event), 0x11D3, c.c_size_t(4), c.byref(status := c.c_int()), None)
        return status.value == 0

    def read(self, memory, count):
        to, size = np.empty(count, np.int16), c.c_size_t
        self.call(
            "clEnqueueReadBuffer",
            P(self.reader),
            P(memory),
            1,
            size(0),
            size(2 * count),
            P(to.ctypes.data),
            0,
            None,
            None,
        )
        return to


def side_of(stream):
    return [HostSide, CudaSide, OpenClSide][stream["memory_kind"]](stream)
