"""The keys that the window can change while the stream runs: thresholds and dispersion."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial

from ..stream import Stream

#: The key `dispersion_poly` has x from 0 to 1 along the record. The window shows the terms of u = 2x - 1 instead, since
#: a change of its square or cube hardly shifts the picture.
U_OF_X = Polynomial([-1, 2])
X_OF_U = Polynomial([0.5, 0.5])


@dataclass
class Knob:
    """One number that the user can change."""

    label: str
    value: float
    lowest: float
    highest: float
    step: float
    decimals: int = 0


@dataclass
class Threshold:
    key: str
    knobs: list[Knob]

    def keys_for(self, values: list[float]) -> dict[str, Any]:
        """The keys of a calibration that gives the knobs these values."""
        return {self.key: values[0]}


@dataclass
class Dispersion:
    key: str
    knobs: list[Knob]
    #: The phase at the open, as the coefficients of 1, u, u², u³ and any higher terms.
    terms: list[float]

    def keys_for(self, values: list[float]) -> dict[str, Any]:
        """The keys of a calibration that gives the knobs these values."""
        phase = Polynomial([*self.terms[:2], *values, *self.terms[4:]])
        return {self.key: phase(U_OF_X).coef}


Tuning = Threshold | Dispersion


def kind_of(stream: Stream, name: str) -> str:
    """The kind of the stage with this name. For the samples and the headers, it is that name."""
    if name not in stream["stages"].split(","):
        return name
    kind: str = stream[f"stage.{name}.kind"] or stream["process"]
    return kind


def find_tunings(stream: Stream) -> list[Tuning]:
    """What can be changed in each of the stream's stages."""
    tunings: list[Tuning] = []
    for name in filter(None, stream["stages"].split(",")):
        facts = f"stage.{name}."
        # The stage that the key `process` sets has the stream's own keys.
        prefix = "" if name == "result" and stream["process"] != "none" else facts
        kind = kind_of(stream, name)
        if kind in ("levels", "pulses"):
            tunings.append(_threshold(name, kind, prefix + "threshold", stream[facts + "threshold"]))
        elif kind == "spectrum" and (polynomial := _dispersion_polynomial(stream, facts)) is not None:
            tunings.append(_dispersion(name, prefix + "dispersion_poly", polynomial))
    return tunings


def _threshold(stage: str, kind: str, key: str, value: float) -> Threshold:
    label = f"{stage}: threshold"
    if kind == "levels":
        return Threshold(key, [Knob(label, value, 0, 32768, step=100)])
    return Threshold(key, [Knob(label, value, -1e9, 1e9, step=abs(value) / 20, decimals=3)])


def _dispersion_polynomial(stream: Stream, facts: str) -> Polynomial | None:
    """A spectrum's phase, unless it is an array, or a polynomial too long to be read back. A knob would replace it."""
    text = stream[facts + "dispersion_poly"] or "[0]"
    if stream[facts + "dispersion_values"] is not None or not text.startswith("["):
        return None
    return Polynomial(json.loads(text))


def _dispersion(stage: str, key: str, phase: Polynomial) -> Dispersion:
    in_u = phase(X_OF_U).coef
    terms = np.pad(in_u, (0, max(0, 4 - len(in_u)))).tolist()
    knobs = [Knob(f"{stage}: dispersion, order {order} (rad)", terms[order], -1e5, 1e5, 0.5, 2) for order in (2, 3)]
    return Dispersion(key, knobs, terms)
