"""The order in which a problem's open choices are made: the model, then the temperature and the smoothness."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.pyramid import Pyramid
from stochseg.fit.choice import best_pilot, separation
from stochseg.fit.instrument import fit_blur, looks_blurred
from stochseg.fit.misfit import FAINT, NOISE, is_gaussian_noise, noise_temperature, too_few_regions, too_many_regions
from stochseg.fit.pilot import Pilot, first_pilot
from stochseg.fit.regression import MOST_WIDTH
from stochseg.fit.residuals import NOISE_REACH, suited_temperature
from stochseg.fit.shading import flattened, follows_objects, shaded_pilot, shading_windows
from stochseg.fit.smoothness import FIRST_GUESS, WITHOUT_EVIDENCE, bearable_temperature, suited_smoothness
from stochseg.models import MODELS, Gaussian, LocalMeans, RegionModel
from stochseg.workers import Workers

_MOST_ROUNDS = 8
_FOUND = 0.12  # a separation at which a pilot has the regions about right; unit noise on unit contrast gives 0.18
_SETTLED = 0.02  # a change in every region's size, as a share of it, that ends the rounds


class Choices(NamedTuple):
    """What the user has fixed; None is open."""

    models: Sequence[RegionModel]  # from the simplest to the richest; none if the data term is given
    smoothness: float | None
    temperature: float | None
    reach: int = 0  # of the features
    blur: tuple[float, ...] | None = None  # in the units of the spacing


class Fit(NamedTuple):
    """An energy with nothing left to choose, and the costs from which searches and chains set out."""

    energy: BoundEnergy
    pyramid: Pyramid
    costs: np.ndarray
    cautions: tuple[str, ...] = ()


def fit(problem: BoundEnergy, choices: Choices, workers: Workers) -> Fit:
    ndim = len(problem.lattice.sides)
    if choices.smoothness is None and not choices.models and problem.palette is not None:
        choices = choices._replace(smoothness=WITHOUT_EVIDENCE[ndim])
    energy = replace(problem.local, smoothness=FIRST_GUESS[ndim] if choices.smoothness is None else choices.smoothness)
    pyramid = Pyramid(energy)
    pilot = _choose_model(energy, choices.models, pyramid)
    for _ in range(_MOST_ROUNDS if choices.models or choices.smoothness is None else 0):
        workers.check()
        sizes, temperature = pilot.state.counts.sum(0), pilot.energy.temperature
        pilot = _retuned(pilot, energy, choices, pyramid).improved(pyramid)
        is_steady = (abs(pilot.state.counts.sum(0) - sizes) <= _SETTLED * sizes).all()
        if is_steady and abs(pilot.energy.temperature / temperature - 1) < 10 * _SETTLED:
            break
    cautions: tuple[str, ...] = ()
    if isinstance(pilot.energy.model, Gaussian) and energy.seeds is None and not choices.reach:
        pilot, cautions = _checked(pilot, energy, choices, pyramid)
    model = pilot.energy.model
    if model is not None and hasattr(model, "settled"):
        model = model.settled(pilot.energy.palette, pilot.state.counts[:-1, 1:] / pilot.energy.temperature)
        pilot = pilot.under(replace(pilot.energy, model=model))
    pilot = pilot._replace(state=pilot.energy.ordered(pilot.state))
    pilot = pilot if NOISE in cautions else blur_aware(pilot, energy, choices, pyramid, workers)
    final = replace(pilot.energy, extra=problem.extra, keeps_topology=problem.keeps_topology)
    return Fit(final, pyramid, pilot.state.costs, cautions)


def _choose_model(energy: BoundEnergy, models: Sequence[RegionModel], pyramid: Pyramid) -> Pilot:
    if not models:
        return first_pilot(energy, pyramid)
    first = first_pilot(replace(energy, model=models[0]), pyramid)
    if isinstance(models[0], LocalMeans):
        is_shaded = len(models) == 1 or np.isfinite(shading_windows(first, pyramid)).any()
        first = shaded_pilot(first, pyramid) if is_shaded else first.under(replace(energy, model=MODELS["means"]))
    # A richer model needs a search of its own only if the simplest has found little.
    is_lost = len(models) > 1 and separation(first) < _FOUND
    rivals = (replace(energy, model=model) for model in models[1:])
    pilots = [first, *(first_pilot(rival, pyramid) if is_lost else first.under(rival) for rival in rivals)]
    return best_pilot(pilots)


def _checked(
    pilot: Pilot, unflattened: BoundEnergy, choices: Choices, pyramid: Pyramid
) -> tuple[Pilot, tuple[str, ...]]:
    """The cautions that a pilot calls for. If the image is noise, its blobs are counted as noise too."""
    plain = pilot.under(replace(pilot.energy, palette=unflattened.palette, codes=unflattened.codes))
    if (pilot.energy.temperature > 1 or separation(pilot) < FAINT) and is_gaussian_noise(plain, pyramid):
        if isinstance(plain.energy.model, LocalMeans):
            plain = plain.under(replace(plain.energy, model=MODELS["means"]))
        if choices.temperature is None:
            plain = plain.under(replace(plain.energy, temperature=noise_temperature(plain)))
        if choices.smoothness is None:
            plain = plain.under(replace(plain.energy, smoothness=WITHOUT_EVIDENCE[len(plain.energy.lattice.sides)]))
        return plain.improved(pyramid), (NOISE,)
    is_uneven = pilot.energy.temperature > 1 or pilot.energy.model != MODELS["means"]
    return pilot, too_many_regions(pilot) or (too_few_regions(plain, pyramid) if is_uneven else ())


def blur_aware(pilot: Pilot, unflattened: BoundEnergy, choices: Choices, pyramid: Pyramid, workers: Workers) -> Pilot:
    energy, lattice = pilot.energy, pilot.energy.lattice
    can_blur = (
        isinstance(energy.model, Gaussian) and energy.model.shared and energy.palette and energy.palette.channels == 1
    )
    if choices.blur is None:
        widths, wanted = None, can_blur and looks_blurred(pilot)
        if wanted and pilot.depth:  # blocky outlines look blurred by themselves
            pilot = pilot._replace(depth=0).improved(pyramid)
            wanted = looks_blurred(pilot)
        if wanted and isinstance(energy.model, LocalMeans):
            wanted = not follows_objects(pilot, unflattened, pyramid)
    else:
        widths = tuple((np.divide(choices.blur, lattice.spacing)[lattice.axes]).tolist())
        wanted = any(widths)
        if wanted and not (can_blur and max(widths) <= MOST_WIDTH):
            raise ValueError(
                f"blur is {choices.blur}, but only up to {MOST_WIDTH:g} pixels are modelled, in a gray image under "
                'model="means" or "local"; choose one of those, bin the image, or leave blur out'
            )
    tune = choices.temperature is None, choices.smoothness is None
    return fit_blur(pilot, widths, tune, workers) if wanted else pilot


def _retuned(pilot: Pilot, unflattened: BoundEnergy, choices: Choices, pyramid: Pyramid) -> Pilot:
    if isinstance(pilot.energy.model, LocalMeans):
        pilot = flattened(pilot, unflattened, pyramid)
    if choices.temperature is None and choices.models:
        temperature = suited_temperature(pilot.energy, pilot.state, max(choices.reach, NOISE_REACH))
        pilot = pilot.under(
            replace(pilot.energy, temperature=min(temperature, bearable_temperature(pilot.energy, pilot.state)))
        )
    if choices.smoothness is None:
        pilot = pilot._replace(energy=replace(pilot.energy, smoothness=suited_smoothness(pilot.energy, pilot.state)))
    return pilot
