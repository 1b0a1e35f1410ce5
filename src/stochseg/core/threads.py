"""Threads for chains and for the blocks of one chain, which stop together on Ctrl-C or an error."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from functools import cache
from typing import Self, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

TICK_SECONDS = 0.1  # how often a thread that waits looks up, to report or to stop
_native_pools = cache(ThreadpoolController)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """A pool of threads. No result may depend on its size."""

    def __init__(self, count: int | None = 1) -> None:
        self.count = count or available_cores()
        self.threads_per_task = self.count  # how many threads one task may use
        self._tasks, self._parts = ThreadPoolExecutor(self.count), ThreadPoolExecutor(self.count)
        self._stopping = threading.Event()

    def __enter__(self) -> Self:
        # The matrices here are small, and idle BLAS threads spin on the cores that the chains need.
        self._blas = _native_pools().limit(limits=1, user_api="blas")
        return self

    def __exit__(self, *error: object) -> None:
        self._stopping.set()
        self._tasks.shutdown(cancel_futures=True)
        self._parts.shutdown(cancel_futures=True)
        self._blas.restore_original_limits()

    def map(
        self, task: Callable[[Item], Result], items: Iterable[Item], tick: Callable[[], None] = lambda: None
    ) -> list[Result]:
        """Run independent tasks, calling `tick` on this thread while they last and once after."""
        items = list(items)
        self.threads_per_task = -(-self.count // len(items))
        futures = [self._tasks.submit(task, item) for item in items]
        pending = set(futures)
        while pending:
            done, pending = wait(pending, TICK_SECONDS, FIRST_EXCEPTION)
            for future in done:
                future.result()
            tick()
        self.threads_per_task = self.count
        return [future.result() for future in futures]

    def share(self, part: Callable[[Item], Result], items: list[Item]) -> list[Result]:
        """Run the parts of one task. The calling thread takes the first, which spares it falling asleep."""
        others = [self._parts.submit(part, item) for item in items[1:]]
        return [*map(part, items[:1]), *(future.result() for future in others)]

    def check(self) -> None:
        """End the calling task if the run is being given up."""
        if self._stopping.is_set():
            raise CancelledError


ALONE = Workers(1)
