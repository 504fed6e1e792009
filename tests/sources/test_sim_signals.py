"""The simulator's signals for the recipes, examined with NumPy and SciPy rather than with stages."""

import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from scipy.signal import find_peaks, hilbert

from gpustream import Stream
from support.binding import K
from support.errors import refused
from support.streams import drain

SIGNALS = ["sweeps", "volume", "pulses", "echoes", "tones"]


def open_signal(signal, lines, records, record_len, channels, buffers=1):
    geometry = {"nof_lines_buf": lines, "nof_rec_line": records, "record_len": record_len, "stream_channels": channels}
    return Stream(device="host", sim_signal=signal, rate=0, buffers=buffers, **geometry)


def play(signal, lines, records, record_len, channels, buffers=1):
    """The samples of all buffers, with the axes line, record, sample and channel."""
    with open_signal(signal, lines, records, record_len, channels, buffers).start() as stream:
        samples = np.concatenate([buffer.data for buffer in drain(stream)])
    return samples.reshape(buffers * lines, records, record_len, channels).astype(float)


def clock_phase(sweeps):
    """The phase of each sweep's clock, in cycles since the sweep began."""
    return np.unwrap(np.angle(hilbert(sweeps[..., 1]))) / (2 * np.pi)


def echoes_by_depth(sweeps):
    """The spectrum of each sweep's fringes, resampled at four points for each cycle of its clock."""
    record_len = sweeps.shape[-2]
    even_phases = np.arange(record_len) / 4
    spectra = []
    for sweep in sweeps.reshape(-1, record_len, 2):
        fringes = CubicSpline(clock_phase(sweep), sweep[:, 0])(even_phases)
        spectra.append(np.fft.rfft(fringes * np.hanning(record_len)))
    return np.reshape(spectra, (*sweeps.shape[:-2], -1))


def correlation(first, second):
    return np.vdot(first, second) / np.linalg.norm(first) / np.linalg.norm(second)


def test_the_sweeps_are_nonlinear_and_jitter_by_half_a_sample():
    phase = clock_phase(play("sweeps", 1, 200, 512, 2)[0])
    cycles_per_sample = np.diff(phase.mean(0))
    assert cycles_per_sample[[64, 256, 448]] == pytest.approx([0.222, 0.25, 0.278], abs=0.002)
    jitter = (phase[:, 256] - phase[:, 256].mean()) / cycles_per_sample[256]
    assert [jitter.min(), jitter.max()] == pytest.approx([-0.5, 0.5], abs=0.06)


def test_the_speckle_of_the_sweeps_is_static_except_in_the_vessel():
    echoes = echoes_by_depth(play("sweeps", 2, 256, 1024, 2))
    # The axes become line, position, record at that position, and depth.
    echoes = echoes.reshape(2, 64, 4, -1)
    tissue = echoes[:, :30, :, 64:224]
    assert correlation(tissue[:, :, 0], tissue[:, :, 3]) == pytest.approx(1, abs=0.01)
    assert correlation(tissue[0], tissue[1]) == pytest.approx(1, abs=0.01)
    blood = echoes[:, 39:42, :, 120:137]
    assert np.angle(correlation(blood[:, :, :-1], blood[:, :, 1:])) == pytest.approx(1.9, abs=0.15)
    assert abs(correlation(blood[0], blood[1])) < 0.4


def test_the_volume_has_flyback_and_its_odd_lines_run_backwards():
    echoes = abs(echoes_by_depth(play("volume", 2, 80, 512, 2)))[..., 8:128]
    brightness = echoes.mean(-1)
    flyback = np.r_[:8, 72:80]
    assert brightness[:, flyback].max() < 0.1 * brightness[:, 8:72].min()
    surface = np.argmax(echoes[:, 8:72] > 0.1 * echoes.max(), axis=-1)
    assert np.corrcoef(surface[0], surface[1, ::-1])[0, 1] > 0.8
    assert np.corrcoef(surface[0], surface[1])[0, 1] < 0


