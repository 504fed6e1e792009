"""Recording and replay."""

import itertools
import json
import os
import random
import re
import resource
import subprocess
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gpustream import Stream
from support.binding import COMMAND, PATIENCE, K, call, last_error, status_of
from support.command import command, run_json
from support.devices import DEVICES, RING_AND_DIRECT, needs_driver_doubles
from support.doubles import DOUBLES, Double
from support.errors import refused
from support.recorded import FLAGS, VERSION_1, copy_of_version_1, described, index_of, info, right_buffers
from support.samples import SMALL, joined, padded, ramp, real_data
from support.streams import counts, drain, poll, take
from support.waiting import Waiter, eventually


@pytest.mark.parametrize("device", DEVICES)
def test_the_radar_recording_recorded_and_replayed_is_the_same(device, tmp_path):
    radar, path = np.load(real_data("radar.npy")), tmp_path / "радар 1.npy"
    run_json(
        "--device",
        device,
        "--file",
        real_data("radar.npy"),
        "--nof-rec-line",
        2,
        "--nof-lines-buf",
        5,
        "--record",
        path,
    )
    assert np.load(path, mmap_mode="r").shape == (54, 5, 2, 1500, 1) and np.array_equal(
        np.load(path).ravel(), padded(radar, 15000)
    )
    with Stream(device=device, file=path).start() as stream:
        buffers = drain(stream)
    assert np.array_equal(joined(buffers), padded(radar, 15000)) and buffers[-1].invalid_lines == 5


@RING_AND_DIRECT
@pytest.mark.parametrize("rate", [0, 500_000])
def test_a_run_with_overflows_losses_and_invalid_lines_replays_flags_and_all(ring, rate, tmp_path):
    faults = {"sim_overflow_every": 6, "sim_drop_trigger_every": 17, "sim_first_marker": 2**32 - 2, "buffers": 56}
    keys = {"device": "host", "rate": rate, "record": tmp_path / "x.npy", "recording_overwrite": 1, "ring_buffers": 56}
    counters = "buffers_completed buffers_lost overflows restarts invalid_lines"
    # Running free on a busy machine, a run may lose every buffer.
    for _ in range(200):
        with Stream(**keys, **faults, **SMALL).start() as stream:
            original = drain(stream)
            counted = counts(stream, counters)
        if all(counted):
            break
    assert original and all(counted), "no run had every kind of fault"
    with Stream(device="host", file=tmp_path / "x.npy", ring_buffers=ring).start() as replay:
        assert list(map(described, drain(replay))) == list(map(described, original))
        assert counts(replay, counters) == counted and replay["lost_recorded"] == counted[1] > 0
    assert info(tmp_path / "x.npy")["missing"] == dict(
        zip(["lost", "overflows", "restarts"], counted[1:4], strict=True)
    )


def test_a_recording_of_format_version_1_opens_whole():
    assert info(VERSION_1, "--verify")["damaged"] == [] and index_of(VERSION_1)[0]["version"] == 1
    with Stream(device="host", file=VERSION_1).start() as stream:
        buffers = drain(stream)
        assert counts(stream, "buffers_completed buffers_lost overflows") == [12, 1, 3] and not stream["warning"]
    assert [(buffer.sequence, buffer.epoch, buffer.flags) for buffer in buffers][2:6] == [
        (2, 0, 0),
        (4, 1, 9),
        (5, 1, 0),
        (6, 1, 0),
    ]
    assert len(buffers) == 11 and sum(buffer.invalid_lines for buffer in buffers) == 7
    for buffer in buffers:
        assert (buffer.data == ramp(buffer.sequence, 384)).reshape(3, -1).all(axis=1).tolist() == buffer.valid.tolist()


