"""Small windows of a large image in which trials run, and the step from their errors to those of the whole."""

import math
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from stochseg.energy.bound import BoundEnergy, Domain
from stochseg.energy.lattice import Lattice
from stochseg.mcmc.draws import Draws

Window = tuple[slice, ...]  # along the lattice's own axes

_LEAST_SIDE = {2: 64, 3: 24}  # pixels; a smaller window is mostly border once it is blurred
_MOST_FIRST_SHARE, _MOST_SHARE = 0.1, 0.5  # of the image; a larger window saves too little
_TRIES = 4
_POOLED = 0.1  # the weight of all interfaces in the scale of one, which steadies those that a window barely holds
_UNSEEN = 0.05  # how likely a pixel is to change, beside the frequency with which the draws show it


class Faces(NamedTuple):
    """Each side that a pixel shares with one of another region. Regions count from 0."""

    pixels: np.ndarray
    own: np.ndarray
    other: np.ndarray
    counts: np.ndarray  # (regions, regions)

    @classmethod
    def of(cls, lattice: Lattice, labels: np.ndarray, regions: int) -> "Faces":
        pixels, beside = [], []
        for stride in lattice.strides:
            first = np.flatnonzero(labels[:-stride] != labels[stride:])
            first = first[(labels[first] > 0) & (labels[first + stride] > 0)]
            pixels += [first, first + stride]
            beside += [labels[first + stride], labels[first]]
        own, other = labels[found := np.concatenate(pixels)] - 1, np.concatenate(beside) - 1
        return cls(found, own, other, _pairs(own, other, regions))


def _pairs(first: np.ndarray, second: np.ndarray, regions: int) -> np.ndarray:
    return np.bincount(first.astype(np.int32) * regions + second, minlength=regions**2).reshape(regions, regions)


def first_share(lattice: Lattice) -> float | None:
    """That of the smallest window. None if the image is too small for windows to pay."""
    share = _LEAST_SIDE[len(lattice.extent)] ** len(lattice.extent) / math.prod(lattice.extent)
    return share if share < _MOST_FIRST_SHARE else None


def chosen_windows(
    lattice: Lattice, labels: np.ndarray, faces: Faces, share: float, count: int, rng: np.random.Generator
) -> list[Window] | None:
    """Around random points of the outlines, with about this share of every region's. None if they grow too large."""
    ndim, regions, total = len(lattice.extent), len(faces.counts), math.prod(lattice.extent)
    outlines = faces.counts.sum(1)

    def is_fair(window: Window) -> bool:
        held = Faces.of(*cut_out(lattice, labels, window), regions).counts.sum(1)
        return bool((held >= share / 4 * outlines).all())

    while share < _MOST_SHARE and outlines.any():
        extent, sides, left = np.array(lattice.extent), np.zeros(ndim, int), share * total
        for rank, axis in enumerate(np.argsort(extent)):  # a short axis leaves more to the others
            sides[axis] = min(round(left ** (1 / (ndim - rank))), extent[axis])
            left /= sides[axis]
        centres = np.transpose(np.unravel_index(rng.choice(faces.pixels, _TRIES * count), lattice.padded))
        tries = (tuple(map(slice, at, at + sides)) for at in (centres - sides // 2).clip(0, extent - sides))
        if len(windows := list(islice(filter(is_fair, tries), count))) == count:
            return windows
        share *= 2
    return None


def cut_out(lattice: Lattice, flat: np.ndarray, window: Window, fill: int = 0) -> tuple[Lattice, np.ndarray]:
    part = lattice.boxed(flat)[window]
    small = Lattice(part.shape, lattice.sides, keep_axes=True)
    return small, small.pad(part, fill=fill)


def energy_in(energy: BoundEnergy, window: Window) -> BoundEnergy:
    """Of an energy without a field or edge weights."""
    lattice, codes = cut_out(energy.lattice, energy.codes, window, len(energy.palette or ()))
    domain = Domain(lattice, cut_out(energy.lattice, energy.inside, window)[1])
    seeds = None if energy.seeds is None else cut_out(energy.lattice, energy.seeds, window)[1]
    blur = energy.blur and replace(energy.blur, lattice=lattice, codes=codes)
    return replace(energy, domain=domain, codes=codes, seeds=seeds, blur=blur)


def scaled_flows(part: Draws, faces: Faces) -> tuple[np.ndarray, float]:
    """(regions, regions): the net pixels that each would lose to each, if the whole erred as `part` does.

    Also how many times as much outline the whole has. The reference of `part` is its truth.
    """
    regions, flows = len(part.ids), np.zeros(faces.counts.shape)
    for number in range(len(part)):
        labels = part.flat(number)
        changed = np.flatnonzero(labels != part.reference)
        flows += _pairs(part.reference[changed] - 1, labels[changed] - 1, regions) / len(part)
    whole, seen = faces.counts, Faces.of(part.lattice, part.reference, regions).counts
    return (flows - flows.T) * (whole + _POOLED * whole.sum()) / (seen + _POOLED * seen.sum()), whole.sum() / seen.sum()


def with_flows(run: Draws, truth: np.ndarray, faces: Faces, flows: np.ndarray, rng: np.random.Generator) -> Draws:
    """One draw, in which so many pixels along the outlines of `truth` have changed, and mostly doubtful ones."""
    labels, whole = truth.copy(), Draws(run.lattice, truth, run.ids, 1)
    for source, target in np.argwhere(flows >= 1):
        is_open = np.zeros(len(truth), bool)
        is_open[faces.pixels[(faces.own == source) & (faces.other == target)]] = True
        if len(pixels := np.flatnonzero(is_open)):
            # The smallest of these keys are a weighted sample without replacement.
            keys = rng.exponential(size=len(pixels)) / (run.frequencies[target, pixels] + _UNSEEN)
            count = min(round(flows[source, target]), len(pixels))
            labels[pixels[np.argpartition(keys, count - 1)[:count]]] = 1 + target
    whole.record(0, labels)
    return whole
