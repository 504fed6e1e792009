"""HDF5 files, and MAT files of version 7.3. MATLAB stores its axes in reverse, so both are read as they are."""

import contextlib
import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from ..errors import FileError, StreamWarning
from .variable import MATLAB_COMPLEX_FIELDS, NUMBER_KINDS, Variable, as_record_if_vector, piece_indices, variable_of


@contextlib.contextmanager
def open_file(path: Path) -> Iterator[dict[str, Variable]]:
    variables = {}

    def add(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and not _is_matlabs_own(name, item) and _holds_numbers(item):
            variables[name] = _checked_variable(item)

    with h5py.File(path, "r") as file:
        file.visititems(add)
        yield variables


def _is_matlabs_own(name: str, dataset: Any) -> bool:
    """Whether a dataset holds MATLAB's text, the size of an empty array, or a part of a cell array or an object."""
    return name.startswith("#") or "MATLAB_empty" in dataset.attrs or dataset.attrs.get("MATLAB_class") == b"char"


def _holds_numbers(dataset: Any) -> bool:
    dtype = dataset.dtype
    if dtype.names == MATLAB_COMPLEX_FIELDS:
        return bool(dtype == np.dtype([(field, dtype["real"]) for field in MATLAB_COMPLEX_FIELDS]))
    return dataset.shape is not None and dtype.kind in NUMBER_KINDS


def _checked_variable(dataset: Any) -> Variable:
    variable = variable_of(dataset)

    def pieces() -> Iterator[NDArray[Any]]:
        _check_has_data(dataset)
        return variable.pieces()

    checked = replace(variable, pieces=pieces)
    return as_record_if_vector(checked) if "MATLAB_class" in dataset.attrs else checked


def _check_has_data(dataset: Any) -> None:
    """HDF5 silently gives a fill value for data that it does not have."""
    if dataset.is_virtual:
        folder = Path(dataset.file.filename).parent
        for source in dataset.virtual_sources():
            if source.file_name != "." and not (folder / source.file_name).exists():
                raise FileError(
                    f'{dataset.name} takes its values from "{source.file_name}"; put that file beside this one'
                )
        return
    if dataset.chunks:
        chunks = math.prod(
            math.ceil(length / chunk) for length, chunk in zip(dataset.shape, dataset.chunks, strict=True)
        )
        is_written = dataset.id.get_num_chunks() == chunks
    else:
        is_written = dataset.id.get_storage_size() >= dataset.nbytes
    if not is_written:
        text = f"parts of {dataset.name} were never written, and are converted as {dataset.fillvalue}"
        warnings.warn(text, StreamWarning, stacklevel=1)


def write(path: Path, variables: dict[str, Variable]) -> None:
    with h5py.File(path, "w") as file:
        for name, variable in variables.items():
            dataset = file.create_dataset(name, variable.shape, variable.dtype)
            dataset.attrs.update(variable.properties)
            # A recording's variables are divided into pieces in the same way.
            indices = piece_indices(variable.shape, variable.dtype.itemsize)
            for index, piece in zip(indices, variable.pieces(), strict=True):
                dataset[index] = piece.reshape(-1, *variable.shape[len(index) :])
