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


def find_tunings(stream: Stream) -> list[Tuning]:
    """What can be changed in each of the stream's stages."""
    tunings: list[Tuning] = []
    for name in filter(None, stream["stages"].split(",")):
        facts = f"stage.{name}."
        # The stage that the key `process` sets has the stream's own keys.
        prefix = "" if name == "result" and stream["process"] != "none" else facts
        label = f"{name}: threshold"
        match stream[facts + "kind"]:
            case "levels":
                tunings.append(
                    Threshold(prefix + "threshold", [Knob(label, stream[facts + "threshold"], 0, 32768, 100)])
                )
            case "pulses":
                threshold = stream[facts + "threshold"]
                step = max(abs(threshold) / 20, 1e-3)
                tunings.append(Threshold(prefix + "threshold", [Knob(label, threshold, -1e9, 1e9, step, 3)]))
            case "spectrum" if not _has_measured_dispersion(stream, facts):
                tunings.append(_dispersion(name, prefix + "dispersion_poly", stream[facts + "dispersion_poly"]))
    return tunings


def _has_measured_dispersion(stream: Stream, facts: str) -> bool:
    """Whether the phase comes from an array, or from too long a polynomial to be read back. A knob would replace it."""
    polynomial = stream[facts + "dispersion_poly"]
    is_too_long = isinstance(polynomial, str) and not polynomial.startswith("[")
    return is_too_long or bool(stream[facts + "dispersion_values"] or stream[facts + "dispersion_file"])


def _dispersion(stage: str, key: str, coefficients: str | None) -> Dispersion:
    in_u = Polynomial(json.loads(coefficients or "[0]"))(X_OF_U).coef
    terms = np.pad(in_u, (0, max(0, 4 - len(in_u)))).tolist()
    knobs = [Knob(f"{stage}: dispersion, order {order} (rad)", terms[order], -1e5, 1e5, 0.5, 2) for order in (2, 3)]
    return Dispersion(key, knobs, terms)
