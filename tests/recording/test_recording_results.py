"""Recordings of stages' results: their files, and their rows for blocks of buffers."""

import os
import zlib

import numpy as np
import pytest

from gpustream import Stream
from support.binding import K
from support.command import command
from support.devices import KERNEL_DEVICES
from support.errors import refused
from support.recorded import VERSION_2, described, index_of, info
from support.recorded_results import (
    MEAN,
    STAGES,
    assert_rows_are_means_of,
    coverage_of,
    file_of,
    in_blocks,
    keep_with_results,
    push_one,
    record,
    rows_of,
    run,
    stage,
)
from support.samples import SMALL, noise
from support.streams import drain
from support.waiting import eventually

FAULTS = {"sim_overflow_every": 4, "sim_drop_trigger_every": 17}


def names_in(folder):
    return sorted(os.listdir(folder))


@pytest.mark.parametrize("device", KERNEL_DEVICES)
def test_every_result_has_a_file_of_its_own_and_the_samples_replay(device, tmp_path):
    path = tmp_path / "x.npy"
    buffers = record(path, 10, device=device, recording_what="both", **STAGES, **FAULTS)
    assert names_in(tmp_path) == "x.bscan.npy x.highest.npy x.index.jsonl x.mean.npy x.middle.npy x.npy".split()
    for name in ["bscan", "highest", "middle"]:
        np.testing.assert_array_equal(
            np.load(file_of(path, name)), np.array([buffer.results[name] for buffer in buffers]), strict=True
        )
    assert_rows_are_means_of(path, in_blocks(buffers))
    files = [np.load(file_of(path, name)) for name in ["samples", "bscan", "highest", "middle"]]
    assert [line["crc32"] for line in index_of(path) if "sequence" in line] == [
        [zlib.crc32(row.tobytes()) for row in rows] for rows in zip(*files, strict=True)
    ]
    assert "every checksum is right" in command("info", "--verify", file_of(path, "highest")).stdout
    with Stream(device="host", file=path).start() as replay:
        assert list(map(described, drain(replay))) == list(map(described, buffers))
        assert replay["results"] == replay["warning"] == ""


def test_the_index_has_each_arrays_type_unit_and_axes(tmp_path):
    path = tmp_path / "x.npy"
    record(path, 1, recording_results="bscan,mean", sample_rate=64e6, trigger_delay=0.5, **STAGES)

    def axis(name, length, start=0, step=1, unit=""):
        return {"name": name, "length": length, "start": start, "step": step, "unit": unit}

    assert index_of(path)[0]["arrays"] == [
        {
            "name": "bscan",
            "type": "complex64",
            "unit": "codes",
            "buffers_per_row": 1,
            "axes": [axis("line", 3), axis("record", 2, 1), axis("channel", 1), axis("bin", 5, 2e6, 1e6, "Hz")],
        },
        {
            "name": "mean",
            "type": "float32",
            "unit": "codes",
            "buffers_per_row": 4,
            "axes": [axis("sample", 32, 0.5, 1 / 64e6, "s"), axis("channel", 1)],
        },
    ]
    shown = command("info", path).stdout
    assert "mean: float32 in codes, shape [1, 32, 1] (block of 4 buffers, sample, channel)" in shown
    assert "bin: from 2000000.0 in steps of 1000000.0 Hz" in shown and "1 of its 1 rows" in shown


@pytest.mark.parametrize(
    ("keys", "holds", "version", "names"),
    [
        ({}, "samples", 1, "samples"),
        ({"recording_results": "samples"}, "samples", 1, "samples"),
        ({"recording_what": "results"}, "results", 2, "bscan highest mean middle"),
        ({"recording_results": "mean, bscan,mean"}, "results", 2, "bscan mean"),
        ({"recording_results": "mean,samples"}, "both", 2, "samples mean"),
        ({"recording_results": "mean", "recording_what": "both"}, "both", 2, "samples mean"),
    ],
)
def test_the_keys_choose_the_arrays(keys, holds, version, names, tmp_path):
    path = tmp_path / "x.npy"
    record(path, 2, **STAGES, **keys)
    start = index_of(path)[0]
    assert (start["holds"], start["settings"]["recording_what"], start["version"]) == (holds, holds, version)
    assert [array["name"] for array in start["arrays"]] == names.split()
    assert set(tmp_path.glob("*.npy")) == {file_of(path, name) for name in names.split()}
    assert command("info", "--verify", path).returncode == 0 and info(path)["buffers"] == 2


