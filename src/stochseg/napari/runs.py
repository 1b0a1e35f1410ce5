"""The viewer's side of the work: calls to the worker process, and what their replies do to the results on show."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any

from napari.layers import Layer
from qtpy.QtCore import QObject, QTimer, Signal

from stochseg.core.jobs import WorkerProcess
from stochseg.napari import messages as m
from stochseg.napari import worker
from stochseg.napari.display import ResultLayers
from stochseg.napari.grid import LayerGrid

_POLL_MILLISECONDS = 15
_LOST = m.Failed("The computation ended unexpectedly, perhaps for lack of memory. Press Run to try again.")


class WorkerConnection(QObject):
    """No method waits. The worker starts with the first call, and again after it has been lost."""

    lost = Signal()
    compiling = Signal(bool)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.process: WorkerProcess | None = None
        self.steps: deque[Callable[[], object]] = deque()  # what the main thread has yet to do
        self._listeners: dict[int, Callable[[Any], object]] = {}
        self._numbers, self._sender = count(1), ThreadPoolExecutor(1)
        self._poll = QTimer(self, interval=_POLL_MILLISECONDS)
        self._poll.timeout.connect(self._take_steps)
        self._poll.start()

    def call(self, method: str, arguments: Callable[[], tuple[Any, ...]], listener: Callable[[Any], object]) -> int:
        """Of the worker's `Session`. The `arguments` are made off the main thread, since they may read lazy layers."""
        self._listeners[number := next(self._numbers)] = listener
        self._sender.submit(self._send, number, method, arguments)
        return number

    def cancel(self, number: int) -> None:
        if self._listeners.pop(number, None):
            self._sender.submit(lambda: self.process and self.process.submit(worker.cancel, number))

    def close(self) -> None:
        """The worker ends as soon as it has finished any saving."""

        def stop() -> None:
            if process := self.process:
                process.submit(int).add_done_callback(lambda _: process.stop())

        with suppress(RuntimeError):  # Python is exiting, and ends the worker itself
            self._sender.submit(stop)

    def _send(self, number: int, method: str, arguments: Callable[[], tuple[Any, ...]]) -> None:
        try:
            if number in self._listeners:
                given = arguments()
                self.process = self.process or WorkerProcess(self._on_message, self._on_exit)
                self.process.submit(worker.start, number, method, given, method.startswith("save"))
        except Exception as error:
            self._on_message((number, _LOST if isinstance(error, BrokenExecutor) else m.failure(error)))

    def _on_message(self, message: tuple[int, Any]) -> None:
        self.steps.append(partial(self._deliver, *message))

    def _on_exit(self) -> None:
        self.process = None
        self.steps.extend(
            [*(partial(self._deliver, number, _LOST) for number in list(self._listeners)), self._tell_lost]
        )

    def _tell_lost(self) -> None:
        self.lost.emit()

    def _deliver(self, number: int, reply: Any) -> None:
        if isinstance(reply, m.Compiling):
            self.compiling.emit(reply.is_busy)
        elif listener := self._listeners.get(number):
            if isinstance(reply, m.Finished | m.Failed):
                del self._listeners[number]
            listener(reply)

    def _take_steps(self) -> None:
        """A new layer is slow to make, so the viewer gets its turn between steps."""
        end = time.monotonic() + _POLL_MILLISECONDS / 1000
        while self.steps and time.monotonic() < end:
            self.steps.popleft()()


@dataclass(eq=False)
class ShownRun:
    key: int  # by which the worker knows its result
    grid: LayerGrid
    layers: list[Layer]  # those that it reads
    maps: m.ResultMaps | None = None
    tables: m.ResultTables | None = None
    audited: list[m.RegionRow] = field(default_factory=list)
    answers: list[int] = field(default_factory=list)  # to its audit, so far


