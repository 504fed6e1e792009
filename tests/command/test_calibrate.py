"""`gpustream calibrate`, on made-up mirrors whose chirp and dispersion are known, and on a real one."""

import re
from dataclasses import dataclass

import numpy as np
import pytest

from support.command import command, run_json
from support.samples import real_data

# A depth is in cycles in a record. A negative one is on the other side of zero delay, and None has no mirror.
DEPTHS = (50, 110, 170)
ROW = re.compile(r"^ +(\d+) +([\d.]+) +([\d.]+) +([\d.]+) +([\d.]+) +([\d-]+)  (.*)$", re.M)


@dataclass
class Instrument:
    """An interferometer, and the way in which it was recorded."""

    length: int = 512
    records: int = 1
    amplitude: float = 1000
    noise: float = 10
    chirp: float = 0.06
    dispersion: float = 10
    source_width: float = 0.5
    # The amplitude of the fixed patterns. The pedestal is five times as high.
    fixed: float = 0
    drift: float = 0
    clip: int = 32767
    # This is -1 if the wavenumber falls along the record.
    direction: int = 1

    def __post_init__(self):
        self.random = np.random.default_rng(1)
        self.x = self.direction * np.linspace(-1, 1, self.length)
        self.wavenumber = self.x + self.chirp * (self.x**2 - 1) * (1 + self.x / 2)
        self.envelope = np.exp(-0.5 * (self.x / self.source_width) ** 2)

    def phase(self, depth):
        return np.pi * depth * self.wavenumber + self.dispersion * (self.wavenumber**2 + 0.3 * self.wavenumber**3)

    def record(self, depth):
        """The records at one depth, each with a random phase."""
        samples = self.random.normal(0, self.noise, (self.records, self.length))
        autocorrelation = np.cos(np.pi * 85 * self.wavenumber)
        samples += self.fixed * (self.envelope * (5 + autocorrelation) + np.cos(np.pi * 160 * self.x))
        if depth is not None:
            depths = depth + self.drift * np.linspace(-1, 1, self.records)[:, None]
            offsets = self.random.uniform(0, 2 * np.pi, (self.records, 1))
            samples += self.amplitude * self.envelope * np.cos(self.phase(depths) + offsets)
        return samples.clip(-32768, self.clip).round().astype(np.int16)

    def save(self, folder, depths):
        """Saves a file for each depth, and returns the paths."""
        paths = [folder / f"depth{index}.npy" for index in range(len(depths))]
        for path, depth in zip(paths, depths, strict=True):
            np.save(path, self.record(depth))
        return paths

    def assert_is_corrected_by(self, folder):
        """Checks that mirrors at depths that were not recorded come within 0.3 dB of their ideal height."""
        positions = np.loadtxt(folder / "resample.txt")
        correction = np.loadtxt(folder / "dispersion.txt")
        assert positions[0] >= 0 and positions[-1] <= self.length - 1 and np.all(np.diff(positions) > 0)
        samples = np.arange(self.length)
        weights = np.hanning(self.length) * np.interp(positions, samples, self.envelope)
        for depth in (0.05 * self.length, 0.4 * self.length):
            phase = self.direction * np.interp(positions, samples, self.phase(depth)) - correction
            height = np.abs(np.fft.fft(weights * np.exp(1j * phase), 16 * self.length)).max()
            assert 20 * np.log10(height / weights.sum()) > -0.3


def calibrate(folder, *arguments):
    """Runs the command, which must succeed, and returns what it printed."""
    done = command("calibrate", *arguments, "--out", folder / "out")
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(folder, *arguments):
    """Runs the command, which must fail and write nothing, and returns its error."""
    done = command("calibrate", *arguments, "--out", folder / "out")
    assert done.returncode == 1 and not (folder / "out").exists(), done.stdout
    return done.stderr


def spectra(folder, path, name, *flags):
    """The spectra that `gpustream run` gives for the records of a file, with an FFT of 8192 points."""
    recording = folder / f"{name}.npy"
    spectrum = "--device host --process spectrum --background mean --fft-len 8192 --recording-what results"
    run_json("--file", path, *spectrum.split(), "--record", recording, *flags)
    return np.load(recording).reshape(-1, 4096)


def calibration_flags(folder):
    return ["--resample-file", folder / "out/resample.txt", "--dispersion-file", folder / "out/dispersion.txt"]


CASES = {
    "two depths": (Instrument(), (50, 170)),
    "an odd record length": (Instrument(length=501), DEPTHS),
    "a falling wavenumber": (Instrument(direction=-1), DEPTHS),
    "a strong chirp": (Instrument(chirp=0.15), DEPTHS),
    "strong dispersion": (Instrument(dispersion=50), (80, 120, 170)),
    "a source that is dark at the ends": (Instrument(source_width=0.2), DEPTHS),
    "fixed patterns stronger than the mirror": (Instrument(amplitude=300, fixed=2000, records=4), DEPTHS),
    "clipping": (Instrument(clip=200), (50, 150)),
    "noise that hides the mirror in one record": (Instrument(amplitude=100, noise=220, records=100), (50, 170)),
    "drift": (Instrument(drift=2, noise=300, records=16), DEPTHS),
}


@pytest.mark.parametrize("case", CASES)
def test_it_finds_the_chirp_and_the_dispersion(case, tmp_path):
    instrument, depths = CASES[case]
    calibrate(tmp_path, *instrument.save(tmp_path, depths))
    instrument.assert_is_corrected_by(tmp_path / "out")


