"""Sweeps of a whole lattice, block by block: cache-friendly, parallel, and the same on any number of threads."""

import math
from functools import partial
from itertools import pairwise

import numpy as np

from stochseg.core.threads import ALONE, Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.flips import State
from stochseg.energy.rounds import in_rounds
from stochseg.energy.streams import new_key
from stochseg.energy.sweeps import Plan, sweep_blocks

_BLOCK_PIXELS = 2**16  # with their codes, they fit a core's own cache
_BLOCK_REACHES = 8  # the least thickness of a block; 3 would keep blocks of one colour apart, more mixes better
_SWEEPS_PER_VISIT = 24  # of one block, before its neighbours get their turn
_PIXELS_PER_CALL = 2**21  # bounds the time for which Ctrl-C waits
_VISITS_FOR_THREADS = 12  # sweeps of a block; with fewer, waking threads takes longer than the work
_BATCH = 256
_FAVOURABLE_NOISE = 3.5  # nats that a pixel's noise may pay towards its flip
_LEAST_INTERIOR_RATE = 1 / 1024


class Sweeper:
    """Cuts the flat lattice into blocks of two alternating colours. Blocks of one colour cannot reach each other."""

    def __init__(self, energy: BoundEnergy, workers: Workers = ALONE) -> None:
        self.lattice, self.terms, self.workers = energy.lattice, energy.terms, workers
        reach, size = energy.lattice.reach, energy.lattice.size
        count = max(1, size // max(_BLOCK_PIXELS, _BLOCK_REACHES * reach, 3 * energy.blur.reach if energy.blur else 0))
        edges = reach + np.arange(count + 1) * (size - 2 * reach) // count
        self.blocks = np.array([*range(0, count, 2), *range(1, count, 2)])
        self.colours = [0, (count + 1) // 2, count]
        self.blocks_per_call = -(-count * _PIXELS_PER_CALL // size)
        # Away from the boundary, proposals come about as often as favourable noise would let them succeed.
        interior_rate = max(math.exp(min(_FAVOURABLE_NOISE - energy.island_cost, 0)), _LEAST_INTERIOR_RATE)
        self.plan = Plan(
            edges, interior_rate, 1 if energy.blur else _BATCH, np.zeros(0, np.uint32), np.zeros(1, np.int64)
        )

    def focused(self, chosen: np.ndarray) -> Plan:
        """A plan in which most sweeps visit only the pixels of this flat boolean array."""
        # A flip's cost depends on labels up to two pixels away, so pixels alike modulo 3 are out of each other's reach.
        classes = 3 ** len(self.lattice.padded)
        # A block of wide planes outgrows the cache, so its rows are taken in bands, each with all of the classes.
        bands = max(1, int(self.plan.edges[1] - self.plan.edges[0]) // (2 * _BLOCK_PIXELS))
        focus, sizes = [], [np.zeros(1, np.int64)]
        for start, stop in pairwise(self.plan.edges):
            pixels = start + np.flatnonzero(chosen[start:stop])
            position = np.unravel_index(pixels, self.lattice.padded)
            kind = np.ravel_multi_index(position, (3,) * len(position), mode="wrap")
            kind = (kind + classes * (position[-2] * bands // self.lattice.padded[-2])).astype(
                np.min_scalar_type(classes * bands)
            )
            focus.append(pixels[np.argsort(kind, kind="stable")].astype(np.uint32))
            sizes.append(np.bincount(kind, minlength=classes * bands))
        return self.plan._replace(focus=np.concatenate(focus), groups=np.cumsum(np.concatenate(sizes)))

    def run(self, state: State, sweeps: int, rng: np.random.Generator, heat: float = 1.0) -> None:
        workers = self.workers if sweeps * len(self.blocks) >= _VISITS_FOR_THREADS else ALONE
        for done in range(0, sweeps, _SWEEPS_PER_VISIT):
            self.workers.check()
            sweep = partial(
                sweep_blocks, self.terms, self.plan, min(sweeps - done, _SWEEPS_PER_VISIT), heat, new_key(rng)
            )
            in_rounds(sweep, state, self.blocks, self.colours, self.blocks_per_call, workers)
