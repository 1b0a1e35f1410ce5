"""What speaks for a boundary on a border between two superpixels. Each cue is a logarithm."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from stochseg.partitions.looks import HISTOGRAMS, Looks

# These keep a cue from falling without end where two sides are alike.
_FAINT_STEP = 0.7  # of lightness
_FAINT_CONTRAST = 0.2  # of the picture's typical contrast
_FAINT_AFFINITY = 0.05
# The typical contrasts of photographs. Beyond them, a nearly empty picture would be held to no standard at all.
_TYPICAL = {"mean": (5, 25), "colours": (0.1, 0.2), "grain": (0.3, 0.7), "place": (8.5, 10)}


class Contrast(NamedTuple):
    """How unlike the two sides look, once that look has diffused over `reach` pixels."""

    look: str
    reach: int = 0
    is_typical: bool = False  # the mean over all borders, by which a busy picture is held to a higher standard


Cue = Contrast | str  # or "step", "affinity" or "constant"


def measured(cues: Iterable[Cue], looks: Looks, conductances: np.ndarray | float) -> np.ndarray:
    """(borders, cues). Looks diffuse through each border as well as it conducts."""
    graph = looks.graph
    smoother = cache(lambda reach: graph.smoother(conductances, reach))

    @cache
    def distances(look: str, reach: int) -> np.ndarray:
        values = smoother(reach)(looks.of_nodes[look]) if reach else looks.of_nodes[look]
        if look in HISTOGRAMS:  # Hellinger's distance
            values = np.sqrt(values.clip(0))
        return np.linalg.norm(values[graph.pairs[0]] - values[graph.pairs[1]], axis=1)

    def value(cue: Cue) -> np.ndarray:
        if isinstance(cue, Contrast):
            own = distances(cue.look, cue.reach)
            typical = np.average(own, weights=graph.lengths) + 1e-6
            if cue.is_typical:
                return np.full_like(own, typical).clip(*_TYPICAL[cue.look])
            return own + _FAINT_CONTRAST * typical
        if cue == "affinity":
            return _affinities(looks) + _FAINT_AFFINITY
        return {"step": looks.steps + _FAINT_STEP, "constant": np.full_like(looks.steps, np.e)}[cue]

    return np.log(np.column_stack([value(cue) for cue in cues]))


def _affinities(looks: Looks) -> np.ndarray:
    """How many times more often than by chance the two sides' colours meet in this picture, after Isola et al. (2014).

    The stripes of a zebra differ as much as can be, but they meet all over it.
    """
    one, other = looks.of_nodes["colours"][looks.graph.pairs]
    meetings = (one.T * looks.graph.lengths) @ other
    meetings = (meetings + meetings.T) / (2 * meetings.sum())
    shares = meetings.sum(0)
    return ((one @ meetings) * other).sum(1) / ((one @ shares) * (other @ shares))
