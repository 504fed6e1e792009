"""The kind `kernel`: what the user's code can read and return, and what becomes of code that is wrong."""

import re

import numpy as np
import pytest

from gpustream import Error, Stream
from support.binding import K
from support.devices import COMPILING_DEVICES, needs_driver_doubles
from support.errors import refused
from support.pipelines import WATCHDOG_MS, open_stages, run_stages
from support.samples import SMALL, noise
from support.streams import take

every_device = pytest.mark.parametrize("device", COMPILING_DEVICES)

SAMPLES = noise(1, 3, 5, 33, 2)
# This makes the middle line invalid.
SPOIL_LINE_1 = {"sim_drop_trigger_every": 8}


def kernel(code, **keys):
    return {"kind": "kernel", "code": code} | keys


def floats_with_line_1_invalid():
    floats = SAMPLES[0].astype(np.float32)
    floats[1] = np.nan
    return floats


@every_device
def test_a_kernel_reads_its_input_its_parameters_and_the_lengths_of_the_axes(device, tmp_path):
    count = "int count = 0; for (int i = 0; i < n_sample; i++) count += in(line, record, i, 0) >= p[0]; return count;"
    (tmp_path / "lengths.c").write_text(
        "// A comment.\nreturn p[k] * (n_line + 10 * n_record + 100 * n_channel) + row;\n"
    )
    stages = {
        "above": kernel(count, shape="line,record", parameter_values=[1000]),
        "new_axes": {
            "kind": "kernel",
            "code_file": tmp_path / "lengths.c",
            "shape": "row=2, k=3",
            "parameter_values": [1, -2, 0.5],
        },
    }
    (found,) = run_stages(device, stages, SAMPLES, tmp_path)
    assert found["above"].dtype == np.float32
    assert np.array_equal(found["above"], (SAMPLES[0, ..., 0] >= 1000).sum(-1))
    assert found["new_axes"].tolist() == [[253, -506, 126.5], [254, -505, 127.5]]


@every_device
def test_indices_are_clamped_to_the_part_that_a_select_has_chosen(device, tmp_path):
    stages = {
        "part": {"kind": "select", "record": "1:4", "sample": "30:2:-3", "flip": "odd"},
        "shifted": kernel("return in(line, record - 1, sample + 2, channel);", input="part"),
        "corners": kernel(
            "int far = k ? 2147483647 : -2147483647; return in(far, far, far, far);", input="part", shape="k=2"
        ),
    }
    (found,) = run_stages(device, stages, SAMPLES, tmp_path)
    part = SAMPLES[0, :, 1:4, 30:2:-3].copy()
    part[1] = part[1, ::-1]
    assert np.array_equal(found["shifted"], part.take([0, 0, 1], 1).take(np.arange(10) + 2, 2, mode="clip"))
    assert found["corners"].tolist() == [part.flat[0], part.flat[-1]]


@every_device
def test_an_invalid_line_reads_as_nan_and_gives_nan_and_the_code_can_ask_for_it(device, tmp_path):
    stages = {
        "constant": kernel("return 7;", shape="record,line"),
        "read": kernel("return in(k, 0, 0, 0);", shape="k=3"),
        "asked": kernel("return valid(k) ? 1 : 0;", shape="k=3"),
    }
    (found,) = run_stages(device, stages, SAMPLES, tmp_path, **SPOIL_LINE_1)
    np.testing.assert_array_equal(found["constant"], [[7, np.nan, 7]] * 5)
    np.testing.assert_array_equal(found["read"], floats_with_line_1_invalid()[:, 0, 0, 0])
    assert found["asked"].tolist() == [1, 0, 1]