class Runs(QObject):
    """`running` is the run under way, and `results` has each image's last one whose maps have arrived."""

    changed = Signal()
    heard = Signal(object)  # each reply that is not stale

    def __init__(self, parent: QObject, display: ResultLayers) -> None:
        super().__init__(parent)
        self.connection, self._display = WorkerConnection(self), display
        self.results: dict[Layer, ShownRun] = {}
        self.running: ShownRun | None = None
        self.task = 0  # the number of a further call that the user waits for, such as saving
        self._keys, self._warmed = count(1), set[int]()
        self._run_call = self._draw_call = self._draw = self._region = 0
        self._drawn: ShownRun | None = None  # the run of which a draw is on show
        self.connection.lost.connect(lambda: self.forget(*self.results))

    def warm_up(self, ndim: int) -> None:
        if ndim not in self._warmed:
            self._warmed.add(ndim)
            self.connection.call("warm_up", lambda: (ndim,), lambda reply: None)

    def start(
        self, grid: LayerGrid, layers: list[Layer], method: str, arguments: Callable[[], tuple[Any, ...]]
    ) -> None:
        """A run supersedes the one before it."""
        self.connection.cancel(self._run_call)
        run = self.running = ShownRun(next(self._keys), grid, layers)
        self._run_call = self.connection.call(method, lambda: (run.key, *arguments()), partial(self._on_reply, run))
        self.changed.emit()

    def stop(self) -> None:
        """Give up the run, and take its preview back."""
        self.connection.cancel(self._run_call)
        run, self.running = self.running, None
        if run and (last := self.results.get(run.grid.layer)) and last.maps:
            self._display.show_labels(last.grid, last.maps)
        elif run and run.layers:  # a saved run reads none, and has its own labels
            self._display.remove(run.grid.layer, "labels")
        self.changed.emit()

    def forget(self, *images: Layer) -> None:
        for image in images:
            self.results.pop(image, None)
        self.changed.emit()

    def do(self, run: ShownRun, method: str, *arguments: Any, then: Callable[[Any], object]) -> None:
        """Have the worker do something with a result."""

        def listen(reply: Any) -> None:
            if isinstance(reply, m.Finished | m.Failed):
                self.task = 0
                self.changed.emit()
            then(reply.value) if isinstance(reply, m.Finished) else self.heard.emit(reply)

        self.task = self.connection.call(method, lambda: (run.key, *arguments), listen)
        self.changed.emit()

    def cancel(self) -> None:
        self.connection.cancel(self.task)
        self.task = 0
        self.stop()

    def show_region(self, run: ShownRun, region: int) -> None:
        if maps := run.maps:
            self._region = region if region in maps.ids else next(each for each in maps.ids if each != maps.background)
            probability = maps.probability[maps.ids.index(self._region)]
            self._display.show(run.grid, "probability", probability, f"probability of {self._region}")

    def show_draw(self, run: ShownRun, draw: int) -> None:
        """One call at a time, so that a quick drag skips draws."""

        def listen(reply: Any) -> None:
            self._draw_call = 0
            if isinstance(reply, m.Finished) and run.maps:
                self._display.show_labels(run.grid, run.maps._replace(labels=reply.value), "draw")
                self._display.reveal(run.grid.layer, "labels", False)
                if self._draw != draw:
                    self.show_draw(run, self._draw)

        self._draw, self._drawn = draw, run
        if not self._draw_call:
            self._draw_call = self.connection.call("draw", lambda: (run.key, draw), listen)

    def hide_draw(self) -> None:
        """Go back to the labels."""
        self.connection.cancel(self._draw_call)
        run, self._drawn, self._draw_call = self._drawn, None, 0
        if run:
            self._display.remove(run.grid.layer, "draw")
            self._display.reveal(run.grid.layer, "labels", True)

    def _on_reply(self, run: ShownRun, reply: Any) -> None:
        if isinstance(reply, m.Preview):
            self._display.show_labels(run.grid, reply)
        elif isinstance(reply, m.ResultMaps):
            run.maps, self.results[run.grid.layer] = reply, run
            self._display.show_labels(run.grid, reply)
            steps = [
                partial(self._display.show, run.grid, "uncertainty", reply.entropy),
                partial(self.show_region, run, self._region),
                partial(self._display.show_suggestion, run.grid, reply),
            ]
            self.connection.steps.extendleft(partial(self._if_shown, run, step) for step in reversed(steps))
            self.changed.emit()
        elif isinstance(reply, m.Finished):
            run.tables, self.running = reply.value, None
            self.changed.emit()
        elif isinstance(reply, m.Failed):
            self.stop()
        self.heard.emit(reply)

    def _if_shown(self, run: ShownRun, step: Callable[[], object]) -> None:
        if self.results.get(run.grid.layer) is run:
            step()
