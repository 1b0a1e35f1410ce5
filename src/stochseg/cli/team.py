"""Where a batch's tasks run: here, in a process for each core, or on a cluster. Dask schedules them."""

import atexit
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Self, TypeVar

from stochseg.cli.job import Job
from stochseg.cli.survey import Case, Source, size_on_disk
from stochseg.core.threads import TICK_SECONDS, available_cores
from stochseg.options import Progress
from stochseg.tiles import memory
from stochseg.tiles.scheduler import check_wanted, completed

Result = TypeVar("Result")

_GRACE_SECONDS = 3  # for workers to stop by themselves
_USABLE = 0.7  # of the memory, since other programs want some
_SWELLING = 40  # the most that a file is expected to take in memory, over its size on disk


@dataclass(frozen=True)
class Machine:
    """What a command may use."""

    workers: int | None
    memory: str | None
    client: Any
    report: Callable[[Progress], None]

    @property
    def cores(self) -> int:
        return self.workers or available_cores()

    def survey(self, look: Callable[[Source], Result], sources: list[Source]) -> list[Result]:
        """Decoders leave Python free, so threads do, and a batch that is finished starts no process."""
        if len(sources) == 1:
            return [look(sources[0])]
        largest = max(size_on_disk(source.path) for source in sources)
        threads = max(min(self.cores, memory.allowed(self.memory) // (1 + _SWELLING * largest)), 1)
        found = {}
        for source, result in completed(look, sources, self.client, threads):
            found[source.path] = result
            self.report(Progress("reading", len(found), len(sources)))
        return [found[source.path] for source in sources]

    def team(self, cases: list[Case]) -> "Team":
        """As many processes as there are cores, images, and room for the largest."""
        if len(cases := [case for case in cases if not case.is_tiled]) <= 1:
            return Team(1, self)
        room = _USABLE * memory.allowed(self.memory) / (memory.BASE + max(case.need for case in cases))
        return Team(max(min(self.cores, len(cases), int(room)), 1), self)


class Team:
    """Small images keep Python itself busy, so threads would not do. A process starts once, and serves all tasks."""

    def __init__(self, size: int, machine: Machine) -> None:
        self.size, self.machine = size, machine
        self._idle: SimpleQueue[ProcessPoolExecutor] = SimpleQueue()

    def __enter__(self) -> Self:
        self._strangers = set(multiprocessing.active_children())
        self._running = ExitStack()
        return self

    def __exit__(self, error: type | None, *_: object) -> None:
        self._running.close()
        processes = set(multiprocessing.active_children()) - self._strangers
        for process in processes if error else ():
            process.terminate()
        while not self._idle.empty():
            self._idle.get().shutdown(wait=not error)
        deadline = time.monotonic() + _GRACE_SECONDS
        for process in processes if error else ():
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()

    def results(
        self, task: Callable[[Job], Result], jobs: Sequence[Job], if_lost: Callable[[Job], Result]
    ) -> Iterator[tuple[Job, Result]]:
        """In the order in which they end. `if_lost` stands in for a task whose process died."""
        machine, whole = self.machine, [job for job in jobs if not job.case.is_tiled]
        size, is_local = min(self.size, len(whole)), machine.client is None
        if whole and not (is_local and size == 1 and self._idle.empty()):
            threads = -(-machine.cores // size) if is_local else machine.workers or 1
            spread = partial(self._in_process, task, if_lost) if is_local else task
            ends = completed(spread, [replace(job, workers=threads) for job in whole], machine.client, size)
            yield from self._running.enter_context(closing(ends))
            jobs = [job for job in jobs if job.case.is_tiled]
        # An image in tiles spreads its own work, so those go one at a time.
        tiling = {"memory": machine.memory, "scheduler": machine.client}
        for job in jobs:
            yield job, task(replace(job, workers=machine.workers, tiling=tiling, callback=machine.report))

    def _in_process(self, task: Callable[[Job], Result], if_lost: Callable[[Job], Result], job: Job) -> Result:
        """Each process has a pool to itself, so that its death costs one image and not the batch."""
        try:
            pool = self._idle.get_nowait()
        except Empty:
            pool = _new_pool()
        try:
            if hasattr(signal, "pthread_sigmask"):  # which a new process inherits, so Ctrl-C cannot strike as it starts
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            future = pool.submit(task, job)
            while not wait([future], TICK_SECONDS).done:
                check_wanted()
            return future.result()
        except BrokenProcessPool:
            pool = _new_pool()
            return if_lost(job)
        finally:
            self._idle.put(pool)


def _new_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare)


def _prepare() -> None:
    """A worker leaves Ctrl-C to the command, and does not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    atexit.register(gc.freeze)
    warnings.simplefilter("ignore", UserWarning)  # the survey has shown those of the files
    parent = multiprocessing.parent_process()
    assert parent is not None

    def follow() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
