"""Recordings of stages' results: their files, their rows for blocks of buffers, and their settings."""

import json
import os
import shutil
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest

from gpustream import Stream
from support.binding import COMMAND, K, call
from support.command import command
from support.devices import KERNEL_DEVICES
from support.doubles import DOUBLES
from support.errors import refused
from support.recorded import FLAGS, VERSION_1, described, index_of, info, right_buffers
from support.samples import SMALL, noise, ramp
from support.streams import drain, keep, take
from support.waiting import eventually

VERSION_2 = VERSION_1.with_name("version2.npy")
MATLAB_PACKAGE = Path(__file__).parents[2] / "bindings/matlab"
FAULTS = {"sim_overflow_every": 4, "sim_drop_trigger_every": 17}


def stage(name, **keys):
    return {f"stage.{name}.{key}": value for key, value in keys.items()}


# The mean record of each block of four buffers.
MEAN = stage("mean", kind="reduce", op="mean", over="line,record", buffers=4)
STAGES = (
    MEAN
    | stage("middle", kind="select", record="1:3", keep=1)
    | stage("bscan", kind="spectrum", input="middle", spectrum_output="complex", first_bin=2, bins=5)
    | stage("highest", kind="reduce", op="max", over="line,record,sample,channel")
)
# These flags give the command the stages of the checked-in recording, which include MEAN.
STAGE_FLAGS = ["--settings-from", VERSION_2]


def file_of(path, name):
    return path if name == "samples" else path.with_suffix(f".{name}.npy")


def names_in(folder):
    return sorted(os.listdir(folder))


def rows_of(path, name):
    return [line for line in index_of(path) if line.get("array") == name]


def coverage_of(path, name):
    fields = ["first_sequence", "last_sequence", "buffers", "records"]
    return [tuple(row[field] for field in fields) for row in rows_of(path, name)]


def keep_with_results(buffer):
    """Reads a buffer's samples, flags and `results`, and releases it."""
    buffer.results = {}
    for name in filter(None, buffer.reader["results"].split(",")):
        data = np.empty(buffer.reader[f"stage.{name}.bytes"], np.uint8)
        call("read_stage_bytes", buffer.handle, name, 0, data, data.size)
        shape = [int(length) for length in buffer.reader[f"stage.{name}.shape"].split(",") if length]
        buffer.results[name] = data.view(buffer.reader[f"stage.{name}.type"]).reshape(shape)
    return keep(buffer)


def run(**keys):
    """The buffers of a whole run, with their results."""
    with Stream(**{"device": "host", "rate": 0} | keys).start() as stream:
        return [keep_with_results(buffer) for buffer in stream]


def record(path, buffers, **keys):
    return run(record=path, buffers=buffers, **SMALL | keys)


def valid_records(buffers):
    records = np.concatenate([buffer.data.reshape(3, 4, 32, 1)[buffer.valid == 1] for buffer in buffers])
    return records.reshape(-1, 32, 1)


def assert_rows_are_means_of(path, blocks):
    """Each of `blocks` lists the buffers that must have gone into one row of the result `mean`."""
    means = np.load(file_of(path, "mean"))
    assert coverage_of(path, "mean") == [
        (block[0].sequence, block[-1].sequence, len(block), len(valid_records(block))) for block in blocks
    ]
    np.testing.assert_allclose(means, [valid_records(block).mean(axis=0) for block in blocks], rtol=1e-5, atol=1e-2)
    assert [(row["row"], row["crc32"]) for row in rows_of(path, "mean")] == list(enumerate(map(zlib.crc32, means)))


