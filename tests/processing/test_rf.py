"""`filter`, `demodulate` and `psd` against SciPy, and the files that hold taps."""

import numpy as np
import pytest

from gpustream import Stream
from support import formulas
from support.binding import K
from support.devices import KERNEL_DEVICES, with_seeds
from support.errors import refused
from support.inputs import SAMPLE_RATE, assert_records_agree, random_case
from support.pipelines import open_stages, run_stages
from support.samples import SMALL, noise, real_data
from support.streams import drain, take

LENGTHS = [3, 77, 256, 1030, 2048, 5001, 40_000]


def along_samples(x):
    return np.moveaxis(x, 2, -1)


def rms(x):
    return np.sqrt(np.nanmean(abs(x) ** 2)) if np.isfinite(x).any() else 0


def random_taps(dice, count):
    """Real or complex taps, and their keys."""
    keys = {"filter_values": dice.numbers(-1, 1, count)}
    if dice.chance(0.5):
        keys["filter_imag_values"] = dice.numbers(-1, 1, count)
        return keys["filter_values"] + 1j * keys["filter_imag_values"], keys
    return keys["filter_values"], keys


@with_seeds(for_opencl=[1, 3])
def test_filter_agrees_with_scipy(device, seed, tmp_path):
    case = random_case(seed, LENGTHS)
    taps, keys = random_taps(case.dice, [1, 6, 31, 33, 512, 2, 32, 129, 9001][seed % 9])
    matched = case.dice.randrange(2)
    used_taps = taps[::-1].conj() if matched else taps
    for _, x, found in case.run(device, {"kind": "filter", "matched": matched} | keys, tmp_path):
        expected = formulas.convolve_same(along_samples(x), used_taps)
        assert np.iscomplexobj(found) == np.iscomplexobj(expected)
        assert_records_agree(along_samples(found), expected, rms(expected))


@with_seeds(for_opencl=[2, 3], count=32)
def test_demodulate_agrees_with_scipy(device, seed, tmp_path):
    case = random_case(seed, LENGTHS[1:])
    length = case.first_input().shape[2]
    decimate = [1, 2, 16, "record", 10, 3, min(700, length), "record", 64][seed % 9]
    frequencies = case.dice.numbers(-0.7, 0.7, case.dice.randint(1, 3)) * SAMPLE_RATE
    taps, keys = None, {}
    if decimate != "record" and seed % 5 < 2:
        taps, keys = random_taps(case.dice, case.dice.choice([4, 40 * min(decimate, 16) + 1]))
    stage = {"kind": "demodulate", "frequency_values": frequencies, "decimate": decimate} | keys
    for buffer, x, found in case.run(device, stage, tmp_path):
        expected = formulas.demodulate(along_samples(x), frequencies, SAMPLE_RATE, decimate, taps)
        assert_records_agree(found, expected, rms(expected))
        assert buffer.reader["stage.tested.axes"] == "line,record,channel,tone,sample"


def test_a_frequency_beyond_half_the_sample_rate_draws_a_warning_that_names_its_alias():
    def warning_for(frequency):
        stages = {"iq": {"kind": "demodulate", "frequency_values": [1e6, frequency], "decimate": 4}}
        with Stream(device="host", stages=stages, sample_rate=7e6, **SMALL) as stream:
            assert stream["stage.iq.sample.step"] == pytest.approx(4 / 7e6)
            return stream["warning"]

    assert warning_for(3.5e6) == warning_for(-3.5e6) == ""
    assert all(word in warning_for(5e6) for word in ['stage "iq"', "sample_rate", "-2.000000e6 Hz", "band-pass"])


