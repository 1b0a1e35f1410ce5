"""Independent tasks on Dask, on this machine's threads or on a cluster, with their results as they come."""

import queue
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from stochseg.core.installation import lacking
from stochseg.core.threads import TICK_SECONDS, available_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_PATIENCE_SECONDS = 10  # for a scheduler to answer
_this_thread = threading.local()


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """The `distributed.Client` that the option `scheduler` stands for, or None for this machine's threads."""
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
        client = Client(scheduler, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {scheduler} ({error}); check the address") from error
    with client:
        yield client


def completed(
    task: Callable[[Item], Result],
    items: Sequence[Item],
    client: Any = None,
    threads: int | None = None,
    tick: Callable[[], object] = lambda: None,
) -> Generator[tuple[Item, Result], None, None]:
    """Each item with its task's result, in the order in which they end. `tick` is called on this thread meanwhile.

    A task's error is raised here. That, Ctrl-C or closing the iterator gives up the remaining tasks.
    """
    ended: queue.SimpleQueue[tuple[int, Callable[[], Any]]] = queue.SimpleQueue()
    start = partial(_on_threads, threads or available_cores()) if client is None else partial(_on_cluster, client)
    with start(task, items, ended):
        for _ in items:
            while True:
                tick()
                try:
                    number, fetch = ended.get(timeout=TICK_SECONDS)
                    break
                except queue.Empty:
                    pass
            result = fetch()
            yield items[number], result


def check_wanted(*_: object) -> None:
    """End the calling task if its run was given up. It serves as a task's `callback`."""
    if (given_up := getattr(_this_thread, "given_up", None)) is not None and given_up.is_set():
        raise CancelledError


@contextmanager
def _on_threads(threads: int, task: Callable, items: Sequence, ended: queue.SimpleQueue) -> Iterator[None]:
    import dask.threaded

    given_up = threading.Event()

    def run(number: int) -> None:
        _this_thread.given_up = given_up
        check_wanted()
        result = task(items[number])
        ended.put((number, lambda: result))

    # Dask's local scheduler takes the highest key first.
    graph = {("task", f"{len(items) - number:012}"): (partial(run, number),) for number in range(len(items))}
    with ThreadPoolExecutor(threads) as pool, ThreadPoolExecutor(1) as driver:
        whole = driver.submit(dask.threaded.get, graph, list(graph), pool=pool, chunksize=1)
        whole.add_done_callback(lambda whole: ended.put((0, whole.result)) if whole.exception() else None)
        try:
            yield
        finally:
            given_up.set()


@contextmanager
def _on_cluster(client: Any, task: Callable, items: Sequence, ended: queue.SimpleQueue) -> Iterator[None]:
    futures = dict(enumerate(client.map(task, items, pure=False)))

    def note(number: int, _: Any) -> None:
        ended.put((number, lambda: futures.pop(number).result()))

    for number, future in futures.items():
        future.add_done_callback(partial(note, number))
    try:
        yield
    finally:
        client.cancel(list(futures.values()))
