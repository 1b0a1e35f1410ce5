"""The instrument's blur, fitted together with the regions' means by stochastic expectation-maximisation."""

from dataclasses import replace
from functools import partial

import numpy as np

from stochseg.energy.blur import Blur
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.sweeper import Sweeper
from stochseg.fit.pilot import Pilot
from stochseg.fit.regions import region_means
from stochseg.fit.regression import Regression, regress
from stochseg.fit.residuals import residual_temperature
from stochseg.fit.tuning import Tuning
from stochseg.optimize.rims import without_false_rims
from stochseg.workers import Workers

LEAST_WIDTH = 0.5  # in pixels; a narrower blur changes too little to be told from none
_DIMMED_RIM = 0.1  # of the contrast; sharp edges show under 0.05, and a blur of 0.6 pixels about 0.17
_MOST_FACES = 8192
_SHARP = 0.55  # of the squared steps of sharp edges; a blur of 0.6 pixels leaves about half
# The fewest and the most. Thick shapes settle in a few; thin ones never do, as their size trades against contrast.
_ROUNDS = (3, 8)
_SWEEPS = 12  # in a round
_SETTLED = 0.01
_MOST_FLIP_COST = 6.0  # real objects are not made of whole pixels, so no fit is good enough to forbid single flips


def looks_blurred(pilot: Pilot) -> bool:
    """Whether the steps between pixels at boundaries are too small for sharp edges.

    Where noise leaves that open, whether rims lie nearer to the other side's mean than a pilot's errors would put them.
    """
    energy, state = pilot.energy, pilot.state
    on_rim = state.dissent - energy.domain.absence > energy.lattice.stencil.weights.sum() // 4
    rim = energy.counts(state.labels * on_rim)
    present = np.flatnonzero(rim[:-1, 1:].sum(0)) + 1
    if len(present) < 2:
        return False
    at_rim, overall = (region_means(energy, counts)[present] for counts in (rim, state.counts))
    # Labels fitted without blur put the middle regions between the outer ones, so each of those borders on its next.
    contrasts = np.diff(np.sort(overall))[[0, -1]].sum()
    is_dimmed = np.ptp(overall) - np.ptp(at_rim) > _DIMMED_RIM * contrasts * (1 + 1.5 * pilot.depth)
    least, most = _sharpness(pilot)
    return bool(most < _SHARP or (is_dimmed and least < _SHARP))


def _sharpness(pilot: Pilot) -> tuple[float, float]:
    """The squared steps between pixels near outlines, over those of sharp edges: at least along one axis, and at most
    along all together. A misplaced outline looks blurred too, but these do not care where it lies.
    """
    energy, state = pilot.energy, pilot.state
    assert energy.palette is not None
    lattice, image = energy.lattice, np.append(energy.palette.means[:, 0], np.nan)
    means = region_means(energy, state.counts)
    anywhere = np.arange(0, lattice.size, lattice.size // _MOST_FACES // 4 | 1)
    rows = []
    for stride in lattice.strides:
        faces = np.flatnonzero(state.labels[stride:] != state.labels[:-stride])
        faces = faces[(state.labels[faces] > 0) & (state.labels[faces + stride] > 0)]
        near = (faces[:: len(faces) // _MOST_FACES + 1, None] + stride * np.arange(-3, 5)).clip(0, lattice.size - 1)
        far = (anywhere[state.dissent[anywhere] == 0, None] + [0, stride]).clip(0, lattice.size - 1)
        steps, noise = (np.diff(image[energy.codes[pixels]]) ** 2 for pixels in (near, far))
        known, noise = ~np.isnan(steps), noise[~np.isnan(noise)]
        if min(known.sum(), len(noise)) < 2:
            return -np.inf, np.inf
        doubt = (steps[known].var() / known.sum() + noise.var() / len(noise)) ** 0.5
        sharp = (np.diff(means[state.labels[near]])[known] ** 2).mean() + 1e-12
        rows.append(len(faces) * np.array([steps[known].mean() - noise.mean(), doubt, sharp]))
    excess, doubts, sharps = np.transpose(rows)
    return ((excess - 2 * doubts) / sharps).min(), (excess.sum() + 3 * np.linalg.norm(doubts)) / sharps.sum()


def fit_blur(pilot: Pilot, widths: tuple[float, ...] | None, tuning: Tuning, workers: Workers) -> Pilot:
    """The pilot with a blur of these widths, or of fitted ones; unchanged if those come to nothing."""
    energy, labels, rng = pilot.energy, pilot.state.labels.copy(), np.random.default_rng(0)
    current, history = widths or (LEAST_WIDTH,) * len(energy.lattice.sides), []
    for number in range(_ROUNDS[1]):
        for _ in range(1 if number or widths else 3):
            regression = regress(energy, labels, current)
            current = widths or regression.widths
        if not widths and number < 2:  # labels that were fitted without blur hide it
            current = tuple(max(width, LEAST_WIDTH) for width in current)
        if not widths and max(current) < LEAST_WIDTH and number > 1:
            return pilot
        energy = with_blur(energy, current, regression)
        from_residuals = partial(residual_temperature, residuals=regression.residuals)
        energy, state, _ = tuning.applied(Pilot(energy, energy.state(labels), 0), from_residuals)
        state = without_false_rims(energy, state, rng, workers) if number in (1, 3) else state
        Sweeper(energy, workers).run(state, _SWEEPS, rng)
        labels = state.labels
        history.append([*np.add(current, 1), np.ptp(regression.means)])
        if number + 1 >= _ROUNDS[0] and np.allclose(history[-1], history[-3], rtol=_SETTLED):
            break
    return Pilot(energy, state, 0)


def with_blur(energy: BoundEnergy, widths: tuple[float, ...], regression: Regression) -> BoundEnergy:
    assert energy.palette is not None
    means = np.append(0, regression.means).astype(np.float32)
    blur = Blur(energy.lattice, energy.palette.means[:, 0], energy.codes, widths, means, 1.0)
    flip = np.diff(np.sort(regression.means)).min() ** 2 * np.prod([taps.max() for taps in blur.taps]) / 2
    variance = max(
        float(np.nanmean(regression.residuals**2, dtype=float)), flip / (_MOST_FLIP_COST * energy.temperature), 1e-5
    )
    return replace(energy, blur=replace(blur, variance=variance))
