"""Calls the C functions, and turns their errors into exceptions.

Use this module for a function of gpustream.h that has no method, as in `call("view_line", buffer.handle, ...)`.
"""

import ctypes
import operator
import time
from collections.abc import Iterator

from . import declarations as c
from .errors import ArgumentError, Error, error_for
from .library import load

#: Python handles Ctrl-C only between calls, so no call waits for longer than this.
LONGEST_WAIT_MS = 100
#: The room for a text. A longer one gets more.
TEXT_BYTES = 8192


def encode(text: str) -> bytes:
    """Text as the library takes it."""
    if "\0" in text:
        raise ArgumentError(f"{text[:200]!r} has a zero character, which would end it early; remove that")
    return text.encode(errors="surrogateescape")


def status_of(name: str, *arguments: object) -> int:
    """Calls `gpustream_<name>`, and returns its status even if that is an error. Text must be encoded."""
    status: int = getattr(load(), "gpustream_" + name)(*arguments)
    return status


def last_error(status: int, handle: int) -> Error:
    """The exception for a call that has just returned `status`. Its text is kept under this `handle`."""
    text = ctypes.create_string_buffer(TEXT_BYTES)
    status_of("last_error", handle, text, len(text))
    return error_for(status, text.value.decode(errors="replace"))


def call(name: str, handle: int, *arguments: object) -> int:
    """Calls a function whose first parameter is a handle. It raises an error, and returns any other status."""
    status = status_of(name, handle, *arguments)
    if status < 0:
        raise last_error(status, handle)
    return status


def call_for_number(name: str, handle: int, *arguments: object) -> int:
    """Calls a function whose last parameter receives a `uint64_t`, and returns that."""
    number = ctypes.c_uint64()
    call(name, handle, *arguments, ctypes.byref(number))
    return number.value


def call_for_text(name: str, *arguments: object, handle: int = 0) -> str:
    """Calls a function whose last two parameters receive a text, and returns that. `handle` keeps its errors."""
    text = ctypes.create_string_buffer(TEXT_BYTES)
    while (status := status_of(name, *arguments, text, len(text))) == c.ERROR_CAPACITY:
        text = ctypes.create_string_buffer(8 * len(text))
    if status < 0:
        raise last_error(status, handle)
    return text.value.decode()


def unsigned(name: str, value: int, bits: int = 64) -> int:
    """Refuses an argument that does not fit in so many bits. ctypes would silently cut it."""
    try:
        number = operator.index(value)
    except TypeError:
        raise ArgumentError(f"{name} is {value!r}; give a whole number") from None
    if not 0 <= number < 1 << bits:
        raise ArgumentError(f"{name} is {number}; give a number from 0 to {(1 << bits) - 1}")
    return number


def short_waits(timeout: float | None) -> Iterator[int]:
    """Divides a `timeout` in seconds into short waits, in milliseconds. There is at least one. None has no end."""
    if timeout is not None and not timeout >= 0:
        raise ArgumentError(f"the timeout is {timeout}; give 0 or more seconds, or None for no limit")
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    while (left_ms := 1000 * (deadline - time.monotonic())) > 0:
        yield int(min(left_ms + 1, LONGEST_WAIT_MS))
    yield 0
