"""gpustream run and gpustream devices."""

import fcntl
import json
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from gpustream import Stream
from support.binding import COMMAND
from support.command import command, run_json
from support.samples import SMALL, noise
from support.waiting import eventually

RECORDING = Path(__file__).parent.parent / "data/version1.npy"
SMALL_RUN = ["run", "--device", "host", "--record-len", "32", "--nof-rec-line", "4"]


def test_json_has_the_settings_and_the_counters():
    facts = run_json(
        "--rate", 0, "--buffers", 9, "--record_len", 64, "--sim-overflow-every=4", "--device", "host", "--file-loop"
    )
    assert [facts[key] for key in ("buffers_completed", "buffers_lost", "overflows", "record_len", "file_loop")] == [
        9,
        1,
        2,
        64,
        1,
    ]


def test_an_error_is_one_line_with_a_failing_status_and_json_still_parses():
    for arguments, cause in [
        (["--record-len", -3], "record_len"),
        (["--sim-overflow-every", 2, "--on-overflow", "stop"], "overflowed"),
    ]:
        done = command("run", "--json", *arguments)
        assert done.returncode == 1 and cause in json.loads(done.stdout)["error"] and cause in done.stderr
    assert "--record-len" in command("run", "--recordlen", 3).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_a_config_file_works_however_it_was_saved_and_flags_overrule_it(encoding, tmp_path):
    np.save(tmp_path / "é.npy", noise(12, 50))
    text = '# µs\r\nfile = "é.npy"\r\nnof-rec-line = 5\r\nnof_lines_buf = 9\r\nvalid_flags = false\r\nrate = 0'
    (tmp_path / "run.toml").write_bytes(text.encode(encoding))
    facts = run_json("--config", tmp_path / "run.toml", "--nof-lines-buf", 1)
    assert (facts["buffers_delivered"], facts["record_len"], facts["valid_flags"]) == (3, 50, 0)


def test_a_bad_config_file_is_named_with_the_cause(tmp_path):
    for text, cause in [
        ("a = = 1", "line 1"),
        ("recordlen = 1", '"record_len"'),
        ("[adq7]\ncard = 1", "sections"),
        ("rate = -1", "max"),
    ]:
        (tmp_path / "run.toml").write_text(text)
        done = command("run", "--config", tmp_path / "run.toml")
        assert done.returncode == 1 and "run.toml" in done.stderr and cause in done.stderr


@pytest.mark.parametrize(
    ("arguments", "sign"),
    [
        ([], b"0 overflows"),
        (["--buffers", "1000000"], b"% "),
        (["--process", "levels", "--device", "host"], b" clipped"),
        ("--set stage.all.kind=levels --stream-channels 8 --nof-rec-line 8 --device host".split(), b"; 8 channels "),
    ],
)
def test_a_terminal_gets_a_live_line_and_ctrl_c_ends_the_run_cleanly(arguments, sign):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [COMMAND, "run", "--json", *arguments],
        stdout=subprocess.PIPE,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    )
    shown = b""
    while sign not in shown or b"B/s" not in shown:
        shown += os.read(ours, 1000)
    process.send_signal(signal.SIGINT)
    facts = json.loads(process.communicate()[0])
    assert process.returncode == 0 and facts["buffers_completed"] == facts["buffers_delivered"] + facts["buffers_lost"]


def test_devices_lists_each_kind_or_says_why_it_has_none():
    kinds = [line[:4] for line in command("devices").stdout.splitlines() if line[0] != " "]
    assert list(dict.fromkeys(kinds)) == ["cuda", "open", "host", "card"]
    assert "none: " in command("devices", OCL_ICD_VENDORS="/none", OCL_ICD_FILENAMES="").stdout


def start_recording_run(path, stdout):
    """Starts a run that goes on until a signal comes, and waits until it handles signals and has made its files."""
    process = subprocess.Popen([COMMAND, *SMALL_RUN, "--rate", "1e4", "--record", path], stdout=stdout)
    eventually(path.with_suffix(".index.jsonl").exists)
    return process


def test_two_signals_at_once_are_one_request_and_the_recording_is_finished(tmp_path):
    process = start_recording_run(tmp_path / "x.npy", subprocess.DEVNULL)
    # A stopped process gets both when it continues. Two of the same kind would be merged into one.
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCONT):
        process.send_signal(number)
    assert process.wait() == 0
    assert not json.loads(command("info", "--json", tmp_path / "x.npy").stdout)["cut_short"]


