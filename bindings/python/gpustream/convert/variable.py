"""`Variable`: an array that is read piece by piece, so that a file need not fit in memory."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: No piece is much larger than this.
PIECE_BYTES = 16 << 20
#: NumPy's kinds of type that are numbers.
NUMBER_KINDS = "iufc"
#: The fields of the type in which MATLAB stores complex numbers in HDF5.
MATLAB_COMPLEX_FIELDS = ("real", "imag")


@dataclass
class Variable:
    """An array, with the axes in C's order."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    #: Gives all elements in C's order, as rows that each end with a whole index of some axis.
    pieces: Callable[[], Iterator[NDArray[Any]]]
    #: What describes the array, as numbers, texts and lists of numbers.
    properties: dict[str, Any] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def read(self) -> NDArray[Any]:
        """The whole array, in memory."""
        whole = np.empty(math.prod(self.shape), self.dtype)
        filled = 0
        for piece in self.pieces():
            whole[filled : filled + piece.size] = piece
            filled += piece.size
        return whole.reshape(self.shape)


def as_record_if_vector(variable: Variable) -> Variable:
    """Makes a row vector of MATLAB's one record, as a column vector is. Its axes have been reversed already."""
    if len(variable.shape) == 2 and variable.shape[1] == 1:
        return replace(variable, shape=variable.shape[::-1])
    return variable


def piece_indices(shape: tuple[int, ...], itemsize: int) -> Iterator[tuple[int | slice, ...]]:
    """Divides an array into consecutive pieces of up to `PIECE_BYTES`, and gives the index of each."""
    if 0 in shape:
        return
    if not shape:
        yield ()
        return
    # The pieces are ranges of the first axis whose single elements are small enough.
    axis = 0
    while (element_bytes := math.prod(shape[axis + 1 :]) * itemsize) > PIECE_BYTES:
        axis += 1
    step = PIECE_BYTES // element_bytes
    for outer in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], step):
            yield (*outer, slice(start, min(start + step, shape[axis])))


def variable_of(array: Any, properties: dict[str, Any] | None = None) -> Variable:
    """The variable for anything that is indexed as a NumPy array is, such as a memory map or an HDF5 dataset."""

    def pieces() -> Iterator[NDArray[Any]]:
        for index in piece_indices(array.shape, array.dtype.itemsize):
            yield np.asarray(array[index]).ravel()

    return Variable(array.dtype, array.shape, pieces, properties or {})
