"""What can be measured in a labelling."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stochseg.options import one_of
from stochseg.results.scene import Scene
from stochseg.store.draws import Draws

QUANTITIES = ("volume", "area", "fraction")


class Quantity(NamedTuple):
    name: str
    unit: str
    of: Callable[[Draws, np.ndarray], np.ndarray]  # from draws and their (draws, regions) sizes to a value for each
    limits: tuple[float, float] = (-math.inf, math.inf)


def define(quantity: str | Callable[[np.ndarray], ArrayLike], region: int | None, scene: Scene) -> Quantity:
    if callable(quantity):
        if region is not None:
            scene.place(region)

        def of_each(draws: Draws, sizes: np.ndarray) -> np.ndarray:
            return np.array([quantity(draw if region is None else draw == region) for draw in draws], float)

        return Quantity(getattr(quantity, "__name__", "measurement"), "", of_each)
    one_of("quantity", quantity, QUANTITIES)
    place, lattice = scene.place(region), scene.lattice
    if quantity == "fraction":
        return Quantity(quantity, "", lambda draws, sizes: sizes[:, place] / sizes.sum(1), (0, 1))
    unit = f"{scene.unit or 'px'}^{len(lattice.shape)}"
    return Quantity(quantity, unit, lambda draws, sizes: sizes[:, place] * math.prod(lattice.spacing), (0, math.inf))
