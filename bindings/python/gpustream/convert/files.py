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
RECORDING_HEADER_BYTES = 512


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


def _recording_header(description: dict[str, Any]) -> bytes:
    """A .npy header of the length by which gpustream knows a recording. NumPy's own writer cannot give that."""
    magic = np.lib.format.magic(1, 0)
    text_bytes = RECORDING_HEADER_BYTES - len(magic) - 2
    text = repr(description).removesuffix("}") + ", }"
    return magic + text_bytes.to_bytes(2, "little") + (text.ljust(text_bytes - 1) + "\n").encode()


def write_npy(path: Path, variable: Variable, is_of_recording: bool) -> None:
    """Writes a .npy file, piece by piece."""
    dtype = variable.dtype.newbyteorder("<")
    description = {"descr": dtype.str, "fortran_order": False, "shape": tuple(map(int, variable.shape))}
    with open(path, "wb") as file:
        if is_of_recording:
            file.write(_recording_header(description))
        else:
            np.lib.format.write_array_header_1_0(file, description)
        header_bytes = file.tell()
        for piece in variable.pieces():
            file.write(np.ascontiguousarray(piece, dtype).data)
        if file.tell() != header_bytes + variable.nbytes:
            raise FileError("the file has another number of values than it claims; check that it was copied whole")
