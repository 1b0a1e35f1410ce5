"""The windows in which trials run, and the step from their errors to those of the whole."""

import math
from itertools import islice

import numpy as np

from stochseg.energy.lattice import Lattice
from stochseg.energy.windows import Faces, Window, cut_out, pair_counts, windows_around
from stochseg.mcmc.draws import Draws

_LEAST_SIDE = {2: 64, 3: 24}  # pixels; a smaller window is mostly border once it is blurred
_MOST_FIRST_SHARE, _MOST_SHARE = 0.1, 0.5  # of the image; a larger window saves too little
_TRIES = 4
_POOLED = 0.1  # the weight of all interfaces in the scale of one, which steadies those that a window barely holds
_UNSEEN = 0.05  # how likely a pixel is to change, beside the frequency with which the draws show it


def first_share(lattice: Lattice) -> float | None:
    """That of the smallest window. None if the image is too small for windows to pay."""
    share = _LEAST_SIDE[len(lattice.extent)] ** len(lattice.extent) / math.prod(lattice.extent)
    return share if share < _MOST_FIRST_SHARE else None


def chosen_windows(
    lattice: Lattice, labels: np.ndarray, faces: Faces, share: float, count: int, rng: np.random.Generator
) -> list[Window] | None:
    """Around random points of the outlines, with about this share of every region's. None if they grow too large."""
    regions, total = len(faces.counts), math.prod(lattice.extent)
    outlines = faces.counts.sum(1)

    def is_fair(window: Window) -> bool:
        held = Faces.of(*cut_out(lattice, labels, window), regions).counts.sum(1)
        return bool((held >= share / 4 * outlines).all())

    while share < _MOST_SHARE and outlines.any():
        tries = windows_around(lattice, rng.choice(faces.pixels, _TRIES * count), share * total)
        if len(windows := list(islice(filter(is_fair, tries), count))) == count:
            return windows
        share *= 2
    return None


def scaled_flows(part: Draws, faces: Faces) -> tuple[np.ndarray, float]:
    """(regions, regions): the net pixels that each would lose to each, if the whole erred as `part` does.

    Also how many times as much outline the whole has. The reference of `part` is its truth.
    """
    regions, flows = len(part.ids), np.zeros(faces.counts.shape)
    for number in range(len(part)):
        labels = part.flat(number)
        changed = np.flatnonzero(labels != part.reference)
        flows += pair_counts(part.reference[changed] - 1, labels[changed] - 1, regions) / len(part)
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
