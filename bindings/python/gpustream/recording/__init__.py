"""Opens recordings as memory-mapped arrays. This needs no C library."""

from .arrays import RecordedArray
from .whole import Gap, Recording, open_recording

__all__ = ["Gap", "RecordedArray", "Recording", "open_recording"]
