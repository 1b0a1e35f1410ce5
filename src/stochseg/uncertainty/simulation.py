"""Images like the real one whose truth is known, and short runs on them. Their errors correct the measurements."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from stochseg.core.jit import kernel
from stochseg.core.threads import Workers
from stochseg.energy.blur import Smear, decoded, looked_up
from stochseg.energy.bound import BoundEnergy
from stochseg.fitting.instrument import with_blur
from stochseg.fitting.regression import Regression, regress, shortfall
from stochseg.fitting.smoothness import other_smoothness
from stochseg.mcmc.chain import Chain
from stochseg.mcmc.draws import Draws
from stochseg.mcmc.moves.move import WarmUp
from stochseg.mcmc.schedules import SCHEDULES
from stochseg.models import Gaussian, LocalMeans, Poisson
from stochseg.uncertainty.windows import (
    Faces,
    Window,
    chosen_windows,
    cut_out,
    energy_in,
    first_share,
    scaled_flows,
    with_flows,
)

TRIALS = 8
STUDENT_END = 1.894578605090007  # the 95% point of Student's t for so many, which spares every run SciPy's import
_WARM_UP, _DRAWS = 6, 6  # steps, each as long as the run's gap between draws
# Each trial runs under a somewhat wrong smoothness, blur and contrast, so that the doubt about them shows in its error.
# The shares were chosen for 90% coverage on phantoms: blobs, discs, fibres and specks.
_SMOOTHNESS_DOUBT, _BLUR_DOUBT, _CONTRAST_DOUBT = 0.3, 0.1, 0.35
SIGNS = 1 - 2 * (np.arange(TRIALS)[:, None] >> np.arange(3) & 1)  # (trials, 3): which way each of those is wrong
_PUREST = 0.9  # the quantile of a region's pixels, by how little else is blurred into them, that must show its mean
# Draws lack what is too fine to see, so no trial can lose it. To cover it, this share of a region's doubtful pixels is
# taken to err the same way. The larger holds where slivers of one region pass for a third, or where shading was
# divided out, which trials do not repeat. Both were set on phantoms.
_ALIKE = (0.12, 0.3)
_NOISE_SHARE = 0.6  # the variance that a window's noise may have, over that of all other doubt
_SURELY = 0.4  # of the variance that the settings seem to account for, which among eight trials can be chance
_BIAS_ONLY = 2.0  # noise that reaches only the mean of the trials may have this much more
_GROWTH = 1.5  # a margin on the size that windows seem to need, so that one more round usually does it
_MOST_ROLLS = 12
_PIXELS_AT_ONCE = 2**22  # trials on more run one after the other, since each needs as much memory as the run


class Trial(NamedTuple):
    truth: int  # the number of the draw that it was simulated from
    draws: Draws  # with that draw as their reference, on which a saved run relies
    sizes: np.ndarray  # (draws, regions)
    unseen: np.ndarray  # (regions,): by how much the real image shows more of each region to be missing than this one


def can_simulate(energy: BoundEnergy) -> bool:
    """Only these models say how an image comes about, and only if nothing else in the energy rests on it."""
    is_plain = energy.field is None and energy.edge_weights is None and not energy.extra
    return is_plain and isinstance(energy.model, Gaussian | Poisson)


def alike_errors(energy: BoundEnergy, draws: Draws) -> np.ndarray:
    """For each region, how many of the pixels that it may hold or lack wrongly are taken to err the same way."""
    return _alike_errors(draws, isinstance(energy.model, LocalMeans))


def _alike_errors(draws: Draws, is_flattened: bool) -> np.ndarray:
    return _ALIKE[len(draws.ids) > 2 or is_flattened] * _doubtful_pixels(draws)


def _doubtful_pixels(draws: Draws) -> np.ndarray:
    return np.array([np.minimum(row, 1 - row).sum(dtype=float) for row in draws.frequencies])


class Simulation:
    def __init__(
        self,
        energy: BoundEnergy,
        draws: Draws,
        thin: int,
        rng: np.random.Generator,
        workers: int,
        count: int = 0,
        known: np.ndarray | float = 0.0,
    ) -> None:
        """`draws` are exact ones. The `count` to be corrected may be others, whose sizes scatter by `known`."""
        self._energy, self.draws, self._thin, self._workers, self._known = energy, draws, thin, workers, known
        self.is_flattened = isinstance(energy.model, LocalMeans)
        self._seeds = rng.integers(2**63, size=TRIALS)
        self.order = rng.permutation(count or len(draws))  # in which the draws take their share of any added doubt

    @classmethod
    def finished(cls, draws: Draws, trials: list[Trial], order: np.ndarray, is_flattened: bool) -> "Simulation":
        """One whose trials have been run, and which therefore needs no energy."""
        self = cls.__new__(cls)
        self.draws, self.trials, self.order, self.is_flattened = draws, trials, order, is_flattened
        return self

    @cached_property
    def trials(self) -> list[Trial]:
        with Workers(self._workers) as workers:
            return self._in_windows(workers) or _in_turns(self._run, self._energy.lattice.size, workers)

    @cached_property
    def alike_errors(self) -> np.ndarray:
        return _alike_errors(self.draws, self.is_flattened)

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
        while windows := chosen_windows(lattice, truth, faces, share, TRIALS, rng):
            share = math.prod(part.stop - part.start for part in windows[0]) / math.prod(lattice.extent)
            small = _in_turns(partial(self._run_in, truth, windows), int(share * lattice.size), workers)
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

    def _run_in(self, truth: np.ndarray, windows: list[Window], number: int, workers: Workers) -> Trial:
        part = copy(self)
        part._energy = energy_in(self._energy, windows[number])
        part.draws = Draws(*cut_out(self._energy.lattice, truth, windows[number]), self.draws.ids, 1)
        part.draws.record(0, part.draws.reference)
        return part._run(number, workers, part._energy.lattice.size / self._energy.lattice.size)

    def _run(self, number: int, workers: Workers, share: float = 1.0) -> Trial:
        rng, truth = np.random.default_rng(self._seeds[number]), (2 * number + 1) * len(self.draws) // (2 * TRIALS)
        labels, real = self.draws.flat(truth), self._energy
        if isinstance(real.model, Poisson):
            energy = replace(real, codes=_shuffled_codes(real, labels, rng))
        else:
            energy = real.on_values(_image_like(real, labels, rng))
        signs = SIGNS[number].tolist()
        energy = replace(energy, smoothness=other_smoothness(real, signs[0] * _SMOOTHNESS_DOUBT))
        if real.blur is not None:
            widths = tuple(width * (1 + signs[1] * _BLUR_DOUBT) for width in real.blur.widths)
            energy = _with_wrong_contrast(energy, labels, widths, signs[2])
        draws = Draws(real.lattice, labels.copy(), self.draws.ids, 1)
        chain = Chain(energy, energy.state(labels), [move(energy, workers) for move in SCHEDULES["auto"](energy)], rng)
        for move in chain.moves:
            move.adapt(WarmUp(energy, [labels], [labels]))
        for _ in range(_WARM_UP):
            chain.step(self._thin)
        sizes = np.empty((_DRAWS, energy.regions))
        for row in sizes:
            chain.step(self._thin)
            draws.record(0, labels)
            row[:] = chain.state.counts.sum(0)[1:]
        del chain, move
        # A window stands for the whole, and so its evidence for a shift of the outlines must weigh as much.
        real, energy = (replace(each, temperature=each.temperature * share) for each in (real, energy))
        unseen = shortfall(real, draws.reference) - shortfall(energy, labels) if real.blur else np.zeros(real.regions)
        return Trial(truth, draws, sizes, unseen)


def _in_turns(run: Callable[[int, Workers], Trial], pixels: int, workers: Workers) -> list[Trial]:
    at_once = max(1, _PIXELS_AT_ONCE // pixels)
    turns = (range(TRIALS)[first : first + at_once] for first in range(0, TRIALS, at_once))
    return [trial for turn in turns for trial in workers.map(lambda number: run(number, workers), turn)]


def unexplained_variance(errors: np.ndarray) -> np.ndarray:
    """Of (trials, ...) errors, beyond what their wrong settings account for. That is the noise of one image."""
    return (errors - SIGNS @ (SIGNS.T @ errors) / TRIALS).var(0, ddof=1 + SIGNS.shape[1])


def _with_wrong_contrast(energy: BoundEnergy, labels: np.ndarray, widths: tuple[float, ...], sign: int) -> BoundEnergy:
    fitted = regress(energy, labels, widths, fixed=True)
    return with_blur(
        energy, widths, fitted._replace(means=fitted.means + sign * _doubt_of_means(energy, labels, fitted))
    )


def _doubt_of_means(energy: BoundEnergy, labels: np.ndarray, fitted: Regression) -> np.ndarray:
    """A region too thin to have pure pixels could as well be thinner and brighter, or thicker and fainter."""
    boxed = energy.lattice.boxed(labels)
    smear, overall = Smear(boxed > 0, fitted.widths), energy.counts(labels).sum(0)[1:]
    doubts = np.zeros(energy.regions)
    for region in np.flatnonzero(overall):
        members = boxed == region + 1
        impurity = max(1 - np.quantile(smear(members)[members], _PUREST), 0)
        surround = np.average(fitted.means, weights=overall * (np.arange(energy.regions) != region) + 1e-9)
        doubts[region] = _CONTRAST_DOUBT * impurity**0.5 * (fitted.means[region] - surround)
    return doubts


def _shuffled_codes(energy: BoundEnergy, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Counts of photons are independent, so those of a region may trade places."""
    codes, has_data = energy.codes.copy(), energy.codes < len(energy.palette or ())
    for label in range(1, 1 + energy.regions):
        members = has_data & (labels == label)
        codes[members] = rng.permutation(codes[members])
    return codes


