"""Finds and loads the C library that suits this machine."""

import ctypes
import functools
import os
import sys
from pathlib import Path

from .declarations import PARAMETERS
from .errors import LibraryError

FILE_NAME = "gpustream.dll" if sys.platform == "win32" else "libgpustream.so"
PACKAGE_FOLDER = Path(__file__).resolve().parent


def _candidates() -> list[Path]:
    """The files that may be the library, the best first."""
    if chosen := os.environ.get("GPUSTREAM_LIBRARY"):
        return [Path(chosen)]
    # The build with CUDA loads only where NVIDIA's driver is installed.
    in_wheel = [PACKAGE_FOLDER / "native" / build / FILE_NAME for build in ("cuda", "plain")]
    # CMake installs this package as share/gpustream/python/gpustream.
    prefix = (PACKAGE_FOLDER / "../../../..").resolve()
    installed = prefix / ("bin" if sys.platform == "win32" else "lib") / FILE_NAME
    return [path for path in (*in_wheel, installed) if path.exists()]


def _declare_functions(library: ctypes.CDLL) -> None:
    for name, parameters in PARAMETERS.items():
        function = getattr(library, "gpustream_" + name)
        function.argtypes = parameters
        function.restype = ctypes.c_int32


@functools.cache
def load() -> ctypes.CDLL:
    """The library, which is loaded at the first call. Python's lock is released during each of its functions."""
    failures = []
    for path in _candidates():
        try:
            library = ctypes.CDLL(str(path))
            _declare_functions(library)
        except (OSError, AttributeError) as failure:
            failures.append(str(failure))
        else:
            return library
    cause = "; ".join(failures) or "there is none beside this package"
    raise LibraryError(
        f"cannot load gpustream's library ({cause}); install the package with pip, or set GPUSTREAM_LIBRARY to the "
        f"{FILE_NAME} of this release"
    )


def loaded_file() -> Path:
    """The file that the library was loaded from."""
    return Path(load()._name)
