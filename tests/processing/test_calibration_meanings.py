"""Calibrations as labs have them: wavenumbers, wavelengths, unsigned backgrounds, and files of several formats."""

import numpy as np
import pytest
import scipy.io

from gpustream import Stream
from support.binding import K
from support.errors import refused
from support.recorded import index_of
from support.samples import real_data
from support.streams import take

N = 256
SAMPLES = np.arange(N)


def spectra(samples, folder, **keys):
    """The spectra of a file's records, and the stream's warning."""
    np.save(folder / "x.npy", np.atleast_2d(samples))
    with Stream(device="host", file=folder / "x.npy", process="spectrum", **keys).start() as stream:
        return take(stream)["result"].numpy()[0, :, 0], stream["warning"]


def mirror(phase):
    return np.rint(20000 * np.cos(phase)).astype(np.int16)


def width_of_peak(levels):
    """The bins that lie within 3 dB of the highest."""
    return (levels > levels.max() - 3).sum()


@pytest.mark.parametrize("direction", [1, -1], ids=["rising", "falling"])
@pytest.mark.parametrize(("meaning", "unit"), [("wavelengths", 1), ("wavelengths", 1e-9), ("wavenumbers", 3e17)])
def test_each_samples_own_value_is_inverted_in_any_unit_and_direction(meaning, unit, direction, tmp_path):
    wavelengths = np.linspace(700, 1000, N)[::direction]
    steps = (1 / wavelengths - 1 / wavelengths[0]) / (1 / wavelengths[-1] - 1 / wavelengths[0]) * (N - 1)
    samples = mirror(2 * np.pi * 40 * steps / N)
    values = unit * (wavelengths if meaning == "wavelengths" else 1 / wavelengths)
    keys = {"spectrum_output": "magnitude"}
    found, warning = spectra(samples, tmp_path, resample_values=values, resample_meaning=meaning, **keys)
    expected, _ = spectra(samples, tmp_path, resample_values=np.interp(SAMPLES, steps, SAMPLES), **keys)
    assert found.argmax() == 40 and np.abs(found - expected).max() < 1e-5 * expected.max() and not warning