def test_a_choice_that_cannot_be_recorded_is_refused_and_leaves_no_file(tmp_path):
    hidden = STAGES | {"stage.middle.keep": 0}
    for status, keys, words in [
        (K.ERROR_KEY, STAGES | {"recording_results": "mean,bscann"}, ["recording_results", 'nearest is "bscan"']),
        (K.ERROR_KEY, hidden | {"recording_results": "middle"}, ["stage.middle.keep=1"]),
        (K.ERROR_VALUE, {"recording_results": "mean"}, ["recording_results needs results"]),
        (K.ERROR_VALUE, {"recording_what": "both"}, ["recording_what=both needs results"]),
        (K.ERROR_VALUE, STAGES | {"recording_results": "mean", "recording_what": "samples"}, ["contradicts"]),
        (K.ERROR_VALUE, STAGES | {"recording_results": "mean,samples", "recording_what": "results"}, ["contradicts"]),
    ]:
        with refused(status, *words):
            Stream(device="host", record=tmp_path / "x.npy", **SMALL, **keys)
    assert names_in(tmp_path) == []


@pytest.mark.parametrize("what", ["results", "both"])
def test_process_alone_is_recorded_in_version_1_with_a_row_for_each_buffer(what, tmp_path):
    path = tmp_path / "x.npy"
    buffers = record(path, 6, process="average", average_buffers=4, recording_what=what)
    results = tmp_path / "x.results.npy" if what == "both" else path
    assert set(tmp_path.glob("*.npy")) == {path, results}
    assert np.array_equal(np.load(results), [buffer.results["result"] for buffer in buffers])
    start, *entries, _ = index_of(path)
    assert start["version"] == 1 and not any(key.startswith("stage.") for key in start["settings"])
    assert [entry["result_records"] for entry in entries] == [12, 24, 36, 48, 12, 24]
    assert not any("settings" in entry for entry in entries)


def test_the_average_of_process_is_recorded_once_for_each_block_if_it_is_named(tmp_path):
    path = tmp_path / "x.npy"
    buffers = record(path, 6, process="average", average_buffers=4, recording_results="result")
    assert names_in(tmp_path) == ["x.index.jsonl", "x.result.npy"]
    assert np.array_equal(np.load(file_of(path, "result")), [buffers[n].results["result"] for n in (3, 5)])
    assert coverage_of(path, "result") == [(0, 3, 4, 48), (4, 5, 2, 24)]


@pytest.mark.parametrize("quota", [1, 2, 3, 8])
def test_a_block_is_recorded_even_if_its_last_buffers_are_lost_or_never_come(quota, tmp_path):
    path = tmp_path / "x.npy"
    buffers = record(path, 18, recording_results="mean", recording_ring=quota, **MEAN, **FAULTS)
    blocks = in_blocks(buffers)
    assert blocks[0][-1].sequence == 2 and 4 in map(len, blocks) and len(blocks) == 5
    assert_rows_are_means_of(path, blocks)
    assert info(path)["missing"]["lost"] == 18 - len(buffers)


def test_a_row_is_written_as_its_block_ends_and_a_stop_records_the_block_so_far(tmp_path):
    path = tmp_path / "x.npy"
    keys = {"recording_results": "mean", "recording_ring": 4} | MEAN | SMALL
    with Stream(device="host", source="external", **keys).start() as stream:
        stream.start_recording(path)
        buffers = [push_one(stream) for _ in range(4)]
        eventually(lambda: len(np.load(file_of(path, "mean"))) == 1)
        buffers += [push_one(stream) for _ in range(2)]
        eventually(lambda: stream["recorded_buffers"] == 6)
        stream.stop_recording()
        assert_rows_are_means_of(path, in_blocks(buffers))

        # The next recording needs all of the recorder's entries, and begins within a block.
        stream.start_recording(tmp_path / "y.npy", 3)
        buffers += [push_one(stream) for _ in range(3)]
        eventually(lambda: stream["recording_state"] == "finished")
    assert coverage_of(tmp_path / "y.npy", "mean") == [(4, 7, 4, 48), (8, 8, 1, 12)]
    assert np.array_equal(np.load(tmp_path / "y.mean.npy"), [buffers[n].results["mean"] for n in (7, 8)])


def test_a_row_counts_the_buffers_that_only_another_reader_got(tmp_path):
    path = tmp_path / "x.npy"
    keys = {"device": "host", "source": "external", "rate": "max", "ring_buffers": 32} | MEAN | SMALL
    keys |= {"record": path, "recording_results": "mean", "recording_ring": 1, "recording_overwrite": 1}
    # The recorder has one entry, and buffers come two at a time, so nearly every run has such a row.
    for _ in range(200):
        with Stream(**keys).start() as stream:
            for pushed in range(2, 34, 2):
                stream.push(noise(32, 384)[pushed - 2 : pushed])
                eventually(lambda pushed=pushed: stream["buffers_completed"] == pushed)
            stream.stop()
            buffers = [keep_with_results(buffer) for buffer in stream]
        recorded = {line["sequence"] for line in index_of(path) if "sequence" in line}
        last_of_rows = [row["last_sequence"] for row in rows_of(path, "mean")]
        blocks = [[buffer for buffer in buffers if last - last % 4 <= buffer.sequence <= last] for last in last_of_rows]
        has_others = [any(buffer.sequence not in recorded for buffer in block) for block in blocks]
        if any(has_others):
            break
    assert any(has_others), "the recorder never lost a buffer within a block"
    assert last_of_rows == [n for n in sorted(recorded) if recorded.isdisjoint(range(n + 1, n - n % 4 + 4))]
    assert_rows_are_means_of(path, blocks)


