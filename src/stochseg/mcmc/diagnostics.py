"""Have the chains forgotten their starts, and how many independent draws are they worth?"""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from stochseg.mcmc.draws import Draws

MOST_RHAT = 1.1
LEAST_ESS = 50.0
# For an exact model, and for an approximate one. The first leaves room above 100, since the estimate is itself noisy.
# At the second, endless draws would lower the map's squared error by a tenth, which is less than the model's own doubt.
_LEAST_MAP_ESS = (120.0, 10.0)
_FEWEST_DRAWS = 4
_BATCHES = 8  # at least; for the map's effective sample size
_MOST_PIXELS = 2**17
_NATS_PER_PIXEL = 3.0  # about what the flip of a doubtful pixel may cost
_DOUBT = 0.1  # a pixel is in doubt if its probability is this far from 0 and 1


class Tolerance(NamedTuple):
    """The spread that a region's size will have at least, however long the chains run. The parts add in quadrature."""

    share: float = 0.0  # of its doubtful pixels; 0 only if the model is taken to be exact
    pixels: np.ndarray | float = 0.0


@dataclass(frozen=True)
class Diagnostics:
    """Evidence on whether the draws can be trusted. `str()` puts it in words.

    Attributes
    ----------
    rhat, ess : dict
        Ranked and folded R-hat, and the effective sample size, of the "energy" and of each region's volume, as
        "volume 1" and so on.
    map_ess : float
        The effective sample size of the probability map, where that is in doubt.
    chains, draws, sweeps : int
        The number of chains, and for each the draws kept and the sweeps made, warm-up included.
    started_apart : bool
        Whether the chains set out from different labels, without which their agreement says little.
    tolerance : float
        0 if the model is taken to be exact. Otherwise each size is in doubt by at least this share of its doubtful
        pixels, however long the chains run, and `rhat` and `ess` are those of the sizes with that doubt added.
    """

    rhat: dict[str, float]
    ess: dict[str, float]
    map_ess: float
    chains: int
    draws: int
    sweeps: int
    started_apart: bool
    tolerance: float = field(default=0.0, kw_only=True)

    @property
    def least_map_ess(self) -> float:
        """The effective draws that the map needs."""
        return _LEAST_MAP_ESS[self.tolerance > 0]

    @property
    def is_stuck(self) -> bool:
        """Whether the chains disagree."""
        return any(rhat > MOST_RHAT for rhat in self.rhat.values())

    @property
    def problems(self) -> list[str]:
        """Each test that fails, in words."""
        found = []
        if math.isnan(self.map_ess):
            return [
                "the labels never changed, and the chains did not start apart"
                if self.draws >= _FEWEST_DRAWS
                else "there are too few draws to judge"
            ]
        worst, fewest = max(self.rhat, key=self.rhat.__getitem__), min(self.ess, key=self.ess.__getitem__)
        if self.rhat[worst] > MOST_RHAT:
            found.append(f"the chains disagree on {worst} (R-hat {self.rhat[worst]:.3g}, over {MOST_RHAT})")
        if self.ess[fewest] < LEAST_ESS:
            found.append(f"{fewest} has only {int(self.ess[fewest])} effective draws, under {LEAST_ESS:.0f}")
        if self.map_ess < self.least_map_ess:
            found.append(f"the map has only {int(self.map_ess)} effective draws, under {self.least_map_ess:.0f}")
        return found

    @property
    def converged(self) -> bool:
        return not self.problems

    @property
    def shortfall(self) -> float:
        """About how many times longer the chains must run to pass."""
        if math.isnan(self.map_ess):
            return math.inf
        excess = (max(self.rhat.values()) ** 2 - 1) / (MOST_RHAT**2 - 1)
        return max(excess, LEAST_ESS / min(self.ess.values()), self.least_map_ess / self.map_ess)

    def __str__(self) -> str:
        run = f"{self.chains} chains of {self.draws} draws, {self.sweeps} sweeps each"
        caveat = "" if self.started_apart else " The chains shared one start, so they may all miss another answer."
        if not self.converged:
            return (
                f"NOT converged ({run}): {'; '.join(self.problems)}. Probabilities and intervals may be wrong. "
                "Mark a pixel where the map is in doubt, or raise max_sweeps."
            )
        least = min(self.map_ess, *self.ess.values())
        figures = f"R-hat at most {max(self.rhat.values()):.3f}, {least:.0f} effective draws or more"
        return f"Converged ({run}): {figures}.{caveat}"


def diagnose(traces: np.ndarray, draws: Draws, sweeps: int, started_apart: bool, tolerance: Tolerance) -> Diagnostics:
    """`traces` is (chains, draws, 1 + regions): the energy, and the size of each region."""
    names = ["energy", *(f"volume {number}" for number in draws.ids)]
    chains, length, _ = traces.shape
    rhat = ess = np.full(len(names), np.nan)
    map_ess = math.nan
    if length >= _FEWEST_DRAWS:
        rhat, ess = rhat_and_ess(np.moveaxis(traces, 2, 0))
        if tolerance.share:
            doubts = np.hypot(tolerance.share * _doubtful_pixels(draws), tolerance.pixels)
            rhat, ess = _with_other_doubt(rhat, ess, traces, doubts)
        map_ess = _map_ess(draws)
        if math.isnan(map_ess) and started_apart:
            map_ess = len(draws)
    rhats, sizes = (dict(zip(names, values.tolist(), strict=True)) for values in (rhat, ess))
    return Diagnostics(rhats, sizes, map_ess, chains, length, sweeps, started_apart, tolerance=tolerance.share)


