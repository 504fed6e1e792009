"""The Python package's streams: keywords, loops, waits, errors and settings files."""

import os
import signal
import subprocess
import sys
import threading
import tomllib

import numpy as np
import pytest

import gpustream
from gpustream import Config, Stream
from gpustream.buffer import BufferStruct
from gpustream.calls import status_of
from support import binding
from support.command import run_json
from support.devices import DEVICES
from support.errors import refused
from support.holding_cards import holding_card, holding_stream
from support.samples import SMALL, noise, ramp, real_data
from support.streams import drain, take
from support.waiting import eventually

ON_HOST = SMALL | {"device": "host", "rate": 0}


@pytest.mark.parametrize("device", DEVICES)
def test_a_loop_starts_the_stream_and_plays_the_radar_recording_bit_for_bit(device):
    radar = np.load(real_data("radar.npy"))
    with Stream(file=real_data("radar.npy"), nof_rec_line=9, nof_lines_buf=5, device=device) as stream:
        for _ in range(2):
            played = np.concatenate([buffer.samples.numpy()[buffer.valid] for buffer in stream])
            assert np.array_equal(played.reshape(radar.shape), radar)


def test_a_loop_releases_each_buffer_and_a_later_loop_goes_on_where_it_was_left():
    with Stream(buffers=20, ring_buffers=2, **ON_HOST) as stream:
        for first in stream:
            assert stream["buffers_held"] == 1
            if first.sequence == 4:
                break
        assert stream["buffers_held"] == 0
        assert [buffer.sequence for buffer in stream] == list(range(5, 20))
        with pytest.raises(gpustream.HandleError, match="released"):
            first.samples.numpy()
    with pytest.raises(gpustream.HandleError):
        iter(stream)


def test_a_buffer_and_a_stream_that_nothing_refers_to_are_given_back():
    stream = Stream(**ON_HOST).start()
    stream.acquire()
    assert stream["buffers_held"] == 0
    handle = stream.handle
    del stream
    assert status_of("start", handle) == binding.K.ERROR_HANDLE


def test_keywords_may_be_paths_slices_lists_and_arrays(tmp_path):
    samples = noise(3, 4, 32, 1)
    np.save(tmp_path / "x.npy", samples[None])
    taps = np.array([1, 2j, -1])
    stages = {
        "part": {"kind": "select", "sample": slice(None, None, -2), "record": np.int64(1), "keep": True},
        "filtered": {"kind": "filter", "input": "part", "filter_values": taps, "keep": np.True_},
        "mean": {"kind": "reduce", "input": "filtered", "op": "mean", "over": ["line", "record"]},
    }
    with Stream(
        file=tmp_path / "x.npy", device="host", sample_rate=np.float32(2e9), record=None, stages=stages
    ) as stream:
        buffer = take(stream.start())
        part = samples[:, 1:2, ::-2]
        filtered = np.apply_along_axis(np.convolve, 2, part, taps, "same")
        assert set(stream.results) == set(stages) and np.array_equal(buffer["part"], part)
        assert np.allclose(buffer["mean"], filtered.mean(axis=(0, 1)), atol=0.05)
        assert buffer["mean"].axes[0] == gpustream.Axis("sample", 16, 31 / 2e9, -2 / 2e9, "s")


@pytest.mark.parametrize(
    ("keys", "kind", "words"),
    [
        ({"recrod_len": 4}, gpustream.UnknownKeyError, "record_len"),
        ({"record_len": 2**64 + 32}, gpustream.SettingError, "18446744073709551648"),
        ({"record_len": 32.5}, gpustream.SettingError, "whole number"),
        ({"file": "a\0b"}, gpustream.ArgumentError, "zero character"),
        ({"file": "none.npy"}, gpustream.FileError, "none.npy"),
        ({"window_values": np.ones((4, 8))}, gpustream.SettingError, "one axis"),
        ({"window_values": [1j]}, gpustream.SettingError, "real"),
        ({"window_values": [[1], [1, 2]]}, gpustream.SettingError, "no array"),
        ({"rate": {}}, gpustream.SettingError, "dict"),
        ({"stages": {"bscan": "spectrum"}}, gpustream.SettingError, "kind"),
        ({"stages": ["spectrum"]}, gpustream.SettingError, "dictionary"),
    ],
)
def test_a_bad_setting_raises_a_subclass_of_error_that_names_it(keys, kind, words):
    with pytest.raises(kind, match=words) as caught:
        Stream(**keys)
    assert isinstance(caught.value, gpustream.Error)


