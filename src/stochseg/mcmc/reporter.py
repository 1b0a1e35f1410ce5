"""Keeps a callback told, several times a second and on the calling thread, whatever the run is doing."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from stochseg.core.threads import TICK_SECONDS
from stochseg.options import Progress

Result = TypeVar("Result")


class Reporter:
    def __init__(self, callback: Callable[[Progress], object] | None, stage: str) -> None:
        self._callback = callback
        self.progress: Callable[[], Progress] = lambda: Progress(stage, 0, 1)

    def __call__(self) -> None:
        if self._callback is not None:
            self._callback(self.progress())

    def during(self, task: Callable[[], Result]) -> Result:
        """Run a task that knows nothing of callbacks, and changes nothing outside the run.

        If the callback raises, the task is not waited for. It ends when it next turns to the run's workers.
        """
        if self._callback is None:
            return task()
        self()
        thread = ThreadPoolExecutor(1)
        future = thread.submit(task)
        try:
            while wait([future], TICK_SECONDS).not_done:
                self()
        finally:
            thread.shutdown(wait=future.done())
        return future.result()
