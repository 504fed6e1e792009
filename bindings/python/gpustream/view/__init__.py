"""`gpustream-view`: a live view of a stream's samples and results."""

import sys

from ..extras import missing_extra
from .arguments import parse_arguments


def main(arguments: list[str] | None = None) -> int:
    keys = parse_arguments(sys.argv[1:] if arguments is None else arguments)
    try:
        from .application import run
    except ImportError as cause:
        return missing_extra("gpustream-view", "view", cause)
    return run(keys)
