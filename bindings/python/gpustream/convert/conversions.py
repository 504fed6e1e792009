"""The two directions: a file to .npy, and a recording to another format."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..errors import Error, FileError, StreamWarning
from ..recording import open_recording
from ..recording.paths import find_parts, index_path
from . import recordings
from .files import new_files, with_progress, write_npy
from .formats import opener_for, writer_for
from .variable import MATLAB_COMPLEX_FIELDS, Variable

#: An error lists no more variables than this.
MOST_LISTED = 20


def export_recording(source: Path, target: Path, may_overwrite: bool) -> list[str]:
    """Converts a recording, with one file for each of its parts. It returns a line about each file."""
    write = writer_for(target)
    parts = find_parts(source)
    whole = open_recording(source)
    targets = [target]
    if len(parts) > 1:
        targets = [target.with_suffix(part.with_suffix("").suffix + target.suffix) for part in parts]

    written = []
    with new_files(targets, may_overwrite) as paths:
        for part, path in zip(parts, paths, strict=True):
            recording = whole if len(parts) == 1 else open_recording(part)
            # Another format has no checksums that would show the damage later.
            recording.verify()
            variables = recordings.variables_of(recording, part)
            for name in recording.arrays:
                variables[name] = with_progress(variables[name], name)
            write(path, variables)
            written.append(f"{target.with_name(path.name)}: {len(recording)} buffers of {', '.join(recording.arrays)}")
    return written


def import_file(source: Path, target: Path, name: str | None, as_channels: bool, may_overwrite: bool) -> list[str]:
    """Converts one variable of a file, or the whole recording that it holds. It returns a line about each file."""
    with _naming_damage(source), opener_for(source, as_channels)(source) as variables:
        if not recordings.is_recording(variables):
            return _import_variable(variables, _choose(variables, name, source), target, may_overwrite)
        if name is not None:
            text = f"{name} alone does not show the recording's gaps and invalid lines; leave out --name to keep them"
            warnings.warn(text, StreamWarning, stacklevel=1)
            return _import_variable(variables, _choose(variables, name, source), target, may_overwrite)
        return _restore_recording(variables, target, may_overwrite)


@contextlib.contextmanager
def _naming_damage(source: Path) -> Iterator[None]:
    """Each format's library has its own exceptions for a damaged file. This turns them into one error."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as cause:
        if isinstance(cause, OSError) and cause.errno:
            raise
        raise FileError(f'cannot read "{source}" ({cause}); check that it was saved and copied whole') from None


def _choose(variables: dict[str, Variable], name: str | None, source: Path) -> str:
    """The name that the user gave, or else that of the file's only array."""
    if name is not None and (chosen := _find(variables, name)):
        return chosen
    # A single number is no signal, and the channels of a TDMS group belong to that group.
    candidates = [
        other
        for other, variable in variables.items()
        if variable.nbytes > variable.dtype.itemsize and other.rpartition("/")[0] not in variables
    ]
    if name is None and len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise FileError(f'"{source}" has no array of numbers; save the samples in it as one')
    problem = "several arrays" if name is None else f'no array of numbers "{name}"'
    listed = [f"\n  {other}: {variables[other].dtype} {variables[other].shape}" for other in candidates[:MOST_LISTED]]
    more = "\n  and more" if len(candidates) > MOST_LISTED else ""
    raise FileError(f'"{source}" has {problem}; choose one with --name:{"".join(listed)}{more}')


def _find(variables: dict[str, Variable], name: str) -> str | None:
    """The variable with this `name`. That may be a path of HDF5, a field of a struct, or the unique end of either."""
    for spelling in (name, name.lstrip("/"), name.replace(".", "/")):
        if spelling in variables:
            return spelling
    ending_so = [other for other in variables if other.endswith("/" + name)]
    return ending_so[0] if len(ending_so) == 1 else None


def _import_variable(variables: dict[str, Variable], name: str, target: Path, may_overwrite: bool) -> list[str]:
    if index_path(target).exists():
        raise FileError(f'"{target}" is the name of a recording, whose index would no longer fit; choose another name')
    variable = _as_real(variables[name])
    with new_files([target], may_overwrite) as (path,):
        write_npy(path, with_progress(variable, name), is_of_recording=False)
    return [f"{target}: {name}, as {variable.dtype.name} {variable.shape}"]


def _as_real(variable: Variable) -> Variable:
    """Turns complex numbers into two channels, I and Q."""
    if variable.dtype.names == MATLAB_COMPLEX_FIELDS:
        real_type = variable.dtype["real"]
    elif variable.dtype.kind == "c":
        real_type = np.zeros(0, variable.dtype).real.dtype
    else:
        return variable
    # A last axis of length 1 stands for one channel. I and Q take its place.
    shape = variable.shape[:-1] if variable.shape[-1:] == (1,) else variable.shape
    return Variable(real_type, (*shape, 2), lambda: (piece.view(real_type) for piece in variable.pieces()))


def _restore_recording(variables: dict[str, Variable], target: Path, may_overwrite: bool) -> list[str]:
    files, index = recordings.files_of(variables, target)
    with new_files([*files, index_path(target)], may_overwrite) as (*paths, index_file):
        for path, variable in zip(paths, files.values(), strict=True):
            write_npy(path, with_progress(variable, path.name), is_of_recording=True)
        index_file.write_bytes(index.read().tobytes())
        _check_unchanged(index_file)
    return [f"{path}: {variable.dtype.name} {variable.shape}" for path, variable in files.items()]


def _check_unchanged(index_file: Path) -> None:
    """Refuses a restored recording whose values no longer have the checksums that its index has."""
    try:
        with warnings.catch_warnings(action="ignore", category=StreamWarning):
            open_recording(index_file).verify()
    except FileError:
        raise FileError("the values have been changed since they were recorded; take one array, with --name") from None
