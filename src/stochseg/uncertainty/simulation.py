"""The trials of a run, on the whole image or in windows. Their errors correct the measurements."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from stochseg.core.threads import ALONE, Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.windows import Faces, Window, cut_out, energy_in
from stochseg.mcmc.draws import Draws
from stochseg.mcmc.sampler import Sampled
from stochseg.mcmc.schedules import moves_for
from stochseg.models import Gaussian, LocalMeans, Poisson
from stochseg.uncertainty.trial import Trial, contrast_doubts, run_trial
from stochseg.uncertainty.windows import chosen_windows, first_share, scaled_flows, with_flows

TRIALS = 8
STUDENT_END = 1.894578605090007  # the 95% point of Student's t for so many, which spares every run SciPy's import
SIGNS = 1 - 2 * (np.arange(TRIALS)[:, None] >> np.arange(3) & 1)  # (trials, 3): the way of each wrong setting
# Draws lack what is too fine to see, so no trial can lose it. To cover it, this share of a region's doubtful pixels is
# taken to err the same way. The larger holds where slivers of one region pass for a third, or where shading was
# divided out, which trials do not repeat. Both were set on phantoms.
_ALIKE = (0.12, 0.3)
_NOISE_SHARE = 0.6  # the variance that a window's noise may have, over that of all other doubt
_SURELY = 0.4  # of the variance that the settings seem to account for, which among eight trials can be chance
_BIAS_ONLY = 2.0  # noise that reaches only the mean of the trials may have this much more
_GROWTH = 1.5  # a margin on the size that windows seem to need, so that one more round usually does it
_PIXELS_FOR_THREADS = 2**13  # smaller trials spend their time in Python, where threads only hinder each other
_PIXELS_AT_ONCE = 2**22  # trials on more run one after the other, since each needs as much memory as the run


def can_simulate(energy: BoundEnergy) -> bool:
    """Only these models say how an image comes about, and only without given costs or a term of the user's."""
    is_plain = energy.field is None and not energy.extra
    return is_plain and isinstance(energy.model, Gaussian | Poisson)


def alike_share(regions: int, is_flattened: bool) -> float:
    """Of the pixels that a region may hold or lack wrongly, those that are taken to err the same way."""
    return _ALIKE[regions > 2 or is_flattened]


def _doubtful_pixels(draws: Draws) -> np.ndarray:
    return np.array([np.minimum(row, 1 - row).sum(dtype=float) for row in draws.frequencies])