@pytest.mark.parametrize(("depths", "flags"), [((50, -110, 170), []), ((50, -170), ["--both-sides"])])
def test_it_uses_mirrors_on_both_sides_of_zero_delay(depths, flags, tmp_path):
    instrument = Instrument()
    printed = calibrate(tmp_path, *instrument.save(tmp_path, depths), *flags)
    assert "depth1.npy (other side)" in printed
    instrument.assert_is_corrected_by(tmp_path / "out")


def test_it_names_the_blank_and_the_aliased_files_that_it_leaves_out(tmp_path):
    instrument = Instrument()
    printed = calibrate(tmp_path, *instrument.save(tmp_path, (None, 370, *DEPTHS)))
    assert 'depth0.npy": it has no clear mirror' in printed
    assert 'depth1.npy" (records 0): it is aliased' in printed
    instrument.assert_is_corrected_by(tmp_path / "out")


def test_it_reads_one_channel_of_a_raw_file_that_ends_inside_a_buffer(tmp_path):
    instrument = Instrument()
    fringes = np.concatenate([instrument.record(depth) for depth in (50, None, 110, 170)])
    path = tmp_path / "mirror.raw"
    np.stack([np.zeros_like(fringes), fringes], axis=-1).tofile(path)
    flags = [path, "--record-len", 512, "--stream-channels", 2]
    assert "has 2 channels; choose" in refusal(tmp_path, *flags)
    assert "has no channel 2" in refusal(tmp_path, *flags, "--channel", 2)
    assert "no clear mirror" in refusal(tmp_path, *flags, "--channel", 0)
    printed = calibrate(tmp_path, *flags, "--channel", 1)
    assert "no clear mirror, such as 1." in printed
    instrument.assert_is_corrected_by(tmp_path / "out")


def test_it_leaves_out_the_invalid_lines_of_a_recording(tmp_path):
    instrument = Instrument(records=4)
    np.save(tmp_path / "source.npy", np.concatenate([instrument.record(depth) for depth in DEPTHS]))
    flags = "--device host --nof-rec-line 2 --nof-lines-buf 3 --sim-drop-trigger-every 7"
    counters = run_json("--file", tmp_path / "source.npy", *flags.split(), "--record", tmp_path / "scan.npy")
    assert counters["invalid_lines"] > 0
    assert "in invalid lines" in calibrate(tmp_path, tmp_path / "scan.npy")
    instrument.assert_is_corrected_by(tmp_path / "out")


def test_it_prints_the_heights_that_run_gives_and_draws_them(tmp_path):
    instrument = Instrument()
    path = tmp_path / "mirror.npy"
    np.save(path, np.concatenate([instrument.record(depth) for depth in DEPTHS]))
    rows = ROW.findall(calibrate(tmp_path, path, "--fft-len", 8192))
    before = spectra(tmp_path, path, "before")
    after = spectra(tmp_path, path, "after", *calibration_flags(tmp_path))
    assert len(rows) == len(DEPTHS)
    for peak_bin, db_before, db_after, width_before, width_after, record, _ in rows:
        assert int(peak_bin) == after[int(record)].argmax()
        for spectrum, height, width in [(before, db_before, width_before), (after, db_after, width_after)]:
            levels = spectrum[int(record)]
            assert float(height) == pytest.approx(levels.max(), abs=0.06)
            assert float(width) == pytest.approx(np.sum(levels >= levels.max() - 6.02), abs=1.1)
    picture = (tmp_path / "out/peaks.png").read_bytes()
    assert picture.startswith(b"\x89PNG") and b"3 depths" in picture


@pytest.mark.parametrize(
    ("depths", "cause"),
    [
        ((None, None), "no clear mirror"),
        ((110,), "one depth only"),
        ((110, 110), "one depth only"),
        ((110, None), "one depth only"),
    ],
)
def test_it_refuses_files_without_two_depths(depths, cause, tmp_path):
    assert cause in refusal(tmp_path, *Instrument(records=4).save(tmp_path, depths))


def test_it_refuses_several_reflectors_close_together(tmp_path):
    instrument = Instrument()
    layers = [instrument.record(depth) + instrument.record(depth + 14) * 3 // 4 for depth in (60, 170)]
    np.save(tmp_path / "layers.npy", np.concatenate(layers))
    assert "no clear mirror" in refusal(tmp_path, tmp_path / "layers.npy")


def test_it_refuses_files_of_different_record_lengths(tmp_path):
    np.save(tmp_path / "short.npy", Instrument(length=500).record(170))
    error = refusal(tmp_path, *Instrument().save(tmp_path, [50]), tmp_path / "short.npy")
    assert "has records of 500 samples" in error and "has 512" in error


def test_it_replaces_a_calibration_only_when_told_to(tmp_path):
    instrument = Instrument()
    paths = instrument.save(tmp_path, DEPTHS)
    earlier = tmp_path / "out/dispersion.txt"
    earlier.parent.mkdir()
    earlier.write_text("earlier")
    done = command("calibrate", *paths, "--out", earlier.parent)
    assert done.returncode == 1 and "add --overwrite" in done.stderr
    assert list(earlier.parent.iterdir()) == [earlier] and earlier.read_text() == "earlier"
    calibrate(tmp_path, *paths, "--overwrite")
    instrument.assert_is_corrected_by(earlier.parent)


def test_it_brings_the_deepest_record_of_a_real_mirror_to_94_db(tmp_path):
    path = real_data("mirror.npy")
    calibrate(tmp_path, path)
    after = spectra(tmp_path, path, "after", *calibration_flags(tmp_path))
    assert after[30, 1000:].max() >= 94
