"""The bare C calls, for the tests of those calls themselves. All other tests use the Python package.

The signatures, structs and constants are read from the installed header, so these tests also check that file.
"""

import ctypes as c
import functools
import os
import re
import types
from pathlib import Path

import numpy as np

from gpustream.errors import error_for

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


def call(name, *arguments, owner=None):
    """Calls `gpustream_<name>`. An error is raised with the text of the handle `owner`, or of the first argument."""
    status = status_of(name, *arguments)
    if status < 0:
        if not owner:
            owner = arguments[0] if isinstance(arguments[0], int) else 0
        raise error_for(status, last_error(owner))
    return status


def result(name, *arguments, kind=c.c_uint64):
    """Calls a function whose last parameter receives a value of type `kind`, and returns that value."""
    out = kind()
    assert call(name, *arguments, c.byref(out)) == K.OK
    return out.value if hasattr(out, "value") else out


def read_buffer(buffer, name, count, kind):
    """Calls a function that reads `count` values of the NumPy type `kind` from a buffer, and returns them."""
    values = np.empty(count, kind)
    assert call(name, buffer.handle, values, count) == K.OK
    return values


def push(stream, samples, timeout=PATIENCE):
    """Calls `gpustream_external_push`. Returns the status, and how many samples were taken."""
    taken = c.c_uint64()
    return call("external_push", stream.handle, samples, samples.size, timeout, c.byref(taken)), taken.value
