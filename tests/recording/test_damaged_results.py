"""Recordings of results that are damaged or cut short: what `info` finds, and what `recover` keeps."""

import json
import os
import subprocess

import numpy as np
import pytest

from support.binding import COMMAND
from support.command import command
from support.doubles import DOUBLES
from support.recorded import FLAGS, VERSION_2, index_of, info, right_buffers
from support.recorded_results import (
    copy_of_version_2,
    file_of,
    rows_of,
)
from support.samples import ramp
from support.waiting import eventually

# These flags give the command the stages of the checked-in recording, which include `mean`.
STAGE_FLAGS = ["--settings-from", VERSION_2]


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
