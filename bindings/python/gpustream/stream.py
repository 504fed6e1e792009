"""`Stream`: opens a stream, and controls its runs, its calibration and its recording."""

import contextlib
import ctypes
import functools
import os
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from numpy.typing import ArrayLike, NDArray

from . import declarations as c
from .buffer import Buffer
from .calls import call, call_for_number, encode, short_waits, status_of, unsigned
from .config import Config, Stages
from .errors import ArgumentError, Cancelled, EndOfStream, FileError, HungError, StreamWarning
from .pushing import push_interleaved, push_planar
from .reader import Reader

#: The pinned arrays of streams that could not be closed. The device may still use them, so they are never freed.
_LEAKED: list[NDArray[Any]] = []


def _close_stream(handle: int, pinned: dict[int, NDArray[Any]]) -> int:
    """Closes a stream, and only then lets go of its pinned arrays. It returns the status."""
    status = status_of("close", handle)
    if status < 0:
        _LEAKED.extend(pinned.values())
    pinned.clear()
    return status


class Stream(Reader):
    """One source and one device. The keywords are the keys of keys.md, and `stages` has the keys of each stage.

    Opening a stream checks the settings and allocates everything, but does not arm the card. Any thread may call any
    method. A loop over the stream starts it.
    """

    def __init__(self, settings: Config | None = None, /, *, stages: Stages | None = None, **keys: Any) -> None:
        if settings is None:
            settings = Config(stages=stages, **keys)
        elif not isinstance(settings, Config) or stages or keys:
            raise ArgumentError('give either one gpustream.Config, or keywords such as file="scan.npy"')
        # The arrays that are pinned, by their addresses. They must stay allocated until the stream has been closed.
        self._pinned: dict[int, NDArray[Any]] = {}
        handle = call_for_number("open", settings.handle)
        super().__init__(handle, functools.partial(_close_stream, handle, self._pinned))
        # Whether a run has been started whose end this reader has not reached.
        self._has_run = False
        self._was_cancelled = False
        self._calibrating = threading.Lock()
        self._pass_on_warning("")

    def _pass_on_warning(self, earlier_warning: str) -> None:
        if (warning := self["warning"]) != earlier_warning:
            warnings.warn(warning, StreamWarning, stacklevel=3)

    def start(self) -> Self:
        """Starts a run, and returns once the card is armed. The counters begin at 0, and a file is rewound."""
        call("start", self.handle)
        while self._interrupted:
            self._interrupted.pop().release()
        self._has_run = True
        self._was_cancelled = False
        return self

    def stop(self) -> None:
        """Stops the card, and ends the run and its recording. Buffers that are waiting can still be acquired."""
        call("stop", self.handle)

    def acquire(self, timeout: float | None = None) -> Buffer | None:
        try:
            return super().acquire(timeout)
        except EndOfStream:
            self._has_run = False
            raise
        except Cancelled:
            self._was_cancelled = True
            raise

    def __iter__(self) -> Iterator[Buffer]:
        """Gives each buffer of the run, and releases each at the next turn. If there is no run, it starts one."""
        if self._was_cancelled:
            # A run that has been cancelled gives no more buffers.
            self.stop()
        if not self._has_run or self._was_cancelled or self.closed:
            self.start()
        return super().__iter__()

    def add_reader(self, quota: int = 3, *, newest: bool = False) -> Reader:
        """Adds a reader, with `quota` of this one's ring entries. With `newest`, it gets only the newest buffer."""
        mode = c.READER_NEWEST if newest else c.READER_IN_ORDER
        handle = call_for_number("reader_open", self.handle, mode, unsigned("quota", quota, 32))
        return Reader(handle, functools.partial(status_of, "reader_close", handle), self)

    def calibrate(self, *, stages: Stages | None = None, **keys: Any) -> int:
        """Changes keys of stages from one of the next buffers on, and returns the number of the new calibration."""
        changes = Config(stages=stages, **keys)
        earlier_warning = self["warning"]
        with self._calibrating:
            number = call_for_number("calibrate", self.handle, changes.handle)
            self._shapes.add(number, self._read_shapes())
        self._pass_on_warning(earlier_warning)
        return number

    def save_settings(self, path: str | os.PathLike[str]) -> None:
        """Writes the keys that you have set, with the latest calibration, to a file that the key `config` reads."""
        try:
            Path(path).write_text(self["settings"], encoding="utf-8")
        except OSError as cause:
            raise FileError(f'cannot write "{path}" ({cause.strerror}); choose another place') from None

    def start_recording(self, path: str | os.PathLike[str], buffers: int = 0, volume_lines: int = 0) -> None:
        """Records so many `buffers`, or all, from the first that begins a volume of `volume_lines` lines."""
        extent = (unsigned("buffers", buffers), unsigned("volume_lines", volume_lines))
        call("recording_start", self.handle, encode(os.fsdecode(path)), *extent)

    def stop_recording(self) -> None:
        """Ends the recording, and returns once it is complete on the disk."""
        call("recording_stop", self.handle)

    def push(self, samples: ArrayLike, timeout: float | None = None) -> int:
        """For `source="external"`: gives the stream samples, whose channels are interleaved.

        It returns how many were taken, which is all of them unless `timeout` seconds pass first. It waits while the
        ring is full, so push more than the ring holds only while another thread takes the buffers.
        """
        return push_interleaved(self, samples, timeout)

    def push_planar(self, a: ArrayLike, b: ArrayLike, timeout: float | None = None) -> int:
        """Does the same as `push`, for two channels in separate arrays. It counts the samples of one."""
        return push_planar(self, a, b, timeout)

    def push_overflow(self) -> None:
        """Reports that your digitizer has lost samples at this point."""
        call("external_overflow", self.handle)

    def push_end(self) -> None:
        """Reports that no more samples will come, which ends the run."""
        call("external_end", self.handle)

    def pin(self, array: NDArray[Any]) -> NDArray[Any]:
        """Pins an array and returns it, so that pushes from it and reads into it run at the speed of the link."""
        if not array.flags.c_contiguous:
            raise ArgumentError("the array is not contiguous; pin the result of numpy.ascontiguousarray")
        call("pinned_register", self.handle, array.ctypes.data, array.nbytes)
        self._pinned[array.ctypes.data] = array
        return array

    def unpin(self, array: NDArray[Any]) -> None:
        """Ends `pin` before the stream is closed. Call it after the stop."""
        call("pinned_free", self.handle, array.ctypes.data)
        del self._pinned[array.ctypes.data]

    def trigger(self, count: int = 1) -> None:
        """Fires the card's software trigger so many times. Each gives one record."""
        call("card_trigger", self.handle, unsigned("count", count, 32))

    @contextlib.contextmanager
    def lock_card(self, timeout: float | None = None) -> Iterator[tuple[int, int]]:
        """Within `with`, gives the `control_unit` and the `adq_num` for calls of your own to the SDK. Be brief."""
        control_unit = ctypes.c_void_p()
        adq_num = ctypes.c_int32()
        results = (ctypes.byref(control_unit), ctypes.byref(adq_num))
        try:
            if all(call("card_lock", self.handle, wait_ms, *results) != c.OK for wait_ms in short_waits(timeout)):
                raise HungError(f"the card has not become free within {timeout} s; unlock it on the thread that has it")
            yield control_unit.value or 0, adq_num.value
        finally:
            if control_unit:
                status_of("card_unlock", self.handle)
