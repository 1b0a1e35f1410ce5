"""The state of the loop: the run under way, the result on show, and what the worker's replies do to them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from napari.layers import Layer
from qtpy.QtCore import QObject, QTimer, Signal

from stochseg.napari import messages as m
from stochseg.napari.display import Display
from stochseg.napari.grid import Grid
from stochseg.napari.link import Link

_POLL_MILLISECONDS = 15


@dataclass
class Job:
    number: int
    grid: Grid
    layers: list[Layer]  # those that it reads
    maps: m.Maps | None = None
    rows: list[m.Row] = field(default_factory=list)


class Runs(QObject):
    """`running` is the job under way, and `held` the last one whose maps arrived. They may be the same."""

    changed = Signal()
    heard = Signal(object)  # each reply that is not stale

    def __init__(self, parent: QObject, display: Display) -> None:
        super().__init__(parent)
        self.link, self._display = Link(), display
        self.running: Job | None = None
        self.held: Job | None = None
        self.saving: int | None = None
        self._region, self._fetching = 0, 0
        self._draw: int | None = None
        self._showing: Iterator[bool] | None = None
        self._warmed: set[int] = set()
        self._poll = QTimer(self, interval=_POLL_MILLISECONDS)
        self._poll.timeout.connect(self._listen)
        self._poll.start()

    def close(self) -> None:
        self._poll.stop()
        self.link.close()

    def warm_up(self, ndim: int) -> None:
        if ndim not in self._warmed:
            self._warmed.add(ndim)
            self.link.send(lambda: m.WarmUp(ndim))

    def start(self, grid: Grid, layers: list[Layer], build: Callable[[], m.Run]) -> None:
        if self.running and self.running.grid.layer is not grid.layer:
            self.stop()
        job = self.running = Job(0, grid, layers)
        job.number = self.link.send(lambda: build() if self.running is job else None)
        self.changed.emit()

    def stop(self) -> None:
        """Give up the run, and take its preview back."""
        job, self.running = self.running, None
        if job is not None:
            self.link.send(m.Cancel)
            self._display.withdraw(job.grid)
        self.changed.emit()

    def forget(self) -> None:
        self.show_draw(None)
        self.held = None
        self.changed.emit()

    def save(self, parent: Path) -> None:
        if held := self.held:
            self.saving = self.link.send(lambda: m.Save(held.number, parent))
            self.changed.emit()

    def show_region(self, region: int) -> None:
        if self.held and (maps := self.held.maps):
            self._region = region if region in maps.ids else maps.ids[-1]
            probability = maps.probability[maps.ids.index(self._region)]
            self._display.show(self.held.grid, "probability", probability, f"probability of {self._region}")

    def show_draw(self, draw: int | None) -> None:
        """None goes back to the labels. One request at a time, so that a quick drag skips draws."""
        self._draw = draw
        if (held := self.held) and draw is None:
            self._display.remove(held.grid, "draw")
            self._display.reveal(held.grid, "labels", True)
        elif held and draw is not None and not self._fetching:
            self._fetching = self.link.send(lambda: m.Fetch(held.number, draw))

    def _listen(self) -> None:
        if self._showing and next(self._showing, False):
            return
        for number, reply in self.link.replies():
            if isinstance(reply, m.Lost):
                self.saving, self._fetching = None, 0
                self.stop()
                self.forget()
            elif number == self.saving:
                self.saving = None
                self.changed.emit()
            elif number and number == self._fetching:
                self._on_draw(reply)
            elif self.running and number == self.running.number:
                self._on_news(self.running, reply)
            elif not isinstance(reply, m.Compiling | m.Warm):
                continue
            self.heard.emit(reply)
            if isinstance(reply, m.Maps) and self._showing and next(self._showing, False):
                return

    def _show_maps(self, job: Job, maps: m.Maps) -> Iterator[bool]:
        """Pauses after each layer that it has to make, which is slow, so that the viewer gets its turn."""
        for role, show in [
            ("uncertainty", lambda: self._display.show(job.grid, "uncertainty", maps.entropy)),
            ("probability", lambda: self.show_region(self._region)),
            ("scribble here", lambda: self._display.show_doubt(job.grid, maps)),
        ]:
            if self.held is job:
                is_new = self._display.layer(job.grid, role) is None
                show()
                if is_new:
                    yield True

    def _on_draw(self, reply: Any) -> None:
        self._fetching = 0
        if isinstance(reply, m.Draw) and self.held and self._draw is not None:
            if reply.run == self.held.number:
                self._display.show(self.held.grid, "draw", reply.labels)
                self._display.reveal(self.held.grid, "labels", False)
            if (reply.run, reply.draw) != (self.held.number, self._draw):
                self.show_draw(self._draw)

    def _on_news(self, job: Job, news: Any) -> None:
        if isinstance(news, m.Preview):
            self._display.preview(job.grid, news.labels)
        elif isinstance(news, m.Maps):
            job.maps, self.held = news, job
            self._display.show(job.grid, "labels", news.labels)
            self._showing = self._show_maps(job, news)
            self.changed.emit()
            if self._draw is not None:
                self.show_draw(min(self._draw, news.draws - 1))
        elif isinstance(news, m.Measured):
            job.rows, self.running = news.rows, None
            self.changed.emit()
        elif isinstance(news, m.Failed):
            self.stop()
