"""The error that all tiles have in common, taken from a run on the mosaic and its simulated trials."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from stochseg.core.threads import Workers
from stochseg.fitted.scene import Scene
from stochseg.mcmc.reporter import Reporter
from stochseg.mcmc.sampler import run_chains
from stochseg.options import Sampling
from stochseg.results.posterior import Posterior
from stochseg.tiles.crew import Crew
from stochseg.tiles.learn import Learnt
from stochseg.uncertainty.simulation import Simulation, can_simulate

_DRAWS = 18  # in each of four chains; the errors are far wider than what so few leave in doubt
_QUANTITIES = ("volume", "surface", "count", "intensity")
_STATES = 8  # draws to which the regions' parameters are fitted


def doubt_in(probability: np.ndarray, draws: int) -> np.ndarray:
    """Each pixel's variance. Unlike its chance of being wrong, it can be estimated without bias from few draws."""
    return probability * (1 - probability) * np.float32(draws / max(draws - 1, 1))


def sample_mosaic(
    learnt: Learnt, ids: np.ndarray, rng: np.random.Generator, crew: Crew, workers: Workers
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The costs for all tiles, and the arrays that `Bias` takes."""
    energy, pyramid, costs, *_ = learnt.fit
    run = Sampling(draws=_DRAWS, callback=crew.fitting)
    draws, traces, diagnostics, thin = run_chains(energy, pyramid, costs, ids, None, run, rng, workers)
    counts = [energy.counts(draws.flat(number)) for number in range(0, len(draws), len(draws) // _STATES)]
    costs = energy.fitted_costs(np.mean(counts, axis=0))
    if not can_simulate(energy):
        return costs, {}
    scene = replace(Scene.of(energy, ids, None, None), pixels=learnt.mosaic.pixels)
    simulation = Simulation(energy, draws, thin, rng, workers.count)
    posterior = Posterior(scene, draws, traces[..., 1:].reshape(len(draws), -1), diagnostics, simulation)
    reporter = Reporter(crew.callback, "simulating")
    arrays = {"bias.doubt": np.array([doubt_in(row, len(draws)).sum(dtype=float) for row in draws.frequencies])}
    for name in _QUANTITIES:
        estimates = [reporter.during(partial(posterior.measure, name, region)) for region in ids.tolist()]
        arrays[f"bias.{name}"] = np.stack([[each.raw, each.draws - each.raw] for each in estimates], 2)
    arrays["bias.volume"] /= np.prod(energy.lattice.spacing)
    arrays["bias.widening"] = np.array([reporter.during(partial(_widening, posterior, each)) for each in ids.tolist()])
    return costs, arrays


def _widening(posterior: Posterior, region: int) -> float:
    """How much wider the trials make the interval of a single object."""
    volumes = posterior.objects(region).measure("volume")
    varies = volumes.raw.std(0) > 0
    return float(np.median(volumes.draws[:, varies].std(0) / volumes.raw[:, varies].std(0))) if varies.any() else 1.0


class Bias:
    """What to add to each draw of a whole-image measurement.

    The tiles' own scatter is independent, and so adds in quadrature by itself. What corrects the mosaic for bias, and
    widens it by the doubt of that, grows in proportion instead. So does the mosaic's scatter, which holds the doubt
    of the parameters, as far as the image is larger than the mosaic.
    """

    def __init__(self, model: Mapping[str, Any], doubt: np.ndarray, draws: int) -> None:
        self._model, self._draws, self._doubt = model, draws, doubt
        self.is_known = "bias.doubt" in model
        self._ratios = doubt / model["bias.doubt"].clip(1) if self.is_known else np.ones(len(doubt))

    def of_sizes(self) -> np.ndarray:
        """(draws, regions), in pixels. What one region gains, the others lose."""
        shifts = np.stack([self._shifts("volume", place) * ratio for place, ratio in enumerate(self._ratios)], 1)
        return shifts - shifts.sum(1, keepdims=True) * self._doubt / max(self._doubt.sum(), 1e-9)

    def of_total(self, name: str, place: int, mean: float) -> np.ndarray:
        """For a boundary's size or a count, which has this mean in the whole image."""
        if not self.is_known:
            return np.zeros(self._draws)
        sampled = self._model[f"bias.{name}"][0, :, place].mean()
        return self._shifts(name, place) * (mean / max(sampled, 1) if name == "count" else mean / (sampled or 1))

    def of_intensity(self, place: int) -> np.ndarray:
        """(draws, channels)"""
        return self._shifts("intensity", place).reshape(self._draws, -1)

    def of_scatter(self, place: int, raw: np.ndarray) -> np.ndarray:
        """For a small part, such as an object or a slice, whose own scatter is most of its error."""
        return (raw - raw.mean(0)) * (self._model["bias.widening"][place] - 1 if self.is_known else 0)

    def _shifts(self, name: str, place: int) -> np.ndarray:
        if not self.is_known:
            return np.zeros(self._draws)
        raw, shifts = self._model[f"bias.{name}"][:, :, place]
        # Tiles count objects as places, so only the mosaic's scatter shows how draws join and break them.
        share = 1 if name == "count" else (1 - 1 / max(self._ratios[place], 1)) ** 0.5
        shifts = shifts + (raw - raw.mean(0)) * share
        taken = shifts[np.arange(self._draws) * len(shifts) // self._draws]
        return shifts.mean(0) + (taken - taken.mean(0)) * shifts.std(0) / taken.std(0).clip(1e-30)
