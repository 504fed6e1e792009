"""gpustream run and gpustream devices."""

import json
import os
import pty
import signal
import subprocess

import numpy as np
import pytest
from binding import COMMAND
from support import command, noise, run_json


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


@pytest.mark.parametrize(("arguments", "sign"), [([], b"0 overflows"), (["--buffers", "1000000"], b"% ")])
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
    assert list(dict.fromkeys(kinds)) == ["cuda", "open", "host"]
    assert "none: " in command("devices", OCL_ICD_VENDORS="/none", OCL_ICD_FILENAMES="").stdout
