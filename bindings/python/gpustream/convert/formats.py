"""What every format provides, and the choice of a format for a file."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import h5py

from ..errors import FileError
from . import hdf5, mat, npz, tdms
from .variable import Variable

#: Gives a file's arrays of numbers by their names. They can be read while the file is open.
Opener = Callable[[Path], AbstractContextManager[dict[str, Variable]]]
#: Writes arrays under their names. A name may have one slash, after the name of a group.
Writer = Callable[[Path, dict[str, Variable]], None]

WRITERS: dict[str, Writer] = {".mat": mat.write, ".h5": hdf5.write, ".hdf5": hdf5.write, ".tdms": tdms.write}


def writer_for(target: Path) -> Writer:
    """The writer that the ending of a name asks for."""
    if (writer := WRITERS.get(target.suffix.lower())) is None:
        raise FileError(f'"{target}" has no ending that names a format; use .npy, {", ".join(WRITERS)}')
    return writer


def opener_for(source: Path, tdms_as_channels: bool) -> Opener:
    """The opener that the content of a file needs."""
    with open(source, "rb") as file:
        start = file.read(32)
    if start.startswith(b"TDSm"):
        return lambda path: tdms.open_file(path, tdms_as_channels)
    if tdms_as_channels:
        raise FileError(f'--channels is for TDMS files, and "{source}" is none; leave it out')
    # A MAT file of version 7.3 is HDF5 too.
    if h5py.is_hdf5(source):
        return hdf5.open_file
    if start.startswith(b"PK"):
        return npz.open_file
    if start.startswith((b"# Created by Octave", b"Octave-1-")):
        raise FileError(f'"{source}" is in a format of Octave\'s own; save it there with `save -v7`')
    if start.startswith(b"\x93NUMPY"):
        raise FileError(f'"{source}" is a .npy file already; play it as it is, or convert it to .mat, .h5 or .tdms')
    if start.startswith(b"MATLAB") or source.suffix.lower() == ".mat":
        return mat.open_file
    raise FileError(f'"{source}" is no MAT, HDF5, TDMS or .npz file; the manual\'s page files.md says how to play it')
