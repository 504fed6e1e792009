"""`gpustream.open_recording`: arrays, axes, valid lines and gaps, of whole and of damaged recordings."""

import numpy as np
import pytest

import gpustream
from gpustream import Gap, Stream, open_recording
from support.recorded import VERSION_1, VERSION_2, copy_of_version_1, index_of, record_eventful_run
from support.samples import SMALL, ramp
from support.streams import drain


@pytest.mark.parametrize("part_bytes", [0, 20_000], ids=["whole", "parts"])
def test_a_recording_has_what_its_stream_delivered(part_bytes, tmp_path):
    delivered = record_eventful_run(tmp_path / "x.npy", recording_part_bytes=part_bytes)
    recording = open_recording(tmp_path / "x.npy")
    assert len(recording) == 7 and recording.is_complete and (len(recording.samples.parts) > 1) == bool(part_bytes)
    for name in ("samples", "bscan"):
        expected = np.array([buffer.arrays[name] for buffer in delivered])
        array = recording[name]
        for index in (slice(None), -2, (slice(1, 6, 2), 0), (4, 1, slice(2)), slice(0), (slice(5), 0, ..., [1, 0])):
            assert np.array_equal(array[index], expected[index], equal_nan=True)
        assert np.array_equal(array, expected, equal_nan=True) and np.array_equal(list(array), expected, equal_nan=True)
        assert all(isinstance(part, np.memmap) and not part.flags.writeable for part in array.parts)
    assert np.array_equal(recording.valid, [buffer.valid for buffer in delivered]) and not recording.valid.all()
    assert recording.buffers["sequence"].tolist() == [0, 1, 2, 4, 5, 6, 7]
    assert recording.gaps == [Gap(3, lost=1, restarts=1, overflows=1), Gap(6, lost=0, restarts=1, overflows=1)]
    assert recording.samples.axes[3] == gpustream.Axis("sample", 32, 0, 1e-9, "s") and recording["bscan"].unit == "dB"
    assert [row["last_sequence"] for row in recording["mean"].blocks] == [2, 7] and recording["mean"].block == 4


def test_recordings_of_both_released_versions_open():
    recording = open_recording(VERSION_1)
    lines = [line for line in index_of(VERSION_1) if "sequence" in line]
    assert np.array_equal(recording.samples, np.load(VERSION_1))
    assert [axis.name for axis in recording.samples.axes] == ["buffer", "line", "record", "sample", "channel"]
    assert sum(gap.lost for gap in recording.gaps) == sum(line["lost"] for line in lines) > 0
    assert list(open_recording(VERSION_2).arrays) == ["samples", "bscan", "mean"]


def test_any_of_a_recordings_files_names_it(tmp_path):
    keys = {"record": tmp_path / "a.b.npy", "recording_what": "results", "stages": {"top": {"kind": "levels"}}}
    with Stream(device="host", rate=0, buffers=2, **SMALL, **keys).start() as stream:
        drain(stream)
    for name in ("a.b.npy", "a.b.top.npy", "a.b.index.jsonl"):
        assert open_recording(tmp_path / name)["top"].shape == (2, 1, 10)
    with pytest.raises(gpustream.UnknownKeyError, match="top"):
        _ = open_recording(tmp_path / "a.b.npy").samples


def test_a_recording_without_buffers_is_empty(tmp_path):
    Stream(source="external", device="host", record=tmp_path / "x.npy", **SMALL).start().close()
    recording = open_recording(tmp_path / "x.npy")
    assert (recording.samples.shape, recording.valid.shape, recording.gaps) == ((0, 3, 4, 32, 1), (0, 3), [])


@pytest.mark.parametrize("damaged", [0, 1], ids=["samples", "index"])
def test_a_recording_that_was_cut_short_gives_its_whole_buffers_and_warns(damaged, tmp_path):
    paths = copy_of_version_1(tmp_path)
    content = paths[damaged].read_bytes()
    end = content.index(b'"sequence":2') if damaged else 512 + 2 * 768 + 100
    paths[damaged].chmod(0o600)
    paths[damaged].write_bytes(content[:end])
    with pytest.warns(gpustream.StreamWarning, match="cut short after 2 buffers"):
        recording = open_recording(paths[0])
    assert not recording.is_complete and np.array_equal(recording.samples[0].ravel(), ramp(0, 384))
    assert len(recording.samples) == len(recording.valid) == 2


@pytest.mark.parametrize("missing", [0, 2, 4])
def test_a_missing_part_is_warned_of_and_in_the_middle_it_is_a_gap(missing, tmp_path):
    with Stream(device="host", rate=0, buffers=5, record=tmp_path / "x.npy", recording_part_bytes=1, **SMALL) as stream:
        drain(stream.start())
    for path in tmp_path.glob(f"x.000{missing}.*"):
        path.unlink()
    with pytest.warns(gpustream.StreamWarning, match="part"):
        recording = open_recording(tmp_path / "x.npy")
    assert not recording.is_complete and recording.gaps == ([Gap(2, 1, 0, 0)] if missing == 2 else [])
    assert open_recording(tmp_path / "x.0001.npy").is_complete


def test_parts_of_two_recordings_are_not_joined(tmp_path):
    for name in "xy":
        keys = {"record": tmp_path / f"{name}.npy", "recording_part_bytes": 1}
        with Stream(device="host", rate=0, buffers=2, **keys, **SMALL) as stream:
            drain(stream.start())
    for path in tmp_path.glob("y.0001.*"):
        path.replace(tmp_path / ("x" + path.name[1:]))
    with pytest.raises(gpustream.FileError, match="several recordings"):
        open_recording(tmp_path / "x.npy")


def test_axes_that_a_calibration_has_changed_are_warned_of_and_kept(tmp_path):
    keys = {
        "record": tmp_path / "x.npy",
        "recording_what": "both",
        "stages": {"part": {"kind": "select", "sample": "0:8"}},
    }
    with Stream(source="external", device="host", **keys, **SMALL).start() as stream:
        for _ in range(2):
            stream.push(ramp(0, 384))
            stream.acquire()
            stream.calibrate(stages={"part": {"sample": "8:16"}})
    with pytest.warns(gpustream.StreamWarning, match="axes or the unit of part"):
        recording = open_recording(tmp_path / "x.npy")
    shapes = recording["part"].shape_by_calibration
    assert [shapes[number].axes[2].start for number in recording.buffers["calibration"]] == [0, 8]


def test_what_is_no_recording_is_refused_with_the_reason(tmp_path):
    samples, index = copy_of_version_1(tmp_path)
    np.save(tmp_path / "plain.npy", np.zeros(3))
    for path, words in [("none.npy", "no recording"), ("plain.npy", "numpy.load")]:
        with pytest.raises(gpustream.FileError, match=words):
            open_recording(tmp_path / path)
    text = index.read_text()
    index.chmod(0o600)
    for changed, words in [(text.replace('"version":1', '"version":3'), "newer"), ("[]", "does not begin")]:
        index.write_text(changed)
        with pytest.raises(gpustream.FileError, match=words):
            open_recording(samples)
