"""The variables that stand for a recording in another format, and the way back.

The manual's page files.md lists the variables. The names of stages have no capitals, so none can clash with the others.
"""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import FileError
from ..recording import Gap, RecordedArray, Recording
from ..recording.index import parse_start
from ..recording.paths import array_paths, index_path
from .variable import Variable, variable_of

INDEX = "Index"
LAYOUT = "Layout"
#: The fields of the index that say what went into a row that spans a block.
BLOCK_FIELDS = ("first_sequence", "last_sequence", "buffers", "records")
#: The facts in the index's first line that become properties.
FACTS = ("sample_rate", "volts_per_code", "volts_offset", "trigger_delay", "started_unix", "text")


def variables_of(recording: Recording, main: Path) -> dict[str, Variable]:
    """The variables for a `recording` of one part, which has the name `main`."""
    variables = {name: variable_of(array.parts[0], _properties_of(array)) for name, array in recording.arrays.items()}
    layout = {name: [variable.dtype.name, variable.shape] for name, variable in variables.items()}

    variables["Buffers/valid"] = variable_of(recording.valid.astype(np.uint8))
    for name in recording.buffers.dtype.names or ():
        variables[f"Buffers/{name}"] = variable_of(recording.buffers[name])
    for name, number in _ending_of(recording).items():
        variables[f"End/{name}"] = variable_of(np.array([number], np.int64))
    for name, array in recording.arrays.items():
        for field in BLOCK_FIELDS if array.block > 1 else ():
            variables[f"Blocks_{name}/{field}"] = variable_of(np.array([row[field] for row in array.blocks], np.int64))

    facts = {name: recording.info[name] for name in FACTS} | {"error": recording.error}
    facts = {name: fact for name, fact in facts.items() if fact not in (None, "")}
    variables[INDEX] = variable_of(np.memmap(index_path(main), np.uint8, "r"), facts)
    variables[LAYOUT] = variable_of(np.frombuffer(json.dumps(layout).encode(), np.uint8))
    return variables


def _ending_of(recording: Recording) -> dict[str, int]:
    """What is missing after the last buffer, and whether the recording was finished."""
    gap = next((gap for gap in recording.gaps if gap.before == len(recording)), Gap(len(recording), 0, 0, 0))
    return {"lost": gap.lost, "restarts": gap.restarts, "overflows": gap.overflows, "complete": recording.is_complete}


def _properties_of(array: RecordedArray) -> dict[str, Any]:
    return {
        "unit": array.unit,
        "axis_names": [axis.name for axis in array.axes],
        "axis_lengths": [axis.length for axis in array.axes],
        "axis_starts": [float(axis.start) for axis in array.axes],
        "axis_steps": [float(axis.step) for axis in array.axes],
        "axis_units": [axis.unit for axis in array.axes],
    }


def is_recording(variables: dict[str, Variable]) -> bool:
    """Whether a file was converted from a recording."""
    return INDEX in variables and LAYOUT in variables


def files_of(variables: dict[str, Variable], main: Path) -> tuple[dict[Path, Variable], Variable]:
    """The .npy files of the recording that these `variables` stand for, if it gets the name `main`, and its index."""
    first_line = variables[INDEX].read().tobytes().partition(b"\n")[0]
    layout = json.loads(variables[LAYOUT].read().tobytes())
    files = {}
    for name, path in array_paths(main, parse_start(first_line, INDEX)).items():
        dtype, shape = np.dtype(layout[name][0]), tuple(layout[name][1])
        # Not every format keeps an empty array.
        found = variables.get(name) or variable_of(np.empty(0, dtype))
        if found.dtype.newbyteorder("=") != dtype or math.prod(found.shape) != math.prod(shape):
            raise FileError(f"{name} has been changed since it was recorded; take it alone, with --name {name}")
        files[path] = replace(found, shape=shape)
    return files, variables[INDEX]
