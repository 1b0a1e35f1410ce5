"""The energy's local form: what it costs to relabel one pixel, and how to do it.

The boundary term is a sum over pixels of a function of their *dissent*, the summed weight of the neighbours that carry
another label. Its linear part is length or area. Its excess over a threshold is roughness.
"""

from typing import NamedTuple

import numpy as np

from stochseg.jit import inlined, kernel

Index = np.uint64  # unsigned, which spares every look-up a test for negative indices
OUTSIDE = 0  # the label of the rim and of pixels outside the mask


class Terms(NamedTuple):
    """All that stays fixed while labels change. An array that is not in use is empty."""

    offsets: tuple[Index, ...]  # to the neighbours; a tuple, so that loops over it unroll
    weights: tuple[np.int64, ...]
    dissent_costs: np.ndarray  # (256,) float32: a pixel's share of the boundary term, by its dissent
    likely_costs: np.ndarray  # (256,) float32: about what a flip adds to the boundary term, by the pixel's dissent
    absence: np.ndarray  # (size,) uint8: half the weight of a pixel's neighbours that lie outside
    codes: np.ndarray  # (size,) uint16
    field: np.ndarray  # (size, regions) float32: costs that depend on position
    edge_weights: np.ndarray  # (size,) uint8: scales each pixel's share of the boundary term, with 255 for 1
    seeds: np.ndarray  # (size,) uint8: not 0 where a pixel keeps its label


class State(NamedTuple):
    """Labels, and what follows from them. Columns go by label, so column 0 is idle."""

    labels: np.ndarray  # (size,) uint8
    dissent: np.ndarray  # (size,) uint8
    counts: np.ndarray  # (codes + 1, regions + 1) int64; the last code is for missing data
    costs: np.ndarray  # (codes + 1, regions + 1) float32, under the regions' present parameters

    def copy(self) -> "State":
        return State(*(array.copy() for array in self))


@inlined
def flip_cost(terms: Terms, state: State, x: Index, new: np.uint8) -> tuple[float, int]:
    """The rise in energy if pixel `x` took the label `new`, and its dissent then."""
    old, cost = state.labels[x], data_change(terms, state, x, new)
    if len(terms.edge_weights):
        boundary, dissent = _boundary_change(terms, state, x, old, new, True)
    else:
        boundary, dissent = _boundary_change(terms, state, x, old, new, False)
    return cost + boundary, dissent


@inlined
def data_change(terms: Terms, state: State, x: Index, new: np.uint8) -> np.float32:
    old, code = state.labels[x], terms.codes[x]
    cost = state.costs[code, new] - state.costs[code, old]
    if len(terms.field):
        cost += terms.field[x, Index(new - 1)] - terms.field[x, Index(old - 1)]
    return cost


@inlined
def likely_boundary_change(terms: Terms, x: Index, dissent: int) -> np.float32:
    """A guess that looks at no neighbour."""
    cost = terms.likely_costs[Index(dissent + terms.absence[x])]
    return cost * _edge_weight(terms, x) if len(terms.edge_weights) else cost


@inlined
def _edge_weight(terms: Terms, x: Index) -> np.float32:
    return np.float32(terms.edge_weights[x]) * np.float32(1 / 255)


@inlined
def _boundary_change(
    terms: Terms, state: State, x: Index, old: np.uint8, new: np.uint8, weighted: bool
) -> tuple[np.float32, int]:
    own = np.int64(state.dissent[x])
    rise = np.float32(0)
    for j in range(len(terms.offsets)):
        y = x + terms.offsets[j]
        step = _dissent_step(state.labels[y], old, new, terms.weights[j])
        own += step
        rise += _share_change(terms, y, state.dissent[y], state.dissent[y] + step, weighted)
    return rise + _share_change(terms, x, state.dissent[x], own, weighted), own


@inlined
def _dissent_step(label: np.uint8, old: np.uint8, new: np.uint8, weight: np.int64) -> np.int64:
    return weight * (np.int64(label == old) - np.int64(label == new))


@inlined
def _share_change(terms: Terms, x: Index, before: int, after: int, weighted: bool) -> np.float32:
    change = terms.dissent_costs[Index(after)] - terms.dissent_costs[Index(before)]
    return change * _edge_weight(terms, x) if weighted else change


@inlined
def may_flip(terms: Terms, state: State, x: Index) -> bool:
    """Whether pixel `x` is free to change. The answer is the same before and after the flip."""
    return not (len(terms.seeds) and terms.seeds[x])


@inlined
def apply_flip(terms: Terms, state: State, x: Index, new: np.uint8) -> None:
    """Give pixel `x` the label `new`, and bring dissent and counts up to date."""
    old, code = state.labels[x], terms.codes[x]
    own = np.int64(state.dissent[x])
    for j in range(len(terms.offsets)):
        y = x + terms.offsets[j]
        step = _dissent_step(state.labels[y], old, new, terms.weights[j])
        own += step
        state.dissent[y] += step
    state.dissent[x] = own
    state.labels[x] = new
    state.counts[code, old] -= 1
    state.counts[code, new] += 1


@kernel
def measure_dissent(labels: np.ndarray, offsets: np.ndarray, weights: np.ndarray, dissent: np.ndarray) -> None:
    """Add every pixel's dissent to `dissent`."""
    reach = offsets.max()
    for start in range(reach, len(labels) - reach, 8192):  # in pieces that stay in the cache
        stop = min(start + 8192, len(labels) - reach)
        here, total = labels[start:stop], dissent[start:stop]
        for j in range(len(offsets)):
            there, weight = labels[start + offsets[j] : stop + offsets[j]], np.uint8(weights[j])
            for i in range(len(here)):
                total[i] += weight * ((here[i] != there[i]) & (here[i] != OUTSIDE) & (there[i] != OUTSIDE))


@kernel
def count_codes(codes: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> None:
    for x in range(len(labels)):
        counts[codes[x], labels[x]] += 1


@kernel
def spatial_energy(terms: Terms, state: State) -> float:
    """The boundary term and the field: all of the energy that the counts do not tell."""
    total = 0.0
    words = state.dissent.view(np.uint64)
    for word in range(len(words)):
        if words[word]:
            share = np.float32(0)
            for i in range(8):
                x = Index(8 * word + i)
                share += _share_change(terms, x, 0, state.dissent[x], len(terms.edge_weights) > 0)
            total += share
    for i in range(len(terms.field)):
        if state.labels[i] != OUTSIDE:
            total += terms.field[i, Index(state.labels[i] - 1)]
    return total
