"""HDF5 files, and MAT files of version 7.3. MATLAB stores its axes in reverse, so both are read as they are."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .variable import NUMBER_KINDS, Variable, piece_indices, variable_of


@contextlib.contextmanager
def open_file(path: Path) -> Iterator[dict[str, Variable]]:
    variables = {}

    def add(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and not _is_matlabs_own(name, item) and (variable := _as_numbers(item)):
            variables[name] = variable

    with h5py.File(path, "r") as file:
        file.visititems(add)
        yield variables


def _is_matlabs_own(name: str, dataset: Any) -> bool:
    """Whether a dataset holds MATLAB's text, the size of an empty array, or a part of a cell array or an object."""
    return name.startswith("#") or "MATLAB_empty" in dataset.attrs or dataset.attrs.get("MATLAB_class") == b"char"


def _as_numbers(dataset: Any) -> Variable | None:
    if dataset.shape is None:
        return None
    variable = variable_of(dataset)
    if dataset.dtype.kind in NUMBER_KINDS:
        return variable
    if dataset.dtype.names != ("real", "imag"):
        return None
    # This is how MATLAB stores complex numbers.
    dtype = np.result_type(dataset.dtype["real"], np.complex64)
    return replace(
        variable,
        dtype=dtype,
        pieces=lambda: ((piece["real"] + 1j * piece["imag"]).astype(dtype) for piece in variable.pieces()),
    )


def write(path: Path, variables: dict[str, Variable]) -> None:
    with h5py.File(path, "w") as file:
        for name, variable in variables.items():
            dataset = file.create_dataset(name, variable.shape, variable.dtype)
            dataset.attrs.update(variable.properties)
            # A recording's variables are divided into pieces in the same way.
            indices = piece_indices(variable.shape, variable.dtype.itemsize)
            for index, piece in zip(indices, variable.pieces(), strict=True):
                dataset[index] = piece.reshape(-1, *variable.shape[len(index) :])
