"""Seeded random inputs for the stages that work along the samples, and the check of their results."""

import dataclasses

import numpy as np

from support import reference
from support.pipelines import open_stages
from support.random_pipelines import Dice

SAMPLE_RATE = 2.5e9
# No buffer has more samples than this, unless one record of each channel has.
MOST_SAMPLES = 120_000


@dataclasses.dataclass
class Case:
    """Some samples, and the stage `front`, which makes the input of the stage that is tested."""

    dice: Dice
    # The axes are buffer, line, record, sample and channel.
    samples: np.ndarray
    front: dict
    keys: dict

    def input_of(self, samples, valid_lines, first_line=0):
        """What `front` makes of one buffer, with NaN in invalid lines."""
        if self.front["kind"] == "select":
            slices = {key: value for key, value in self.front.items() if key != "kind"}
            return (
                reference.select(reference.samples_array(samples, valid_lines, first_line), **slices).as_floats().values
            )
        values = np.where(np.reshape(valid_lines, (-1, 1, 1, 1)), samples, np.nan)
        if self.front["to"] == "complex":
            return values[..., 0::2] + 1j * values[..., 1::2]
        return abs(values)

    def first_input(self):
        return self.input_of(self.samples[0], np.ones(self.samples.shape[1]))

    def run(self, device, stage, folder):
        """Gives each buffer, the input of the `stage`, and its result."""
        stages = {"front": self.front, "tested": stage | {"input": "front"}}
        with open_stages(device, stages, self.samples, folder, **self.keys).start() as stream:
            for buffer in stream:
                x = self.input_of(self.samples[buffer.sequence], buffer.valid, buffer.first_line)
                yield buffer, x, buffer["tested"].numpy()
                assert buffer.release()
            assert stream["buffers_delivered"] == len(self.samples)


def random_case(seed, lengths, fronts=("samples", "slice", "floats", "complex"), fewest_channels=1):
    """A case whose records have one of the `lengths`. The seeds take the `fronts` and the `lengths` in turn."""
    dice = Dice(seed)
    front = fronts[seed % len(fronts)]
    length = lengths[(seed + seed // len(lengths)) % len(lengths)]
    channels = dice.choice([2, 2, 4, 6, 8]) if front == "complex" else dice.choice([fewest_channels, 2, 3, 5, 8])
    lines = dice.choice([2, 3, 4, 6])
    records = max(1, min(dice.choice([2, 3, 6, 15, 70]), MOST_SAMPLES // (lines * length * channels)))
    amplitude, offset = dice.choice([(32767, 0), (9000, -3000), (20, 10)])
    samples = dice.numbers(offset - amplitude, offset + amplitude, (3, lines, records, length, channels)).astype(
        np.int16
    )
    stage = {
        "samples": {"kind": "select"},
        "slice": {"kind": "select", "line": "::-1", "sample": dice.choice(["1:", "::-1", ":-1"]), "flip": "odd"},
        "floats": {"kind": "convert", "to": "magnitude"},
        "complex": {"kind": "convert", "to": "complex"},
    }[front]
    keys = {
        "sample_rate": SAMPLE_RATE,
        "host_threads": dice.randint(1, 3),
        "sim_drop_trigger_every": records * (lines + 1) + 1,
    }
    return Case(dice, samples, stage, keys)


def assert_records_agree(found, expected, least_size=0):
    """Each record along the last axis is NaN in both, or agrees to a relative error of 1e-5.

    A sum whose terms cancel is held to 1e-5 of `least_size` instead, which is the RMS that such sums usually have.
    """
    assert found.shape == expected.shape
    is_nan = np.isnan(expected).any(-1)
    assert np.isnan(found[is_nan].real).all()
    assert not np.iscomplexobj(found) or np.isnan(found[is_nan].imag).all()
    errors = np.linalg.norm((found - expected)[~is_nan], axis=-1)
    sizes = np.maximum(np.linalg.norm(expected[~is_nan], axis=-1), least_size * np.sqrt(found.shape[-1]))
    assert (errors <= reference.TOLERANCE * sizes).all(), np.nanmax(errors / sizes)
