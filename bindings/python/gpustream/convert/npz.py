"""NumPy's .npz files, which are zip archives of .npy files."""

import contextlib
import functools
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .variable import NUMBER_KINDS, PIECE_BYTES, Variable, variable_of


@contextlib.contextmanager
def open_file(path: Path) -> Iterator[dict[str, Variable]]:
    variables = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    shape, _, dtype = _read_header(file)
                if dtype.kind in NUMBER_KINDS:
                    pieces = functools.partial(_pieces, archive, member)
                    variables[member.removesuffix(".npy")] = Variable(dtype, shape, pieces)
        yield variables


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether the order is Fortran's, and the type."""
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def _pieces(archive: zipfile.ZipFile, member: str) -> Iterator[NDArray[Any]]:
    with archive.open(member) as file:
        _, is_fortran, dtype = _read_header(file)
        if is_fortran:
            # An archive can be read only from its start, so another order needs the whole array.
            file.seek(0)
            yield from variable_of(np.lib.format.read_array(file)).pieces()
        else:
            while data := file.read(PIECE_BYTES):
                yield np.frombuffer(data, dtype)
