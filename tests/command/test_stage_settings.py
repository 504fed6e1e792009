"""Stages in `gpustream run` and `gpustream bench`: how they are set, and what is reported of them."""

import json
import os
import pty
import re
import signal
import subprocess

import numpy as np
import pytest

from support.binding import COMMAND
from support.command import command, run_json
from support.samples import noise

SMALL = "--device host --rate 0 --buffers 2 --record-len 32 --nof-rec-line 6".split()
# The FFT of each record is 256 times as long as the record, so no machine computes it as fast as it copies.
TOO_SLOW = (
    "--device host --host-threads 1 --record-len 16 --nof-rec-line 64 --ring-buffers 4 "
    "--set stage.long.kind=spectrum --set stage.long.fft_len=4096 --set stage.long.bins=1"
).split()


def sets(*assignments):
    return [word for assignment in assignments for word in ("--set", assignment)]


def test_set_takes_any_key_and_overrules_the_flags_and_the_file(tmp_path):
    (tmp_path / "run.toml").write_text('[stage.part]\nkind = "select"\nrecord = "0:2"\nsample = "0:4"')
    assignments = sets("record-len=16", "stage.part.record=0:5", "stage.part.record=1:4", "stage.part.sample=")
    facts = run_json(*assignments, "--config", tmp_path / "run.toml", *SMALL)
    assert (facts["record_len"], facts["stage.part.record"], facts["stage.part.shape"]) == (16, "1:4", "2,3,16,1")


def test_a_config_file_has_a_table_for_each_stage_with_paths_from_its_own_folder(tmp_path):
    np.savetxt(tmp_path / "window.txt", np.ones(32))
    (tmp_path / "run.toml").write_text(
        """
        stage.top = { kind = "reduce", op = "max", over = "sample" }

        [stage.fringes]
        kind = "select"
        record = "1:5"  # The stream's own key of this name is a path.
        channel = 0

        [stage.bscan]
        kind = "spectrum"
        input = "fringes"
        window-file = "window.txt"
        keep = true

        [stage.profile]
        kind = "reduce"
        input = "bscan"
        op = "mean"
        over = ["line", "record"]
        """
    )
    facts = run_json("--config", tmp_path / "run.toml", *SMALL)
    assert facts["results"] == "bscan,profile,top" and facts["buffers_delivered"] == 2
    assert [facts[f"stage.bscan.{fact}"] for fact in ("shape", "type", "unit")] == ["2,4,1,32", "float32", "dB"]
    assert facts["stage.profile.axes"] == "channel,bin"


def test_a_kernel_runs_from_several_lines_of_a_config_file_and_from_a_file_beside_it(tmp_path):
    code = "int twice = 2 * p[0]; // A comment ends with its line.\nreturn twice;\n"
    (tmp_path / "code.c").write_text(code)
    (tmp_path / "run.toml").write_text(
        f"[stage.inline]\nkind = 'kernel'\nshape = ['line', 'extra=3']\nparameter_values = [4]\ncode = '''\n{code}'''\n"
        "[stage.filed]\nkind = 'kernel'\nshape = 'line'\nparameter_values = [4]\ncode_file = 'code.c'\n"
    )
    facts = run_json("--config", tmp_path / "run.toml", *SMALL, "--device", "opencl")
    assert facts["stage.inline.code"] == facts["stage.filed.code"] == code
    assert (facts["stage.inline.shape"], facts["buffers_delivered"]) == ("2,3", 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[stage]\nkind = "levels"', "write stage.NAME.KEY"),
        ("[stage.a]", "[stage.a] has no keys"),
        ('[stage.b-scan]\nkind = "levels"', '"b-scan" cannot be the name of a stage'),
        ('[[stage.a]]\nkind = "levels"', "stage.a"),
        ('[stage.a.b]\nkind = "levels"', "stage.a.b cannot be this table"),
        ('[stage.a]\nover = ["line", 3]', "stage.a.over cannot be this array"),
        ('[stage.a]\nkind = "reduse"', 'stage "a": there is no kind "reduse"; the nearest is "reduce"'),
    ],
)
def test_a_bad_stage_in_a_config_file_is_refused_with_the_cause(text, cause, tmp_path):
    (tmp_path / "run.toml").write_text(text)
    done = command("run", "--config", tmp_path / "run.toml", *SMALL)
    assert done.returncode == 1 and cause in done.stderr, done.stderr


def test_a_bad_assignment_is_refused_and_the_help_shows_a_good_one():
    assert "write KEY=VALUE" in command("run", "--set", "stage.a.kind").stderr
    assert 'the nearest is "record_len"' in command("run", "--set", "recordlen=3").stderr
    example = re.search(r"--set stage\.bscan.*", command("run", "--help").stdout)[0]
    assert run_json(*example.split(), *SMALL)["results"] == "bscan"


def test_each_levels_stage_is_summed_up_under_the_names_of_its_channels(tmp_path):
    samples = noise(4, 6, 32, 8)
    samples.tofile(tmp_path / "x.raw")
    flags = [*SMALL, "--file", tmp_path / "x.raw", "--stream-channels", 8]
    by_process = run_json(*flags, "--process", "levels")["levels"]
    assert [channel["max"] for channel in by_process] == list(samples.max((0, 1, 2)))

    flags += sets("stage.all.kind=levels")
    assert run_json(*flags)["levels"] == by_process
    assert re.findall(r"^channel (\w):", command("run", *flags).stdout, re.M) == list("ABCDEFGH")

    flags += sets("stage.two.kind=select", "stage.two.channel=2::4", "stage.some.kind=levels", "stage.some.input=two")
    facts = run_json(*flags)
    assert facts["levels"] == facts["stage.all.levels"] == by_process and facts["stage.some.levels"] == by_process[2::4]
    assert re.search(r"\nstage some:\nchannel C: .*\nchannel G: .*\n$", command("run", *flags).stdout)


def test_the_live_line_and_the_summary_name_slow_stages_as_a_cause_of_loss():
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [COMMAND, "run", "--rate", "1e8", *TOO_SLOW],
        stdout=subprocess.PIPE,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    )
    shown = b""
    while not re.search(rb"lost \([^)]*\d processing", shown):
        shown += os.read(ours, 1000)
    process.send_signal(signal.SIGINT)
    assert re.search(rb"lost \([^)]*\d processing", process.communicate()[0])


def bench(*arguments):
    done = command("bench", "--json", "--device", "host", "--record-len", 256, "--trial-ms", 20, *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_benchmark_tries_only_buffers_that_the_stages_take():
    # Neither 100 records nor groups of 3 lines fit a buffer whose size is a power of two.
    stages = sets("stage.a.kind=reduce", "stage.a.op=max", "stage.a.over=record", "stage.a.group=100")
    stages += sets("stage.b.kind=reduce", "stage.b.input=a", "stage.b.op=max", "stage.b.over=line", "stage.b.group=3")
    findings = bench("--rate", 1e9, "--nof-rec-line", 100, "--nof-lines-buf", 3, *stages)
    lines = [trial["buffer_bytes"] / (100 * 256 * 2) for trial in [findings["link"], *findings["trials"]]]
    assert len(lines) > 1 and lines == [330, 12, 6, 3][: len(lines)]

    done = command("bench", "--device", "host", *stages)
    assert done.returncode == 1 and 'stage "a": group 100 does not divide the 512' in done.stderr
