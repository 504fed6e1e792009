"""The MATLAB package's `readRecording` on recordings of results, run in Octave."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from gpustream import Stream
from support.recorded import VERSION_1, VERSION_2
from support.recorded_results import (
    STAGES,
    file_of,
    push_one,
    record,
    stage,
)
from support.samples import SMALL

MATLAB_PACKAGE = Path(__file__).parents[2] / "bindings/matlab"


READ_IN_OCTAVE = """
function show(name, values), printf('%s %s\\n', name, jsonencode(values)); end
whole = gpustream.readRecording('x.npy');
some = gpustream.readRecording('x.npy', [5 2]);
show('sizes', {size(whole.results.bscan), size(whole.results.mean), size(some.results.mean), size(whole.samples)});
show('highest', whole.results.highest);
show('mean', some.results.mean(:));
show('bscan', imag(some.results.bscan(:)));
show('last', [whole.rows.mean.last_sequence]);
show('axes', {whole.arrays.bscan.axes.name});
show('starts', [whole.arrays.bscan.axes(1).start, some.buffers(1).arrays.bscan.axes(1).start]);
old = gpustream.readRecording(getenv('VERSION_1'));
new = gpustream.readRecording(getenv('VERSION_2'));
show('samples', {size(old.samples), size(new.samples), size(new.results.mean)});
average = gpustream.readRecording('average.npy');
show('average', {size(average.result), size(average.results.result), size(average.samples)});
"""


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="Octave is not installed")
def test_octave_reads_each_result_with_its_axes_and_rows(tmp_path):
    path = tmp_path / "x.npy"
    with Stream(device="host", source="external", record=path, recording_what="results", **STAGES, **SMALL) as stream:
        stream.start()
        for number in range(9):
            if number == 4:
                stream.calibrate(**stage("bscan", first_bin=3))
            push_one(stream)
    record(tmp_path / "average.npy", 2, process="average", recording_what="both")
    (tmp_path / "read.m").write_text("1;" + READ_IN_OCTAVE)
    done = subprocess.run(
        ["octave-cli", "-q", "-p", MATLAB_PACKAGE, "read.m"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        env=os.environ | {"VERSION_1": str(VERSION_1), "VERSION_2": str(VERSION_2)},
    )
    assert done.returncode == 0 and "cut short" not in done.stderr, done.stderr
    shown = {name: json.loads(text) for name, text in map(str.split, done.stdout.splitlines())}
    assert shown["sizes"] == [[5, 1, 2, 3, 9], [1, 32, 3], [1, 32, 2], [0, 0]]
    assert shown["highest"] == np.load(file_of(path, "highest")).tolist()
    np.testing.assert_allclose(shown["mean"], np.load(file_of(path, "mean"))[:2].ravel(), rtol=1e-6)
    np.testing.assert_allclose(shown["bscan"], np.load(file_of(path, "bscan"))[[4, 1]].imag.ravel(), rtol=1e-6)
    assert shown["last"] == [3, 7, 8] and shown["starts"] == [2, 3]
    assert shown["axes"] == ["bin", "channel", "record", "line"]
    assert shown["samples"] == [[1, 32, 4, 3, 11], [1, 32, 4, 3, 9], [1, 32, 3]]
    assert shown["average"] == [[1, 32, 1, 2], [1, 32, 1, 2], [1, 32, 4, 3, 2]]
