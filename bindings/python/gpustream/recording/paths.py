"""The names of a recording's files."""

import glob
import re
from pathlib import Path
from typing import Any

from ..errors import FileError

INDEX_ENDING = ".index.jsonl"


def companion(main: Path, ending: str) -> Path:
    """A file that belongs with the recording `main`. If that is a link, the file may lie beside the link's target."""
    beside = main.with_suffix(ending)
    if main.is_symlink() and not beside.exists():
        return main.resolve().with_suffix(ending)
    return beside


def index_path(main: Path) -> Path:
    """The index of the recording, or of the part, that has the name `main`."""
    return companion(main, INDEX_ENDING)


def array_paths(main: Path, start: dict[str, Any]) -> dict[str, Path]:
    """The file of each array, by the array's name. `start` is the first line of the index."""
    if start["version"] == 1:
        return {
            "samples": {"samples": main},
            "results": {"result": main},
            "both": {"samples": main, "result": companion(main, ".results.npy")},
        }[start["holds"]]
    paths = {}
    for name in (array["name"] for array in start["arrays"]):
        # The name becomes a part of a path, so it must not lead out of the folder.
        if not re.fullmatch("[a-z][a-z0-9_]*", name):
            raise ValueError(f"{name!r} is no name of a stage")
        paths[name] = main if name == "samples" else companion(main, f".{name}.npy")
    return paths


def find_parts(path: Path) -> list[Path]:
    """The name of each part of the recording that `path` belongs to. One that is not split has one part.

    `path` may be the recording's name, its index, or the file of one of its results.
    """
    if path.name.endswith(INDEX_ENDING):
        path = path.with_name(path.name.removesuffix(INDEX_ENDING) + ".npy")
    if path.suffix.lower() == ".npy":
        if index_path(path).exists():
            return [path]
        if parts := _numbered_parts(path):
            return parts
        without_result = path.with_suffix("").with_suffix(".npy")
        if path.exists() and index_path(without_result).exists():
            return [without_result]
    if not path.exists():
        raise FileError(f'there is no recording "{path}"; give the name under which it was recorded')
    raise FileError(
        f'"{path}" has no index "{path.stem}{INDEX_ENDING}"; keep a recording\'s files together, and open any other '
        ".npy file with numpy.load"
    )


def _numbered_parts(path: Path) -> list[Path]:
    parts = {}
    for index in path.parent.glob(f"{glob.escape(path.stem)}.*{INDEX_ENDING}"):
        stem = index.name.removesuffix(INDEX_ENDING)
        number = stem.removeprefix(path.stem + ".")
        if re.fullmatch("[0-9]{4,}", number):
            parts[int(number)] = index.with_name(stem + ".npy")
    return [parts[number] for number in sorted(parts)]
