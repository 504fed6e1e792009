"""Control of the doubles that stand in for the vendors' libraries. tests/doubles/README.md lists their knobs."""

import ctypes as c
import os
from pathlib import Path

import numpy as np

DOUBLES = Path(os.environ["GPUSTREAM_DOUBLES"])


class Double:
    """One double. `double[key]` reads one of its knobs or counters."""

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
        """Makes the `nth` call of `function` from now fail with `code`. An `nth` of 0 stands for every call."""
        self.dll.double_fail(function.encode(), c.c_longlong(nth), c.c_longlong(code))

    def hang(self, function, nth=1):
        """Makes the `nth` call of `function` from now hang."""
        self.dll.double_hang(function.encode(), c.c_longlong(nth))

    def feed(self, samples):
        """Gives the card's double the samples to send."""
        self.samples = np.ascontiguousarray(samples, np.int16)
        self.dll.double_feed(c.c_void_p(self.samples.ctypes.data), c.c_size_t(self.samples.size))

    def violations(self):
        """The rules of the real library that have been broken so far, as text."""
        return self.dll.double_violations().decode()
