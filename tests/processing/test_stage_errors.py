"""Bad stages are refused at open, with the stage's name, the cause and the cure."""

import pytest

from gpustream import Stream
from support.binding import K
from support.devices import KERNEL_DEVICES
from support.errors import refused
from support.samples import SMALL

# Stages that the bad one can read.
INPUTS = {
    "bins": {"kind": "spectrum", "spectrum_output": "complex"},
    "block": {"kind": "reduce", "op": "sum", "buffers": 2},
    "trace": {"kind": "reduce", "op": "mean", "over": "line,record"},
}
RETURN_0 = {"kind": "kernel", "code": "return 0;"}
PULSES = {"kind": "pulses", "threshold": 5}

# For each fault: the keys of the stage, the status, and words of the error.
FAULTS = {
    "unknown kind": ({"kind": "spectrun"}, K.ERROR_VALUE, '"spectrun"', 'nearest is "spectrum"'),
    "no kind": ({"input": "samples"}, K.ERROR_VALUE, "stage.bad.kind"),
    "unknown key": ({"kind": "fft", "alogn": "sample"}, K.ERROR_KEY, '"alogn"', 'nearest is "along"'),
    "key of another kind": ({"kind": "levels", "op": "sum"}, K.ERROR_KEY, "this kind", '"op"'),
    "unknown value": ({"kind": "reduce", "op": "median", "over": "line"}, K.ERROR_VALUE, "median", "mean"),
    "unknown axis to select": ({"kind": "select", "recrod": "0"}, K.ERROR_KEY, '"recrod"', 'nearest is "record"'),
    "unknown axis to transform": ({"kind": "fft", "along": "samples"}, K.ERROR_VALUE, 'nearest is "sample"'),
    "unknown axis to reduce": (
        {"kind": "reduce", "op": "sum", "over": "line,chanel"},
        K.ERROR_VALUE,
        'nearest is "channel"',
    ),
    "unknown axis of a kernel": (RETURN_0 | {"shape": "lines"}, K.ERROR_VALUE, 'nearest is "line"'),
    "unknown input": ({"kind": "levels", "input": "binz"}, K.ERROR_VALUE, '"binz"', 'nearest is "bins"'),
    "unknown second input": (RETURN_0 | {"input2": "trase"}, K.ERROR_VALUE, 'nearest is "trace"'),
    "reads itself": ({"kind": "select", "input": "bad"}, K.ERROR_VALUE, "cycle", "bad reads bad"),
    "levels of floats": ({"kind": "levels", "input": "trace"}, K.ERROR_VALUE, "int16", "float32"),
    "greatest complex number": (
        {"kind": "reduce", "input": "bins", "op": "max", "over": "bin"},
        K.ERROR_VALUE,
        "complex",
        "to=magnitude",
    ),
    "volts without a scale": ({"kind": "convert", "to": "volts"}, K.ERROR_VALUE, "volts_per_code"),
    "spectrum without samples": ({"kind": "spectrum", "input": "bins"}, K.ERROR_VALUE, 'no axis "sample"'),
    "average without records": ({"kind": "average", "input": "trace"}, K.ERROR_VALUE, 'no axis "record"'),
    "mean record without records": (
        {"kind": "spectrum", "input": "trace", "background": "line"},
        K.ERROR_VALUE,
        '"record"',
    ),
    "flip without lines": ({"kind": "select", "input": "trace", "flip": "odd"}, K.ERROR_VALUE, 'no axis "line"'),
    "flip of joined lines": ({"kind": "select", "input": "block", "flip": "odd"}, K.ERROR_VALUE, "flip before"),
    "empty slice": ({"kind": "select", "record": "3:1"}, K.ERROR_VALUE, "record=3:1", "empty"),
    "slice beyond the axis": ({"kind": "select", "sample": "32:"}, K.ERROR_VALUE, "empty", "32 elements"),
    "index beyond the axis": ({"kind": "select", "line": "3"}, K.ERROR_VALUE, "from 0 to 2"),
    "step of 0": ({"kind": "select", "line": "::0"}, K.ERROR_VALUE, "step of 0"),
    "no slice": ({"kind": "select", "line": "1..2"}, K.ERROR_VALUE, "start:stop:step"),
    "group that does not divide": (
        {"kind": "reduce", "op": "sum", "over": "sample", "group": 5},
        K.ERROR_VALUE,
        "group 5",
        "32",
    ),
    "group along two axes": (
        {"kind": "reduce", "op": "sum", "over": "record,sample", "group": 2},
        K.ERROR_VALUE,
        "one axis",
    ),
    "axis twice": ({"kind": "reduce", "op": "sum", "over": "line,line"}, K.ERROR_VALUE, "twice"),
    "no op": ({"kind": "reduce", "over": "line"}, K.ERROR_VALUE, "key op"),
    "nothing to reduce": ({"kind": "reduce", "op": "sum"}, K.ERROR_VALUE, "set over"),
    "blocks of blocks": ({"kind": "reduce", "input": "block", "op": "sum", "buffers": 4}, K.ERROR_VALUE, "2 buffers"),
    "index beyond a float": (
        {"kind": "reduce", "op": "argmax", "over": "sample", "buffers": 2**20},
        K.ERROR_LIMIT,
        "16777216",
    ),
    "no axis to transform": ({"kind": "fft"}, K.ERROR_VALUE, "key along"),
    "window of another length": (
        {"kind": "fft", "along": "record", "window_values": [1, 2]},
        K.ERROR_VALUE,
        "2 values",
    ),
    "short fft": ({"kind": "spectrum", "fft_len": 31}, K.ERROR_VALUE, "from 32"),
    "long fft": ({"kind": "spectrum", "fft_len": 2**24 + 1}, K.ERROR_VALUE, "16777216"),
    "no conversion": ({"kind": "convert"}, K.ERROR_VALUE, "key to"),
    "half a scale": ({"kind": "convert", "to": "u8", "min": 5}, K.ERROR_VALUE, "set both"),
    "no code": ({"kind": "kernel"}, K.ERROR_VALUE, "code_file"),
    "missing code": ({"kind": "kernel", "code_file": "nowhere.c"}, K.ERROR_FILE, "nowhere.c"),
    "empty new axis": (RETURN_0 | {"shape": "line,k=0"}, K.ERROR_VALUE, '"k"', "length"),
    "result beyond any memory": (RETURN_0 | {"shape": "i=1000000000,j=1000000000,k=1000"}, K.ERROR_MEMORY, "GiB"),
    "odd channels as I and Q": ({"kind": "convert", "to": "complex"}, K.ERROR_VALUE, "has 1", "stream_channels"),
    "no clock channel": ({"kind": "kclock"}, K.ERROR_VALUE, "clock_channel=1", "stream_channels"),
    "doppler of real numbers": ({"kind": "doppler"}, K.ERROR_VALUE, "int16", "spectrum_output=complex"),
    "doppler of one element": ({"kind": "doppler", "input": "bins", "group": 1}, K.ERROR_VALUE, "2 or more"),
    "doppler of a part of a run": ({"kind": "doppler", "input": "bins", "group": 3}, K.ERROR_VALUE, "does not divide"),
    "no threshold": ({"kind": "pulses"}, K.ERROR_VALUE, "threshold", "fall"),
    "two baselines": (PULSES | {"baseline": 1, "baseline_samples": 2}, K.ERROR_VALUE, "leave one out"),
    "long baseline": (PULSES | {"baseline_samples": 33}, K.ERROR_VALUE, "32 samples"),
    "complex pulses": (PULSES | {"input": "bins"}, K.ERROR_VALUE, "to=magnitude"),
    "no range": ({"kind": "histogram", "min": 1}, K.ERROR_VALUE, "set both"),
    "many bins": ({"kind": "histogram", "min": 0, "max": 1, "bins": 2**20 + 1}, K.ERROR_LIMIT, "1048576"),
    "narrow bins": ({"kind": "histogram", "min": 1e15, "max": 1e15 + 1}, K.ERROR_VALUE, "too narrow"),
    "no taps": ({"kind": "filter"}, K.ERROR_VALUE, "filter_values or filter_file"),
    "half a tap": ({"kind": "filter", "filter_values": [1, 2], "filter_imag_values": 3}, K.ERROR_VALUE, "both parts"),
    "taps twice": ({"kind": "filter", "filter_values": 1, "filter_file": "h.txt"}, K.ERROR_VALUE, "leave one out"),
    "no tones": ({"kind": "demodulate"}, K.ERROR_VALUE, "frequency_values"),
    "no sample rate": ({"kind": "demodulate", "frequency_values": 1e6}, K.ERROR_VALUE, "sample_rate"),
    "long segment": ({"kind": "psd", "segment_len": 33}, K.ERROR_VALUE, "32 samples"),
    "whole overlap": ({"kind": "psd", "segment_len": 8, "segment_overlap": 8}, K.ERROR_VALUE, "lower it"),
    "kernel on the host": (RETURN_0, K.ERROR_NO_DEVICE, "device=opencl"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_stage_is_refused_with_its_name(fault):
    keys, status, *words = FAULTS[fault]
    with refused(status, 'stage "bad"', *words):
        Stream(device="host", stages=INPUTS | {"bad": keys}, **SMALL)


def test_a_cycle_is_spelled_out_without_the_stages_that_only_read_it():
    inputs = {"after": "first", "first": "third", "second": "first", "third": "second"}
    stages = {name: {"kind": "select", "input": source} for name, source in inputs.items()}
    with refused(K.ERROR_VALUE, 'stage "first"', "in which first reads third reads second reads first;"):
        Stream(device="host", stages=stages, **SMALL)


def test_a_stage_needs_a_name_of_its_own():
    for name in ["Bscan", "2d", "b-scan", ""]:
        with refused(K.ERROR_KEY, f'"{name}"', "small letters"):
            Stream(device="host", stages={name: {"kind": "levels"}})
    with refused(K.ERROR_VALUE, 'stage "samples"', "another name"):
        Stream(device="host", stages={"samples": {"kind": "levels"}})
    with refused(K.ERROR_VALUE, 'stage "result"', "process=levels"):
        Stream(device="host", process="levels", stages={"result": {"kind": "average"}})


def test_a_block_of_buffers_needs_a_ring():
    with refused(K.ERROR_VALUE, 'stage "block"', "ring_buffers=0"):
        Stream(device="host", stages=INPUTS, ring_buffers=0, **SMALL)


@pytest.mark.parametrize("device", KERNEL_DEVICES)
def test_results_that_do_not_fit_in_the_devices_memory_are_refused(device):
    # Each result has 768 MiB, so that the ring would have 48 TiB.
    stages = {"huge": {"kind": "spectrum", "fft_len": 2**24, "spectrum_output": "complex"}, "small": {"kind": "levels"}}
    with refused(K.ERROR_MEMORY, 'stage "huge"', "768 MiB"):
        Stream(device=device, stages=stages, ring_buffers=65536, **SMALL)
