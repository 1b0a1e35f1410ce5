"""The order in which a problem's open choices are made: the start, the model, its weights, and the blur."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stochseg.core.doubt import Doubt
from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.pyramid import Pyramid
from stochseg.fitting.background import background_region
from stochseg.fitting.blank import is_noise
from stochseg.fitting.cautions import NOISE, cautions, outlier_caution
from stochseg.fitting.instrument import fit_blur
from stochseg.fitting.model_choice import even_or_shaded, has_sparse_photons, richer_pilot
from stochseg.fitting.outliers import without_outliers
from stochseg.fitting.pilot import Pilot
from stochseg.fitting.regions import has_one_variance
from stochseg.fitting.regression import MOST_WIDTH
from stochseg.fitting.residuals import NOISE_REACH, suited_temperature
from stochseg.fitting.response import response_doubts
from stochseg.fitting.shading import flattened, follows_objects
from stochseg.fitting.sharpness import is_too_sharp_for, looks_blurred
from stochseg.fitting.smoothness import FIRST_GUESS, WITHOUT_EVIDENCE
from stochseg.fitting.starts import first_pilot
from stochseg.fitting.tuning import Tuning
from stochseg.models import MODELS, Gaussian, LocalMeans, RegionModel

_MOST_ROUNDS = 8
_SETTLED = 0.02  # a change in every region's size, as a share of it, that ends the rounds


class Choices(NamedTuple):
    """What the user has fixed; None is open."""

    models: Sequence[RegionModel]  # from the simplest to the richest; none if the data term is given
    smoothness: float | None
    temperature: float | None
    reach: int = 0  # of the features
    blur: tuple[float, ...] | None = None  # in the units of the spacing
    background: int = 1  # the label, from 1 up, that fills an image of noise alone
    level_doubt: float = 0.0  # of the contrast, where the regions' values are not seen but inferred

    @property
    def tuning(self) -> Tuning:
        return Tuning(self.temperature is None and bool(self.models), self.smoothness is None)


class Fit(NamedTuple):
    """An energy with nothing left to choose, and the costs from which searches and chains set out."""

    energy: BoundEnergy
    pyramid: Pyramid
    costs: np.ndarray
    cautions: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()  # what the fit knows of its own unreliability
    edge_doubt: float = 1.0  # scales the doubt about where edges lie, which the image's misfit gives
    background: int = 1  # the label of the region around the objects

    @property
    def is_blank(self) -> bool:
        """Whether the image showed only noise. All of it is then background, and its choices suit no other image."""
        return self.energy.is_blank


def fit(problem: BoundEnergy, choices: Choices, workers: Workers) -> Fit:
    ndim = len(problem.lattice.sides)
    if choices.smoothness is None and not choices.models and problem.palette is not None:
        choices = choices._replace(smoothness=WITHOUT_EVIDENCE[ndim])
    energy = replace(problem.local, smoothness=FIRST_GUESS[ndim] if choices.smoothness is None else choices.smoothness)
    pyramid, has_marks = Pyramid(energy), energy.seeds is not None
    # Marks, given costs and a user's own term all say that there is something to find, and what.
    is_unaided = bool(choices.models) and problem.local is problem and not has_marks and energy.field is None
    if is_unaided and is_noise(energy, pyramid):
        return _blank(energy, choices, pyramid)
    if len(choices.models) > 1 and not any(choices.blur or ()) and has_sparse_photons(energy):
        choices = choices._replace(models=[MODELS["poisson"]])
    pilot, outliers = first_pilot(replace(energy, model=next(iter(choices.models), energy.model)), pyramid), 0.0
    if is_unaided and not choices.reach and has_one_variance(pilot.energy):
        pilot, outliers = without_outliers(pilot, pyramid)
    energy = pilot.energy
    pilot, tuning = _tuned(even_or_shaded(pilot, len(choices.models) > 1, pyramid), energy, choices, pyramid, workers)
    if richer := richer_pilot(pilot, choices.models[1:], pyramid):
        pilot, tuning = _tuned(richer, energy, choices, pyramid, workers)
    found: tuple[str, ...] = (outlier_caution(outliers),) if outliers else ()
    if choices.models and not has_marks and not choices.reach:
        found += cautions(pilot, pilot.on_pixels_of(energy), pyramid)
    pilot = pilot.settled()
    pilot = pilot._replace(state=pilot.energy.ordered(pilot.state))
    pilot = blur_aware(pilot, energy, choices, pyramid, workers, tuning)
    final = replace(pilot.energy, extra=problem.extra, keeps_topology=problem.keeps_topology)
    doubts = response_doubts(pilot, choices.level_doubt)
    background = background_region(energy.lattice.crop(pilot.state.labels), energy.regions)
    # A filter's response is not linear in how far each texture fills its window, so such an edge is less sure.
    return Fit(final, pyramid, pilot.state.costs, found, doubts, 2.0 if choices.reach else 1.0, background)


def _blank(energy: BoundEnergy, choices: Choices, pyramid: Pyramid) -> Fit:
    model = MODELS["means"] if len(choices.models) > 1 else choices.models[0]
    energy = replace(energy, model=model, sole_label=choices.background)
    pilot = Pilot(energy, energy.state(energy.inside * np.uint8(choices.background)), 0).settled()
    return Fit(pilot.energy, pyramid, pilot.state.costs, (NOISE,), background=choices.background)


def blur_aware(
    pilot: Pilot,
    unflattened: BoundEnergy,
    choices: Choices,
    pyramid: Pyramid,
    workers: Workers,
    tuning: Tuning | None = None,
) -> Pilot:
    """The pilot with the blur that was given, or that the image shows."""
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
    blurred = fit_blur(pilot, widths, tuning or choices.tuning, workers) if wanted else pilot
    fitted = blurred.energy.blur if widths is None else None
    return pilot if fitted and is_too_sharp_for(pilot, fitted.widths) else blurred


def _tuned(
    pilot: Pilot, unflattened: BoundEnergy, choices: Choices, pyramid: Pyramid, workers: Workers
) -> tuple[Pilot, Tuning]:
    """The shading, the temperature, the smoothness and the labels, each fitted in turn until they settle."""
    tuning = choices.tuning
    pilot = pilot.changed(temperature=choices.temperature) if choices.temperature else pilot
    for _ in range(_MOST_ROUNDS if choices.models or choices.smoothness is None else 0):
        workers.check()
        sizes, temperature = pilot.state.counts.sum(0), pilot.energy.temperature
        if isinstance(pilot.energy.model, LocalMeans):
            pilot = flattened(pilot, unflattened, pyramid)
        reach = max(choices.reach, NOISE_REACH)
        suited = suited_temperature(pilot.energy, pilot.state, reach) if tuning.temperature else 1.0
        pilot = tuning.applied(pilot, suited).improved(pyramid)
        earlier, tuning = tuning, tuning if choices.reach else tuning.keeping_detail(pilot)
        is_steady = (abs(pilot.state.counts.sum(0) - sizes) <= _SETTLED * sizes).all()
        if is_steady and np.allclose([pilot.energy.temperature, *tuning], [temperature, *earlier], 10 * _SETTLED):
            break
    return pilot, tuning
