"""Runs the command `gpustream` that came with this package, from the build that suits this machine."""

import os
import subprocess
import sys

from .errors import LibraryError
from .library import loaded_file


def main() -> int:
    try:
        command = loaded_file().with_name("gpustream.exe" if sys.platform == "win32" else "gpustream")
        if sys.platform == "win32":
            return subprocess.call([command, *sys.argv[1:]])
        os.execv(command, ["gpustream", *sys.argv[1:]])
    except (LibraryError, OSError) as failure:
        print(
            f"gpustream: cannot run the command ({failure}); unset GPUSTREAM_LIBRARY, or install again", file=sys.stderr
        )
        return 1
