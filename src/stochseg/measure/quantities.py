"""What can be measured in a labelling."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stochseg.fitted.scene import Scene, checked_index
from stochseg.mcmc.draws import Draws
from stochseg.measure import fractions, surface, thickness
from stochseg.measure.blocks import Blocks, Position, Subject
from stochseg.measure.components import spanning_shares
from stochseg.measure.objects.table import INTENSITY_UNIT, count
from stochseg.measure.totals import totals
from stochseg.options import one_of
from stochseg.uncertainty.quantity import POSITIVE, SHARE, Quantity


def define(
    quantity: str | Callable[[np.ndarray], ArrayLike],
    region: int | None,
    scene: Scene,
    run: Draws | Blocks | None = None,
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
    whole = math.prod(subject.scene.lattice.shape) * math.prod(spacing)
    return Quantity(subject.name, unit, lambda draws, sizes: sizes[:, place] * math.prod(spacing), (0, whole))


def _fraction(subject: Subject) -> Quantity:
    return Quantity(subject.name, "", lambda draws, sizes: sizes[:, subject.label - 1] / sizes.sum(1), SHARE)


def _surface(subject: Subject) -> Quantity:
    label = subject.label

    def fluxes(blocks: Blocks, position: Position) -> np.ndarray:
        draws, weights = blocks.draws(position), blocks.prepared(surface.flux_weights, position, label, surface.FINE)
        return np.array([(each.pixels[0], each.sums.item()) for each in totals(draws, label, values=weights)])

    def in_each(draws: Draws, sizes: np.ndarray) -> np.ndarray:
        pixels, flux = subject.blocks(draws).summed(fluxes).T
        return np.where(pixels, flux.clip(0), 0)

    def change(blocks: Blocks, position: Position) -> np.ndarray:
        fine, coarse = (blocks.prepared(surface.flux_weights, position, label, blur) for blur in surface.BLURS)
        probability = blocks.lattice(position).pad(blocks.probability(label, blocks.grid.box(position)))
        return ((fine - coarse)[:, 0] * probability).sum(dtype=float)

    def vagueness(draws: Draws) -> float:
        return abs(float(subject.blocks(draws).summed(change)))

    unit = subject.scene.unit_to(len(subject.scene.lattice.shape) - 1)
    return Quantity(subject.name, unit, in_each, POSITIVE, vagueness=vagueness)


def _intensity(subject: Subject, channel: int | None = None) -> Quantity:
    label, channels = subject.label, subject.scene.channels
    if not channels:
        raise ValueError("there are only costs, so no intensity; measure a function that looks at your image")
    chosen = slice(None) if channel is None else slice(first := checked_index("channel", channel, channels), first + 1)

    def values(blocks: Blocks, position: Position) -> np.ndarray:
        with np.errstate(over="ignore"):
            return blocks.lattice(position).pad(blocks.pixels(blocks.grid.box(position))[..., chosen], np.float32)

    def sums(blocks: Blocks, position: Position) -> np.ndarray:
        tables = totals(blocks.draws(position), label, values=blocks.prepared(values, position))
        return np.array([(each.sums[0].copy(), each.pixels[0] - each.gaps[0]) for each in tables])

    def in_each(draws: Draws, sizes: np.ndarray) -> np.ndarray:
        total, known = subject.blocks(draws).summed(sums).swapaxes(0, 1)
        means = total / np.where(known, known, np.nan)
        return means if means.shape[1] > 1 else means[:, 0]

    return Quantity(subject.name, INTENSITY_UNIT, in_each, is_conditional=True)


def _connected(subject: Subject, axis: int = 0) -> Quantity:
    lattice = subject.scene.lattice
    axis = checked_index("axis", axis, len(lattice.shape))
    if axis not in lattice.axes:
        raise ValueError(f"axis {axis} has a single slice, so there is nothing to cross; choose from {lattice.axes}")
    return Quantity(
        subject.name, "", lambda draws, sizes: spanning_shares(subject.blocks(draws), subject.label, axis), SHARE
    )


def _percolates(subject: Subject, axis: int = 0) -> Quantity:
    share = _connected(subject, axis)
    return Quantity(subject.name, "", lambda draws, sizes: share.of(draws, sizes) > 0, SHARE)


QUANTITIES: dict[str, Callable[..., Quantity]] = {
    "volume": _volume,
    "area": _volume,
    "fraction": _fraction,
    "surface": _surface,
    "perimeter": _surface,
    "count": count,
    "intensity": _intensity,
    "connected": _connected,
    "percolates": _percolates,
    "thickness": thickness.thickness,
    "thickness_distribution": thickness.distribution,
    "profile": fractions.profile,
    "blocks": fractions.by_block,
    "spread": fractions.spread,
}
