"""What a program learns of its stages, how it reads their results, and how it changes them while streaming."""

import ctypes as c

import numpy as np
import pytest

from gpustream import Stream
from support.binding import RESULT_TYPES, K, View, call
from support.devices import KERNEL_DEVICES, RING_AND_DIRECT, needs_driver_doubles
from support.doubles import Double
from support.errors import refused
from support.pipelines import WATCHDOG_MS, Checker, check_stages, open_stages, run_stages
from support.queues import side_of
from support.samples import SMALL, noise
from support.streams import counts, take
from support.waiting import eventually

every_device = pytest.mark.parametrize("device", KERNEL_DEVICES)

OCT = {
    "fringes": {"kind": "select", "channel": "0", "record": "8:520", "flip": "odd"},
    "bscan": {"kind": "spectrum", "input": "fringes", "background": "line", "keep": 1},
    "enface": {"kind": "reduce", "input": "bscan", "op": "mean", "over": "bin"},
}
# A stage with a result of each type, by the type's name.
EVERY_TYPE = {
    "complex64": {"kind": "fft", "along": "sample"},
    "float32": {"kind": "convert", "to": "magnitude"},
    "float64": {"kind": "levels"},
    "int16": {"kind": "select", "sample": "::-2"},
    "uint8": {"kind": "convert", "to": "u8"},
}


def test_the_facts_of_each_stage_are_known_before_the_start():
    with Stream(device="host", stages=OCT, nof_rec_line=528, stream_channels=2, ring_buffers=1) as stream:
        assert stream["results"] == "bscan,enface"
        assert stream["stages"] == "fringes,bscan,enface"
        for name, axes, shape, kind, unit in [
            ("samples", "line,record,sample,channel", (2, 528, 2048, 2), "int16", "codes"),
            ("fringes", "line,record,sample,channel", (2, 512, 2048, 1), "int16", "codes"),
            ("bscan", "line,record,channel,bin", (2, 512, 1, 1024), "float32", "dB"),
            ("enface", "line,record,channel", (2, 512, 1), "float32", "dB"),
        ]:
            assert [stream[f"stage.{name}.{fact}"] for fact in ("axes", "type", "unit")] == [axes, kind, unit]
            assert stream.shape(name).lengths == shape
            assert RESULT_TYPES[counts(stream, f"stage.{name}.type")[0] - 1] == np.dtype(kind)
            assert stream[f"stage.{name}.bytes"] == np.prod(shape) * np.dtype(kind).itemsize
            assert stream[f"stage.{name}.floats"] == np.prod(shape)
        assert counts(stream, "stage.bscan.fft_len stage.bscan.bin.length stage.enface.block") == [2048, 1024, 1]
        assert stream["stage.fringes.record"] == "8:520"
        with refused(K.ERROR_KEY, '"bscna"', '"bscan"'):
            stream["stage.bscna.shape"]
        with refused(K.ERROR_KEY, '"bscan"', '"shape"'):
            stream["stage.bscan.shap"]


def test_axes_are_in_seconds_and_hertz_and_values_in_volts_where_those_are_known():
    stages = {
        "late": {"kind": "select", "sample": "10::2"},
        "volts": {"kind": "convert", "input": "late", "to": "volts"},
        "power": {"kind": "spectrum", "input": "volts", "fft_len": 50, "first_bin": 3, "spectrum_output": "power"},
        "both_sides": {"kind": "fft", "along": "sample", "shift": 1},
        "coarse": {"kind": "reduce", "op": "mean", "over": "sample", "group": 4, "buffers": 5},
    }
    signal = {"sample_rate": 1e9, "trigger_delay": 1e-6, "volts_per_code": 1e-4}
    with Stream(device="host", stages=stages, **signal, **SMALL) as stream:
        for axis, start, step, unit in [
            ("samples.sample", 1e-6, 1e-9, "s"),
            ("volts.sample", 1.01e-6, 2e-9, "s"),
            ("power.bin", 3e7, 1e7, "Hz"),
            ("both_sides.sample", -5e8, 1e9 / 32, "Hz"),
            ("coarse.sample", 1.0015e-6, 4e-9, "s"),
            ("coarse.record", 0, 1, ""),
        ]:
            assert stream[f"stage.{axis}.start"] == pytest.approx(start, rel=1e-12, abs=0), axis
            assert stream[f"stage.{axis}.step"] == pytest.approx(step, rel=1e-12, abs=0), axis
            assert stream[f"stage.{axis}.unit"] == unit, axis
        assert [stream[f"stage.{name}.unit"] for name in ("late", "volts", "power")] == ["codes", "V", "V^2"]
        assert stream["stage.coarse.block"] == 5
    with Stream(device="host", stages={"bins": {"kind": "spectrum"}}, **SMALL) as stream:
        assert (stream["stage.bins.bin.step"], stream["stage.bins.bin.unit"]) == (1, "")