class Simulation:
    def __init__(
        self,
        energy: BoundEnergy,
        draws: Draws,
        run: Sampled,
        rng: np.random.Generator,
        workers: int,
        known: np.ndarray | float = 0.0,
    ) -> None:
        """`draws` are exact ones. Those to be corrected may have been moved, so that sizes scatter by `known`."""
        self._energy, self.draws, self._thin, self._workers, self._known = energy, draws, run.thin, workers, known
        self._moves = moves_for(energy, "auto", run.diagnostics.tolerance > 0)
        self.is_flattened = isinstance(energy.model, LocalMeans)
        self._seeds = rng.integers(2**63, size=TRIALS)
        self.order = rng.permutation(len(run.draws))  # in which the draws take their share of any added doubt

    @classmethod
    def finished(cls, draws: Draws, trials: list[Trial], order: np.ndarray, is_flattened: bool) -> "Simulation":
        """One whose trials have been run, and which therefore needs no energy."""
        self = cls.__new__(cls)
        self.draws, self.trials, self.order, self.is_flattened = draws, trials, order, is_flattened
        return self

    @cached_property
    def trials(self) -> list[Trial]:
        self._contrasts = contrast_doubts(self._energy, self.draws.flat(0))
        with Workers(self._workers) as workers:
            return self._in_windows(workers) or _in_turns(self._on_whole, self._energy.lattice.size, workers)

    @cached_property
    def alike_errors(self) -> np.ndarray:
        return alike_share(len(self.draws.ids), self.is_flattened) * _doubtful_pixels(self.draws)

    @cached_property
    def roughness(self) -> float:
        """If trials ran in windows, they lack the draws' roughness. This is then the doubtful pixels for each face."""
        if len(self.trials[0].sizes) > 1:
            return 0.0
        faces = Faces.of(self.draws.lattice, self.trials[0].draws.reference, len(self.draws.ids))
        return float(_doubtful_pixels(self.draws).sum() / max(faces.counts.sum(), 1))

    def _in_windows(self, workers: Workers) -> list[Trial] | None:
        """Windows grow until their noise, scaled to the whole image, hardly widens any region's interval."""
        lattice, regions, rng = self._energy.lattice, self._energy.regions, np.random.default_rng(self._seeds)
        if self._energy.keeps_topology or (share := first_share(lattice)) is None:
            return None
        faces = Faces.of(lattice, truth := self.draws.flat(0), regions)
        sizes = np.array([[np.count_nonzero(truth == label) for label in range(1, 1 + regions)]])
        shown = truth * (self._energy.codes < len(self._energy.palette or ()))
        while windows := chosen_windows(lattice, shown, faces, share, TRIALS, rng):
            share = math.prod(part.stop - part.start for part in windows[0]) / math.prod(lattice.extent)
            small = _in_turns(partial(self._in_window, truth, windows), int(share * lattice.size), workers)
            flows, scales = zip(*(scaled_flows(trial.draws, faces) for trial in small), strict=True)
            gains, unseen = np.sum(flows, 1), np.multiply([trial.unseen for trial in small], np.c_[[*scales]])
            noise = np.maximum(unexplained_variance(gains), unexplained_variance(gains - unseen) / _BIAS_ONLY)
            by_settings = (gains.var(0, ddof=1) - unexplained_variance(gains)).clip(0)
            allowed = _NOISE_SHARE * (_SURELY * by_settings + self.alike_errors**2 + np.square(self._known) + 1)
            excess = (noise / allowed).max()
            if excess <= 1:
                wholes = (with_flows(self.draws, truth, faces, flow, rng) for flow in flows)
                return [Trial(0, *each) for each in zip(wholes, (sizes + gains[:, None]).round(), unseen, strict=True)]
            share *= _GROWTH * excess
        return None

    def _on_whole(self, number: int, workers: Workers) -> Trial:
        truth = (2 * number + 1) * len(self.draws) // (2 * TRIALS)
        return self._run(self._energy, self.draws.flat(truth), number, workers)._replace(truth=truth)

    def _in_window(self, truth: np.ndarray, windows: list[Window], number: int, workers: Workers) -> Trial:
        labels = cut_out(self._energy.lattice, truth, windows[number])[1]
        return self._run(energy_in(self._energy, windows[number]), labels, number, workers)

    def _run(self, energy: BoundEnergy, labels: np.ndarray, number: int, workers: Workers) -> Trial:
        rng, share = np.random.default_rng(self._seeds[number]), energy.lattice.size / self._energy.lattice.size
        return run_trial(
            energy,
            labels,
            self.draws.ids,
            SIGNS[number].tolist(),
            self._contrasts,
            self._moves,
            self._thin,
            rng,
            workers,
            share,
        )


def _in_turns(run: Callable[[int, Workers], Trial], pixels: int, workers: Workers) -> list[Trial]:
    if pixels < _PIXELS_FOR_THREADS:
        return [run(number, ALONE) for number in range(TRIALS)]
    at_once = max(1, _PIXELS_AT_ONCE // pixels)
    turns = (range(TRIALS)[first : first + at_once] for first in range(0, TRIALS, at_once))
    return [trial for turn in turns for trial in workers.map(lambda number: run(number, workers), turn)]


def unexplained_variance(errors: np.ndarray) -> np.ndarray:
    """Of (trials, ...) errors, beyond what their wrong settings account for. That is the noise of one image."""
    return (errors - SIGNS @ (SIGNS.T @ errors) / TRIALS).var(0, ddof=1 + SIGNS.shape[1])