@pytest.mark.parametrize("what", ["results", "both"])
def test_results_and_facts_are_recorded_and_text_stays_text(what, tmp_path):
    path, text = tmp_path / "x.npy", 'probe "A"\n}{\\ µ'
    facts = {"sample_rate": 5e9, "volts_per_code": 1 / 65536, "volts_offset": -0.1, "trigger_delay": 2e-6}
    keys = {
        "process": "spectrum",
        "spectrum_output": "complex",
        "window_poly": [1, 2],
        "recording_what": what,
        "recording_text": text,
    }
    with Stream(device="host", rate=0, buffers=3, record=path, **keys, **facts, **SMALL).start() as stream:
        results = [buffer["result"].numpy() for buffer in stream]
    assert np.array_equal(np.load(path.with_suffix(".results.npy") if what == "both" else path), results)
    start, *entries, end = index_of(path)
    assert start.items() >= (facts | {"text": text, "holds": what}).items() and start["settings"]["window_poly"] == [
        1,
        2,
    ]
    assert abs(start["started_unix"] - path.stat().st_mtime) < 3600 and end == {
        "end": 3,
        "lost": 0,
        "restarts": 0,
        "overflows": 0,
    }
    assert [entry["crc32"][-1] for entry in entries] == [zlib.crc32(result) for result in results]


def test_recordings_start_and_stop_while_streaming_on_a_volume_and_outlast_a_cancel(tmp_path):
    with Stream(device="host", source="external", reader="newest", **SMALL).start() as stream:
        stream.push(ramp(0, 384))
        assert take(stream).release() and stream["recording_state"] == "none"
        stream.start_recording(tmp_path / "a.npy", 3, 12)
        with refused(K.ERROR_STATE, "recording_stop"):
            stream.start_recording(tmp_path / "b.npy")
        stream.push(np.concatenate([ramp(n, 384) for n in range(1, 10)]))
        eventually(lambda: stream["recording_state"] == "finished" and stream["buffers_completed"] == 10)
        assert [entry["first_line"] for entry in index_of(tmp_path / "a.npy")[1:-1]] == [12, 15, 18] and stream[
            "recorded_buffers"
        ] == 3
        stream.start_recording(tmp_path / "b.npy")
        stream.push(np.concatenate([ramp(n, 384) for n in range(5)]))
        eventually(lambda: stream["buffers_completed"] == 15)
        assert (
            call("cancel", stream.handle) == call("recording_stop", stream.handle) == K.OK
            and right_buffers(tmp_path / "b.npy") == 5
        )


@needs_driver_doubles
def test_a_stop_waits_for_the_buffers_in_the_stages_and_the_next_recording_has_their_entries(tmp_path):
    opencl = Double("opencl")
    with Stream(device="opencl", source="external", process="levels", recording_ring=2, **SMALL).start() as stream:
        stream.start_recording(tmp_path / "a.npy")
        opencl.hang("clEnqueueNDRangeKernel", 1)
        stream.push(ramp(0, 384))
        eventually(lambda: opencl["hanging"])
        stopping = Waiter("recording_stop", stream.handle)
        opencl.set(unhang=1)
        assert stopping.result() == K.OK and right_buffers(tmp_path / "a.npy") == 1
        stream.start_recording(tmp_path / "b.npy")


def test_a_replay_at_the_recorded_pace_is_never_early(tmp_path):
    run_json(*FLAGS, "--rate", 768 * 20, "--buffers", 5, "--record", tmp_path / "x.npy")
    recorded = [entry["timestamp_ns"] for entry in index_of(tmp_path / "x.npy")[1:-1]]
    with Stream(device="host", file=tmp_path / "x.npy", file_recorded_pace=1) as stream:
        began = time.monotonic_ns()
        assert all(
            buffer.timestamp_ns - began >= at - recorded[0]
            for buffer, at in zip(drain(stream.start()), recorded, strict=True)
        )


