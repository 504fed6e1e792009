"""`gpustream-convert`: other programs' files to .npy, and recordings to those programs and back."""

import contextlib
import io
import os
import pty
import subprocess
import sys
import termios
import tracemalloc
import warnings

import numpy as np
import pytest
import scipy.io

from gpustream import Stream, StreamWarning, convert, open_recording
from support.binding import K
from support.command import command
from support.errors import refused
from support.recorded import VERSION_1, record_eventful_run
from support.samples import SMALL, joined, noise, real_data
from support.streams import drain

h5py = pytest.importorskip("h5py")
nptdms = pytest.importorskip("nptdms")
FORMATS = pytest.mark.parametrize("ending", [".mat", ".h5", ".tdms"])


def run(*arguments):
    """Runs the command, and returns its exit status and what it has said on stderr."""
    with contextlib.redirect_stderr(io.StringIO()) as said, warnings.catch_warnings():
        warnings.simplefilter("always", StreamWarning)
        return convert.main(list(map(str, arguments))), said.getvalue()


def converted(source, folder, *flags):
    assert run(source, folder / "out.npy", "--overwrite", *flags) == (0, "")
    return np.load(folder / "out.npy")


def write_tdms(path, groups):
    with nptdms.TdmsWriter(path) as writer:
        for group, channels in groups.items():
            writer.write_segment([nptdms.ChannelObject(group, f"c{n}", values) for n, values in enumerate(channels)])


@pytest.mark.parametrize(
    ("name", "flags", "shape", "total"),
    [
        ("raw1.tdms", [], (7, 2000), 116179872),
        ("raw1.tdms", ["--channels"], (2000, 7), 116179872),
        ("phase.mat", ["--name", "Aline"], (1, 1128), 9394933),
    ],
)
def test_real_files_convert_with_their_right_sums(name, flags, shape, total, tmp_path):
    with refused(K.ERROR_FILE, "gpustream-convert"):
        Stream(file=real_data("foreign/" + name))
    values = converted(real_data("foreign/" + name), tmp_path, *flags)
    assert (values.shape, values.sum(dtype=np.float64)) == (shape, total)


def test_matlabs_first_axis_becomes_the_samples_of_a_record(tmp_path):
    source = real_data("foreign/Fantom_mirror_old_setup.mat")
    status, said = run(source, tmp_path / "out.npy")
    assert status == 1 and "--name" in said and "Interference: int16 (31, 1024)" in said
    reference = converted(source, tmp_path, "--name", "Reference")
    converted(source, tmp_path, "--name", "Interference")
    with Stream(file=tmp_path / "out.npy", device="host").start() as stream:
        assert stream["record_len"] == 1024
        fringes = joined(drain(stream))[: 31 * 1024].reshape(31, 1024)
    assert np.array_equal(fringes - reference, np.load(real_data("mirror.npy")))


def test_each_format_gives_its_only_array_whatever_else_it_holds(tmp_path):
    samples = noise(5, 6, 7)
    scipy.io.savemat(tmp_path / "x.mat", {"run": {"data": samples.T, "rate": 1e9}, "note": "text"}, do_compression=True)
    np.savez_compressed(tmp_path / "c.npz", data=samples.astype(">i2"), rate=1e9, note="text")
    np.savez(tmp_path / "f.npz", data=np.asfortranarray(samples))
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("run/data", data=samples, compression="gzip")
        file["note"] = "text"
    for name in ("x.mat", "c.npz", "f.npz", "x.h5"):
        assert np.array_equal(converted(tmp_path / name, tmp_path), samples), name
    assert np.array_equal(converted(tmp_path / "x.mat", tmp_path, "--name", "run.data"), samples)
    assert np.array_equal(converted(tmp_path / "x.h5", tmp_path, "--name", "/run/data"), samples)


def test_doubles_that_matlab_has_stored_as_unsigned_stay_doubles(tmp_path):
    scipy.io.savemat(tmp_path / "x.mat", {"data": np.array([[1, 2, 300]], np.uint16)})
    content = bytearray((tmp_path / "x.mat").read_bytes())
    # The first byte of the array's flags is its class, which goes from uint16 to double.
    assert content[144] == 11
    content[144] = 6
    (tmp_path / "x.mat").write_bytes(content)
    values = converted(tmp_path / "x.mat", tmp_path)
    assert values.dtype == np.float64 and values.tolist() == [[1, 2, 300]]


def test_a_row_vector_and_a_column_vector_of_matlabs_are_both_one_record(tmp_path):
    scipy.io.savemat(tmp_path / "x.mat", {"row": noise(1, 50), "column": noise(50, 1)})
    for name in ("row", "column"):
        assert np.array_equal(converted(tmp_path / "x.mat", tmp_path, "--name", name), noise(1, 50))