def _image_like(energy: BoundEnergy, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What the fit expects to see of these labels, plus the real image's own residuals, moved to other places."""
    assert energy.palette is not None
    image, known = decoded(energy.palette.means, energy.lattice.boxed(energy.codes))
    boxed, counts = energy.lattice.boxed(labels) * known, energy.counts(labels)[:-1]
    sizes = counts.sum(0).clip(1)[:, None]

    def seen(table: np.ndarray) -> np.ndarray:
        sharp = looked_up(table.astype(np.float32), boxed)
        return sharp if energy.blur is None else Smear(known, energy.blur.widths)(sharp[..., 0])[..., None]

    means = counts.T @ energy.palette.means / sizes if energy.blur is None else energy.blur.means[:, None]
    image -= seen(means)
    squares = np.zeros((1 + energy.regions, image.shape[-1]))
    _add_squares(boxed.ravel(), image.reshape(boxed.size, -1), squares)
    spread = seen(squares / sizes)
    image /= np.sqrt(spread.clip(1e-12, out=spread), out=spread)
    noise, lacking = np.zeros_like(image), known.copy()
    for _ in range(_MOST_ROLLS):
        shift, axes = rng.integers(known.shape), tuple(range(known.ndim))
        arrived = np.roll(known, shift, axes) & lacking
        np.copyto(noise, np.roll(image, shift, axes), where=arrived[..., None])
        if not (lacking := lacking & ~arrived).any():
            break
    noise[lacking] = rng.permutation(image[lacking])
    noise[~known] = np.nan
    noise *= spread
    del image, spread
    noise += seen(means)
    return noise


@kernel
def _add_squares(labels: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for x in range(len(labels)):
        for channel in range(values.shape[1]):
            sums[labels[x], channel] += values[x, channel] ** 2