def _doubtful_pixels(draws: Draws) -> np.ndarray:
    """For each region about Σ min(p, 1 - p), from the pixels that only one of two draws gives it, 2 Σ p (1 - p)."""
    first, last = draws.flat(0), draws.flat(-1)
    differ = np.flatnonzero(first != last)
    return np.bincount(np.append(first[differ], last[differ]), minlength=1 + len(draws.ids))[1:] * math.log(2)


def _with_other_doubt(
    rhat: np.ndarray, ess: np.ndarray, traces: np.ndarray, doubts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """As if each size had an independent error of this spread too. For the energy, pixels are turned into nats."""
    variance = traces.var((0, 1))
    share = variance / (variance + np.append(_NATS_PER_PIXEL * doubts.sum(), doubts) ** 2).clip(1e-30)
    between, count = share * (1 - rhat**-2.0).clip(0, 1 - 1e-9), traces[..., 0].size
    return (1 - between) ** -0.5, ess / np.maximum(share, (ess / count).clip(max=1))


def rhat_and_ess(traces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of (quantities, chains, draws) traces, after Vehtari et al. 2021. Importing ArviZ for these outlasts ten runs.

    R-hat is the worse of two: on the draws' ranks, and on those of their distances from the median, which tell a
    frozen chain from moving ones. A quantity that never varies passes here; `diagnose` decides whether it may.
    """
    length = traces.shape[2] // 2
    halves = np.concatenate([traces[..., :length], traces[..., -length:]], axis=1)
    folded = abs(halves - np.median(halves, (1, 2), keepdims=True))
    rhat, ess = _plain_rhat_and_ess(np.array([*halves, *map(_normal_scores, [*halves, *folded])]))
    return rhat.reshape(3, -1)[1:].max(0), ess[: len(traces)]


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """The normal quantile of each value's rank. Ties share their mean rank."""
    ordered = np.sort(values, None)
    return _normal_quantiles(values.size)[ordered.searchsorted(values) + ordered.searchsorted(values, "right") - 1]


@lru_cache(maxsize=32)
def _normal_quantiles(count: int) -> np.ndarray:
    """For the ranks 1, 1.5, 2 and so on up to `count`."""
    return np.array(
        [*map(NormalDist().inv_cdf, ((np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4)).tolist())]
    )


def _plain_rhat_and_ess(halves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The effective sample size is by Geyer's monotone sequence."""
    length, halves = halves.shape[2], halves - halves[:, :1, :1]
    means, total = halves.mean(2, keepdims=True), halves[0].size
    spectrum = abs(np.fft.rfft(halves - means, 2 * length)) ** 2
    covariance = np.fft.irfft(spectrum.mean(1))[:, :length] / length
    within = covariance[:, :1] * length / (length - 1)
    pooled = covariance[:, :1] + means.var(1, ddof=1)
    varies = pooled[:, 0] > 0
    with np.errstate(divide="ignore", invalid="ignore"):
        rhat = np.sqrt(pooled / within)[:, 0]
        correlation = 1 - (within - covariance) / pooled
    correlation[:, 0] = 1
    pairs = correlation[:, : length - 1 : 2] + correlation[:, 1::2]
    time = 2 * np.minimum.accumulate(pairs.clip(0), axis=1).sum(1) - 1
    return np.where(varies, rhat, 1.0), np.where(varies, total / time.clip(1 / math.log10(max(total, 10))), total)


def _map_ess(draws: Draws) -> float:
    """By batch means, pooled over the pixels in doubt. NaN if no label ever changes."""
    parts = min(max(2, -(-_BATCHES // len(draws.chains))), len(draws.chains[0]))
    length = len(draws.chains[0]) // parts
    batches = [chain[part * length :][:length] for chain in draws.chains for part in range(parts)]
    total, counts = length * len(batches), np.zeros(draws.lattice.size, np.float32)
    # One pass finds the pixels in doubt, and a second tells each batch's share of them.
    draws.add_departures((words for batch in batches for words in batch), counts)
    doubtful = np.flatnonzero((counts > _DOUBT * total) & (counts < (1 - _DOUBT) * total))
    if not len(doubtful):
        return total if ((counts > 0) & (counts < total)).any() else math.nan
    doubtful = doubtful[:: len(doubtful) // _MOST_PIXELS + 1]
    running = [counts[doubtful]]
    for batch in batches[1:]:
        draws.add_departures(batch, counts)
        running.append(counts[doubtful])
    shares = np.diff(running, axis=0) / length
    shares = np.concatenate([shares, running[0][None] / length - shares.sum(0)])
    mean = shares.mean(0)
    return float(len(batches) * (mean * (1 - mean)).sum() / max(shares.var(0, ddof=1).sum(), 1e-9))