def test_values_that_cannot_be_inverted_are_refused(tmp_path):
    for values, cause in [
        (SAMPLES[:-1] + 1, "one for each"),
        (SAMPLES, "above 0"),
        (SAMPLES // 2 + 1, "after point 0"),
    ]:
        with refused(K.ERROR_VALUE, "resample_values", cause):
            spectra(mirror(SAMPLES), tmp_path, resample_values=values, resample_meaning="wavelengths")


@pytest.mark.parametrize(
    ("curve", "doubt"),
    [
        (SAMPLES / (N - 1), "from 0 to 1"),
        (np.linspace(1260, 1360, N), "from 1260 to 1360"),
        (np.linspace(100, 180, N), "from 100 to 180"),
        (SAMPLES + 2 * np.sin(SAMPLES), "not monotonic"),
        (SAMPLES[::2], "skips samples"),
        (SAMPLES[::-1], None),
        (SAMPLES[50:150], None),
        (SAMPLES + 10 * np.sin(SAMPLES / 81.2), None),
        (np.linspace(0, N - 1, 2 * N), None),
    ],
)
def test_a_curve_that_makes_poor_positions_draws_a_warning_at_open_and_while_streaming(curve, doubt, tmp_path):
    _, at_open = spectra(mirror(SAMPLES), tmp_path, resample_values=curve)
    with Stream(device="host", process="spectrum", record_len=N, fft_len=2 * N) as stream:
        stream.calibrate(resample_values=curve)
        later = stream["warning"]
    assert at_open == later
    assert doubt in at_open and "resample_meaning" in at_open if doubt else not at_open


def test_the_error_for_a_long_record_does_not_advise_resampling():
    for keys in ({}, {"resample_poly": [0, 19999]}):
        with pytest.raises(Exception, match="16777216") as refusal:
            Stream(device="host", process="spectrum", record_len=2**24 + 1, nof_rec_line=1, **keys)
        assert "resample" not in str(refusal.value)


def test_the_real_chirp_file_gives_a_mirror_that_is_one_bin_wide(tmp_path):
    path = real_data("foreign/ChirpGanymede.dat")
    chirp = np.loadtxt(path)
    samples = mirror(2 * np.pi * 200 * chirp / chirp.size)
    inverted, warning = spectra(samples, tmp_path, resample_file=path, resample_meaning="wavenumbers")
    as_positions, _ = spectra(samples, tmp_path, resample_file=path)
    assert (inverted.argmax(), width_of_peak(inverted), warning) == (200, 1, "") and width_of_peak(as_positions) > 30


def test_the_real_mirrors_wavelengths_give_the_same_peaks_as_its_curve(tmp_path):
    wavelengths = scipy.io.loadmat(real_data("foreign/Fantom_mirror_old_setup.mat"))["Wavelengths"].ravel()
    keys = {"resample_values": wavelengths, "resample_meaning": "wavelengths", "background": "mean"}
    levels, _ = spectra(np.load(real_data("mirror.npy")), tmp_path, **keys)
    peaks = levels[[5, 10, 20, 30], 10:]
    assert (peaks.argmax(axis=1) + 10).tolist() == [60, 120, 239, 360]
    assert np.allclose(peaks.max(axis=1), [108.48, 106.78, 97.66, 87.54], atol=0.01)


def test_the_real_uint16_background_gives_the_right_first_bins(tmp_path):
    fringes = np.load(real_data("foreign/u16_fringes.npy"))
    levels, warning = spectra(fringes, tmp_path, background_file=real_data("foreign/u16_background.npy"))
    assert np.allclose(levels[10, :2], [103.90, 99.15], atol=0.01) and not warning


FRINGE = mirror(SAMPLES) // 200


@pytest.mark.parametrize(
    ("kind", "level", "background", "warns"),
    [
        (np.uint16, 2000, 2000, True),
        (np.uint16, 40000, 40000, False),
        (np.uint16, 2000, 2000 - 32768, False),
        (np.uint16, 40000, 40000 - 32768, False),
        (np.uint8, 110, 110, True),
        (np.uint8, 140, 140, False),
        (np.int16, 2000, 2000, False),
    ],
)
def test_a_background_in_either_kind_of_codes_gives_the_right_spectrum(kind, level, background, warns, tmp_path):
    expected, _ = spectra(FRINGE, tmp_path)
    found, warning = spectra((FRINGE.astype(int) + level).astype(kind), tmp_path, background_poly=[background])
    assert np.array_equal(found, expected) and ("background_zero" in warning) == warns


def test_where_the_codes_cannot_be_told_apart_a_warning_names_the_key_that_settles_it(tmp_path):
    expected, _ = spectra(FRINGE, tmp_path)
    signed = (FRINGE.astype(int) + 2000 - 32768).astype(np.int16)
    assert "background_zero=32768" in spectra(signed, tmp_path, background_poly=[2000])[1]
    found, warning = spectra(signed, tmp_path, background_poly=[2000], background_zero=32768)
    assert np.array_equal(found, expected) and not warning

    keys = {"record_len": N, "nof_rec_line": 1, "nof_lines_buf": 1, "external_format": "u16", "process": "spectrum"}
    np.save(tmp_path / "background.npy", np.full(N, 2000, np.uint16))
    with Stream(device="host", source="external", background_poly=[2000], **keys).start() as stream:
        assert "background_zero=32768" in stream["warning"]
        # A file of uint16 settles it too, and a later change of something else keeps that.
        for change in ({"background_file": tmp_path / "background.npy"}, {"window": "hann"}):
            stream.calibrate(**change)
            stream.push((FRINGE + 2000).view(np.uint16))
            assert np.array_equal(take(stream)["result"].numpy()[0, :, 0], expected)


def test_a_recording_of_unsigned_samples_makes_its_results_again(tmp_path):
    keys = {"background_poly": [2000], "resample_poly": [800, 80], "resample_meaning": "wavelengths"}
    recorded, _ = spectra((FRINGE + 2000).astype(np.uint16), tmp_path, record=tmp_path / "y.npy", **keys)
    assert index_of(tmp_path / "y.npy")[0]["settings"]["background_zero"] == 32768
    with Stream(device="host", file=tmp_path / "y.npy", settings_from=tmp_path / "y.npy").start() as stream:
        assert np.array_equal(take(stream)["result"].numpy()[0, :, 0], recorded) and not stream["warning"]


def test_each_calibration_file_has_its_own_format(tmp_path):
    curve, phase = SAMPLES * 0.875, (SAMPLES / 64) ** 2
    np.savetxt(tmp_path / "curve.txt", curve)
    phase.astype("<f4").tofile(tmp_path / "phase.raw")
    np.full(N, 40000, "<u2").tofile(tmp_path / "background.raw")
    samples = (FRINGE.astype(int) + 40000).astype(np.uint16)
    expected, _ = spectra(FRINGE, tmp_path, resample_values=curve, dispersion_values=phase)
    files = {"resample_file": tmp_path / "curve.txt", "dispersion_file": tmp_path / "phase.raw"}
    files |= {"background_file": tmp_path / "background.raw", "background_format": "u16"}
    for formats in ({"dispersion_format": "f32"}, {"calibration_format": "f32", "resample_format": "auto"}):
        assert np.array_equal(spectra(samples, tmp_path, **files, **formats)[0], expected)
    with refused(K.ERROR_FILE, "curve.txt", "is text", "resample_format"):
        spectra(samples, tmp_path, calibration_format="f32", **files)


@pytest.mark.parametrize(("line", "mark"), [(2, "n/a"), (2, "#VALUE!"), (30, "#N/A")])
def test_a_spreadsheets_missing_value_is_refused_not_skipped(line, mark, tmp_path):
    lines = ["position", *map(str, SAMPLES)]
    lines[line - 1] = mark
    (tmp_path / "curve.csv").write_text("\n".join(lines))
    with refused(K.ERROR_FILE, f"line {line}", mark):
        spectra(mirror(SAMPLES), tmp_path, resample_file=tmp_path / "curve.csv")
