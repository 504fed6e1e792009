"""`gpustream-convert`: other programs' files to .npy files that gpustream plays, and recordings to those programs."""

import argparse
import sys
import warnings
from pathlib import Path

from ..errors import Error
from ..extras import missing_extra

DESCRIPTION = """\
Converts a MAT, HDF5, TDMS or .npz file to a .npy file that gpustream plays. Or it converts a recording to MAT, HDF5 or
TDMS, with its axes, valid lines and gaps. Converting such a file to .npy gives the whole recording back."""


def parse_arguments(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpustream-convert", description=DESCRIPTION)
    parser.add_argument("source", metavar="IN", type=Path, help="the file or the recording to read")
    parser.add_argument("target", metavar="OUT", type=Path, help="the file to write: .npy, .mat, .h5, .hdf5 or .tdms")
    parser.add_argument(
        "--name",
        metavar="VARIABLE",
        help="the variable, dataset, TDMS group or TDMS group/channel to take, if the file has several",
    )
    parser.add_argument(
        "--channels",
        action="store_true",
        help="make the channels of a TDMS group the stream's channels, instead of one record each",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace files that exist")
    return parser.parse_args(arguments)


def main(arguments: list[str] | None = None) -> int:
    options = parse_arguments(arguments)
    warnings.showwarning = lambda text, *_, **__: print(f"gpustream-convert: warning: {text}", file=sys.stderr)
    try:
        from .conversions import export_recording, import_file
    except ImportError as cause:
        return missing_extra("gpustream-convert", "convert", cause)
    try:
        if options.target.suffix.lower() == ".npy":
            written = import_file(options.source, options.target, options.name, options.channels, options.overwrite)
        elif options.name or options.channels:
            raise Error("--name and --channels choose what goes into a .npy file; leave them out")
        else:
            written = export_recording(options.source, options.target, options.overwrite)
    except (Error, OSError, MemoryError) as failure:
        print(f"gpustream-convert: {failure or 'there is not enough memory'}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print("\n".join(written))
    return 0