@every_device
def test_a_kernel_writes_and_reads_complex_numbers_and_a_convert_can_follow_it(device, tmp_path):
    here = "line, record, sample"
    stages = {
        "iq": kernel(f"return complex(in({here}, 0), in({here}, 1));", shape=here, output_type="complex64", keep=1),
        "difference": kernel(f"return in_re({here}) - in_im({here});", input="iq"),
        "size": {"kind": "convert", "input": "difference", "to": "magnitude"},
    }
    (found,) = run_stages(device, stages, SAMPLES, tmp_path, **SPOIL_LINE_1)
    real, imaginary = np.moveaxis(floats_with_line_1_invalid(), -1, 0)
    assert found["iq"].dtype == np.complex64
    np.testing.assert_array_equal(found["iq"].real, real)
    np.testing.assert_array_equal(found["iq"].imag, imaginary)
    np.testing.assert_array_equal(found["size"], abs(real - imaginary))


@every_device
def test_a_kernel_reads_a_second_input_that_has_other_axes(device, tmp_path):
    code = "return in(line, record, sample, channel) - in2(sample + 1, channel) + n2_sample;"
    stages = {
        "start": {"kind": "select", "sample": ":20"},
        "least": {"kind": "reduce", "input": "start", "op": "min", "over": "line,record"},
        "above_least": kernel(code, input2="least"),
    }
    (found,) = run_stages(device, stages, SAMPLES, tmp_path)
    least = SAMPLES[0, :, :, :20].min((0, 1)).astype(np.float32)
    assert list(found) == ["above_least"]
    assert np.array_equal(found["above_least"], SAMPLES[0] - least.take(np.arange(33) + 1, 0, mode="clip") + 20)


@every_device
def test_parameters_and_code_change_while_streaming_and_bad_code_changes_nothing(device, tmp_path):
    stages = {"own": kernel("return p[0] + k;", shape="k=2", parameter_values=[1])}
    values_by_calibration = [[1, 2], [5, 6], [0, 5]]
    with open_stages(device, stages, SAMPLES, tmp_path, file_loop=1, ring_buffers=2).start() as stream:
        for number, changes in enumerate([{"parameter_values": [5]}, {"code": "return p[0] * k;"}], 1):
            with refused(K.ERROR_VALUE, 'stage "own"', "undeclared_name"):
                stream.calibrate(stages={"own": {"code": "return undeclared_name;"}})
            assert stream.calibrate(stages={"own": changes}) == number
            had = -1
            while had < number:
                buffer = take(stream)
                had = buffer.calibration
                assert buffer["own"].numpy().tolist() == values_by_calibration[had]
                buffer.release()


@every_device
def test_code_that_does_not_compile_gives_the_compilers_message_with_the_users_line_number(device):
    code = "float sum = 0;\n" + "sum += 1;\n" * 21 + "sum += undeclared_name;\nreturn sum;"
    with pytest.raises(Error) as caught:
        Stream(device=device, stages={"own": kernel(code)}, watchdog_ms=WATCHDOG_MS, **SMALL)
    text = str(caught.value)
    assert caught.value.status == K.ERROR_VALUE and 'stage "own"' in text and "undeclared_name" in text, text
    # Clang writes the place as name:line:column, and NVIDIA's compilers as name(line).
    assert re.search(r":23:\d+|\(23\)", text), text


@needs_driver_doubles
def test_a_kernel_that_never_ends_is_caught_by_the_watchdog():
    code = "int turns = 1; for (float x = p[0]; x > 0; x *= p[0]) turns++; return turns;"
    stages = {"own": kernel(code, shape="k=1", parameter_values=[0])}
    keys = {"device": "opencl", "rate": 0} | SMALL
    # This fills the driver's cache of kernels, as compiling may take longer than the watchdog below allows.
    with Stream(stages=stages, watchdog_ms=WATCHDOG_MS, **keys).start() as stream:
        assert take(stream)["own"].numpy().tolist() == [1]
    stages["own"]["parameter_values"] = [1]
    with refused(K.ERROR_HUNG):
        take(Stream(stages=stages, watchdog_ms=1000, **keys).start())
