"""Runs the window until it is closed."""

import os
import signal
import sys

from PySide6.QtWidgets import QApplication

from .window import Window


def run(keys: dict[str, str]) -> int:
    # Without a display, Qt would end the process with a message about its plugins.
    has_display = any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    if sys.platform == "linux" and not has_display:
        print("gpustream-view: there is no display; use `ssh -X`, or `gpustream run --image`", file=sys.stderr)
        return 1
    application = QApplication(["gpustream-view"])
    window = Window(keys)
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: window.close())
    window.show()
    application.exec()
    if failure := window.finish():
        print(f"gpustream-view: {failure}", file=sys.stderr)
        return 1
    return 0