def in_blocks(buffers):
    numbers = sorted({buffer.sequence // 4 for buffer in buffers})
    return [[buffer for buffer in buffers if buffer.sequence // 4 == number] for number in numbers]


def push_one(stream):
    stream.push(ramp(stream["buffers_completed"], 384))
    return keep_with_results(take(stream))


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


def copy_of_version_2(folder):
    for file in VERSION_2.parent.glob("version2.*"):
        shutil.copy(file, folder)
    return folder / VERSION_2.name


def test_a_recording_of_format_version_2_opens_whole():
    found = info(VERSION_2, "--verify")
    assert found["start"]["version"] == 2 and found["damaged"] == [] and found["missing"]["lost"] == 1
    assert [(array["name"], array["rows"], array["damaged"]) for array in found["block_arrays"]] == [("mean", 3, [])]
    buffers = run(file=VERSION_2, settings_from=VERSION_2)
    assert [buffer.sequence for buffer in buffers] == [0, 1, 2, 4, 5, 6, 7, 8, 9]
    assert_rows_are_means_of(VERSION_2, in_blocks(buffers))
    bscans = [buffer.results["bscan"] for buffer in buffers]
    np.testing.assert_allclose(np.load(file_of(VERSION_2, "bscan")), bscans, atol=1e-5 * np.nanmax(np.abs(bscans)))


@pytest.mark.parametrize(
    ("name", "told"), [("bscan", "damaged buffers: [0]"), ("mean", "damaged rows of mean: [0]")], ids=["buffer", "row"]
)
def test_a_changed_bit_in_any_result_fails_the_verification(name, told, tmp_path):
    path = copy_of_version_2(tmp_path)
    data = bytearray(file_of(path, name).read_bytes())
    data[512 + 9] ^= 1
    file_of(path, name).write_bytes(data)
    verified = command("info", "--verify", path)
    assert verified.returncode == 1 and told in verified.stdout and "every checksum" not in verified.stdout


def test_a_truncated_result_fails_the_verification_before_and_after_recover(tmp_path):
    path = copy_of_version_2(tmp_path)
    os.truncate(file_of(path, "mean"), 512 + 128 + 5)
    assert "last 2 rows" in command("info", path).stdout
    assert "from 3 to the 1 rows" in command("recover", path).stdout and len(np.load(file_of(path, "mean"))) == 1
    verified = command("info", "--verify", path)
    assert verified.returncode == 1 and "last 2 rows" in verified.stdout and len(np.load(path)) == 9


@pytest.mark.parametrize(("row", "told"), [(0, "index is damaged"), (2, "index lacks the last 1 rows of mean")])
def test_a_row_without_its_line_fails_the_verification(row, told, tmp_path):
    path = copy_of_version_2(tmp_path)
    kept = [json.dumps(line) + "\n" for line in index_of(path) if line.get("row") != row]
    path.with_suffix(".index.jsonl").write_text("".join(kept))
    verified = command("info", "--verify", path)
    assert verified.returncode == 1 and told in verified.stdout


def test_an_index_cannot_name_a_file_in_another_folder(tmp_path):
    index = copy_of_version_2(tmp_path).with_suffix(".index.jsonl")
    index.write_text(index.read_text().replace('"name":"mean"', '"name":"a/../mean"'))
    done = command("recover", index)
    assert done.returncode == 1 and "does not begin as a recording's index" in done.stderr


def test_recover_takes_in_the_sound_rows_that_no_header_counts(tmp_path):
    path = copy_of_version_2(tmp_path)
    index = path.with_suffix(".index.jsonl")
    index.write_text(index.read_text()[:-9])
    for name, count in [("samples", b"9"), ("bscan", b"9"), ("mean", b"3")]:
        data = file_of(path, name).read_bytes().replace(b"'shape': (" + count, b"'shape': (1", 1)
        # The last row of each file did not reach the disk whole.
        file_of(path, name).write_bytes(data[:-4] + b"lost")
    assert "1 more rows of mean" in command("info", path).stdout
    assert command("recover", path).stdout.splitlines() == [
        "took in 7 more buffers; it now has 8",
        "mean: took in 1 more rows; it now has 2",
    ]
    for name in ["samples", "bscan", "mean"]:
        np.testing.assert_array_equal(np.load(file_of(path, name)), np.load(file_of(VERSION_2, name))[:-1])
    assert command("info", "--verify", path).returncode == 0


def right_means(path):
    """How many rows NumPy finds in the result `mean` of the simulator's whole blocks. Each must be right."""
    means = np.load(file_of(path, "mean"))
    for block, mean in enumerate(means):
        samples = np.array([ramp(4 * block + n, 384) for n in range(4)])
        np.testing.assert_allclose(mean[:, 0], samples.reshape(-1, 32).mean(axis=0), rtol=1e-5)
    return len(means)


def test_a_kill_keeps_the_rows_of_the_blocks_that_had_ended(tmp_path):
    path = tmp_path / "x.npy"
    flags = [*FLAGS, "--source", "external", "--record", path, "--recording-results", "mean", *STAGE_FLAGS]
    process = subprocess.Popen([COMMAND, "run", *flags], stdin=subprocess.PIPE)
    os.write(process.stdin.fileno(), np.concatenate([ramp(n, 384) for n in range(10)]).tobytes())
    eventually(lambda: path.with_suffix(".index.jsonl").exists() and len(index_of(path)) == 1 + 10 + 2)
    process.kill()
    process.wait()
    assert right_means(path) <= 2 and command("recover", path).returncode == 0 and right_means(path) == 2
    assert info(path)["cut_short"] and info(path)["buffers"] == 10


def test_a_write_that_fails_at_any_point_leaves_only_right_rows(tmp_path):
    kept = set()
    for nth in range(1, 100):
        path = tmp_path / f"{nth}.npy"
        flags = [*FLAGS, "--rate", 0, "--buffers", 8, "--record", path, "--recording-results", "samples,mean"]
        done = command("run", *flags, *STAGE_FLAGS, LD_PRELOAD=str(DOUBLES / "libdisk.so"), DISK_FAILS=str(nth))
        if "the disk failed" not in done.stderr:
            break
        assert done.returncode == 1
        if path.exists():
            assert right_means(path) <= 2 and command("recover", path).returncode == 0
            assert right_means(path) == len(rows_of(path, "mean"))
            kept.add((right_buffers(path), right_means(path)))
    assert kept >= {(3, 0), (4, 0), (4, 1), (8, 1), (8, 2)}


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
