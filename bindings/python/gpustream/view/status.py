"""`StatusBox`: the stream's health, rate and losses, and the shown buffer's invalid lines and clipping."""

import collections
import time
from typing import Any

import numpy as np
from PySide6.QtWidgets import QFormLayout, QGroupBox

from .frame import Frame
from .labels import ALARM, plain_label

ROWS = ("Health", "Rate", "Lost", "Overflows", "Recording", "Buffer", "Invalid lines", "Clipped")
#: The rate is the mean over so many seconds.
RATE_SECONDS = 2.0
#: No more invalid lines are listed than this.
MOST_LISTED_LINES = 6


class StatusBox(QGroupBox):
    def __init__(self) -> None:
        super().__init__("Status")
        self.rows = {name: plain_label() for name in ROWS}
        form = QFormLayout(self)
        for name, label in self.rows.items():
            label.setWordWrap(True)
            form.addRow(name, label)
        # The times at which the number of completed buffers was read, each with that number.
        self._counts: collections.deque[tuple[float, int]] = collections.deque()

    def _set(self, row: str, text: str, is_alarming: bool = False) -> None:
        self.rows[row].setText(text)
        style = ALARM if is_alarming else ""
        if self.rows[row].styleSheet() != style:
            self.rows[row].setStyleSheet(style)

    def show_status(self, status: dict[str, Any]) -> None:
        self._set("Health", status["health"].replace("_", " "), status["health"] not in ("flowing", "stopped"))
        if not status["running"]:
            self._counts.clear()
        per_second = self._buffers_per_second(status["buffers_completed"])
        self._set("Rate", f"{per_second * status['buffer_bytes'] / 1e6:.0f} MB/s, {per_second:.0f} buffers/s")
        # The view skips buffers on purpose.
        lost = status["buffers_lost"] - status["lost_skipped"]
        self._set("Lost", f"{lost} of {status['buffers_completed']} buffers", lost > 0)
        self._set("Overflows", str(status["overflows"]), status["overflows"] > 0)

        recording = status["recording_state"]
        if recording != "none":
            recording += f": {status['recorded_buffers']} buffers, {status['recording_lost']} lost"
        self._set("Recording", recording, status["recording_lost"] > 0 or status["recording_state"] == "failed")

    def _buffers_per_second(self, completed: int) -> float:
        now = time.monotonic()
        self._counts.append((now, completed))
        while len(self._counts) > 2 and now - self._counts[1][0] > RATE_SECONDS:
            self._counts.popleft()
        began, completed_then = self._counts[0]
        return (completed - completed_then) / (now - began) if now > began else 0.0

    def show_frame(self, frame: Frame) -> None:
        self._set("Buffer", f"{frame.sequence}{', unverified' if frame.unverified else ''}")
        invalid = np.flatnonzero(~frame.valid)
        listed = ", ".join(map(str, invalid[:MOST_LISTED_LINES])) or "none"
        if len(invalid) > MOST_LISTED_LINES:
            listed += f" and {len(invalid) - MOST_LISTED_LINES} more"
        self._set("Invalid lines", listed, len(invalid) > 0)

        clipped = [f"{count} in channel {channel}" for channel, count in enumerate(frame.clipped) if count]
        self._set("Clipped", f"{', '.join(clipped) or 'none'} (in this {frame.clipped_in})", bool(clipped))
