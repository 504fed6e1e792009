"""Waiting for a condition, or for a call to block, without relying on a fixed time."""

import sys
import threading
import time
from pathlib import Path

from support.binding import PATIENCE, status_of


def eventually(holds):
    """Waits until `holds()` is true, for long enough on even the slowest machine."""
    end = time.monotonic() + PATIENCE / 1000
    while not holds():
        assert time.monotonic() < end, "it never came"
        time.sleep(0.001)


class Waiter(threading.Thread):
    """A call on a thread of its own. The constructor returns once that call is asleep inside the library."""

    def __init__(self, name, *arguments):
        super().__init__(daemon=True)
        self.call = (name, *arguments)
        self.status = None
        # With so long an interval, Python never preempts a thread. If the thread sleeps in `status_of`, it has
        # therefore made its call, and is not waiting for the interpreter.
        interval = sys.getswitchinterval()
        sys.setswitchinterval(1000)
        try:
            self.start()
            eventually(self.is_asleep_in_library)
        finally:
            sys.setswitchinterval(interval)

    def run(self):
        self.status = status_of(*self.call)

    def is_asleep_in_library(self):
        assert self.is_alive(), f"the call did not wait: status {self.status}"
        if sys._current_frames()[self.ident].f_code is not status_of.__code__:
            return False
        facts = Path(f"/proc/self/task/{self.native_id}/stat").read_text()
        # The thread's state is the first field after its name, which is in parentheses.
        state = facts.rsplit(")", 1)[1].split()[0]
        return state == "S"

    def result(self):
        self.join()
        return self.status
