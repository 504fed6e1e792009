"""A recording's files: replacing old ones, parts, and files that are missing or damaged."""

import os
import resource

import numpy as np
import pytest

from gpustream import Stream
from support.binding import K
from support.command import command, run_json
from support.devices import needs_cuda, needs_driver_doubles
from support.doubles import Double
from support.errors import refused
from support.recorded import FLAGS, copy_of_version_1, described, index_of, info, right_buffers
from support.samples import SMALL, ramp
from support.streams import drain
from support.waiting import eventually

FAULTS = {"sim_overflow_every": 6, "sim_drop_trigger_every": 17}


def record(path, buffers, *flags):
    run_json(*FLAGS, "--rate", 0, "--buffers", buffers, "--record", path, *flags)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_an_overwrite_takes_the_old_results_with_it_and_stale_ones_do_not_verify(tmp_path):
    path = tmp_path / "x.npy"
    record(path, 5, "--process", "average", "--recording-what", "both")
    stale = (tmp_path / "x.results.npy").read_bytes()
    record(path, 9, "--recording-overwrite")
    assert sorted(os.listdir(tmp_path)) == ["x.index.jsonl", "x.npy"] and right_buffers(path) == 9
    (tmp_path / "x.results.npy").write_bytes(stale)
    verified = command("info", "--verify", tmp_path / "x.results.npy")
    assert verified.returncode == 1 and "older recording" in verified.stderr


@needs_cuda
@pytest.mark.parametrize("way", ["key", "call"])
def test_a_start_whose_card_fails_leaves_the_old_recording_as_it_was(way, tmp_path):
    path = tmp_path / "x.npy"
    record(path, 9)
    before = contents(tmp_path)
    card = Double("adq")
    keys = {"record": path} if way == "key" else {}
    with Stream(source="adq7", device="cuda", recording_overwrite=1, buffers=2, **keys, **SMALL) as stream:
        if way == "call":
            stream.start_recording(path)
        card.fail("ADQ_StartStreaming", 1)
        with refused(K.ERROR_CARD, "ADQ_StartStreaming"):
            stream.start()
    assert contents(tmp_path) == before


@needs_driver_doubles
def test_a_start_that_cannot_create_its_files_leaves_the_old_recording_as_it_was(tmp_path):
    path = tmp_path / "x.npy"
    record(path, 9)
    before = contents(tmp_path)
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    with Stream(device="host", record=path, recording_overwrite=1, **SMALL) as stream:
        lowest_free = os.open(os.devnull, os.O_RDONLY)
        os.close(lowest_free)
        resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free + 1, limit[1]))
        with refused(K.ERROR_FILE, "x.index.jsonl"):
            stream.start()
        resource.setrlimit(resource.RLIMIT_NOFILE, limit)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["x.npy", "x.index.jsonl"])
@pytest.mark.parametrize("fate", ["deleted", "replaced", "moved"])
def test_a_file_that_goes_while_it_is_written_fails_the_recording(name, fate, tmp_path):
    with Stream(device="host", source="external", record=tmp_path / "x.npy", **SMALL).start() as stream:
        stream.push(ramp(0, 384))
        if fate == "moved":
            (tmp_path / name).rename(tmp_path / "elsewhere")
        else:
            (tmp_path / name).unlink()
        if fate == "replaced":
            (tmp_path / name).write_text("another file")
        with refused(K.ERROR_FILE, name, "replaced"):
            stream.stop_recording()
        assert stream["recording_state"] == "failed"


def test_a_recording_that_is_being_written_is_not_overwritten(tmp_path):
    keys = {"device": "host", "source": "external", "record": tmp_path / "x.npy", "recording_overwrite": 1} | SMALL
    with Stream(**keys).start() as first, Stream(**keys) as second:
        with refused(K.ERROR_FILE, "still being recorded"):
            second.start()
        first.push(ramp(0, 384))
    assert right_buffers(tmp_path / "x.npy") == 1


def test_an_overwrite_through_a_link_replaces_its_target(tmp_path):
    (tmp_path / "disk").mkdir()
    target = tmp_path / "disk/run.npy"
    link = tmp_path / "latest.npy"
    record(target, 2)
    link.symlink_to("disk/run.npy")
    record(link, 5, "--recording-overwrite")
    assert link.is_symlink() and right_buffers(target) == 5
    assert all(info(path, "--verify")["damaged"] == [] and info(path)["buffers"] == 5 for path in (link, target))


def test_a_recording_without_its_index_says_so_and_another_npy_file_does_not(tmp_path):
    path, index = copy_of_version_1(tmp_path)
    index.unlink()
    with Stream(device="host", file=path) as stream:
        assert "version1.index.jsonl" in stream["warning"]
    with Stream(device="host", file=path, file_index=0) as stream:
        assert not stream["warning"]
    np.save(path, np.load(path))
    with Stream(device="host", file=path) as stream:
        assert not stream["warning"]


@pytest.mark.parametrize("line", [3, 12], ids=["a buffer's line", "the last line"])
def test_a_damaged_index_is_not_called_cut_short(line, tmp_path):
    path, index = copy_of_version_1(tmp_path)
    lines = index.read_text().split("\n")
    lines[line] = "x" + lines[line]
    index.write_text("\n".join(lines))
    shown = command("info", path).stdout
    assert f"damaged at buffer {line - 1}" in shown and "cut short" not in shown


