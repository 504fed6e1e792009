"""`Array`: the samples or one result of a buffer, where they lie on the device."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import declarations as c
from .calls import call, call_for_number, encode
from .dlpack import ON_HOST, new_capsule
from .errors import ArgumentError, ExportError, TornError
from .shapes import Axis, Shape

if TYPE_CHECKING:
    from .buffer import Buffer


class Array:
    """One array of a buffer. It can be read, or passed to `from_dlpack`, until the buffer is released.

    What `numpy`, an index or `from_dlpack` has made of it stays valid after that.
    """

    def __init__(self, buffer: "Buffer", name: str, shape: Shape, shared_on: tuple[int, int] | None) -> None:
        self._buffer = buffer
        self._name = encode(name)
        self._shape = shape
        # DLPack's type and number of the device, if the array can be shared without a copy.
        self._shared_on = shared_on

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._shape.lengths

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
        return self._shape.dtype

    @property
    def axes(self) -> tuple[Axis, ...]:
        """The name, the start, the step and the unit of each axis."""
        return self._shape.axes

    @property
    def unit(self) -> str:
        """The unit of the elements. It may be empty."""
        return self._shape.unit

    @property
    def address(self) -> int:
        """The array's address or `cl_mem`, which is valid only until the buffer is released."""
        return call_for_number("stage_address", self._buffer.handle, self._name)

    def __repr__(self) -> str:
        axes = ", ".join(f"{axis.name}={axis.length}" for axis in self.axes)
        return f"<gpustream.Array {self._name.decode()}: {self.dtype} ({axes})>"

    def numpy(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """A copy on the host, in a new array or in `out`. In direct delivery, this can raise `TornError`."""
        if out is None:
            out = np.empty(self.shape, self.dtype)
        elif (out.shape, out.dtype) != (self.shape, self.dtype) or not (out.flags.c_contiguous and out.flags.writeable):
            raise ArgumentError(f"out must be writable and contiguous, as numpy.empty({self.shape}, '{self.dtype}') is")
        return self._read(0, out)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ArgumentError("numpy.asarray makes a copy of this array; for none, use from_dlpack")
        return np.asarray(self.numpy(), dtype)

    def __getitem__(self, index: Any) -> Any:
        """A copy of a part, indexed as in NumPy. Only what the leading whole numbers select is read from the device."""
        indices = list(index) if isinstance(index, tuple) else [index]
        lengths = list(self.shape)
        first_element = 0
        for axis, position in enumerate(indices[: len(lengths)]):
            if not _is_whole_number(position):
                break
            # A range refuses an index that is out of bounds, and counts a negative one from the end.
            first_element += range(lengths[axis])[position] * math.prod(lengths[axis + 1 :])
            # The axis stays, since NumPy's order of the result's axes depends on it.
            lengths[axis] = 1
            indices[axis] = 0
        return self._read(first_element, np.empty(lengths, self.dtype))[tuple(indices)]

    def _read(self, first_element: int, out: NDArray[Any]) -> NDArray[Any]:
        offset = first_element * out.itemsize
        if call("read_stage_bytes", self._buffer.handle, self._name, offset, out.ctypes.data, out.nbytes) == c.TORN:
            raise TornError("the card may have overwritten this buffer; read sooner, or set ring_buffers to 2 or more")
        return out

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._shared_on or (ON_HOST, 0)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        # The consumer's `stream` need not wait, as the array is complete. The library later waits for all streams.
        wanted_on = self.__dlpack_device__() if dl_device is None else tuple(dl_device)
        if wanted_on == self._shared_on and not copy:
            is_versioned = max_version is not None and max_version[0] >= 1
            return new_capsule(self._buffer.handle, self._name, is_versioned)

        if wanted_on[0] != ON_HOST:
            raise ExportError("gpustream makes copies only on the host; copy the array after from_dlpack instead")
        if copy is False:
            raise ExportError("on the host, this array can only be a copy; leave out copy=False")
        copied = self.numpy()
        return copied.__dlpack__() if max_version is None else copied.__dlpack__(max_version=max_version)


def _is_whole_number(index: Any) -> bool:
    return isinstance(index, int | np.integer) and not isinstance(index, bool)