def test_each_channel_has_pulses_of_its_own_at_three_times():
    samples = play("pulses", 1, 1000, 1024, 2)[0]
    assert np.median(samples) == pytest.approx(200, abs=5)
    assert not np.array_equal(samples[..., 0].argmin(1), samples[..., 1].argmin(1))
    for channel in range(2):
        times = np.concatenate([find_peaks(-record, height=2000)[0] for record in samples[..., channel]])
        counts = [np.count_nonzero(abs(times - time) <= 12) for time in (256, 384, 768)]
        assert counts == pytest.approx([900, 300, 600], abs=60)


def test_the_echoes_are_chirps_whose_phase_advances_with_the_speed_of_their_target():
    samples = play("echoes", 1, 256, 512, 2)[0]
    by_speed = np.fft.fft(samples[..., 0] + 1j * samples[..., 1], axis=0) / 256
    from_middle = np.arange(-31, 32)
    chirp = np.exp(0.5j * np.pi * from_middle**2 / 63)
    for middle, speed, amplitude in [(128, 0, 4000), (256, 0, 2000), (256, 32, 1000), (384, -80, 250)]:
        assert np.vdot(chirp, by_speed[speed, middle + from_middle]) / 63 == pytest.approx(amplitude, abs=40)


def test_every_record_and_channel_has_the_same_tones_over_noise():
    samples = play("tones", 1, 3, 50_000, 3)[0]
    tones = [(0.05, 8000, 0.5), (0.12, 2000, -1), (0.31, 500, 2), (0.4, 4, 0)]
    time = np.arange(50_000)
    expected = sum(amplitude * np.cos(2 * np.pi * frequency * time + phase) for frequency, amplitude, phase in tones)
    noise = samples - expected[:, None]
    assert noise.std(1) == pytest.approx(100, rel=0.02)
    assert abs(noise.mean()) < 0.5
    assert abs(correlation(noise[..., 0], noise[..., 1])) < 0.02


@pytest.mark.parametrize("signal", SIGNALS)
@pytest.mark.parametrize("channels", [2, 3, 8])
def test_a_signal_is_the_same_however_its_lines_are_split_into_buffers(signal, channels):
    # The 69 lines are more than one period of the sweeps and of the volume.
    whole = play(signal, 69, 17, 131, channels)
    assert np.array_equal(play(signal, 3, 17, 131, channels, buffers=23), whole)
    assert (whole.std(2) > 10).all()


@pytest.mark.parametrize("signal", ["pulses", "echoes", "tones"])
def test_a_signal_without_a_clock_takes_one_channel_and_one_record(signal):
    first, second = play(signal, 1, 1, 128, 1, buffers=2)
    assert not np.array_equal(first, second)


@pytest.mark.parametrize(
    ("signal", "records", "record_len", "channels", "words"),
    [
        ("sweeps", 32, 256, 1, ["clock", "stream_channels=2"]),
        ("volume", 32, 256, 1, ["clock", "stream_channels=2"]),
        ("sweeps", 32, 63, 2, ["record_len of 63", "64 or more"]),
        ("sweeps", 4097, 1024, 2, ["8388608", "8390656", "smaller"]),
        ("volume", 4097, 1024, 2, ["8388608", "8390656", "smaller"]),
        ("volume", 16, 256, 2, ["flyback", "17 or more"]),
        ("pulses", 1, 127, 1, ["record_len of 127", "128 or more"]),
        ("echoes", 1, 127, 2, ["record_len of 127", "128 or more"]),
        ("echoes", 1, 131073, 2, ["up to 131072", "shorten"]),
        ("tones", 1, 2097153, 8, ["up to 2097152", "shorten"]),
    ],
)
def test_a_geometry_that_has_no_room_for_the_signal_is_refused(signal, records, record_len, channels, words):
    with refused(K.ERROR_VALUE, f"sim_signal={signal}", *words):
        open_signal(signal, 1, records, record_len, channels)
