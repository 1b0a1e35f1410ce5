"""Independent jobs on threads, in worker processes (loky) or on a Dask cluster."""

import atexit
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module
from queue import Empty, SimpleQueue
from typing import Any, NoReturn, Self, TypeVar

from stochseg.core.installation import lacking
from stochseg.core.threads import TICK_SECONDS, available_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_SECONDS = 10  # for a Dask scheduler to answer
_CLEAN_UP_SECONDS = 3  # for a stopped job to remove its half-written files
_this_thread = threading.local()
_parent: Any = None  # in a worker process, the pipe to its parent
_sending = threading.Lock()


class JobPool:
    """Runs `at_once` jobs at a time on threads, or in `processes`, or else all on the cluster of a Dask `client`.

    Threads suit jobs that spend their time in kernels. Processes last until the pool is closed.
    """

    def __init__(self, at_once: int | None = None, *, processes: bool = False, client: Any = None) -> None:
        self.at_once, self.processes, self.client = at_once or available_cores(), processes, client
        self._workers: list[WorkerProcess] = []
        self._idle: SimpleQueue[WorkerProcess] = SimpleQueue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def completed(
        self,
        task: Callable[[Item], Result],
        items: Sequence[Item],
        *,
        lost: Callable[[Item], Result] | None = None,
        tick: Callable[[], object] = lambda: None,
        isolate: bool = False,
    ) -> Generator[tuple[Item, Result], None, None]:
        """Each item with its result, in the order in which they end. `tick` is called on this thread meanwhile.

        `lost` gives the result of an item whose process was killed. A task's error is raised here. That, Ctrl-C or
        closing the iterator cancels the remaining jobs. `isolate` starts a process even for one job at a time.
        """
        ended: SimpleQueue[Future] = SimpleQueue()
        cancelled, futures = threading.Event(), dict[Future, Item]()
        with ExitStack() as stack:
            if self.client is not None:
                submit: Callable[[Item], Future] = partial(self.client.get_executor(pure=False).submit, task)
            else:
                # A process takes seconds to start, which one job at a time cannot win back.
                if isolate or (self.processes and (self._workers or min(self.at_once, len(items)) > 1)):
                    task = partial(self._in_process, task, lost)
                threads = stack.enter_context(ThreadPoolExecutor(self.at_once))
                submit = partial(threads.submit, partial(_on_thread, cancelled, task))
            stack.callback(lambda: [future.cancel() for future in futures])
            stack.callback(cancelled.set)
            for item in items:
                futures[future := submit(item)] = item
                future.add_done_callback(ended.put)
            while futures:
                tick()
                try:
                    future = ended.get(timeout=TICK_SECONDS)
                except Empty:
                    continue
                yield futures.pop(future), future.result()

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
        while self._workers:
            self._workers.pop().close()
        self._idle = SimpleQueue()

    def _in_process(self, task: Callable[[Item], Result], lost: Callable[[Item], Result] | None, item: Item) -> Result:
        """Each process has an executor to itself, so that its death costs one job."""
        try:
            worker = self._idle.get_nowait()
        except Empty:
            self._workers.append(worker := WorkerProcess())
        try:
            future, done = worker.submit(task, item), threading.Event()
            future.add_done_callback(lambda _: done.set())
            while not done.wait(TICK_SECONDS):
                check_cancelled()
            if not isinstance(future.exception(), BrokenExecutor):
                self._idle.put(worker)
            return future.result()
        except CancelledError:
            worker.stop()
            raise
        except BrokenExecutor:
            if lost is None:
                raise
            return lost(item)


class WorkerProcess:
    """One process that runs submitted calls in turn. It ignores Ctrl-C, and does not outlive its parent.

    Any thread in it may call `send_to_parent`. A thread here hands each message to `on_message`, and calls `on_exit`
    when the process has ended.
    """

    def __init__(
        self, on_message: Callable[[Any], object] = lambda _: None, on_exit: Callable[[], object] = lambda: None
    ) -> None:
        from multiprocessing import Pipe

        from loky import ProcessPoolExecutor

        (messages, outbox), (alive, self._alive) = Pipe(duplex=False), Pipe(duplex=False)
        # loky would take a process that has grown for a leak, and replace it.
        env = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
        self._executor = ProcessPoolExecutor(1, initializer=_prepare, initargs=(outbox, alive), env=env)
        with outbox, alive, ThreadPoolExecutor(1) as thread:
            thread.submit(self._start).result()

        def listen() -> None:
            with suppress(EOFError, OSError), messages:
                while True:
                    on_message(messages.recv())
            on_exit()

        self._listener = threading.Thread(target=listen, daemon=True)
        self._listener.start()

    def submit(self, call: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """Once the process has died, this or the future raises `BrokenExecutor`."""
        return self._executor.submit(_call, call, *arguments)

    def stop(self) -> None:
        """Interrupt the current call and end the process, without waiting."""
        self._alive.close()

    def close(self) -> None:
        """Stop the process, and wait until it has ended."""
        self.stop()
        self._listener.join(_CLEAN_UP_SECONDS)
        self._executor.shutdown(kill_workers=True)

    def _start(self) -> None:
        if hasattr(signal, "pthread_sigmask"):  # the process inherits this, so Ctrl-C cannot strike as it starts
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        self._executor.submit(int)


def send_to_parent(message: Any) -> None:
    with _sending, suppress(OSError):
        _parent.send(message)


def check_cancelled(*_: object) -> None:
    """End the calling job if it has been cancelled. It serves as a run's `callback`."""
    if (cancelled := getattr(_this_thread, "cancelled", None)) is not None and cancelled.is_set():
        raise CancelledError


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """The `distributed.Client` that the option `scheduler` stands for, or None for this machine."""
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ValueError(f"scheduler is {scheduler!r}, which needs {lacking('cluster')}") from error
    if isinstance(scheduler, Client):
        yield scheduler
        return
    # A client without an address would start a cluster of its own, open to the network.
    if not isinstance(scheduler, str) or not scheduler.rpartition(":")[0].strip():
        raise ValueError(f"scheduler is {scheduler!r}, which is no address; give tcp://HOST:PORT or a Client")
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {scheduler} ({error}); check the address") from error
    with client:
        yield client


def _on_thread(cancelled: threading.Event, task: Callable[[Any], Any], item: Any) -> Any:
    _this_thread.cancelled = cancelled
    check_cancelled()
    return task(item)


def _prepare(outbox: Any, alive: Any) -> None:
    global _parent
    _parent = outbox
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit() if hasattr(_this_thread, "is_busy") else _exit_at_once())
    atexit.register(gc.freeze)  # spares a last collection, which is slow once Numba is loaded

    def follow_parent() -> None:
        with suppress(EOFError, OSError):
            alive.recv()
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_CLEAN_UP_SECONDS)
        _exit_at_once()

    threading.Thread(target=follow_parent, daemon=True).start()


def _exit_at_once() -> NoReturn:
    """Python would warn the user of any lock between processes that is left, such as that of Zarr's compressor."""
    import_module("multiprocessing.util")._run_finalizers(0)
    os._exit(1)


def _call(call: Callable[..., Result], *arguments: Any) -> Result:
    """A call that is stopped unwinds first, so that it cleans up after itself."""
    _this_thread.is_busy = True
    try:
        return call(*arguments)
    except SystemExit:
        _exit_at_once()
    finally:
        del _this_thread.is_busy
