"""What the tests share: the devices that can run, the doubles, and known samples."""

import contextlib
import ctypes as c
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from support.binding import COMMAND, PATIENCE, Error, status_of

REAL_GPU = "GPUSTREAM_REAL_GPU" in os.environ
DOUBLES = Path(os.environ["GPUSTREAM_DOUBLES"])
HAS_CUDA = "cuda" in subprocess.check_output([COMMAND, "--version"], text=True)
needs_cuda = pytest.mark.skipif(not HAS_CUDA, reason="this build has no CUDA")
needs_driver_doubles = pytest.mark.skipif(REAL_GPU, reason="the drivers are real, not doubles")
CUDA = pytest.param("cuda", marks=needs_cuda)
DEVICES = ["host", CUDA, "opencl"]
DOUBLED_DEVICES = [
    pytest.param("cuda", marks=[needs_cuda, needs_driver_doubles]),
    pytest.param("opencl", marks=needs_driver_doubles),
]
CARD_DEVICES = [CUDA, pytest.param("opencl", marks=needs_driver_doubles)]
KERNEL_DEVICES = [
    "host",
    pytest.param("cuda", marks=pytest.mark.skipif(not REAL_GPU, reason="CUDA kernels need a GPU")),
    "opencl",
]
RING_AND_DIRECT = pytest.mark.parametrize("ring", [4, 0], ids=["ring", "direct"])
SMALL = {"record_len": 32, "nof_rec_line": 4, "nof_lines_buf": 3}


class Double:
    FILES = {"adq": "libadq.so", "gdr": "libgdrapi.so", "cuda": "libcuda.so.1", "opencl": "libOpenCL_amd.so"}

    def __init__(self, name):
        self.dll = c.CDLL(str(DOUBLES / self.FILES[name]))
        self.dll.double_get.restype = c.c_longlong
        self.dll.double_violations.restype = c.c_char_p

    def __getitem__(self, key):
        return self.dll.double_get(key.encode())

    def set(self, **knobs):
        for key, value in knobs.items():
            self.dll.double_set(key.encode(), c.c_longlong(value))
        return self

    def fail(self, function, nth=0, code=0):
        self.dll.double_fail(function.encode(), c.c_longlong(nth), c.c_longlong(code))

    def hang(self, function, nth=1):
        self.dll.double_hang(function.encode(), c.c_longlong(nth))

    def feed(self, samples):
        self.samples = np.ascontiguousarray(samples, np.int16)
        self.dll.double_feed(c.c_void_p(self.samples.ctypes.data), c.c_size_t(self.samples.size))

    def violations(self):
        return self.dll.double_violations().decode()


def real_data(name):
    if "GPUSTREAM_REAL_DATA" not in os.environ:
        pytest.skip("GPUSTREAM_REAL_DATA is not set")
    return Path(os.environ["GPUSTREAM_REAL_DATA"]) / name


def ramp(number, count):
    """A buffer of the simulator's, or of the card's double."""
    return ((np.arange(count) + 32 * number) % 65521 - 32760).astype(np.int16)


def noise(*shape):
    return np.random.default_rng(1).integers(-32768, 32768, shape, np.int16)


def padded(samples, buffer_samples):
    return np.pad(samples.ravel(), (0, -samples.size % buffer_samples))


def joined(buffers):
    return np.concatenate([buffer.data for buffer in buffers])


def eventually(holds):
    """Waits for what must come, however slow the machine is."""
    end = time.monotonic() + PATIENCE / 1000
    while not holds():
        assert time.monotonic() < end, "it never came"
        time.sleep(0.001)


class Waiter(threading.Thread):
    """A call on a thread of its own. The constructor returns once that call is asleep inside the library."""

    def __init__(self, name, *arguments):
        super().__init__(daemon=True)
        self.call = (name, *arguments)
        self.status = None
        # Python now takes no thread off the interpreter, so one that sleeps in `status_of` has made its call.
        interval = sys.getswitchinterval()
        sys.setswitchinterval(1000)
        try:
            self.start()
            eventually(self.is_asleep_in_library)
        finally:
            sys.setswitchinterval(interval)

    def run(self):
        self.status = status_of(*self.call)

    def is_asleep_in_library(self):
        assert self.is_alive(), f"the call did not wait: status {self.status}"
        if sys._current_frames()[self.ident].f_code is not status_of.__code__:
            return False
        facts = Path(f"/proc/self/task/{self.native_id}/stat").read_text()
        return facts.rsplit(")", 1)[1].split()[0] == "S"

    def result(self):
        self.join()
        return self.status


@contextlib.contextmanager
def refused(status, *words):
    with pytest.raises(Error) as caught:
        yield
    assert caught.value.status == status, caught.value.text
    assert all(word in caught.value.text for word in words), caught.value.text


def command(*arguments, stdin=b"", **environment):
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], input=stdin, capture_output=True, env=os.environ | environment
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "double violation" not in done.stderr and "panicked" not in done.stderr, done.stderr
    return done


def run_json(*arguments, **more):
    done = command("run", "--json", *arguments, **more)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