def test_a_calibration_restarts_a_row_only_if_it_restarts_the_sums(tmp_path):
    path = tmp_path / "x.npy"
    keys = stage("mean", kind="reduce", op="mean", over="line,record", buffers=4, keep=1)
    keys |= stage("level", kind="convert", input="mean", to="db")
    with Stream(device="host", source="external", record=path, recording_what="results", **keys, **SMALL) as stream:
        buffers = [push_one(stream.start())]
        stream.calibrate(**stage("level", to="power"))
        buffers += [push_one(stream) for _ in range(4)]
        stream.calibrate(**stage("mean", op="mean"))
        buffers += [push_one(stream) for _ in range(3)]
    assert_rows_are_means_of(path, [buffers[:4], buffers[5:]])
    assert coverage_of(path, "level") == coverage_of(path, "mean")
    assert [row["calibration"] for row in rows_of(path, "level")] == [1, 2]
    units = [(line.get("sequence"), line["arrays"][0]["unit"]) for line in index_of(path) if "arrays" in line]
    assert units == [(None, "dB"), (1, "codes^2"), (5, "codes^2")]


@pytest.mark.parametrize(
    ("names", "part_bytes", "rows"), [("mean", 300, [2, 2, 1]), ("mean", 1, [1] * 5), ("samples,mean", 2500, None)]
)
def test_parts_keep_to_their_size_and_have_every_row_once(names, part_bytes, rows, tmp_path):
    path = tmp_path / "x.npy"
    buffers = record(path, 18, recording_results=names, recording_part_bytes=part_bytes, **MEAN, **FAULTS)
    parts = [tmp_path / f"x.{number:04}.npy" for number in range(len(list(tmp_path.glob("*.jsonl"))))]
    means = [np.load(file_of(part, "mean")) for part in parts]
    assert np.array_equal(np.concatenate(means), [block[-1].results["mean"] for block in in_blocks(buffers)])
    assert rows is None or list(map(len, means)) == rows
    for part in parts:
        sequences = [line["sequence"] for line in index_of(part) if "sequence" in line]
        assert all(row["last_sequence"] in sequences for row in rows_of(part, "mean"))
        assert sum(np.load(file_of(part, name)).nbytes for name in names.split(",")) <= max(part_bytes, 128)
    assert command("info", "--verify", path).stdout.count("every checksum is right") == len(parts) > 2
    with Stream(device="host", settings_from=path) as again:
        assert again["results"] == "mean"
    if rows is None:
        with Stream(device="host", file=path).start() as replay:
            assert list(map(described, drain(replay))) == list(map(described, buffers))
    else:
        with refused(K.ERROR_FILE, "no samples", "recording_what=both"):
            Stream(device="host", file=path)


@pytest.mark.parametrize("part_bytes", [0, 1])
def test_an_overwrite_removes_the_old_results_and_no_other_file(part_bytes, tmp_path):
    path = tmp_path / "x.npy"
    keys = STAGES | {"recording_part_bytes": part_bytes}
    record(path, 3, recording_what="results", **keys)
    np.save(tmp_path / "x.notes.npy", [1])
    record(tmp_path / "x.other.npy", 1)
    with refused(K.ERROR_FILE, "recording_overwrite"):
        record(path, 1, **keys)
    record(path, 1, recording_results="mean", recording_overwrite=1, **keys)
    stem = "x.0000" if part_bytes else "x"
    others = ["x.notes.npy", "x.other.index.jsonl", "x.other.npy"]
    assert names_in(tmp_path) == [f"{stem}.index.jsonl", f"{stem}.mean.npy", *others]


def test_a_result_in_codes_plays_with_a_warning(tmp_path):
    record(tmp_path / "x.npy", 1, recording_results="middle", **STAGES)
    with Stream(device="host", file=tmp_path / "x.middle.npy") as stream:
        assert "is a result of the recording" in stream["warning"]


def test_a_recording_of_format_version_2_opens_whole():
    found = info(VERSION_2, "--verify")
    assert found["start"]["version"] == 2 and found["damaged"] == [] and found["missing"]["lost"] == 1
    assert [(array["name"], array["rows"], array["damaged"]) for array in found["block_arrays"]] == [("mean", 3, [])]
    buffers = run(file=VERSION_2, settings_from=VERSION_2)
    assert [buffer.sequence for buffer in buffers] == [0, 1, 2, 4, 5, 6, 7, 8, 9]
    assert_rows_are_means_of(VERSION_2, in_blocks(buffers))
    bscans = [buffer.results["bscan"] for buffer in buffers]
    np.testing.assert_allclose(np.load(file_of(VERSION_2, "bscan")), bscans, atol=1e-5 * np.nanmax(np.abs(bscans)))