def test_nothing_is_overwritten_unless_told_and_never_what_is_replayed(tmp_path):
    run_json(*FLAGS, "--buffers", 2, "--rate", 0, "--record", path := tmp_path / "x.npy")
    (tmp_path / "link.npy").symlink_to(path)
    for status, keys, cause in [
        (K.ERROR_FILE, {"record": path}, "recording_overwrite"),
        (K.ERROR_FILE, {"record": path, "recording_overwrite": 1, "file": tmp_path / "link.npy"}, "being replayed"),
        (K.ERROR_FILE, {"record": tmp_path / "no/x.npy"}, "cannot create"),
        (K.ERROR_VALUE, {"record": tmp_path / "x.bin"}, ".npy"),
        (K.ERROR_STATE, {"record": tmp_path / "y.npy", "ring_buffers": 0}, "direct"),
        (K.ERROR_VALUE, {"file": path, "nof_rec_line": 2}, "file_index=0"),
    ]:
        with refused(status, cause):
            Stream(device="host", **keys)
    assert right_buffers(path) == 2 and sorted(os.listdir(tmp_path)) == ["link.npy", "x.index.jsonl", "x.npy"]
    run_json(*FLAGS, "--buffers", 3, "--rate", 0, "--record", path, "--recording-overwrite")
    assert right_buffers(path) == 3


@pytest.mark.parametrize("damage", ["garbled", "short flags", "last line gone"])
def test_a_damaged_line_of_the_index_ends_the_replay_and_fails_the_verification(damage, tmp_path):
    path, index = copy_of_version_1(tmp_path)
    lines = index.read_text().split("\n")
    changes = {"garbled": (3, "x" + lines[3]), "short flags": (3, lines[3].replace('"valid":"', '"valid":"1'))}
    at, lines[at] = changes.get(damage, (11, ""))
    index.write_text("\n".join(lines))
    with Stream(device="host", file=path).start() as stream, refused(K.ERROR_FILE, f"damaged at buffer {at - 1}"):
        drain(stream)
    verified = command("info", "--verify", path)
    assert verified.returncode == 1 and "every checksum" not in verified.stdout


def test_a_truncated_recording_fails_the_verification_and_any_of_its_files_names_it(tmp_path):
    path, index = copy_of_version_1(tmp_path)
    os.truncate(path, 512 + 3 * 768)
    verified = command("info", "--verify", index)
    assert verified.returncode == 1 and "last 8 buffers" in verified.stdout and "every checksum" not in verified.stdout
    assert "from 11 to the 3" in command("recover", path).stdout and len(np.load(path)) == 3


def test_a_recording_says_that_its_run_failed(tmp_path):
    faults = ["--sim-overflow-every", 3, "--on-overflow", "stop", "--rate", 0]
    assert command("run", *FLAGS, *faults, "--record", path := tmp_path / "x.npy").returncode == 1
    assert "overflowed" in index_of(path)[-1]["error"] == info(path)["error"]
    with Stream(device="host", file=path).start() as stream:
        assert "overflowed" in stream["warning"] and len(drain(stream)) == 2


def test_the_index_has_the_calibration_in_use_and_the_recorder_shares_what_the_readers_leave(tmp_path):
    with Stream(device="host", process="spectrum", background_poly=[5], resample_poly=[0, 31], **SMALL) as stream:
        stream.calibrate(background="mean", resample_values=[1, 2, 3])
        _other_reader = stream.add_reader(3, newest=True)
        stream.start_recording(tmp_path / "x.npy")
        settings = index_of(tmp_path / "x.npy")[0]["settings"]
        assert [key for key in settings if key.startswith(("background", "resample"))] == [
            "background",
            "resample_values",
        ]
        with refused(K.ERROR_ARGUMENT, "2 are to spare"):
            stream.add_reader(3, newest=True)
    with Stream(device="host", ring_buffers=1, **SMALL) as stream, refused(K.ERROR_ARGUMENT, "recording_ring"):
        stream.start_recording(tmp_path / "y.npy")


def test_damage_a_newer_version_and_a_missing_end_are_all_told(tmp_path):
    path, index = copy_of_version_1(tmp_path)
    text, data = index.read_text(), bytearray(path.read_bytes())
    data[512 + 768 + 9] ^= 1
    path.write_bytes(data)
    assert command("info", "--verify", path).returncode == 1 and info(path, "--verify")["damaged"] == [1]
    with Stream(device="host", file=path).start() as stream, refused(K.ERROR_FILE, "checksum"):
        assert take(stream).sequence == 0
        poll(stream, PATIENCE)
    index.write_text(text.split("\n")[0] + "\n")
    with Stream(device="host", file=path).start() as stream:
        assert "cut short" in stream["warning"] and {buffer.flags for buffer in drain(stream)} == {K.VALID_UNCERTAIN}
    index.write_text(text.replace('"version":1', '"version":3'))
    with refused(K.ERROR_FILE, "version 3", "newer"):
        Stream(file=path)


