"""Writes files so that a failure leaves no half of one, and nothing is replaced unasked."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from ..errors import FileError
from .variable import Variable

#: The length of the header of each of a recording's .npy files.
NPY_HEADER_BYTES = 512


@contextlib.contextmanager
def new_files(targets: list[Path], may_overwrite: bool) -> Iterator[list[Path]]:
    """Gives a temporary path for each of the `targets`. They get their names only if all have been written."""
    for target in targets:
        if target.exists() and not may_overwrite:
            raise FileError(f'"{target}" exists; choose another name, or add --overwrite')
    folder = targets[0].parent
    if not folder.is_dir():
        raise FileError(f'there is no folder "{folder}"; make it first')
    with tempfile.TemporaryDirectory(prefix=".gpustream-convert-", dir=folder) as temporary:
        paths = [Path(temporary, target.name) for target in targets]
        yield paths
        for path, target in zip(paths, targets, strict=True):
            path.replace(target)


def with_progress(variable: Variable, name: str) -> Variable:
    """The same variable, which shows a progress bar on a terminal while it is read."""

    def pieces() -> Iterator[NDArray[Any]]:
        with tqdm(desc=name, total=variable.nbytes, unit="B", unit_scale=True, disable=None, leave=False) as bar:
            for piece in variable.pieces():
                yield piece
                bar.update(piece.nbytes)

    return replace(variable, pieces=pieces)


def write_npy(path: Path, variable: Variable) -> None:
    """Writes a .npy file. Its header has the length that a recording's has, which NumPy's own writer cannot give."""
    dtype = variable.dtype.newbyteorder("<")
    shape = tuple(int(length) for length in variable.shape)
    magic = np.lib.format.magic(1, 0)
    text_bytes = NPY_HEADER_BYTES - len(magic) - 2
    text = f"{{'descr': '{dtype.str}', 'fortran_order': False, 'shape': {shape}, }}".ljust(text_bytes - 1) + "\n"
    with open(path, "wb") as file:
        file.write(magic + text_bytes.to_bytes(2, "little") + text.encode())
        for piece in variable.pieces():
            file.write(np.ascontiguousarray(piece, dtype).data)
        if file.tell() != NPY_HEADER_BYTES + variable.nbytes:
            raise FileError("the file has another number of values than it claims; check that it was copied whole")
