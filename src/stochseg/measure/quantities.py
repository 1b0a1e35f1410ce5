"""What can be measured in a labelling."""

import inspect
import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stochseg.fitted.scene import Scene, checked_index
from stochseg.mcmc.draws import Draws
from stochseg.measure import blocks, surface
from stochseg.measure.components import spanning_share
from stochseg.measure.objects.territories import Territories
from stochseg.measure.subject import Subject
from stochseg.measure.totals import totals
from stochseg.options import Picking, one_of, takes
from stochseg.uncertainty.quantity import POSITIVE, SHARE, Quantity

INTENSITY_UNIT = "a.u."


def define(
    quantity: str | Callable[[np.ndarray], ArrayLike],
    region: int | None,
    scene: Scene,
    run: Draws | None = None,
    /,
    **options: Any,
) -> Quantity:
    make = None if callable(quantity) else QUANTITIES[one_of("quantity", quantity, QUANTITIES)]
    known = list(inspect.signature(make).parameters)[1:] if make else []
    for name in sorted(options.keys() - known):
        raise ValueError(f"{name} does not apply to {quantity!r}; it takes {', '.join(known) or 'no options'}")
    if callable(quantity):
        return _users(quantity, region, scene)
    return QUANTITIES[quantity](Subject(quantity, scene, scene.place(region) + 1, run), **options)


def _users(function: Callable[[np.ndarray], ArrayLike], region: int | None, scene: Scene) -> Quantity:
    if region is not None:
        scene.place(region)

    def in_each(draws: Draws, sizes: np.ndarray) -> np.ndarray:
        values = np.array([function(draw if region is None else draw == region) for draw in draws])
        if values.dtype.kind not in "biuf":
            raise ValueError(f"the function gave {values[0]!r}, which is no measurement; return a number or an array")
        return values

    return Quantity(getattr(function, "__name__", "measurement"), "", in_each, None)


def _volume(subject: Subject) -> Quantity:
    spacing, place = subject.scene.lattice.spacing, subject.label - 1
    unit = subject.scene.unit_to(len(spacing))
    return Quantity(subject.name, unit, lambda draws, sizes: sizes[:, place] * math.prod(spacing), POSITIVE)


def _fraction(subject: Subject) -> Quantity:
    return Quantity(subject.name, "", lambda draws, sizes: sizes[:, subject.label - 1] / sizes.sum(1), SHARE)


def _surface(subject: Subject) -> Quantity:
    lattice = subject.scene.lattice

    @cache
    def weights(guide: Draws, blur: float) -> np.ndarray:
        return surface.flux_weights(lattice, guide.frequencies[subject.label - 1], guide.reference > 0, blur)

    def in_each(draws: Draws, sizes: np.ndarray) -> np.ndarray:
        fluxes = totals(draws, subject.label, values=weights(subject.guide(draws), surface.FINE))
        return np.array([max(each.sums.item(), 0) if each.pixels[0] else 0.0 for each in fluxes])

    def vagueness(draws: Draws) -> float:
        change = weights(draws, surface.FINE) - weights(draws, surface.COARSE)
        return abs(float((change[:, 0] * draws.frequencies[subject.label - 1]).sum(dtype=float)))

    unit = subject.scene.unit_to(len(lattice.shape) - 1)
    return Quantity(subject.name, unit, in_each, POSITIVE, vagueness=vagueness)


@takes(Picking)
def _count(subject: Subject, **options: Any) -> Quantity:
    picking = Picking(**options)
    territories = cache(lambda guide: Territories(subject.scene, guide, subject.label, picking))
    return Quantity(
        subject.name, "objects", lambda draws, sizes: territories(subject.guide(draws)).count(draws), POSITIVE, True
    )


def _intensity(subject: Subject, channel: int | None = None) -> Quantity:
    values = subject.scene.intensities(channel)

    def in_each(draws: Draws, sizes: np.ndarray) -> np.ndarray:
        means = np.array([each.means()[0] for each in totals(draws, subject.label, values=values)])
        return means if values.shape[1] > 1 else means[:, 0]

    return Quantity(subject.name, INTENSITY_UNIT, in_each, is_conditional=True)


def _connected(subject: Subject, axis: int = 0) -> Quantity:
    lattice = subject.scene.lattice
    axis = checked_index("axis", axis, len(lattice.shape))
    if axis not in lattice.axes:
        raise ValueError(f"axis {axis} has a single slice, so there is nothing to cross; choose from {lattice.axes}")
    along = lattice.axes.index(axis)

    def in_each(draws: Draws, sizes: np.ndarray) -> np.ndarray:
        others = tuple(other for other in range(len(lattice.axes)) if other != along)
        first, last = np.flatnonzero(lattice.boxed(draws.reference).any(others))[[0, -1]] + 1
        members = (draws.flat(number) == subject.label for number in range(len(draws)))
        return np.array([spanning_share(lattice, each, along, (first, last)) for each in members])

    return Quantity(subject.name, "", in_each, SHARE)


def _percolates(subject: Subject, axis: int = 0) -> Quantity:
    share = _connected(subject, axis)
    return Quantity(subject.name, "", lambda draws, sizes: share.of(draws, sizes) > 0, SHARE)


QUANTITIES: dict[str, Callable[..., Quantity]] = {
    "volume": _volume,
    "area": _volume,
    "fraction": _fraction,
    "surface": _surface,
    "perimeter": _surface,
    "count": _count,
    "intensity": _intensity,
    "connected": _connected,
    "percolates": _percolates,
    "profile": blocks.profile,
    "blocks": blocks.by_block,
    "spread": blocks.spread,
}
