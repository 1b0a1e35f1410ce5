"""The worker process, in which each call of a `Session` method gets a thread.

A thread in the viewer would not do: compiling holds Python's lock, which the viewer needs for every frame that it
draws, and a compile cannot be stopped when the viewer closes.
"""

import logging
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import cache
from threading import Thread
from typing import Any

from stochseg.core.jobs import send_to_parent
from stochseg.napari.messages import Compiling, Finished, failure

_wanted: set[int] = set()  # the numbers of the calls under way that have not been cancelled
_runs: list[Thread] = []


def start(number: int, method: str, arguments: tuple[Any, ...], must_finish: bool) -> None:
    """Each reply bears the `number`. A call that `must_finish` holds up later ones, and the end of the process."""
    thread = Thread(target=_answer, args=(number, getattr(_session(), method), arguments), daemon=True)
    _wanted.add(number)
    thread.start()
    if method == "run":
        _runs[:] = [*filter(Thread.is_alive, _runs), thread]
    if must_finish:
        thread.join()


def cancel(number: int) -> None:
    """The call ends when it next has something to tell."""
    _wanted.discard(number)


def _answer(number: int, call: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    def tell(reply: Any) -> None:
        """A call with nothing to tell is in no hurry, and waits for the user's runs."""
        if number not in _wanted:
            raise CancelledError
        for run in list(_runs) if reply is None else ():
            run.join()
        send_to_parent((number, reply))

    try:
        tell(Finished(call(tell, *arguments)))
    except CancelledError:
        pass
    except Exception as error:
        if not isinstance(error, ValueError | OSError | MemoryError):
            traceback.print_exc()
        send_to_parent((number, failure(error)))
    cancel(number)


@cache
def _session() -> Any:
    """The viewer imports this module too, so what is heavy waits until here."""
    from numba.core import event
    from threadpoolctl import threadpool_limits

    from stochseg.napari.session import Session

    class CompileListener(event.Listener):
        depth = 0  # compiles nest, under Numba's lock

        def on_start(self, _: event.Event) -> None:
            self.depth += 1
            if self.depth == 1:
                send_to_parent((0, Compiling(True)))

        def on_end(self, _: event.Event) -> None:
            self.depth -= 1
            if not self.depth:
                send_to_parent((0, Compiling(False)))

    event.register("numba:compile", CompileListener())
    logging.getLogger("stochseg.core.jit").disabled = True
    threadpool_limits(1, "blas")  # each run does this too, but one that ends would undo it for another that goes on
    return Session()
