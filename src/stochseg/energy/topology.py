"""Simple points: the pixels whose flip makes or removes no piece, hole or tunnel (Bertrand and Malandain 1994).

Objects are 8- or 26-connected and their surround 4- or 6-connected. A neighbourhood is a word with a bit a neighbour.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from stochseg.core.jit import inlined


class Adjacency(NamedTuple):
    touching: np.ndarray  # for each neighbour, the others that touch it at all
    facing: np.ndarray  # those that share a side with it, among the neighbours within two such steps of the centre
    sides: int  # the neighbours that share a side with the centre


def adjacency(steps: np.ndarray) -> Adjacency:
    bits, apart, reach = 1 << np.arange(len(steps)), abs(steps[:, None] - steps), abs(steps).sum(1)
    return Adjacency((apart.max(2) == 1) @ bits, ((apart.sum(2) == 1) & (reach <= 2)) @ bits, int((reach == 1) @ bits))


@inlined
def is_simple(rules: Adjacency, members: int) -> bool:
    """Whether a pixel may join or leave an object, given which of its neighbours belong to that."""
    others = ~members & ((1 << len(rules.touching)) - 1)
    return _is_one_piece(members, members, rules.touching) and _is_one_piece(others & rules.sides, others, rules.facing)


@inlined
def _is_one_piece(wanted: int, allowed: int, links: np.ndarray) -> bool:
    """Whether there are `wanted` neighbours, and paths over `allowed` ones join them all."""
    reached = frontier = wanted & -wanted
    while frontier:
        new = links[trailing_zeros(frontier)] & allowed & ~reached
        reached, frontier = reached | new, frontier & (frontier - 1) | new
    return wanted != 0 and wanted & ~reached == 0
