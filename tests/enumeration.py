"""The one harness for moves: run one alone on a tiny lattice, and compare with the sum over every labelling.

A mask parts one image into many independent copies of the tiny problem, so a few calls give many draws.
"""

import itertools
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numba
import numpy as np

import stochseg as ss
from stochseg.mcmc.moves.move import WarmUp

compiled = cache(numba.njit)  # makes a step of the kernels callable from a test


class Verdict(NamedTuple):
    """Of the marginals: the worst error in its standard errors, and the largest standard error."""

    deviation: float
    precision: float
    mobility: float  # the share of pixels that a round changes

    @property
    def is_exact(self):
        return self.deviation < 4

    @property
    def is_sharp(self):
        """Whether an error of 0.005 would show, and the move does move."""
        return self.precision < 0.005 / 4 and self.mobility > 0.002


@dataclass(frozen=True)
class Tiny:
    shape: tuple
    regions: int = 2
    smoothness: float = 0.6
    spacing: tuple | None = None
    mask: bool = False  # leave a corner out
    seeds: bool = False
    edges: bool = False
    seed: int = field(default=0, repr=False)

    def arrays(self):
        rng = np.random.default_rng(self.seed)
        arrays = {"costs": rng.normal(size=(self.regions, *self.shape)), "mask": np.ones(self.shape, bool)}
        arrays["mask"].flat[0] = not self.mask
        if self.seeds:
            arrays["seeds"] = np.zeros(self.shape, int)
            arrays["seeds"].flat[-self.regions :] = np.arange(1, self.regions + 1)
        if self.edges:
            arrays["edges"] = rng.uniform(0.1, 1, self.shape)
        return arrays

    def energy(self, copies=1, **options):
        """The problem, repeated along the last axis with a masked gap."""
        arrays = self.arrays()
        if copies > 1:
            gap = lambda array: np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, 1)])  # noqa: E731
            arrays = {name: np.tile(gap(array), copies) for name, array in arrays.items()}
        costs = arrays.pop("costs")
        return ss.Energy.from_costs(costs, smoothness=self.smoothness, spacing=self.spacing, **arrays, **options)

    def split(self, labels):
        """(copies, *shape) from one image of copies."""
        return np.moveaxis(labels.reshape(*self.shape[:-1], -1, self.shape[-1] + 1), -2, 0)[..., :-1]


CASES = [
    Tiny((3, 4)),
    Tiny((3, 3), regions=3, mask=True),
    Tiny((2, 2, 3), spacing=(2, 1, 1), smoothness=0.4),
    Tiny((3, 4), seeds=True, edges=True, smoothness=1.0),
]


def all_labellings(shape, regions):
    return np.array(list(itertools.product(range(1, regions + 1), repeat=np.prod(shape))), np.uint8).reshape(-1, *shape)


def distribution(energy, allowed=lambda labels: True):
    """Every labelling, and its probability."""
    inside = energy.fit.energy.lattice.crop(energy.fit.energy.inside)
    labellings = np.unique(all_labellings(inside.shape, len(energy.ids)) * inside, axis=0)
    energies = np.array([energy(labels) if allowed(labels) else np.inf for labels in labellings])
    odds = np.exp(energies.min() - energies)
    return labellings, odds / odds.sum()


@cache
def tiny_distribution(tiny):
    return distribution(tiny.energy())


def indicators(labellings, regions):
    return labellings[..., None] == np.arange(1, regions + 1)


def run_alone(make_move, tiny, copies=40_000, rounds=20, sweeps=4, batches=1, **options):
    """The copies start from exact draws, so a move need not reach every state: any drift is its own fault.

    For the same reason `topology="fixed"` needs no other reference: each copy stays in the class that it was drawn in.
    A move that jumps about the image is faster on several `batches` of fewer copies, which fit in the cache.
    """
    rng = np.random.default_rng(1)
    energy, (labellings, chances) = tiny.energy(copies, **options).fit.energy, tiny_distribution(tiny)

    def start():
        labels = np.zeros(energy.lattice.shape, np.uint8)
        tiny.split(labels)[...] = labellings[rng.choice(len(chances), copies, p=chances)]
        return energy.lattice.pad(labels)

    def run_batch():
        state, move = energy.state(start()), make_move(energy)
        others = [start() for _ in range(3)]
        move.adapt(WarmUp(energy, others, others))
        shares, changed = 0, 0
        for _ in range(rounds):
            before = state.labels.copy()
            move.run(state, sweeps, rng)
            changed += np.count_nonzero(state.labels != before) / np.count_nonzero(before)
            shares += indicators(tiny.split(energy.lattice.crop(state.labels)), tiny.regions) / rounds
        fresh = energy.state(state.labels)
        assert np.array_equal(state.dissent, fresh.dissent)
        assert np.array_equal(state.counts, fresh.counts)
        return shares, changed / rounds

    shares, mobility = zip(*(run_batch() for _ in range(batches)), strict=True)
    shares = np.concatenate(shares)
    exact = np.tensordot(chances, indicators(labellings, tiny.regions), 1)
    error = shares.std(0) / len(shares) ** 0.5 + 1e-6
    return Verdict((abs(shares.mean(0) - exact) / error).max(), error.max(), np.mean(mobility))
