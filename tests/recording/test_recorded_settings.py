"""The key `settings_from`, which takes the stages and their calibrations from a recording."""

import json

import numpy as np

from gpustream import Stream
from support.command import command
from support.recorded import index_of
from support.recorded_results import (
    STAGES,
    copy_of_version_2,
    keep_with_results,
    push_one,
    run,
    stage,
)
from support.samples import SMALL, noise
from support.streams import drain, take


def test_settings_from_brings_back_the_stages_under_each_calibration(tmp_path):
    path = tmp_path / "x.npy"
    np.savetxt(tmp_path / "window.txt", np.random.default_rng(3).random(32))
    keys = STAGES | stage("bscan", window_file=tmp_path / "window.txt") | {"recording_what": "both"} | SMALL
    changes = [{}, stage("middle", record="2:4"), stage("bscan", window="blackman", dispersion_poly=[0, 0, 3])]
    recorded = []
    with Stream(device="host", source="external", record=path, **keys).start() as stream:
        for number, change in enumerate(changes):
            if change:
                stream.calibrate(**change)
            stream.push(noise(3, 384)[number])
            recorded.append(keep_with_results(take(stream)).results)
    (tmp_path / "window.txt").unlink()
    assert index_of(path)[0]["calibration_files"] == {"stage.bscan.window_file": str(tmp_path / "window.txt")}

    for number, results in enumerate(recorded):
        again = run(file=path, settings_from=path, settings_from_calibration=number)[number].results
        assert again.keys() == results.keys() and all(np.array_equal(again[name], results[name]) for name in again)
    changed = run(file=path, settings_from=path, **stage("bscan", window="hann"))[0].results
    assert np.array_equal(changed["middle"], recorded[0]["middle"])
    assert not np.array_equal(changed["bscan"], recorded[0]["bscan"])
    assert run(file=path, settings_from=path, **stage("bscan", kind="levels"))[0].results["bscan"].shape == (1, 10)
    with Stream(**index_of(path)[0]["settings"]) as stream:
        assert stream["results"] == "bscan,highest,mean,middle" and not stream["warning"]


def test_a_changed_threshold_of_process_comes_back_unless_another_is_given(tmp_path):
    path = tmp_path / "x.npy"
    with Stream(device="host", source="external", process="levels", record=path, **SMALL).start() as stream:
        push_one(stream)
        stream.calibrate(threshold=32500)
        recorded = push_one(stream).results["result"]
    assert index_of(path)[2]["settings"] == {"stage.result.threshold": 32500}
    keys = {"file": path, "settings_from": path, "settings_from_calibration": 1}
    assert np.array_equal(run(**keys)[1].results["result"], recorded)
    assert not np.array_equal(run(threshold=7, **keys)[1].results["result"], recorded)
    assert run(process="average", **keys)[1].results["result"].shape == (1, 32, 1)
    with Stream(device="host", process="none", **keys) as stream:
        assert stream["results"] == ""


def test_only_settings_from_takes_a_recordings_kernel(tmp_path):
    path = copy_of_version_2(tmp_path)
    start, *lines = index_of(path)
    start["settings"] |= stage("own", kind="kernel", code="return 1;")
    path.with_suffix(".index.jsonl").write_text("".join(json.dumps(line) + "\n" for line in [start, *lines]))
    with Stream(device="host", file=path).start() as replay:
        assert replay["results"] == "" and len(drain(replay)) == 9
    done = command("run", "--device", "host", "--file", path, "--settings-from", path)
    assert done.returncode != 0 and 'stage "own"' in done.stderr and "device=opencl" in done.stderr