def test_keys_are_read_in_their_own_types_and_an_unset_number_is_none():
    with Stream(process="levels", stages={"top": {"kind": "convert", "to": "u8"}}, **ON_HOST) as stream:
        keys = ["record_len", "launch_budget_ms", "health", "recording_text", "sample_rate", "stage.top.min"]
        assert [repr(stream[key]) for key in keys] == ["32", "10.0", "'stopped'", "''", "None", "None"]
        assert stream.counters()["buffers_lost"] == 0


def test_an_index_reads_what_numpys_index_gives():
    with Stream(stream_channels=2, **ON_HOST).start() as stream, take(stream) as buffer:
        whole = buffer.samples.numpy()
        for index in [
            1,
            -1,
            (2, 3),
            (1, 2, 3, 1),
            (1, slice(1, 3), 5),
            (..., 0),
            (np.int8(1), [0, 2]),
            True,
            (0, ..., [1, 0]),
        ]:
            assert np.array_equal(buffer.samples[index], whole[index]), index
        with pytest.raises(IndexError):
            buffer.samples[3]


@pytest.mark.parametrize("device", DEVICES)
def test_pinned_arrays_are_pushed_and_read_into_and_other_types_are_refused(device):
    with Stream(source="external", stream_channels=2, device=device, **SMALL) as stream:
        samples = stream.pin(noise(3, 4, 32, 2))
        out = stream.pin(np.empty_like(samples))
        stream.start()
        assert stream.push(samples) == samples.size
        assert stream.push_planar(samples[..., 0], samples[..., 1].astype(">i2")) == samples.size // 2
        with pytest.raises(gpustream.ArgumentError, match="float64.*astype"):
            stream.push(samples / 2)
        stream.push_end()
        assert [np.array_equal(buffer.samples.numpy(out), samples) for buffer in stream] == [True, True]
        with pytest.raises(gpustream.EndOfStream):
            stream.push(samples)
        stream.unpin(out)


def test_a_push_returns_what_was_taken_when_its_time_is_up():
    with Stream(source="external", ring_buffers=2, **ON_HOST).start() as stream:
        taken = stream.push(noise(100 * 384), timeout=0.05)
        stream.stop()
        assert 0 < taken < 100 * 384 and len(drain(stream)) == taken // 384


def test_other_threads_run_during_a_wait_and_can_end_it():
    with Stream(source="external", **ON_HOST).start() as stream:
        assert stream.acquire(timeout=0.01) is None
        seen = []
        for end in (stream.cancel, stream.close):
            loop = threading.Thread(target=lambda: seen.extend(buffer.sequence for buffer in stream))
            loop.start()
            stream.push(ramp(0, 384))
            eventually(lambda: stream["buffers_delivered"] == 1)
            end()
            loop.join()
            if not stream.closed:
                stream.stop()
                stream.start()
        assert seen == [0, 0]