@with_seeds(for_opencl=[1, 4])
def test_psd_agrees_with_scipy(device, seed, tmp_path):
    case = random_case(seed, [*LENGTHS, 70_001])
    length = case.first_input().shape[2]
    segment_len = min(length, [2, 64, 100, 256, 37, 4096, 32768, 1009, 15][seed % 9])
    keys = {"segment_len": segment_len}
    if case.dice.chance(0.5):
        keys["segment_overlap"] = case.dice.choice([0, segment_len * 3 // 4])
    overlap = keys.get("segment_overlap", segment_len // 2)
    for _, x, found in case.run(device, {"kind": "psd"} | keys, tmp_path):
        expected = formulas.psd(along_samples(x), SAMPLE_RATE, segment_len, overlap)
        assert_records_agree(found, expected)


def test_psd_has_scipys_defaults_and_says_its_units(tmp_path):
    samples = noise(1, 1, 2, 1000, 1)
    stages = {"density": {"kind": "psd"}}
    (found,) = run_stages("host", stages, samples, tmp_path)
    assert_records_agree(found["density"], formulas.psd(along_samples(samples[0]).astype(float), 1, 256, 128))
    with open_stages("host", stages, samples, tmp_path, sample_rate=512) as stream:
        facts = [stream[f"stage.density.{fact}"] for fact in ("axes", "unit", "bin.unit", "bin.step")]
        assert facts == ["line,record,channel,bin", "codes^2/Hz", "Hz", 2]


@pytest.mark.parametrize("device", KERNEL_DEVICES)
def test_the_mean_psd_of_real_ultrasound_peaks_at_its_carriers_alias(device):
    stages = {"density": {"kind": "psd", "segment_len": 128}}
    keys = {"file": real_data("ultrasound.npy"), "nof_lines_buf": 8, "sample_rate": 20e6 / 3, "watchdog_ms": 200_000}
    with Stream(device=device, stages=stages, **keys).start() as stream:
        buffer = take(stream)
        assert buffer.samples.numpy().ravel().sum() == -163960
        mean = buffer["density"].numpy().mean((0, 1, 2), np.float64)
        assert (mean.argmax(), round(mean.max(), 5)) == (35, 0.15804)


COMPLEX_TAPS = np.array([1 + 0.5j, -2.5j, 0.25 + 0j, -1e-3 + 4j])
# For each way in which users save taps: the file's name, and how it is written.
TAP_FILES = {
    "complex128": ("taps.npy", lambda path: np.save(path, COMPLEX_TAPS)),
    "big-endian column": ("taps.npy", lambda path: np.save(path, COMPLEX_TAPS.astype(">c8")[:, None])),
    "two columns in .npy": ("taps.npy", lambda path: np.save(path, COMPLEX_TAPS.view(float).reshape(-1, 2))),
    "savetxt": ("taps.txt", lambda path: np.savetxt(path, COMPLEX_TAPS)),
    "two columns": ("taps.csv", lambda path: path.write_text("I,Q\r\n1,0.5\r\n0,-2.5\r\n0.25,0\r\n-1e-3,4\r\n")),
    "writematrix": ("taps.csv", lambda path: path.write_text("1+0.5i,-0-2.5i,0.25+0i,-0.001+4i\n", "utf-16")),
    "heading": ("taps.csv", lambda path: path.write_text("taps\n1+0.5j\n-2.5j\n(0.25+0j)\n-0.001+4j\n")),
}


def impulse_response(folder, **keys):
    samples = np.zeros((1, 1, 1, 4, 1), np.int16)
    samples[0, 0, 0, 1] = 1
    return run_stages("host", {"response": {"kind": "filter"} | keys}, samples, folder)[0]["response"].ravel()


@pytest.mark.parametrize("way", TAP_FILES)
def test_complex_taps_are_read_as_users_save_them(way, tmp_path):
    name, write = TAP_FILES[way]
    write(tmp_path / name)
    np.testing.assert_allclose(impulse_response(tmp_path, filter_file=tmp_path / name), COMPLEX_TAPS, 1e-6)


def test_real_taps_may_have_indices_and_doubtful_files_are_refused(tmp_path):
    path = tmp_path / "taps.txt"
    path.write_text("0 5\n1 6\n2 7\n3 9\n")
    assert impulse_response(tmp_path, filter_file=path).tolist() == [5, 6, 7, 9]
    path.write_text(",0\n0,5.0\n1,6.0\n2,7.0\n3,9.0\n")
    assert impulse_response(tmp_path, filter_file=path).tolist() == [5, 6, 7, 9]
    for text, cause in [
        ("re,im\n,1.5\n0.5,2.5\n-1.5,0.5\n", "line 2 ends in a number"),
        ("time,volts\n0,0.5\n1e-9,2.5\n2e-9,-0.5\n", "may hold times"),
        ("1,0\n0,1\n-1,0\n", "decimal commas"),
        ("nan+nanj\n1+2j\n3+4j\n", "line 1"),
        ("NaN+NaNi\n1+2i\n3+4i\n", "line 1"),
        ("Inf\n1+2i\n3+4i\n", "line 1"),
        ("1 +2j\n3 +4j\n", "line 1"),
        ("7 2 3\n4 5 6\n", "table"),
    ]:
        path.write_text(text)
        with refused(K.ERROR_FILE, "taps.txt", cause):
            impulse_response(tmp_path, filter_file=path)


def test_a_recording_keeps_the_taps_of_a_file_and_a_new_file_replaces_them(tmp_path):
    np.save(tmp_path / "taps.npy", COMPLEX_TAPS)
    stages = {"echo": {"kind": "filter", "filter_file": tmp_path / "taps.npy"}}
    with Stream(
        device="host", stages=stages, buffers=1, rate=0, record=tmp_path / "scan.npy", **SMALL
    ).start() as stream:
        drain(stream)
    np.save(tmp_path / "taps.npy", [1.0, 2.0])
    with Stream(device="host", settings_from=tmp_path / "scan.npy") as stream:
        assert stream["stage.echo.filter_imag_values"] == str(COMPLEX_TAPS.imag.tolist())
    with Stream(device="host", settings_from=tmp_path / "scan.npy", stages=stages) as stream:
        assert (stream["stage.echo.filter_values"], stream["stage.echo.type"]) == ("[1.0, 2.0]", "float32")
