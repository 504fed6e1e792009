"""MAT files up to version 7. Their axes are reversed, so that MATLAB's first is our last.

SciPy cannot read or write a part of a variable, so the file must fit in memory.
"""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from numpy.typing import NDArray

from ..errors import LimitError
from .variable import NUMBER_KINDS, Variable, as_record_if_vector, variable_of

#: MATLAB's limit for a variable in this format, less some room for its header.
LARGEST_VARIABLE_BYTES = 2**31 - 4096


@contextlib.contextmanager
def open_file(path: Path) -> Iterator[dict[str, Variable]]:
    as_stored = _load(path, with_matlabs_types=False)
    # MATLAB may store whole doubles as uint16, which would be played with their midpoint subtracted.
    # SciPy can give MATLAB's own types, but it then drops imaginary parts.
    may_be_doubles = [name for name, array in as_stored.items() if array.dtype.kind == "u"]
    if may_be_doubles:
        with warnings.catch_warnings(action="ignore"):
            typed = _load(path, with_matlabs_types=True)
        for name in may_be_doubles:
            as_stored[name] = typed[name]
    numbers = {name: array for name, array in as_stored.items() if array.dtype.kind in NUMBER_KINDS}
    yield {name: as_record_if_vector(variable_of(array.T)) for name, array in numbers.items()}


def _load(path: Path, with_matlabs_types: bool) -> dict[str, NDArray[Any]]:
    """The file's arrays. A field of a struct is named as `struct/field`."""
    arrays = {}
    contents = scipy.io.loadmat(path, appendmat=False, mat_dtype=with_matlabs_types)
    waiting = [(name, value) for name, value in contents.items() if not name.startswith("__")]
    while waiting:
        name, value = waiting.pop(0)
        if not isinstance(value, np.ndarray):
            continue
        if value.dtype.names and value.size == 1:
            waiting += [(f"{name}/{field}", value[field].item()) for field in value.dtype.names]
        else:
            arrays[name] = value
    return arrays


def write(path: Path, variables: dict[str, Variable]) -> None:
    for name, variable in variables.items():
        if variable.nbytes > LARGEST_VARIABLE_BYTES:
            raise LimitError(
                f"{name} has {variable.nbytes} bytes, and a MAT file takes 2 GiB for a variable; convert to .h5, which "
                "MATLAB's h5read opens, or record in parts"
            )
    contents: dict[str, Any] = {}
    for name, variable in variables.items():
        group, _, field = name.rpartition("/")
        place = contents.setdefault(group, {}) if group else contents
        place[field] = variable.read().T
        if variable.properties:
            contents.setdefault("Properties", {})[field] = _in_matlabs_order(variable.properties)
    scipy.io.savemat(path, contents, appendmat=False, long_field_names=True, oned_as="column")


def _in_matlabs_order(properties: dict[str, Any]) -> dict[str, Any]:
    """Reverses the lists, each of which has an element for each axis. A list of texts becomes a cell array."""
    converted = dict(properties)
    for name, value in properties.items():
        if isinstance(value, list):
            converted[name] = np.array(value[::-1], object if isinstance(value[0], str) else None)
    return converted