def test_ctrl_c_ends_a_wait():
    program = """if True:
        import gpustream, signal
        # A process that a shell has started in the background ignores this signal.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with gpustream.Stream(source="external", device="host").start() as stream:
            print(flush=True)
            stream.acquire()"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert child.stderr.read().strip().endswith(b"KeyboardInterrupt")


def test_a_buffer_that_comes_together_with_ctrl_c_is_given_by_the_next_acquire(monkeypatch):
    def interrupted(name, *arguments):
        status_of(name, arguments[0], binding.PATIENCE, arguments[2])
        raise KeyboardInterrupt

    with Stream(**ON_HOST).start() as stream:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(gpustream.reader, "status_of", interrupted)
            stream.acquire()
        assert [take(stream).sequence for _ in range(2)] == [0, 1]


def test_each_buffer_has_the_axes_of_its_own_calibration():
    stages = {"part": {"kind": "select", "sample": "0:8"}}
    with Stream(source="external", stages=stages, **ON_HOST).start() as stream:
        buffers = []
        for first in (8, 8, 16):
            stream.push(np.arange(384, dtype=np.int16))
            buffers.append(take(stream))
            stream.calibrate(stages={"part": {"sample": slice(first, first + 8)}})
        for buffer in buffers:
            assert np.array_equal(buffer["part"][0, 0, :, 0], buffer["part"].axes[2].values)
        assert [buffer["part"].axes[2].start for buffer in buffers] == [0, 8, 8] and stream.shape("part").axes[
            2
        ].start == 16


def test_a_loop_after_a_cancelled_one_has_a_new_run():
    with Stream(buffers=30, **ON_HOST) as stream:
        assert len([stream.cancel() for _ in stream]) == 1
        assert [buffer.sequence for buffer in stream] == list(range(30))


def test_a_warning_of_the_open_becomes_one_of_pythons():
    with pytest.warns(gpustream.StreamWarning, match="file_loop"):
        Stream(file_loop=True, **ON_HOST).close()


def test_the_log_the_version_and_the_devices_are_text():
    gpustream.set_log_level("warning")
    with pytest.warns(gpustream.StreamWarning):
        Stream(file_loop=True, **ON_HOST).close()
    assert any(level == "warning" and "file_loop" in text for level, text in gpustream.read_log())
    gpustream.set_log_level("off")
    assert "host" in gpustream.version() and "host" in gpustream.devices()


def test_the_card_can_be_locked_and_triggered():
    card = holding_card("adq3_host", rate=-1)
    with holding_stream("adq3_host", adq3_trigger="software").start() as stream:
        with stream.lock_card() as (control_unit, adq_num):
            assert control_unit and adq_num == 1
            with pytest.raises(gpustream.HungError), stream.lock_card(timeout=0):
                pass
        stream.trigger(12)
        assert take(stream)["headers"].shape == (3, 4, 1, 3) and card["records"] == 12


def test_keywords_overrule_a_settings_file_whatever_their_order(tmp_path):
    (tmp_path / "x.toml").write_text("record_len = 64\nnof_rec_line = 5\n[stage.top]\nkind = 'levels'\nthreshold = 7")
    with Stream(record_len=32, config=tmp_path / "x.toml", device="host", stages={"top": {"threshold": 9}}) as stream:
        assert [stream[key] for key in ("record_len", "nof_rec_line", "stage.top.threshold")] == [32, 5, 9]


def test_a_settings_file_that_is_wrong_changes_no_key(tmp_path):
    (tmp_path / "x.toml").write_text("nof_rec_line = 5\nrecord_len = 'many'")
    config = Config(**ON_HOST)
    with refused(binding.K.ERROR_VALUE, "x.toml", "record_len"):
        config.set(config=tmp_path / "x.toml")
    with Stream(config) as stream:
        assert stream["nof_rec_line"] == 4


def test_saved_settings_give_the_latest_calibration_to_the_command_and_to_a_stream_in_another_folder(tmp_path):
    np.save(tmp_path / "x.npy", noise(1, 3, 4, 32, 1))
    np.savetxt(tmp_path / "phase.txt", np.arange(32) ** 2 / 99)
    (tmp_path / "elsewhere").mkdir()
    text = 'a "quoted"\nµ \\ text'
    stages = {
        "bscan": {"kind": "spectrum", "dispersion_file": "phase.txt", "window_file": "phase.txt", "window": "given"},
        "some": {"kind": "select", "record": "1:3"},
    }
    first_folder = os.getcwd()
    os.chdir(tmp_path)
    try:
        stream = Stream(file="x.npy", device="host", process="levels", recording_text=text, stages=stages)
    finally:
        os.chdir(first_folder)
    with stream:
        stream.calibrate(threshold=5000, stages={"bscan": {"dispersion_poly": [0, 0, 30.5]}})
        stream.save_settings(saved := tmp_path / "elsewhere/saved.toml")
        expected = take(stream.start())
        with Stream(config=saved) as again:
            buffer = take(again.start())
            assert all(np.array_equal(buffer[name], expected[name]) for name in ("result", "bscan", "some"))
            assert again["recording_text"] == text
    assert sorted(tomllib.loads(saved.read_text())) == "device file process recording_text stage threshold".split()
    assert run_json("--config", saved)["buffers_delivered"] == 1


def test_the_packages_struct_is_the_headers():
    for name, _ in BufferStruct._fields_[:-1]:
        ours, headers = (getattr(struct, name) for struct in (BufferStruct, binding.BufferStruct))
        assert (ours.offset, ours.size) == (headers.offset, headers.size)
    assert len(bytes(BufferStruct())) == len(bytes(binding.BufferStruct()))
