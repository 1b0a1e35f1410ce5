"""A user's own term of the energy."""

import math
import threading
from collections.abc import Callable

import numpy as np

from stochseg.energy.lattice import Lattice, named


class Extra:
    """Calls a function of the label image with flat labels. It gets an array of its own, and one thread at a time."""

    def __init__(self, function: Callable[[np.ndarray], float], lattice: Lattice, ids: np.ndarray) -> None:
        if not callable(function):
            raise ValueError(f"extra is {function!r}, which cannot be called; give a function from labels to a number")
        self._function, self._lattice, self._ids = function, lattice, ids
        self.identity = function, lattice, ids
        self._lock = threading.Lock()

    def __call__(self, labels: np.ndarray) -> float:
        image = named(self._lattice.crop(labels), self._ids)
        with self._lock:
            value = np.asarray(self._function(image))
        if value.size != 1 or value.dtype.kind not in "biuf" or not value.item() > -math.inf:
            shown = value.item() if value.size == 1 else f"an array of shape {value.shape}"
            raise ValueError(
                f"extra returned {shown}, which is no energy; make it return one number for any labels, "
                "even with an empty region, or inf for those that it forbids"
            )
        return float(value.item())
