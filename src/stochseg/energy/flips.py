"""The energy's local form: what it costs to relabel one pixel, and how to do it.

The boundary term is a sum over pixels of a function of their *dissent*, the summed weight of the neighbours that carry
another label. Its linear part is length or area. Its excess over half of all weight is roughness. A neighbour that is
absent, beyond the border or the mask, always counts half, so that the threshold is half of those that are present.
"""

from typing import NamedTuple

import numpy as np

from stochseg.core.jit import float32, inlined, int64, kernel
from stochseg.energy.footprint import Footprint, blur_change, update_blurred
from stochseg.energy.topology import Adjacency, is_simple

Index = np.uint64  # unsigned, which spares every look-up a test for negative indices
OUTSIDE = 0  # the label of the rim and of pixels outside the mask


class Terms(NamedTuple):
    """All that stays fixed while labels change.

    Kernels are compiled once more for each term that is None or not. So the terms that are cheap to test for at run
    time are empty arrays instead.
    """

    offsets: tuple[Index, ...]  # to the neighbours; a tuple, so that loops over it unroll
    weights: tuple[int, ...]
    dissent_costs: np.ndarray  # (256,) float32: a pixel's share of the boundary term, by its dissent
    likely_costs: np.ndarray  # (256,) float32: about what a flip adds to the boundary term, by the pixel's dissent
    absence: np.ndarray  # (size,) uint8: the dissent that absent neighbours add
    codes: np.ndarray  # (size,) uint16
    field: np.ndarray  # (size, regions) float32: costs that depend on position
    edge_weights: np.ndarray | None  # (size,) uint8: scales each pixel's share of the boundary term, with 255 for 1
    seeds: np.ndarray  # (size,) uint8: not 0 where a pixel keeps its label
    topology: Adjacency | None  # given if no flip may change it
    blur: Footprint | None


class State(NamedTuple):
    """Labels, and what follows from them. Columns go by label, so column 0 is idle."""

    labels: np.ndarray  # (size,) uint8
    dissent: np.ndarray  # (size,) uint8
    counts: np.ndarray  # (codes + 1, regions + 1) int64; the last code is for missing data
    costs: np.ndarray  # (codes + 1, regions + 1) float32, under the regions' present parameters
    blurred: np.ndarray  # float32: the regions' means, blurred within each plane; empty without a blur

    def copy(self) -> "State":
        return State(*(array.copy() for array in self))


@inlined
def flip_cost(terms: Terms, state: State, x: Index, new: np.uint8) -> tuple[float, int]:
    """The rise in energy if pixel `x` took the label `new`, and its dissent then."""
    old, own = state.labels[x], int64(state.dissent[x])
    rise = data_change(terms, state, x, new)
    for j in range(len(terms.offsets)):
        y = x + terms.offsets[j]
        step = _dissent_step(state.labels[y], old, new, terms.weights[j])
        own += step
        rise += _share_change(terms, y, state.dissent[y], state.dissent[y] + step)
    return rise + _share_change(terms, x, state.dissent[x], own), own


@inlined
def apply_flip(terms: Terms, state: State, x: Index, new: np.uint8) -> float:
    """Give pixel `x` the label `new`, and bring dissent and counts up to date. Returns the rise in energy.

    The compiler leaves that out where it goes unused.
    """
    old, code = state.labels[x], terms.codes[x]
    own, rise = int64(state.dissent[x]), data_change(terms, state, x, new)
    for j in range(len(terms.offsets)):
        y = x + terms.offsets[j]
        step, before = _dissent_step(state.labels[y], old, new, terms.weights[j]), state.dissent[y]
        own += step
        rise += _share_change(terms, y, before, before + step)
        state.dissent[y] = before + step
    rise += _share_change(terms, x, state.dissent[x], own)
    state.dissent[x] = own
    state.labels[x] = new
    state.counts[code, old] -= 1
    state.counts[code, new] += 1
    update_blurred(terms.blur, state.blurred, x, code, old, new)
    return rise


@inlined
def may_flip(terms: Terms, state: State, x: Index, new: np.uint8) -> bool:
    """Whether the seeds and the topology let pixel `x` take this label. If so, they also let it go back."""
    return seed_at(terms.seeds, x) == 0 and _keeps_topology(terms.topology, terms, state, x, new)


@inlined
def data_change(terms: Terms, state: State, x: Index, new: np.uint8) -> float:
    old = state.labels[x]
    pixelwise = data_cost(terms, state.costs, x, new) - data_cost(terms, state.costs, x, old)
    return pixelwise + blur_change(terms.blur, state.blurred, x, terms.codes[x], old, new)


@inlined
def data_cost(terms: Terms, costs: np.ndarray, x: Index, label: np.uint8) -> float:
    return costs[terms.codes[x], label] + (terms.field[x, Index(label - 1)] if len(terms.field) else float32(0))


@inlined
def likely_boundary_change(terms: Terms, x: Index, dissent: int) -> float:
    """A guess that looks at no neighbour."""
    return terms.likely_costs[Index(dissent)] * _edge_weight_at(terms.edge_weights, x)


@inlined
def _dissent_step(label: np.uint8, old: np.uint8, new: np.uint8, weight: int) -> int:
    return weight * (int64(label == old) - int64(label == new))


@inlined
def _share_change(terms: Terms, x: Index, before: int, after: int) -> float:
    change = terms.dissent_costs[Index(after)] - terms.dissent_costs[Index(before)]
    return change * _edge_weight_at(terms.edge_weights, x)


@inlined
def seed_at(seeds: np.ndarray, x: Index) -> np.uint8:
    return seeds[x] if len(seeds) else np.uint8(0)


# Numba drops a branch on None only when it tests an argument, hence these functions.
@inlined
def _edge_weight_at(edge_weights: np.ndarray | None, x: Index) -> float:
    return float32(1) if edge_weights is None else float32(edge_weights[x]) * float32(1 / 255)


@inlined
def _keeps_topology(rules: Adjacency | None, terms: Terms, state: State, x: Index, new: np.uint8) -> bool:
    """Region 1 is the background, and each other region is an object."""
    if rules is not None:
        for label in (state.labels[x], new):
            members = 0
            for j in range(len(terms.offsets)):
                members |= int64(state.labels[x + terms.offsets[j]] == label) << j
            if label != 1 and not is_simple(rules, members):
                return False
    return True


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
    total, words, busy = 0.0, state.dissent.view(np.uint64), np.empty(512, np.uint64)
    for start in range(0, len(words), len(busy)):
        found = Index(0)  # listing the words that hold dissent leaves no branch to mispredict
        for word in range(Index(start), Index(min(start + len(busy), len(words)))):
            busy[found] = word
            found += Index(words[word] != 0)
        for word in busy[:found]:
            share = float32(0)
            for i in range(8):
                x = Index(8) * word + Index(i)
                share += _share_change(terms, x, terms.absence[x], state.dissent[x])
            total += share
    for pixel in range(len(terms.field)):
        if state.labels[pixel] != OUTSIDE:
            total += terms.field[pixel, Index(state.labels[pixel] - 1)]
    return total
