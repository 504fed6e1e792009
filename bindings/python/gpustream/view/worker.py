"""`Worker`: runs calls that may block on one thread, in order, so that the window never freezes."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


class Worker:
    def __init__(self, on_failure: Callable[[BaseException], None]) -> None:
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._on_failure = on_failure
        self._pending: list[tuple[Future[Any], Callable[[Any], None] | None]] = []

    @property
    def is_idle(self) -> bool:
        return not self._pending

    def submit(self, work: Callable[[], Any], then: Callable[[Any], None] | None = None) -> None:
        """Queues `work`. Once it has succeeded, `deliver` calls `then` with its result."""
        self._pending.append((self._thread.submit(work), then))

    def deliver(self) -> None:
        """Passes on the results and the failures of the work that has finished. Call it on the window's thread."""
        while self._pending and self._pending[0][0].done():
            future, then = self._pending.pop(0)
            if (failure := future.exception()) is not None:
                self._on_failure(failure)
            elif then is not None:
                then(future.result())

    def finish(self, last_work: Callable[[], None]) -> BaseException | None:
        """Waits for all work and then for `last_work`, and returns the failure of that."""
        failure = self._thread.submit(last_work).exception()
        self._thread.shutdown()
        return failure
