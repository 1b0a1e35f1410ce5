"""The viewer's end of the line to the worker process.

A thread would not do as the worker: compiling holds Python's lock, which the viewer needs for every frame that it
draws, and a compile cannot be stopped when the viewer closes.
"""

import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from queue import SimpleQueue
from threading import Thread
from typing import IO, Any

from stochseg.napari.messages import Lost, failure


class Link:
    """No method waits. The worker starts with the first request, and again after it has been lost."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self._numbers = count(1)
        self._requests: SimpleQueue[tuple[int, Callable[[], Any]] | None] = SimpleQueue()
        self._replies: SimpleQueue[tuple[int, Any]] = SimpleQueue()
        Thread(target=self._speak, daemon=True).start()

    def send(self, build: Callable[[], Any]) -> int:
        """Number a request. It is built off the main thread, which may read lazy layers, and dropped if None."""
        number = next(self._numbers)
        self._requests.put((number, build))
        return number

    def replies(self) -> Iterator[tuple[int, Any]]:
        """Those that have arrived."""
        for _ in range(self._replies.qsize()):
            yield self._replies.get()

    def close(self) -> None:
        """The worker ends when its input does, as soon as it has finished any saving."""
        self._requests.put(None)

    def _speak(self) -> None:
        for number, build in iter(self._requests.get, None):
            try:
                if (request := build()) is not None:
                    line = self._line()
                    line.write(pickle.dumps((number, request), pickle.HIGHEST_PROTOCOL))
                    line.flush()
            except BrokenPipeError:
                pass  # the listener reports it
            except Exception as error:
                self._replies.put((number, failure(error)))
            del build
            request = None
        if self.process and self.process.stdin:
            with suppress(OSError):
                self.process.stdin.close()

    def _line(self) -> IO[bytes]:
        if self.process is None or self.process.poll() is not None:
            command = [sys.executable, "-P", "-m", "stochseg.napari.worker"]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            Thread(target=self._listen, args=[self.process], daemon=True).start()
        assert self.process.stdin
        return self.process.stdin

    def _listen(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdout
        with suppress(EOFError, pickle.UnpicklingError, OSError), process:
            while True:
                self._replies.put(pickle.load(process.stdout))
        self._replies.put((0, Lost()))