def test_complex_numbers_become_two_channels(tmp_path):
    expected = noise(3, 8, 2).astype(np.float64)
    scipy.io.savemat(tmp_path / "x.mat", {"iq": (expected @ [1, 1j]).T})
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["iq"] = expected.view([("real", "f8"), ("imag", "f8")])[..., 0]
    assert all(np.array_equal(converted(tmp_path / name, tmp_path), expected) for name in ("x.mat", "x.h5"))


@pytest.mark.parametrize("dtype", ["f8", "i4", "i2"])
@pytest.mark.parametrize("shape", [(2, 3, 16), (2, 2, 3, 16), (2, 2, 3, 16, 2)])
def test_a_converted_volume_plays_with_no_warning(dtype, shape, tmp_path):
    scipy.io.savemat(tmp_path / "x.mat", {"volume": noise(*shape).astype(dtype).T})
    converted(tmp_path / "x.mat", tmp_path)
    with Stream(file=tmp_path / "out.npy", device="host").start() as stream:
        assert (stream["record_len"], stream["warning"]) == (16, "")
        assert np.array_equal(joined(drain(stream)), noise(*shape).ravel())


def test_complex_integers_keep_their_type_and_a_row_vector_is_one_record(tmp_path):
    expected = noise(40, 2).astype(np.uint8)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["iq"] = expected.view([("real", "u1"), ("imag", "u1")])
    values = converted(tmp_path / "x.h5", tmp_path)
    assert values.dtype == np.uint8 and np.array_equal(values, expected)


