"""What belongs to the whole process, and to no stream: the version, the devices and the log."""

import ctypes
from typing import Literal

from . import declarations as c
from .calls import TEXT_BYTES, call_for_text, status_of
from .errors import ArgumentError

LogLevel = Literal["off", "error", "warning", "info"]

_LOG_LEVELS: dict[LogLevel, int] = {
    "off": c.LOG_OFF,
    "error": c.LOG_ERROR,
    "warning": c.LOG_WARNING,
    "info": c.LOG_INFO,
}


def version() -> str:
    """The library's version, and the devices that it was built with."""
    return call_for_text("version")


def devices() -> str:
    """A description of this machine's devices, with one line for each."""
    return call_for_text("devices")


def set_log_level(level: LogLevel) -> None:
    """Chooses which lines the library keeps for `read_log`. At first it keeps none."""
    if level not in _LOG_LEVELS:
        raise ArgumentError(f"there is no log level {level!r}; use one of {', '.join(_LOG_LEVELS)}")
    status_of("log_level", _LOG_LEVELS[level])


def read_log() -> list[tuple[LogLevel, str]]:
    """Takes the log's lines, each with its level. The library keeps only the latest 256."""
    names = {number: name for name, number in _LOG_LEVELS.items()}
    level = ctypes.c_uint32()
    text = ctypes.create_string_buffer(TEXT_BYTES)
    lines = []
    while status_of("log_poll", ctypes.byref(level), text, len(text)) == c.OK:
        lines.append((names[level.value], text.value.decode(errors="replace")))
    return lines
