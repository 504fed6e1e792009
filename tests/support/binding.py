"""The installed library through ctypes, with signatures, structs and constants read from its header."""

import ctypes as c
import functools
import os
import re
import types
from pathlib import Path

import numpy as np

PREFIX = Path(os.environ["GPUSTREAM_PREFIX"])
COMMAND = str(PREFIX / "bin/gpustream")
HEADER = re.sub(r"//.*", "", (PREFIX / "include/gpustream.h").read_text())
K = types.SimpleNamespace(
    **{name: int(value) for name, value in re.findall(r"#define GPUSTREAM_(\w+) (-?\d+)", HEADER)}
)
SCALARS = {
    "uint64_t": c.c_uint64,
    "int64_t": c.c_int64,
    "uint32_t": c.c_uint32,
    "int32_t": c.c_int32,
    "double": c.c_double,
}
# Only a test that is failing ever waits this long.
PATIENCE = 60_000


def struct(name):
    body = re.search(r"struct " + name + r" \{(.*?)\}", HEADER, re.S)[1]
    return type(
        name,
        (c.Structure,),
        {"_fields_": [(field, SCALARS[kind]) for kind, field in re.findall(r"(\w+) (\w+);", body)]},
    )


BufferStruct, View = struct("gpustream_buffer"), struct("gpustream_view")
SIGNATURES = {
    name: [
        c.c_void_p if "*" in argument else SCALARS.get(argument.split()[0], c.c_void_p)
        for argument in arguments.split(",")
    ]
    for name, arguments in re.findall(r"int32_t gpustream_(\w+)\((.*?)\);", HEADER, re.S)
}


@functools.cache
def library():
    return c.CDLL(str(PREFIX / "lib/libgpustream.so"))


def status_of(name, *arguments):
    function = getattr(library(), "gpustream_" + name)
    function.argtypes = SIGNATURES[name]
    convert = {str: str.encode, np.ndarray: lambda array: array.ctypes.data}
    return function(*(convert.get(type(argument), lambda same: same)(argument) for argument in arguments))


def last_error(handle=0):
    text = c.create_string_buffer(4096)
    status_of("last_error", handle, text, len(text))
    return text.value.decode()


class Error(Exception):
    def __init__(self, status, text):
        super().__init__(f"{status}: {text}")
        self.status, self.text = status, text


def call(name, *arguments, owner=None):
    """Raises for an error, with the text of `owner` or else of the first argument."""
    status = status_of(name, *arguments)
    if status < 0:
        raise Error(status, last_error(owner or (arguments[0] if isinstance(arguments[0], int) else 0)))
    return status


def result(name, *arguments, kind=c.c_uint64):
    out = kind()
    assert call(name, *arguments, c.byref(out)) == K.OK
    return out.value if hasattr(out, "value") else out


def set_key(function, handle, key, value):
    if isinstance(value, (list, np.ndarray)):
        value = np.ascontiguousarray(value, np.float64)
        call(function + "_array", handle, key, value, value.size)
    else:
        call(function, handle, key, str(value))


class Buffer:
    def __init__(self, reader, fields):
        self.reader, self.fields = reader, fields

    def __getattr__(self, name):
        return getattr(self.fields, name)

    def call(self, name, *arguments):
        return call(name, self.handle, *arguments, owner=self.reader.handle)

    def read(self, name, count, kind):
        values = np.empty(count, kind)
        assert self.call(name, values, count) == K.OK
        return values

    def read_samples(self):
        return self.read("read_samples", self.reader["buffer_samples"], np.int16)

    def read_valid(self):
        return self.read("read_valid", self.reader["nof_lines_buf"], np.uint32)

    def __getitem__(self, key):
        return result("buffer_get", self.handle, key)

    def read_result(self):
        kind = np.dtype([np.float32, np.float64, np.complex64, np.uint8][self.result_type - 1])
        shape = [self.reader[f"result_axis{axis}"] for axis in range(self.reader["result_axes"])]
        return self.read("read_result_bytes", self.result_bytes, np.uint8).view(kind).reshape(shape)

    def release(self):
        return self.call("release")

    def keep(self):
        """Reads it, and releases it."""
        self.data, self.lines = self.read_samples(), self.read_valid()
        assert self.release() == K.OK
        return self


class Reader:
    def __init__(self, handle):
        self.handle = handle

    def call(self, name, *arguments):
        return call(name, self.handle, *arguments)

    def __getitem__(self, key):
        return result("get_int", self.handle, key, kind=c.c_int64)

    def text(self, key):
        text = c.create_string_buffer(4096)
        self.call("get_string", key, text, len(text))
        return text.value.decode()

    def ints(self, keys):
        values = np.empty(len(keys.split()), np.int64)
        self.call("get_ints", keys, values, values.size)
        return values.tolist()

    def poll(self, timeout=0, queue=None):
        """A buffer, or the status that came instead."""
        fields = BufferStruct()
        status = self.call(
            *(("acquire", timeout) if queue is None else ("acquire_on", timeout, queue)), c.byref(fields)
        )
        return Buffer(self, fields) if status == K.OK else status

    def acquire(self, queue=None):
        buffer = self.poll(PATIENCE, queue)
        assert isinstance(buffer, Buffer), f"status {buffer}"
        return buffer

    def __iter__(self):
        while isinstance(buffer := self.poll(PATIENCE), Buffer):
            yield buffer
        assert buffer == K.END

    def drain(self):
        return [buffer.keep() for buffer in self]


class Stream(Reader):
    def __init__(self, prepare=None, **keys):
        config = result("config_new")
        try:
            for key, value in keys.items():
                set_key("config_set", config, key, value)
            if prepare:
                prepare(config)
            super().__init__(result("open", config))
        finally:
            call("config_free", config)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        status = status_of("close", self.handle)
        assert failure or status in (K.OK, K.ERROR_HANDLE), last_error()

    def start(self):
        self.call("start")
        return self

    def calibrate(self, **keys):
        config = result("config_new")
        for key, value in keys.items():
            set_key("config_set", config, key, value)
        return result("calibrate", self.handle, config)

    def add_reader(self, mode, share):
        return Reader(result("reader_open", self.handle, mode, share))

    def push(self, samples, timeout=PATIENCE):
        taken = c.c_uint64()
        return self.call("external_push", samples, samples.size, timeout, c.byref(taken)), taken.value
