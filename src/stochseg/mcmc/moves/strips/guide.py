"""The energy of an outline that has nothing else nearby, as a chain over its heights.

Length depends on the slope between two columns. Roughness depends on the slopes on both sides of one, but only on
whether each is -2 or less, -1, 0, 1, or 2 or more: on their classes.
"""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from stochseg.core.jit import float32, inlined, int64, kernel
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import Index, Terms, data_cost, seed_at
from stochseg.mcmc.moves.strips.layout import FIRST, LEVEL, MIDDLE, PIXEL, STEEPEST, STOP, WINDOW, StripLayout

HEIGHTS = WINDOW + 1  # at height h, the window's first h pixels have the lower label
CLASSES, FLAT = 5, 2
MOST_SLOPE = WINDOW + STEEPEST
STEP = 1 / 12  # in which the heights' costs are counted, so that one fits a byte and no odds underflow
_HIGHEST = 255 * STEP


class PathCosts(NamedTuple):
    heights: np.ndarray  # (columns, HEIGHTS) uint8: the data's cost of each, in steps
    rises: np.ndarray  # (columns,) int8: of each window over the one before
    slopes: np.ndarray  # (axes, 2 * MOST_SLOPE + 1) float32: the cost of each slope + MOST_SLOPE
    bends: np.ndarray  # (axes, CLASSES, CLASSES) float32: the cost of the slopes into and out of a column


def guide_for(energy: BoundEnergy, layout: StripLayout, costs: np.ndarray, agreed: np.ndarray) -> PathCosts:
    """`agreed` holds the labels that are beyond doubt, and 0 elsewhere."""
    slopes, bends, rims = zip(*(_boundary_costs(energy, *pair) for pair in permutations(layout.strides)), strict=True)
    heights = np.empty((len(layout.columns), HEIGHTS), np.uint8)
    _cost_heights(energy.terms, costs, agreed, layout, np.array(rims), heights)
    rises = np.diff(layout.columns[:, LEVEL], prepend=0).astype(np.int8)
    return PathCosts(heights, rises, np.array(slopes, np.float32), np.array(bends, np.float32))


def _boundary_costs(energy: BoundEnergy, across: int, along: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Of each slope, of each bend, and of one column of flat outline."""
    weight_at = dict(zip(energy.lattice.offsets.tolist(), energy.lattice.stencil.weights.tolist(), strict=True))
    up, side, corner = weight_at[across], weight_at[along], weight_at[across + along]
    price = energy.smoothness * energy.lattice.stencil.unit
    slope = np.arange(-MOST_SLOPE, MOST_SLOPE + 1)
    length = price * (side * abs(slope) + corner * (abs(slope - 1) + abs(slope + 1) - 2))
    # The dissent that one neighbouring column adds to the top pixel, by the class of the slope towards it.
    exposed = np.array([2 * corner + side, corner + side, corner, 0, 0])
    top = up + exposed[::-1, None] + exposed
    excess = energy.terms.dissent_costs[top] - price * top / 2
    return length.clip(0, _HIGHEST), (excess + excess[::-1, ::-1]).clip(0, _HIGHEST / 2), price * (up + 2 * corner)


@inlined
def slope_class(slope: int) -> int:
    return min(max(slope, -2), 2) + FLAT


@kernel
def _cost_heights(
    terms: Terms, costs: np.ndarray, agreed: np.ndarray, layout: StripLayout, rims: np.ndarray, heights: np.ndarray
) -> None:
    """An outline that lies on the image's border or the mask's is none, and so earns back its axis's cost in `rims`."""
    totals = np.empty(HEIGHTS, np.float32)
    for strip in range(len(layout.labels)):
        low, high = layout.labels[strip, 0], layout.labels[strip, 1]
        across, rim_bonus = layout.strides[layout.axes[strip]], rims[layout.axes[strip]]
        for c in range(layout.starts[strip], layout.starts[strip + 1]):
            pixel, first, stop = layout.columns[c, PIXEL], layout.columns[c, FIRST], layout.columns[c, STOP]
            middle = pixel + MIDDLE * across
            bottom = MIDDLE + 1 - _room(agreed, middle, -across, MIDDLE + 1 - first, first > 0, low, high)
            above = middle + across
            top = MIDDLE + 1 + _room(agreed, above, across, stop - MIDDLE - 1, stop < WINDOW, high, low)
            total, least = float32(0), float32(np.inf)
            for h in range(HEIGHTS):
                totals[h] = np.inf
            for h in range(bottom, top + 1):
                totals[h] = total - rim_bonus * (h in (first, stop))
                least = min(least, totals[h])
                if h < top:
                    x = Index(pixel + h * across)
                    rise, seed = (
                        data_cost(terms, costs, x, low) - data_cost(terms, costs, x, high),
                        seed_at(terms.seeds, x),
                    )
                    total += float32(_HIGHEST) * (int64(seed == high) - int64(seed == low)) if seed else rise
            for h in range(HEIGHTS):
                heights[c, h] = min((totals[h] - least) * float32(1 / STEP) + float32(0.5), float32(255))


@inlined
def _room(agreed: np.ndarray, x: int, step: int, pixels: int, ends_at_rim: bool, own: int, other: int) -> int:
    """How many pixels from `x` on the outline can cross before it would touch the next outline, or the window's end."""
    has_begun = False
    for i in range(pixels):
        label = agreed[x + i * step]
        if label and label != own and (has_begun or label != other):
            return max(i - 1, 0)
        has_begun |= label == own
    return pixels if ends_at_rim else pixels - 1
