"""Moving a state towards other labels: all the way, or only in those connected pieces that pay for themselves."""

import math
from itertools import pairwise

import numpy as np

from stochseg.core.jit import kernel
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import Index, State, Terms, apply_flip, may_flip

_MOST_CALLS = 16  # of `extra` for one set of pieces; beyond that, neighbouring pieces are judged together


def relabel(energy: BoundEnergy, state: State, target: np.ndarray) -> None:
    """Give the state these flat labels, as far as the seeds and the topology let it. Its costs stay."""
    _relabel(energy.terms, state, np.flatnonzero(state.labels != target).astype(Index), target)


def take_pieces(
    energy: BoundEnergy, state: State, target: np.ndarray, heat: float, rng: np.random.Generator
) -> np.ndarray:
    """Judge each piece in which `target` differs by Metropolis's rule, and return the rises in energy that they ask."""
    terms, before = energy.terms, state.labels.copy()
    pixels, edges = _find_pieces(terms, target, before != target)
    if energy.extra is not None:
        edges = np.unique(edges[np.linspace(0, len(edges) - 1, _MOST_CALLS + 1).astype(int)])
    allowances = heat * rng.exponential(size=len(edges) - 1)
    if energy.extra is None:
        return _take_affordable(terms, state, pixels, edges, target, before, allowances)
    extra, rises = energy.extra(before), np.zeros(len(allowances))
    for number, (start, stop) in enumerate(pairwise(edges)):
        rise = _relabel(terms, state, pixels[start:stop], target)
        proposed = energy.extra(state.labels)
        # From labels that are forbidden, any way out will do.
        rises[number] = rise + proposed - extra if extra < math.inf else -math.inf
        if rises[number] < allowances[number]:
            extra = proposed
        else:
            _restore(terms, state, pixels[start:stop], before)
    return rises


@kernel
def _find_pieces(terms: Terms, target: np.ndarray, waiting: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `waiting` pixels, and the edges that cut them into connected pieces of one target label."""
    pixels = np.empty(np.count_nonzero(waiting), Index)
    edges = np.zeros(len(pixels) + 1, np.int64)
    pieces = found = done = 0
    for first in range(len(waiting)):
        if waiting[first]:
            pixels[found], waiting[first] = first, False
            found += 1
            while done < found:
                for j in range(len(terms.offsets)):
                    y = pixels[done] + terms.offsets[j]
                    if waiting[y] and target[y] == target[first]:
                        pixels[found], waiting[y] = y, False
                        found += 1
                done += 1
            pieces += 1
            edges[pieces] = found
    return pixels, edges[: pieces + 1]


@kernel
def _take_affordable(
    terms: Terms,
    state: State,
    pixels: np.ndarray,
    edges: np.ndarray,
    target: np.ndarray,
    before: np.ndarray,
    allowances: np.ndarray,
) -> np.ndarray:
    rises = np.empty(len(allowances))
    for number in range(len(rises)):
        piece = pixels[edges[number] : edges[number + 1]]
        rises[number] = _relabel(terms, state, piece, target)
        if rises[number] >= allowances[number]:
            _restore(terms, state, piece, before)
    return rises


@kernel
def _relabel(terms: Terms, state: State, pixels: np.ndarray, target: np.ndarray) -> float:
    """Returns the rise in energy. A flip can free another that the topology forbade, so passes go to and fro."""
    rise, left = 0.0, len(pixels)
    while left:
        stuck = 0
        for i in range(left):
            x = pixels[i]
            if may_flip(terms, state, x, target[x]):
                rise += apply_flip(terms, state, x, target[x])
            else:
                pixels[i], pixels[stuck] = pixels[stuck], x
                stuck += 1
        for i in range(stuck // 2):
            pixels[i], pixels[stuck - 1 - i] = pixels[stuck - 1 - i], pixels[i]
        left = stuck if stuck < left else 0
    return rise


@kernel
def _restore(terms: Terms, state: State, pixels: np.ndarray, before: np.ndarray) -> None:
    for x in pixels:
        if state.labels[x] != before[x]:
            apply_flip(terms, state, x, before[x])
