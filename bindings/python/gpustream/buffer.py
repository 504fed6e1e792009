"""`Buffer`: a buffer that a reader has acquired."""

import ctypes
import weakref
from types import TracebackType
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from . import declarations as c
from .array import Array
from .calls import call, call_for_number, encode, last_error, status_of, unsigned

if TYPE_CHECKING:
    from .reader import Reader


class BufferStruct(ctypes.Structure):
    """`struct gpustream_buffer`."""

    _fields_ = [
        ("handle", c.UINT64),
        ("sequence", c.UINT64),
        ("lost_before", c.UINT64),
        ("timestamp_ns", c.UINT64),
        ("samples", c.UINT64),
        ("valid", c.UINT64),
        ("result", c.UINT64),
        ("marker", c.UINT32),
        ("epoch", c.UINT32),
        ("flags", c.UINT32),
        ("invalid_lines", c.UINT32),
        ("first_line", c.UINT64),
        ("result_bytes", c.UINT64),
        ("memory_kind", c.UINT32),
        ("result_type", c.UINT32),
        ("reserved", c.UINT64 * 4),
    ]


def _release_if_acquired(fields: BufferStruct) -> None:
    if fields.handle:
        status_of("release", fields.handle)


class Buffer:
    """An acquired buffer. `buffer.samples` and `buffer[name]` are its arrays.

    It is released by `release`, at the end of a `with`, at the next turn of a loop, or when nothing refers to it.
    """

    def __init__(self, reader: "Reader") -> None:
        """Makes an empty buffer, which an acquire then fills. So no interrupt leaves a handle without an owner."""
        #: The stream or the reader that the buffer came from.
        self.reader = reader
        #: The C struct, which has the addresses on the device.
        self.fields = BufferStruct()
        #: Whether each line is valid.
        self.valid: NDArray[np.bool_]
        self._release_when_dropped = weakref.finalize(self, _release_if_acquired, self.fields)

    def _read_valid(self) -> None:
        lines = self.reader._samples_shape.axes[0].length
        if self.invalid_lines == 0:
            self.valid = np.ones(lines, np.bool_)
            return
        # In direct delivery the flags may be torn. The samples then are too, and reading those says so.
        words = np.zeros(lines, np.uint32)
        call("read_valid", self.handle, words.ctypes.data, lines)
        self.valid = words.astype(np.bool_)

    @property
    def handle(self) -> int:
        """The handle for the C functions."""
        return int(self.fields.handle)

    @property
    def sequence(self) -> int:
        """The buffer's number in its run, from 0. Lost buffers have numbers too."""
        return int(self.fields.sequence)

    @property
    def lost_before(self) -> int:
        """The number of buffers that this reader has lost since its previous one."""
        return int(self.fields.lost_before)

    @property
    def timestamp_ns(self) -> int:
        """When the buffer was complete, in nanoseconds on the monotonic clock."""
        return int(self.fields.timestamp_ns)

    @property
    def marker(self) -> int:
        """The marker that the card wrote after this buffer."""
        return int(self.fields.marker)

    @property
    def epoch(self) -> int:
        """How often the card has been restarted in this run."""
        return int(self.fields.epoch)

    @property
    def first_line(self) -> int:
        """The number of the buffer's first line within its epoch."""
        return int(self.fields.first_line)

    @property
    def invalid_lines(self) -> int:
        """The number of lines that must not be used."""
        return int(self.fields.invalid_lines)

    @property
    def flags(self) -> int:
        """The bits behind `after_overflow`, `after_restart`, `valid_uncertain` and `unverified`."""
        return int(self.fields.flags)

    @property
    def after_overflow(self) -> bool:
        """Whether the card has overflowed since this reader's previous buffer. An unknown amount is then missing."""
        return bool(self.flags & c.AFTER_OVERFLOW)

    @property
    def after_restart(self) -> bool:
        """Whether the card has been restarted since this reader's previous buffer, for any cause."""
        return bool(self.flags & c.AFTER_RESTART)

    @property
    def valid_uncertain(self) -> bool:
        """Whether the valid flags cannot be trusted, so that every line reads as invalid."""
        return bool(self.flags & c.VALID_UNCERTAIN)

    @property
    def unverified(self) -> bool:
        """Whether the buffer was judged by notifications alone, and so may have been overwritten."""
        return bool(self.flags & c.UNVERIFIED)

    @property
    def calibration(self) -> int:
        """The number of the calibration with which the results were computed."""
        return self._get("calibration")

    @property
    def result_records(self) -> int:
        """The number of valid records that went into the result of the key `process`."""
        return self._get("result_records")

    @property
    def pulses_dropped(self) -> int:
        """The buffer's pulses beyond `max_pulses`."""
        return self._get("pulses_dropped")

    @property
    def bad_sweeps(self) -> int:
        """The buffer's sweeps whose clock is missing or not monotonic."""
        return self._get("bad_sweeps")

    def _get(self, key: str) -> int:
        return call_for_number("buffer_get", self.handle, encode(key))

    @property
    def samples(self) -> Array:
        """The samples, with the axes line, record, sample and channel."""
        return Array(self, "samples", self.reader._samples_shape, self.reader._shared_on)

    def __getitem__(self, name: str) -> Array:
        """The result of the stage with this name."""
        shape = self.reader._shapes.find(name, self.calibration, self.reader.shape)
        return Array(self, name, shape, self.reader._shared_on)

    def __repr__(self) -> str:
        return f"<gpustream.Buffer {self.sequence}: {self.lost_before} lost before, {self.invalid_lines} invalid lines>"

    def release(self, queue: int | None = None) -> bool:
        """Gives the buffer back. Arrays from `from_dlpack` keep its ring entry for as long as they live.

        If you have passed an array's `address` to a kernel, give its `CUstream` or `cl_command_queue` as `queue`. In
        direct delivery, what that kernel read is intact only if this returns True. A second release returns False.
        """
        if not self._release_when_dropped.alive:
            return False
        if queue is None:
            status = status_of("release", self.handle)
        else:
            status = status_of("release_on", self.handle, unsigned("queue", queue))
        # The handle is also gone if the stream has been closed.
        if status < 0 and status != c.ERROR_HANDLE:
            raise last_error(status, self.reader.handle)
        self._release_when_dropped.detach()
        return status == c.OK

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, failure: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.release()
