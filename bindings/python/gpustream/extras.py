"""The message for a command whose optional packages are not installed."""

import sys


def missing_extra(command: str, extra: str, cause: ImportError) -> int:
    """Says how to install the packages of an `extra`, and returns the command's exit status."""
    print(
        f"{command}: {cause}; install gpustream with its extra, as in: pip install '.[{extra}]' from its folder",
        file=sys.stderr,
    )
    return 1