def test_a_line_without_a_checksum_is_damage(tmp_path):
    path, index = copy_of_version_1(tmp_path)
    index.write_text(index.read_text().replace('"crc32":[', '"crc32":[],"was":[', 1))
    with Stream(device="host", file=path).start() as stream, refused(K.ERROR_FILE, "damaged at buffer 0"):
        drain(stream)


@needs_driver_doubles
@pytest.mark.parametrize("line", [0, 1], ids=["first line", "a buffer's line"])
@pytest.mark.parametrize("megabytes", [60, 70])
def test_a_huge_line_of_an_index_is_refused_under_a_memory_cap(line, megabytes, tmp_path):
    path, index = copy_of_version_1(tmp_path)
    lines = index.read_text().split("\n")
    lines[line] = '{"junk":[' + "0," * (megabytes * 500_000) + "0]," + lines[line][1:]
    index.write_text("\n".join(lines))
    del lines
    Stream(device="host", **SMALL).close()
    with open("/proc/self/statm") as sizes:
        resource.setrlimit(resource.RLIMIT_AS, (int(sizes.read().split()[0]) * 4096 + 2**29, -1))
    with refused(K.ERROR_FILE, "version1.index.jsonl"):
        drain(Stream(device="host", file=path).start())


def test_a_replay_with_a_quarter_of_a_million_invalid_lines_does_not_trip_the_watchdog(tmp_path):
    keys = {"record_len": 1, "nof_rec_line": 1, "nof_lines_buf": 2**19, "sim_drop_trigger_every": 2}
    with Stream(device="host", rate=0, buffers=2, record=tmp_path / "x.npy", **keys).start() as stream:
        recorded = drain(stream)
    with Stream(device="host", file=tmp_path / "x.npy").start() as replay:
        assert list(map(described, drain(replay))) == list(map(described, recorded))
    assert recorded[0].invalid_lines == 2**18


def record_in_parts(path, buffers=23, **keys):
    keys = {"recording_part_bytes": 4 * 768 + 100} | FAULTS | SMALL | keys
    with Stream(device="host", rate=0, buffers=buffers, record=path, **keys).start() as stream:
        return drain(stream)


def test_parts_hold_every_buffer_and_replay_as_one_recording(tmp_path):
    original = record_in_parts(tmp_path / "x.npy")
    parts = sorted(tmp_path.glob("*.npy"))
    assert [part.name for part in parts] == [f"x.000{number}.npy" for number in range(6)]
    assert [len(np.load(part)) for part in parts] == [4, 4, 4, 4, 4, 1]
    assert [index_of(part)[-1].get("continues", False) for part in parts] == [True] * 5 + [False]
    assert command("info", "--verify", tmp_path / "x.npy").stdout.count("every checksum is right") == 6
    with Stream(device="host", file=tmp_path / "x.npy").start() as replay:
        assert list(map(described, drain(replay))) == list(map(described, original))
        assert replay["buffers_expected"] == 21 and not replay["warning"]
    with Stream(device="host", file=parts[1]).start() as one_part:
        assert [buffer.data.tobytes() for buffer in drain(one_part)] == [b.data.tobytes() for b in original[4:8]]


@pytest.mark.parametrize("missing", [0, 2, 5])
def test_a_missing_part_is_told_and_one_in_the_middle_counts_as_lost(missing, tmp_path):
    original = record_in_parts(tmp_path / "x.npy")
    (tmp_path / f"x.000{missing}.npy").unlink()
    with Stream(device="host", file=tmp_path / "x.npy").start() as replay:
        played = drain(replay)
        assert "parts" in replay["warning"]
    del original[4 * missing : 4 * missing + 4]
    assert [buffer.data.tobytes() for buffer in played] == [buffer.data.tobytes() for buffer in original]
    assert missing == 0 or [buffer.sequence for buffer in played] == [buffer.sequence for buffer in original]


def test_a_shorter_recording_leaves_none_of_the_old_parts_and_no_other_file_is_touched(tmp_path):
    path = tmp_path / "x.npy"
    record_in_parts(path)
    with refused(K.ERROR_FILE, "recording_overwrite"):
        record_in_parts(path)
    record(tmp_path / "x.2024.npy", 1)
    record_in_parts(path, 5, recording_overwrite=1)
    assert sorted(file.name for file in tmp_path.glob("*.npy")) == ["x.0000.npy", "x.0001.npy", "x.2024.npy"]
    assert len(os.listdir(tmp_path)) == 6
    with refused(K.ERROR_FILE, "x.2024.npy", "another recording"):
        Stream(device="host", file=path)


def test_a_relative_path_stays_where_it_was_when_the_host_changes_its_folder(tmp_path):
    (tmp_path / "other").mkdir()
    before = os.getcwd()
    os.chdir(tmp_path)
    try:
        with Stream(device="host", source="external", record="x.npy", recording_part_bytes=1, **SMALL) as stream:
            stream.start()
            os.chdir("other")
            stream.push(ramp(0, 2 * 384))
            eventually(lambda: stream["recorded_buffers"] == 2)
    finally:
        os.chdir(before)
    assert len(list(tmp_path.glob("x.*.npy"))) == 2