@every_device
@RING_AND_DIRECT
def test_a_result_of_each_type_is_read_as_floats_as_bytes_and_on_the_device(device, ring, tmp_path):
    samples = noise(1, 3, 4, 32, 2)
    with open_stages(device, EVERY_TYPE, samples, tmp_path, ring_buffers=ring).start() as stream:
        buffer = take(stream)
        results = Checker(EVERY_TYPE).check(buffer)
        assert [values.dtype.name for values in results.values()] == list(EVERY_TYPE)
        side = side_of(stream)
        for name, values in (results | {"samples": samples[0]}).items():
            floats = np.empty(stream[f"stage.{name}.floats"], np.float32)
            assert call("read_stage", buffer.handle, name, floats, floats.size) == K.OK
            assert np.array_equal(
                floats, values.ravel().view(np.float32) if name == "complex64" else values.ravel().astype(np.float32)
            )

            part = np.zeros(12, np.uint8)
            assert call("read_stage_bytes", buffer.handle, name, 5, part, 11) == K.OK
            assert part.tobytes() == values.tobytes()[5:16] + b"\0"

            view = View()
            assert call("view_stage", buffer.handle, name, c.byref(view)) == K.OK
            assert (view.offset, view.bytes, view.parent) == (0, values.nbytes, view.samples)
            assert side.read(view.samples, values.nbytes // 2).tobytes() == values.tobytes()
        assert buffer.release()


def test_each_way_to_read_a_stage_refuses_bad_arguments():
    stages = {"bins": {"kind": "spectrum"}, "peak": {"kind": "reduce", "input": "bins", "op": "max", "over": "bin"}}
    room = np.zeros(100, np.float32)
    view = View()
    calls = {"read_stage": (room, 12), "read_stage_bytes": (0, room, 48), "view_stage": (c.byref(view),)}
    with Stream(device="host", stages=stages, rate=0, **SMALL).start() as stream:
        buffer = take(stream)
        for function, arguments in calls.items():
            with refused(K.ERROR_KEY, '"peek"', '"peak"'):
                call(function, buffer.handle, "peek", *arguments)
            with refused(K.ERROR_KEY, "stage.bins.keep=1"):
                call(function, buffer.handle, "bins", *arguments)
            with refused(K.ERROR_ARGUMENT, "name"):
                call(function, buffer.handle, None, *arguments)
        for function, arguments in {
            "read_stage": (None, 12),
            "read_stage_bytes": (0, None, 48),
            "view_stage": (None,),
        }.items():
            with refused(K.ERROR_ARGUMENT):
                call(function, buffer.handle, "peak", *arguments)
        with refused(K.ERROR_CAPACITY, "12"):
            call("read_stage", buffer.handle, "peak", room, 11)
        for offset, count in [(0, 49), (48, 1), (49, 0), (2**64 - 1, 2), (2, 2**64 - 1)]:
            with refused(K.ERROR_ARGUMENT, "48"):
                call("read_stage_bytes", buffer.handle, "peak", offset, room, count)
        with refused(K.ERROR_STATE, "peak", "gpustream_read_stage"):
            call("read_result", buffer.handle, room, room.size)
        assert not room.any()

        assert call("read_stage_bytes", buffer.handle, "peak", 48, room, 0) == K.OK
        assert all(call(function, buffer.handle, "peak", *arguments) == K.OK for function, arguments in calls.items())
        buffer.release()
        for function, arguments in calls.items():
            with refused(K.ERROR_HANDLE):
                call(function, buffer.handle, "peak", *arguments)


@pytest.mark.parametrize("kept", ["", "fringes", "bins", "level", "fringes,bins,level"])
def test_a_stage_that_another_reads_is_delivered_only_if_it_is_kept(kept, tmp_path):
    stages = {
        "fringes": {"kind": "select", "sample": "3:", "flip": "even"},
        "bins": {"kind": "fft", "input": "fringes", "along": "sample"},
        "level": {"kind": "convert", "input": "bins", "to": "db"},
        "shown": {"kind": "convert", "input": "level", "to": "u8"},
    }
    samples = noise(2, 3, 4, 32, 2)
    fused = run_stages("host", stages, samples, tmp_path)
    for name in stages:
        stages[name]["keep"] = int(name in kept)
    check_stages("host", stages, samples, tmp_path)
    for results, without_keep in zip(run_stages("host", stages, samples, tmp_path), fused, strict=True):
        assert list(results) == sorted(f"{kept},shown".strip(",").split(","))
        assert np.array_equal(results["shown"], without_keep["shown"])


def test_process_is_the_stage_named_result_and_other_stages_can_read_it(tmp_path):
    stages = {"peak": {"kind": "reduce", "input": "result", "op": "max", "over": "bin"}}
    keys = {"background": "mean", "window": "hamming"}
    with open_stages("host", stages, noise(1, 2, 3, 50, 2), tmp_path, process="spectrum", **keys).start() as stream:
        buffer = take(stream)
        results = Checker({"result": {"kind": "spectrum"} | keys} | stages).check(buffer)
        assert list(results) == ["peak", "result"]
        assert np.array_equal(buffer["result"].numpy(), results["result"])


def open_for_calibration(device, stages):
    """A stream that has a buffer only when the test pushes one, so that each calibration applies to the next buffer."""
    keys = {"source": "external", "stream_channels": 2, "watchdog_ms": WATCHDOG_MS}
    return Stream(device=device, stages=stages, **keys, **SMALL).start()


def next_buffer(stream, sequence):
    samples = np.random.default_rng(sequence).integers(-32768, 32768, stream["buffer_samples"], np.int16)
    assert stream.push(samples) == samples.size
    buffer = take(stream)
    assert buffer.sequence == sequence
    return buffer


@every_device
def test_keys_of_each_kind_change_while_streaming(device):
    stages = {
        "part": {"kind": "select", "record": "0:2", "channel": "0"},
        "levels": {"kind": "levels", "input": "part"},
        "bins": {"kind": "spectrum", "input": "part", "bins": 20},
        "across": {"kind": "fft", "along": "record"},
        "shown": {"kind": "convert", "input": "across", "to": "magnitude"},
        "extreme": {"kind": "reduce", "op": "max", "over": "sample"},
    }
    calibrations = [
        {"part": {"record": "3:0:-2", "channel": "1", "flip": "odd"}, "levels": {"threshold": 100, "clip_high": 5}},
        {"bins": {"background": "line", "first_bin": 7, "spectrum_output": "power"}, "shown": {"to": "db"}},
        {"across": {"window": "hamming", "shift": 1}, "extreme": {"op": "var"}},
    ]
    with open_for_calibration(device, stages) as stream:
        for number, changes in enumerate([{}, *calibrations]):
            if changes:
                assert stream.calibrate(stages=changes) == number
            stages = {name: keys | changes.get(name, {}) for name, keys in stages.items()}
            buffer = next_buffer(stream, number)
            assert buffer.calibration == number
            Checker(stages).check(buffer)
            buffer.release()
        assert stream["stage.extreme.op"] == "var" and stream["stage.shown.unit"] == "dB"


@every_device
def test_a_blocks_sums_go_on_unless_its_own_stage_or_an_input_changes(device):
    stages = {
        "part": {"kind": "select", "channel": "0"},
        "mean": {"kind": "average", "input": "part", "average_buffers": 100},
        "total": {"kind": "reduce", "op": "sum", "over": "record", "buffers": 100},
        "shown": {"kind": "convert", "input": "total", "to": "magnitude"},
        "other": {"kind": "levels"},
    }
    # Each change, and the stages whose blocks it starts afresh.
    calibrations = [
        ({}, []),
        ({"other": {"threshold": 5}}, []),
        ({"shown": {"to": "power"}}, []),
        ({"part": {"channel": "1"}}, ["mean"]),
        ({"total": {"op": "mean"}}, ["total"]),
        ({}, []),
    ]
    checker = Checker(stages)
    with open_for_calibration(device, stages) as stream:
        for sequence, (changes, restarted) in enumerate(calibrations):
            if changes:
                stream.calibrate(stages=changes)
            for name, keys in changes.items():
                stages[name] |= keys
            for name in restarted:
                checker.blocks[name].clear()
            buffer = next_buffer(stream, sequence)
            checker.check(buffer)
            buffer.release()
    assert [len(checker.blocks[name]) for name in ("mean", "total")] == [3, 2]


def test_a_change_of_shape_or_of_structure_is_refused_and_the_stream_goes_on_as_it_was():
    stages = {
        "part": {"kind": "select", "record": "0:2"},
        "bins": {"kind": "spectrum", "input": "part"},
        "mean": {"kind": "reduce", "input": "bins", "op": "mean", "over": "bin"},
        "shown": {"kind": "convert", "to": "db"},
    }
    with open_for_calibration("host", stages) as stream:
        for name, keys, cause in [
            ("part", {"record": "0:3"}, "3,3,32,2"),
            ("part", {"record": "2:2"}, "empty"),
            ("bins", {"bins": 5}, "cannot change"),
            ("bins", {"spectrum_output": "complex"}, "complex64"),
            ("mean", {"over": "record"}, "cannot change"),
            ("mean", {"buffers": 2}, "2 buffers"),
            ("shown", {"to": "u8"}, "uint8"),
            ("shown", {"input": "part"}, "input cannot change"),
            ("shown", {"kind": "fft"}, "kind cannot change"),
            ("bins", {"keep": 1}, "keep cannot change"),
        ]:
            with refused(K.ERROR_VALUE, f'stage "{name}"', cause):
                # The good change beside the bad one must not apply either.
                stream.calibrate(stages={"bins": {"window": "none"}} | {name: keys})
        with refused(K.ERROR_KEY, '"shwon"', '"shown"'):
            stream.calibrate(stages={"shwon": {"to": "power"}})
        with refused(K.ERROR_VALUE, "record_len"):
            stream.calibrate(record_len=64)
        buffer = next_buffer(stream, 0)
        assert buffer.calibration == stream["calibration"] == 0
        Checker(stages).check(buffer)


def test_stages_that_are_too_slow_lose_buffers_under_their_own_cause():
    # The source makes a buffer of 384 samples as fast as it can, and the stage computes 3 million points from each.
    stages = {"bins": {"kind": "spectrum", "fft_len": 2**18, "bins": 1}}
    gaps = []
    with Stream(device="host", stages=stages, rate="max", ring_buffers=4, watchdog_ms=WATCHDOG_MS, **SMALL) as stream:
        stream.start()

        def take_a_buffer():
            buffer = take(stream)
            gaps.append(buffer.lost_before)
            assert buffer.sequence == sum(gaps) + len(gaps) - 1 and buffer.release()
            return sum(gaps) > 0 and stream["lost_processing"] > 0

        eventually(take_a_buffer)
        assert stream["buffers_lost"] >= sum(gaps)


@needs_driver_doubles
def test_buffers_that_arrive_while_a_kernel_is_held_up_are_lost_to_processing():
    driver = Double("opencl")
    stages = {"levels": {"kind": "levels"}}
    keys = {"source": "external", "rate": "max", "external_buffers": 2, "ring_buffers": 4, "watchdog_ms": WATCHDOG_MS}
    with Stream(device="opencl", stages=stages, **keys, **SMALL).start() as stream:
        driver.hang("clEnqueueNDRangeKernel")
        # At most 4 buffers wait on their way to the ring, so at least 12 of these have found it full.
        samples = noise(20, stream["buffer_samples"])
        assert stream.push(samples) == samples.size
        eventually(lambda: driver["hanging"] == 1)
        driver.set(unhang=1)
        stream.push_end()
        sequences = []
        for buffer in stream:
            Checker(stages).check(buffer)
            sequences.append(buffer.sequence)
            buffer.release()
        assert sequences[:4] == [0, 1, 2, 3] and stream["lost_processing"] >= 12
        assert len(sequences) + stream["buffers_lost"] == 20
