"""`Config`: the settings with which a stream is opened or calibrated."""

import ctypes
import os
import weakref
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from .calls import call, encode, last_error, status_of, unsigned
from .errors import SettingError

#: The keys of each stage, by the stage's name.
Stages = Mapping[str, Mapping[str, Any]]


class Config:
    """A set of settings. `Stream` takes the same keywords, so this is needed only to hand in a context or a card."""

    def __init__(self, *, stages: Stages | None = None, **keys: Any) -> None:
        handle = ctypes.c_uint64()
        if (status := status_of("config_new", ctypes.byref(handle))) < 0:
            raise last_error(status, 0)
        #: The handle for the C functions.
        self.handle = handle.value
        weakref.finalize(self, status_of, "config_free", self.handle)
        self.set(stages=stages, **keys)

    def set(self, *, stages: Stages | None = None, **keys: Any) -> Self:
        """Sets keys, and the keys of `stages`. A key whose value is None is left out.

        The key `config` names a settings file. It is read first, so the other keys overrule it.
        """
        self._set_key("config", keys.pop("config", None))
        for key, value in keys.items():
            self._set_key(key, value)
        for key, value in _keys_of_stages(stages or {}).items():
            self._set_key(key, value)
        return self

    def use_cuda_context(self, context: int) -> Self:
        """Makes streams use your `CUcontext`, which must outlive them and their arrays."""
        call("config_set_cuda_context", self.handle, unsigned("context", context))
        return self

    def use_opencl_context(self, context: int, device: int = 0) -> Self:
        """Makes streams use your `cl_context`, with this `cl_device_id` or else its first."""
        call("config_set_opencl_context", self.handle, unsigned("context", context), unsigned("device", device))
        return self

    def adopt_card(self, control_unit: int, adq_num: int) -> Self:
        """Makes a stream use a card that you have opened and configured. `control_unit` is the SDK's pointer."""
        call("config_adopt_card", self.handle, unsigned("control_unit", control_unit), unsigned("adq_num", adq_num, 31))
        return self

    def _set_key(self, key: str, value: Any) -> None:
        if value is None:
            return
        if (text := _as_text(value)) is not None:
            call("config_set", self.handle, encode(key), encode(text))
            return
        numbers = _as_numbers(key, value)
        if np.iscomplexobj(numbers):
            self._set_key(key.removesuffix("_values") + "_imag_values", numbers.imag)
        reals = np.ascontiguousarray(numbers.real, np.float64)
        call("config_set_array", self.handle, encode(key), reals.ctypes.data, reals.size)


def _keys_of_stages(stages: Stages) -> dict[str, Any]:
    """Spells each key of the stages as `stage.NAME.KEY`."""
    example = 'give a dictionary such as {"bscan": {"kind": "spectrum"}}'
    if not isinstance(stages, Mapping):
        raise SettingError(f"stages is a {type(stages).__name__}; {example}")
    keys = {}
    for name, stage in stages.items():
        if not isinstance(stage, Mapping) or not stage:
            raise SettingError(f"the stage {name!r} has no keys; {example}")
        for key, value in stage.items():
            keys[f"stage.{name}.{key}"] = value
    return keys


def _as_text(value: Any) -> str | None:
    """The text for a word, a path, a whole number, a slice or a list of words. Any other value gives None."""
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, int | np.integer | np.bool_):
        return str(int(value))
    if isinstance(value, slice):
        return ":".join("" if part is None else str(part) for part in (value.start, value.stop, value.step))
    if isinstance(value, list | tuple) and all(isinstance(word, str) for word in value):
        return ",".join(value)
    return None


def _as_numbers(key: str, value: Any) -> np.ndarray[Any, Any]:
    """A number or an array of numbers, in a form that `key` can take."""
    try:
        numbers = np.asarray(value)
    except (ValueError, TypeError) as cause:
        raise SettingError(f"{key} is no array of numbers ({cause})") from None
    if numbers.dtype.kind not in "biufc":
        raise SettingError(f"{key} is a {type(value).__name__}; give text, a number, or an array of numbers")
    if np.iscomplexobj(numbers) and not key.endswith("filter_values"):
        raise SettingError(f"{key} is complex; give real numbers")
    # A background for up to 8 channels has the axes of a record: sample and channel.
    is_background = key.endswith("background_values") and numbers.ndim == 2 and numbers.shape[1] <= 8
    if numbers.squeeze().ndim > 1 and not is_background:
        raise SettingError(f"{key} has the shape {numbers.shape}; give an array with one axis")
    return numbers
