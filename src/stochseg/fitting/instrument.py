"""The instrument's blur, fitted together with the regions' means by stochastic expectation-maximisation."""

from dataclasses import replace

import numpy as np

from stochseg.core.threads import Workers
from stochseg.energy.blur import Blur
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.sweeper import Sweeper
from stochseg.energy.windows import cut_out, energy_in, typical_window
from stochseg.fitting.pilot import Pilot
from stochseg.fitting.regression import Regression, regress
from stochseg.fitting.residuals import residual_temperature
from stochseg.fitting.tuning import Tuning
from stochseg.optimize.rims import without_false_rims

LEAST_WIDTH = 0.5  # in pixels; a narrower blur changes too little to be told from none
# The fewest and the most. Thick shapes settle in a few; thin ones never do, as their size trades against contrast.
_ROUNDS = (3, 8)
_SWEEPS = 12  # in a round
_WINDOW_PIXELS = {2: 2**15, 3: 2**17}
_SETTLED = 0.01
_SPECKLED = 2.5  # the growth of the outlines from which a fitted blur is refused
_MOST_FLIP_COST = 6.0  # real objects are not made of whole pixels, so no fit is good enough to forbid single flips


def fit_blur(pilot: Pilot, widths: tuple[float, ...] | None, tuning: Tuning, workers: Workers) -> Pilot:
    """The pilot with a blur of these widths, or of fitted ones; unchanged if those come to nothing.

    The rounds on a large image run in a window. The whole image then has the last word on all but the widths.
    """
    energy, labels = pilot.energy, pilot.state.labels
    if (window := typical_window(energy, labels, _WINDOW_PIXELS[len(energy.lattice.sides)])) is None:
        return _in_rounds(pilot, widths, tuning, workers)
    small, own = energy_in(energy, window), cut_out(energy.lattice, labels, window)[1]
    found = _in_rounds(Pilot(small, small.state(own), 0), widths, tuning, workers).energy
    if found.blur is None:
        return pilot
    blur, rng = replace(found.blur, lattice=energy.lattice, codes=energy.codes), np.random.default_rng(0)
    energy = replace(energy, blur=blur, smoothness=found.smoothness, temperature=found.temperature)
    state = without_false_rims(energy, energy.state(labels.copy()), rng, workers)
    Sweeper(energy, workers).run(state, _SWEEPS, rng)
    return _refitted(energy, state.labels, blur.widths, regress(energy, state.labels, blur.widths, fixed=True), tuning)


def _refitted(
    energy: BoundEnergy, labels: np.ndarray, widths: tuple[float, ...], regression: Regression, tuning: Tuning
) -> Pilot:
    energy = with_blur(energy, widths, regression)
    state = energy.state(labels)
    temperature = residual_temperature(energy, state, regression.residuals) if tuning.temperature else 1.0
    return tuning.applied(Pilot(energy, state, 0), temperature)


def _in_rounds(pilot: Pilot, widths: tuple[float, ...] | None, tuning: Tuning, workers: Workers) -> Pilot:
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
        energy, state, _ = _refitted(energy, labels, current, regression, tuning)
        state = without_false_rims(energy, state, rng, workers) if number in (1, 3) else state
        Sweeper(energy, workers).run(state, _SWEEPS, rng)
        labels = state.labels
        history.append([*np.add(current, 1), np.ptp(regression.means)])
        if number + 1 >= _ROUNDS[0] and np.allclose(history[-1], history[-3], rtol=_SETTLED):
            break
    # Where objects differ in brightness, a wide blur can paint any gray from specks. That explains no outline.
    outlines = [(each.dissent - energy.domain.absence).sum(dtype=float) for each in (pilot.state, state)]
    return Pilot(energy, state, 0) if widths or outlines[1] < _SPECKLED * outlines[0] else pilot


def with_blur(energy: BoundEnergy, widths: tuple[float, ...], regression: Regression) -> BoundEnergy:
    assert energy.palette is not None
    means = np.append(0, regression.means).astype(np.float32)
    blur = Blur(energy.lattice, energy.palette.means[:, 0], energy.codes, widths, means, 1.0)
    flip = np.diff(np.sort(regression.means)).min() ** 2 * np.prod([taps.max() for taps in blur.taps]) / 2
    variance = max(
        float(np.nanmean(regression.residuals**2, dtype=float)), flip / (_MOST_FLIP_COST * energy.temperature), 1e-5
    )
    return replace(energy, blur=replace(blur, variance=variance))