def test_a_signal_a_second_after_the_first_ends_a_command_that_cannot_finish(tmp_path):
    # The command waits for good to write its summary to this full pipe.
    _reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    process = start_recording_run(tmp_path / "x.npy", writing)
    before_first_signal = time.monotonic()

    def ends_at_another_signal():
        process.send_signal(signal.SIGINT)
        return process.poll() is not None

    eventually(ends_at_another_signal)
    assert process.returncode == 130 and time.monotonic() - before_first_signal >= 1


PRINTING = {
    "run": [*SMALL_RUN, "--json", "--buffers", "1", "--rate", "0"],
    "devices": ["devices"],
    "check": ["check", "--adq7-library", "/no/libadq.so", "--device", "host"],
    "bench": ["bench", "--json", "--kernels", "--process", "none"],
    "info": ["info", "--json", "version1.npy"],
    "recover": ["recover", "version1.npy"],
    "help": ["--help"],
}


@pytest.mark.parametrize("name", PRINTING)
def test_output_that_cannot_be_written_fails_the_command_unless_its_reader_has_gone(name, tmp_path):
    for source in RECORDING.parent.glob("version1.*"):
        (tmp_path / source.name).write_bytes(source.read_bytes())

    def run(stdout):
        # Without devices, none of them has kernels to compile.
        environment = os.environ | {"CUDA_DOUBLE": "devices=0", "OCL_ICD_VENDORS": "/none", "OCL_ICD_FILENAMES": ""}
        arguments = [COMMAND, *PRINTING[name]]
        return subprocess.run(arguments, stdout=stdout, stderr=subprocess.PIPE, cwd=tmp_path, env=environment)

    usual_status = 10 if name == "check" else 0
    with open("/dev/full", "w") as full:
        done = run(full)
    assert done.returncode == (usual_status or 1) and b"cannot write to standard output" in done.stderr

    reading, writing = os.pipe()
    os.close(reading)
    done = run(writing)
    assert (done.returncode, done.stderr) == (usual_status, b"")


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ({"process": "spectrum", "average_buffers": 2}, "average_buffers does nothing without process=average"),
        ({"process": "average", "threshold": 5}, "threshold does nothing without process=levels"),
        ({"process": "spectrum", "display_min_db": 5}, "display_min_db does nothing without spectrum_output=u8"),
        (
            {"fft_len": 64, "bins": 3, "display_min_db": 5},
            "fft_len, bins and display_min_db do nothing without process=spectrum",
        ),
        ({"host_threads": 1}, "host_threads does nothing without process=levels, average or spectrum, or a stage"),
        ({"source": "sim", "file": RECORDING}, "file does nothing without source=file"),
        ({"file": "x.raw", "sim_signal": "fringes"}, "sim_signal does nothing without source=sim"),
        ({"source": "external", "sim_first_marker": 4}, "sim_first_marker does nothing without source=sim or file"),
        ({"recording_buffers": 4}, "recording_buffers does nothing without the key record"),
        (
            {"external_buffers": 2, "adq7_card": 2},
            "external_buffers does nothing without source=external; adq7_card does nothing without source=adq7",
        ),
        ({"process": "spectrum", "average_buffers": 1, "spectrum_output": "u8", "display_min_db": 5}, ""),
        ({"file": "x.raw", "file_loop": 1, "sim_overflow_every": 3, "rate": 1e6}, ""),
    ],
)
def test_one_warning_names_every_changed_key_that_does_nothing(keys, warning, tmp_path):
    if keys.get("file") == "x.raw":
        keys = keys | {"file": tmp_path / "x.raw"}
        noise(384).tofile(keys["file"])
    with Stream(device="host", **SMALL, **keys) as stream:
        assert stream["warning"] == warning


def test_a_key_that_does_nothing_hides_no_warning_about_the_file(tmp_path):
    path = tmp_path / "x.npy"
    np.save(path, noise(4, 32))
    os.truncate(path, path.stat().st_size - 64)
    with Stream(device="host", file=path, threshold=5) as stream:
        assert "truncated" in stream["warning"] and "threshold does nothing" in stream["warning"]


@pytest.mark.parametrize(
    "arguments",
    [
        [*SMALL_RUN, "--buffers", 1, "--rate", 0, "--process", "spectrum"],
        ["bench", "--device", "host", "--kernels", "--record-len", 64, "--nof-rec-line", 4],
    ],
    ids=["run", "bench"],
)
def test_the_command_warns_once_of_a_key_that_does_nothing_and_of_no_other(arguments):
    assert command(*arguments, "--window", "none").stderr == ""
    done = command(*arguments, "--window", "none", "--average-buffers", 2)
    assert (done.returncode, done.stderr) == (0, "gpustream: average_buffers does nothing without process=average\n")