def test_data_that_a_file_lacks_or_that_its_index_lacks_is_never_made_up_or_left_out(tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("unfinished", (4, 8), "i2", chunks=(1, 8))[:2] = 5
        layout = h5py.VirtualLayout((8,), "i2")
        layout[:] = h5py.VirtualSource("gone.h5", "data", (8,))
        file.create_virtual_dataset("virtual", layout)
    assert "gone.h5" in run(tmp_path / "x.h5", tmp_path / "a.npy", "--name", "virtual")[1]
    assert "never written" in run(tmp_path / "x.h5", tmp_path / "a.npy", "--name", "unfinished")[1]

    for mode, has_index in [("w", True), ("a", False)]:
        with nptdms.TdmsWriter(str(tmp_path / "x.tdms"), mode, index_file=has_index) as writer:
            writer.write_segment([nptdms.ChannelObject("group", "only", noise(64))])
    assert converted(tmp_path / "x.tdms", tmp_path, "--name", "group/only").shape == (1, 128)


def test_a_gap_at_the_end_is_exported_and_a_damaged_recording_is_refused(tmp_path):
    with Stream(source="external", device="host", record=tmp_path / "x.npy", **SMALL).start() as stream:
        stream.push(noise(384))
        stream.push_overflow()
        stream.push_end()
        drain(stream)
    assert run(tmp_path / "x.npy", tmp_path / "x.h5") == (0, "")
    with h5py.File(tmp_path / "x.h5", "r+") as file:
        assert (file["End/overflows"][0], file["End/complete"][0]) == (1, 1)
        file["samples"][0] //= 2
    assert "have been changed" in run(tmp_path / "x.h5", tmp_path / "edited.npy")[1]
    with open(tmp_path / "x.npy", "r+b") as file:
        file.seek(600)
        file.write(b"damage")
    status, said = run(tmp_path / "x.npy", tmp_path / "y.h5")
    assert status == 1 and "row 0 of samples" in said and not (tmp_path / "y.h5").exists()


def test_tdms_channels_are_records_unless_the_user_says_otherwise(tmp_path):
    samples = noise(3, 50)
    write_tdms(tmp_path / "x.tdms", {"even": samples, "uneven": [samples[0], samples[1, :20]]})
    assert np.array_equal(converted(tmp_path / "x.tdms", tmp_path, "--name", "even"), samples)
    assert np.array_equal(converted(tmp_path / "x.tdms", tmp_path, "--name", "even", "--channels"), samples.T)
    assert np.array_equal(converted(tmp_path / "x.tdms", tmp_path, "--name", "uneven/c1"), samples[1:2, :20])
    status, said = run(tmp_path / "x.tdms", tmp_path / "new.npy", "--name", "uneven")
    assert status == 1 and '--name "uneven/c1"' in said and not (tmp_path / "new.npy").exists()


@FORMATS
@pytest.mark.parametrize("part_bytes", [0, 20_000], ids=["whole", "parts"])
def test_a_recording_comes_back_whole_from_each_format(ending, part_bytes, tmp_path):
    first, other, back = (tmp_path / name for name in ("first", "other", "back"))
    for folder in (first, other, back):
        folder.mkdir()
    record_eventful_run(first / "x.npy", recording_part_bytes=part_bytes)
    assert run(first / "x.npy", other / f"x{ending}") == (0, "")
    for path in other.iterdir():
        assert run(path, back / path.with_suffix(".npy").name) == (0, "")
    contents = [{path.name: path.read_bytes() for path in folder.iterdir()} for folder in (first, back)]
    assert contents[0] == contents[1] and command("info", "--verify", back / "x.npy").returncode == 0


@FORMATS
def test_recordings_of_version_1_and_empty_ones_come_back_too(ending, tmp_path):
    Stream(source="external", device="host", record=tmp_path / "empty.npy", **SMALL).start().close()
    for source in (VERSION_1, tmp_path / "empty.npy"):
        assert run(source, tmp_path / f"x{ending}", "--overwrite") == (0, "")
        assert np.array_equal(converted(tmp_path / f"x{ending}", tmp_path), np.load(source))
        assert (tmp_path / "out.index.jsonl").read_bytes() == source.with_suffix(".index.jsonl").read_bytes()


def test_other_programs_find_the_arrays_and_their_metadata(tmp_path):
    record_eventful_run(tmp_path / "x.npy")
    recording = open_recording(tmp_path / "x.npy")
    for ending in (".mat", ".h5", ".tdms"):
        assert run(tmp_path / "x.npy", tmp_path / f"x{ending}") == (0, "")

    mat = scipy.io.loadmat(tmp_path / "x.mat", simplify_cells=True)
    assert np.array_equal(mat["samples"].T, recording.samples)
    assert np.array_equal(mat["Buffers"]["valid"].T, recording.valid)
    assert list(mat["Properties"]["bscan"]["axis_names"]) == ["bin", "channel", "record", "line", "buffer"]
    assert mat["Properties"]["Index"]["text"] == 'µ "x"'
    with h5py.File(tmp_path / "x.h5") as file:
        assert np.array_equal(file["bscan"], recording["bscan"], equal_nan=True) and file["bscan"].attrs["unit"] == "dB"
        assert file["Buffers/lost"][3] == 1 and file["Index"].attrs["sample_rate"] == 1e9
    channel = nptdms.TdmsFile.read(tmp_path / "x.tdms")["samples"]["B"]
    assert np.array_equal(channel[:], recording.samples[..., 1].ravel()) and channel.properties["wf_increment"] == 1e-9


@pytest.mark.parametrize("ending", [".h5", ".tdms"])
def test_a_large_recording_goes_both_ways_in_pieces(ending, tmp_path):
    keys = {"record_len": 1 << 20, "nof_rec_line": 3, "nof_lines_buf": 2, "stream_channels": 2, "ring_buffers": 2}
    with Stream(device="host", rate=0, buffers=8, record=tmp_path / "x.npy", **keys) as stream:
        assert len([None for _ in stream]) == 8
    tracemalloc.start()
    assert (
        run(tmp_path / "x.npy", tmp_path / f"x{ending}") == run(tmp_path / f"x{ending}", tmp_path / "y.npy") == (0, "")
    )
    assert tracemalloc.get_traced_memory()[1] < (tmp_path / "x.npy").stat().st_size / 2
    tracemalloc.stop()
    assert (tmp_path / "x.npy").read_bytes() == (tmp_path / "y.npy").read_bytes()
    for path in tmp_path.iterdir():
        path.unlink()


def test_bad_input_is_refused_with_its_cure_and_no_file_is_changed_or_left(tmp_path):
    samples = noise(40, 50)
    np.savez(tmp_path / "x.npz", data=samples)
    scipy.io.savemat(tmp_path / "x.mat", {"data": samples})
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["data"] = samples
    for name in ("x.npz", "x.mat", "x.h5"):
        (tmp_path / f"cut_{name}").write_bytes((tmp_path / name).read_bytes()[:-500])
    (tmp_path / "x.csv").write_text("1,2,3")
    (tmp_path / "text.mat").write_text("# Created by Octave 7.3.0")
    (tmp_path / "old.npy").write_text("old")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for source, target, flags, words in [
        ("cut_x.npz", "y.npy", [], "copied whole"),
        ("cut_x.mat", "y.npy", [], "copied whole"),
        ("cut_x.h5", "y.npy", [], "copied whole"),
        ("text.mat", "y.npy", [], "save -v7"),
        ("none.mat", "y.npy", [], "none.mat"),
        ("x.csv", "y.npy", [], "no MAT, HDF5"),
        ("x.npz", "old.npy", [], "--overwrite"),
        ("x.npz", "no/y.npy", [], "no folder"),
        ("x.npz", "y.npy", ["--name", "date"], "data: int16 (40, 50)"),
        ("x.npz", "y.npy", ["--channels"], "TDMS"),
        ("x.npz", "y.h5", [], "no index"),
        (VERSION_1, "y.xls", [], ".tdms"),
    ]:
        status, said = run(tmp_path / source, tmp_path / target, *flags)
        assert status == 1 and words in said, said
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_terminal_shows_the_progress(tmp_path):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    program = "import sys, gpustream.convert; sys.exit(gpustream.convert.main())"
    subprocess.run([sys.executable, "-c", program, VERSION_1, tmp_path / "x.h5"], stderr=theirs, check=True)
    assert b"samples:   0%" in os.read(ours, 4096)
