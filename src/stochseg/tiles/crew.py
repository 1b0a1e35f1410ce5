"""Who does a run's work, and how its progress is told."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from stochseg.options import Progress
from stochseg.tiles.scheduler import Item, Result, completed


class Crew(NamedTuple):
    client: Any = None  # a distributed.Client, or None for this machine
    threads: int | None = None
    callback: Callable[[Progress], object] = lambda progress: None

    @property
    def local(self) -> "Crew":
        return self._replace(client=None)

    def fitting(self, progress: Progress) -> None:
        """The callback for a run on the mosaic, whose labels are no preview of the image."""
        self.callback(Progress("fitting", progress.done, progress.planned))

    def each(self, stage: str, task: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[tuple[Item, Result]]:
        """Each item and its result, as they come."""
        start, done = time.monotonic(), 0
        end = None

        def tick() -> None:
            left = "" if end is None or done == len(items) else f", {_duration(end - time.monotonic())} left"
            self.callback(Progress(stage + left, done, len(items)))

        with closing(completed(task, items, self.client, self.threads, tick)) as results:
            for each in results:
                done += 1
                end = start + (time.monotonic() - start) * len(items) / done
                yield each
        tick()

    def map(self, stage: str, task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """The results in the order of the items, so that sums over them do not depend on who was quickest."""
        results = dict(self.each(stage, task, items))
        return [results[item] for item in items]


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
