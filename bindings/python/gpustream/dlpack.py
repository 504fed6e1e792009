"""Gets DLPack capsules from the library. `src/ffi/python.rs` explains why the library makes them."""

import ctypes
import functools
from typing import Any

from .calls import last_error
from .library import load

#: DLPack's number for the host's memory.
ON_HOST = 1
#: DLPack's number for a CUDA GPU's memory.
ON_CUDA = 2


@functools.cache
def _capsule_maker() -> Any:
    """The library's function that makes a capsule, with its first argument filled in. It runs under Python's lock."""
    python = ctypes.pythonapi
    functions = (python.PyCapsule_New, python.PyCapsule_IsValid, python.PyCapsule_GetPointer)
    addresses = (ctypes.c_void_p * 3)(*(ctypes.cast(function, ctypes.c_void_p) for function in functions))
    signature = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.c_uint64, ctypes.c_char_p, ctypes.c_int32, ctypes.c_void_p
    )
    return functools.partial(signature(("gpustream_python_capsule", load())), addresses)


def new_capsule(buffer: int, name: bytes, is_versioned: bool) -> Any:
    """A capsule with the array `name` of the buffer with this handle. It keeps the buffer's ring entry."""
    status = ctypes.c_int32()
    capsule = _capsule_maker()(buffer, name, is_versioned, ctypes.byref(status))
    if status.value < 0:
        raise last_error(status.value, buffer)
    return capsule
