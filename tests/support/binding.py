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
# The header without its comments.
HEADER = re.sub(r"//.*", "", (PREFIX / "include/gpustream.h").read_text())
# The header's constants, without their prefix: `K.OK` is GPUSTREAM_OK.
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
# The types of results, in the order of their GPUSTREAM_ constants, which begin at 1.
RESULT_TYPES = [np.float32, np.float64, np.complex64, np.uint8, np.int16, np.int64]
# A timeout in milliseconds. Only a test that is failing ever waits this long.
PATIENCE = 60_000


def struct(name):
    """The ctypes class of a struct in the header."""
    body = re.search(r"struct " + name + r" \{(.*?)\}", HEADER, re.S)[1]
    fields = [(field, SCALARS[kind]) for kind, field in re.findall(r"(\w+) (\w+);", body)]
    return type(name, (c.Structure,), {"_fields_": fields})


def parameter_type(declaration):
    """The ctypes type of a parameter. Every pointer and callback is passed as a plain address."""
    if "*" in declaration:
        return c.c_void_p
    return SCALARS.get(declaration.split()[0], c.c_void_p)


BufferStruct = struct("gpustream_buffer")
View = struct("gpustream_view")
# The types of each function's parameters, by the function's name without its prefix.
SIGNATURES = {
    name: [parameter_type(parameter) for parameter in parameters.split(",")]
    for name, parameters in re.findall(r"int32_t gpustream_(\w+)\((.*?)\);", HEADER, re.S)
}


@functools.cache
def library():
    return c.CDLL(str(PREFIX / "lib/libgpustream.so"))


def to_c(argument):
    """Turns text into UTF-8, and an array into its address."""
    if type(argument) is str:
        return argument.encode()
    if type(argument) is np.ndarray:
        return argument.ctypes.data
    return argument


def status_of(name, *arguments):
    """Calls `gpustream_<name>` and returns its status, even if that is an error."""
    function = getattr(library(), "gpustream_" + name)
    function.argtypes = SIGNATURES[name]
    return function(*map(to_c, arguments))


def last_error(handle=0):
    text = c.create_string_buffer(4096)
    status_of("last_error", handle, text, len(text))
    return text.value.decode()


class Error(Exception):
    def __init__(self, status, text):
        super().__init__(f"{status}: {text}")
        self.status = status
        self.text = text


def call(name, *arguments, owner=None):
    """Calls `gpustream_<name>`. An error is raised with the text of the handle `owner`, or of the first argument."""
    status = status_of(name, *arguments)
    if status < 0:
        if not owner:
            owner = arguments[0] if isinstance(arguments[0], int) else 0
        raise Error(status, last_error(owner))
    return status


def result(name, *arguments, kind=c.c_uint64):
    """Calls a function whose last parameter receives a value of type `kind`, and returns that value."""
    out = kind()
    assert call(name, *arguments, c.byref(out)) == K.OK
    return out.value if hasattr(out, "value") else out


def set_key(function, handle, key, value):
    """Sets a key through `function`, or through `<function>_array` if the value is a list or an array."""
    if isinstance(value, (list, np.ndarray)):
        value = np.ascontiguousarray(value, np.float64)
        call(function + "_array", handle, key, value, value.size)
    else:
        call(function, handle, key, str(value))


def stage_keys(stages):
    """The keys `stage.NAME.KEY` for a dictionary that has the keys of each stage under its name."""
    return {f"stage.{name}.{key}": value for name, keys in (stages or {}).items() for key, value in keys.items()}


class Buffer:
    """An acquired buffer. The fields of its struct are attributes, and `buffer[key]` calls `gpustream_buffer_get`."""

    def __init__(self, reader, fields):
        self.reader = reader
        self.fields = fields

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
        kind = RESULT_TYPES[self.result_type - 1]
        shape = [self.reader[f"result_axis{axis}"] for axis in range(self.reader["result_axes"])]
        return self.read("read_result_bytes", self.result_bytes, np.uint8).view(kind).reshape(shape)

    def read_stage(self, name):
        """The result of a stage, in its own type and shape."""
        values = np.empty(self.reader.shape_of(name), self.reader.text(f"stage.{name}.type"))
        assert self.call("read_stage_bytes", name, 0, values, values.nbytes) == K.OK
        return values

    def read_stages(self):
        """Each delivered result, by its name."""
        return {name: self.read_stage(name) for name in self.reader.text("results").split(",")}

    def release(self):
        return self.call("release")

    def keep(self):
        """Reads the samples into `data` and the valid flags into `lines`, and releases the buffer."""
        self.data = self.read_samples()
        self.lines = self.read_valid()
        assert self.release() == K.OK
        return self


class Reader:
    """A reader. `reader[key]` reads a whole number, and iterating acquires buffers until the stream ends."""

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

    def real(self, key):
        return result("get_double", self.handle, key, kind=c.c_double)

    def shape_of(self, stage):
        return tuple(int(length) for length in self.text(f"stage.{stage}.shape").split(",") if length)

    def ints(self, keys):
        values = np.empty(len(keys.split()), np.int64)
        self.call("get_ints", keys, values, values.size)
        return values.tolist()

    def poll(self, timeout=0, queue=None):
        """A buffer, or the status that came instead."""
        fields = BufferStruct()
        if queue is None:
            status = self.call("acquire", timeout, c.byref(fields))
        else:
            status = self.call("acquire_on", timeout, queue, c.byref(fields))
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
        """Reads and releases every buffer until the stream ends, and returns them."""
        return [buffer.keep() for buffer in self]


class Stream(Reader):
    """A stream with the settings `keys` and these `stages`. Any `prepare` is called with the config before the open."""

    def __init__(self, prepare=None, stages=None, **keys):
        config = result("config_new")
        try:
            for key, value in (keys | stage_keys(stages)).items():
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

    def calibrate(self, stages=None, **keys):
        config = result("config_new")
        for key, value in (keys | stage_keys(stages)).items():
            set_key("config_set", config, key, value)
        return result("calibrate", self.handle, config)

    def add_reader(self, mode, share):
        return Reader(result("reader_open", self.handle, mode, share))

    def push(self, samples, timeout=PATIENCE):
        """Pushes samples to an external source. Returns the status, and how many samples were taken."""
        taken = c.c_uint64()
        return self.call("external_push", samples, samples.size, timeout, c.byref(taken)), taken.value
