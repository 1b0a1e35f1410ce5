"""The passes over a run's tiles, with their progress and the time that is left."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from stochseg.core.jobs import Item, JobPool, Result
from stochseg.options import Progress


class Stages(NamedTuple):
    pool: JobPool
    callback: Callable[[Progress], object] = lambda progress: None

    @property
    def local(self) -> "Stages":
        """On this machine, even if the run has a cluster."""
        return self._replace(pool=JobPool(self.pool.at_once))

    def fitting(self, progress: Progress) -> None:
        """The callback for a run on the mosaic, whose labels are no preview of the image."""
        self.callback(Progress("fitting", progress.done, progress.planned))

    def run(self, stage: str, task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        return list(self.results(stage, task, items))

    def results(self, stage: str, task: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """In the order of the items, so that sums over them do not depend on which job was quickest."""
        start, end, done, given, waiting = time.monotonic(), 0.0, 0, 0, {}

        def tick() -> None:
            left = f", {_duration(end - time.monotonic())} left" if 0 < done < len(items) else ""
            self.callback(Progress(stage + left, done, len(items)))

        with closing(self.pool.completed(lambda each: task(each[1]), list(enumerate(items)), tick=tick)) as ends:
            for done, ((number, _), result) in enumerate(ends, 1):
                waiting[number], end = result, start + (time.monotonic() - start) * len(items) / done
                while given in waiting:
                    yield waiting.pop(given)
                    given += 1
        tick()


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