def test_a_write_that_fails_at_any_point_keeps_what_was_written_and_the_stream_runs_on(tmp_path):
    kept = set()
    for nth in range(1, 100):
        path = tmp_path / f"{nth}.npy"
        flags = [*FLAGS, "--rate", 0, "--buffers", 6, "--record", path]
        done = command("run", "--json", *flags, LD_PRELOAD=str(DOUBLES / "libdisk.so"), DISK_FAILS=str(nth))
        if "the disk failed" not in done.stderr:
            break
        facts = json.loads(done.stdout)
        assert done.returncode == 1 and f"{nth}." in facts["error"]
        if facts["recording_state"] != "none":
            assert facts["buffers_delivered"] == 6 and facts["recording_state"] == "failed"
            assert (
                "space" not in facts["error"]
                or facts["recorded_buffers"] == 6
                or right_buffers(path) == facts["recorded_buffers"]
            )
            assert command("recover", path).returncode == 0 and right_buffers(path) >= facts["recorded_buffers"]
        kept.add(path.exists() and right_buffers(path))
    assert kept == set(range(7))


@pytest.mark.parametrize("followed", [False, True], ids=["last", "followed by another"])
def test_a_failed_recording_is_reported_by_close_at_the_latest(followed, tmp_path):
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    with Stream(device="host", rate=0, reader="newest", record=tmp_path / "x.npy", **SMALL) as stream:
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limit[1]))
            stream.start()
            eventually(lambda: stream["recording_state"] == "failed")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limit)
        assert (
            stream["running"] and "too large" in stream["recording_error"] and right_buffers(tmp_path / "x.npy") == 25
        )
        if followed:
            stream.start_recording(tmp_path / "y.npy", 1)
            stream.stop_recording()
        assert status_of("close", stream.handle) == K.ERROR_FILE and "x.npy" in last_error()


def counted_buffers(path):
    """How many buffers the header of a recording counts now."""
    header = path.read_bytes()[:512] if path.exists() else b""
    count = re.search(rb"'shape': \((\d+)", header)
    return int(count[1]) if count else 0


def start_recorder(path):
    return subprocess.Popen([COMMAND, "run", *FLAGS, "--source", "external", "--record", path], stdin=subprocess.PIPE)


def kill_once(path, seed):
    """Kills a recorder that gets a buffer every 10 ms. With an odd seed, its header has counted some by then."""
    process = start_recorder(path)
    numbers = itertools.count()

    def feed():
        os.write(process.stdin.fileno(), ramp(next(numbers), 384).tobytes())
        time.sleep(0.01)
        return counted_buffers(path)

    if seed % 2:
        eventually(feed)
    for _ in range(random.Random(seed).randrange(120)):
        feed()
    counted = counted_buffers(path)
    process.kill()
    process.wait()

    kept = right_buffers(path) if path.exists() else 0
    assert kept >= counted >= seed % 2
    if kept:
        whole = len(index_of(path)) - 1
        assert command("recover", path).returncode == 0
        assert right_buffers(path) >= whole >= kept and info(path)["cut_short"]


def test_200_kills_at_random_moments_each_leave_only_right_buffers(tmp_path):
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(kill_once, [tmp_path / f"{n}.npy" for n in range(200)], range(200)))


def test_the_header_counts_every_written_buffer_without_waiting_for_more_and_a_kill_keeps_them(tmp_path):
    path = tmp_path / "x.npy"
    process = start_recorder(path)
    for number in range(3):
        os.write(process.stdin.fileno(), ramp(number, 384).tobytes())
        eventually(lambda number=number: counted_buffers(path) == number + 1)
    process.kill()
    process.wait()
    assert right_buffers(path) == 3
