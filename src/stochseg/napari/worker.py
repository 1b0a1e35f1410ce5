"""The worker process: requests come in on standard input, each gets a thread, and replies go out on standard output."""

import logging
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from threading import Lock, Thread
from typing import Any

from numba.core import event
from threadpoolctl import threadpool_limits

from stochseg.napari.messages import Cancel, Compiling, Fetch, Run, Save, Warm, WarmUp, failure
from stochseg.napari.rehearsal import rehearsals
from stochseg.napari.session import Session


class Worker(event.Listener):
    def __init__(self, reply: Callable[[int, Any], None]) -> None:
        self._reply, self._session = reply, Session()
        self._latest = self._compiling = 0
        self._runs: list[Thread] = []
        self._saves: list[Thread] = []
        self._rehearsing = Lock()

    def take(self, number: int, request: Any) -> None:
        """A run supersedes those before it, and does not wait for them to notice."""
        if isinstance(request, Run | Cancel):
            self._latest = number
        if isinstance(request, Run):
            run = partial(self._session.run, number, request, partial(self._tell, number))
            self._runs = [*filter(Thread.is_alive, self._runs), self._start(number, run)]
        elif isinstance(request, Save):
            self._saves.append(self._start(number, partial(self._session.save, request)))
        elif isinstance(request, Fetch):
            self._start(number, partial(self._session.draw, request))
        elif isinstance(request, WarmUp):
            self._start(number, partial(self._warm_up, request.ndim))

    def finish(self) -> None:
        for save in self._saves:
            save.join()

    def _start(self, number: int, job: Callable[[], Any]) -> Thread:
        def work() -> None:
            try:
                self._reply(number, job())
            except CancelledError:
                pass
            except Exception as error:
                if not isinstance(error, ValueError | OSError | MemoryError):
                    traceback.print_exc()
                self._reply(number, failure(error))

        thread = Thread(target=work, daemon=True)
        thread.start()
        return thread

    def _tell(self, number: int, news: Any) -> None:
        if number != self._latest:
            raise CancelledError
        self._reply(number, news)

    def _warm_up(self, ndim: int) -> Warm:
        def give_way(news: Any) -> None:
            for run in self._runs:
                run.join()

        with self._rehearsing:
            for rehearsal in rehearsals(ndim):
                Session().run(0, rehearsal, give_way)
        return Warm(ndim)

    def on_start(self, happening: event.Event) -> None:
        self._count_compiles(1)

    def on_end(self, happening: event.Event) -> None:
        self._count_compiles(-1)

    def _count_compiles(self, change: int) -> None:
        """They nest, under Numba's lock."""
        self._compiling += change
        if self._compiling == (change > 0):
            self._reply(0, Compiling(change > 0))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a Ctrl-C in the terminal is for the viewer
    line, lock = os.fdopen(os.dup(1), "wb"), Lock()
    os.dup2(2, 1)  # what a library prints must not pass for a reply
    logging.getLogger("stochseg.core.jit").disabled = True
    # Each run does this too, but one that ends would undo it for another that goes on.
    threadpool_limits(1, "blas")

    def reply(number: int, news: Any) -> None:
        data = pickle.dumps((number, news), pickle.HIGHEST_PROTOCOL)
        with lock, suppress(OSError):
            line.write(data)
            line.flush()

    worker = Worker(reply)
    event.register("numba:compile", worker)
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            worker.take(*pickle.load(sys.stdin.buffer))
    worker.finish()
    os._exit(0)  # a normal exit would wait for runs and compiles


if __name__ == "__main__":
    main()
