"""The order in which a problem's open choices are made: the model, then the temperature and the smoothness."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from stochseg.core.doubt import Doubt
from stochseg.core.threads import Workers
from stochseg.energy.bound import BoundEnergy
from stochseg.energy.pyramid import Pyramid
from stochseg.fitting.background import background_region
from stochseg.fitting.instrument import fit_blur
from stochseg.fitting.misfit import (
    FAINT,
    NOISE,
    is_gaussian_noise,
    noise_temperature,
    too_few_regions,
    too_many_regions,
)
from stochseg.fitting.model_choice import chosen_pilot
from stochseg.fitting.pilot import Pilot
from stochseg.fitting.regions import separation
from stochseg.fitting.regression import MOST_WIDTH
from stochseg.fitting.residuals import NOISE_REACH, suited_temperature
from stochseg.fitting.shading import flattened, follows_objects
from stochseg.fitting.sharpness import looks_blurred
from stochseg.fitting.smoothness import FIRST_GUESS, WITHOUT_EVIDENCE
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
    pyramid = Pyramid(energy)
    pilot = chosen_pilot(energy, choices.models, pyramid)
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
    pilot = pilot.settled()
    pilot = pilot._replace(state=pilot.energy.ordered(pilot.state))
    pilot = pilot if NOISE in cautions else blur_aware(pilot, energy, choices, pyramid, workers)
    final = replace(pilot.energy, extra=problem.extra, keeps_topology=problem.keeps_topology)
    background = background_region(energy.lattice.crop(pilot.state.labels), energy.regions)
    return Fit(final, pyramid, pilot.state.costs, cautions, background=background)


def _checked(
    pilot: Pilot, unflattened: BoundEnergy, choices: Choices, pyramid: Pyramid
) -> tuple[Pilot, tuple[str, ...]]:
    """The cautions that a pilot calls for. If the image is noise, its blobs are counted as noise too."""
    plain = pilot.on_pixels_of(unflattened)
    if (pilot.energy.temperature > 1 or separation(pilot) < FAINT) and is_gaussian_noise(plain, pyramid):
        if isinstance(plain.energy.model, LocalMeans):
            plain = plain.changed(model=MODELS["means"])
        if choices.temperature is None:
            plain = plain.changed(temperature=noise_temperature(plain))
        if choices.smoothness is None:
            plain = plain.changed(smoothness=WITHOUT_EVIDENCE[len(plain.energy.lattice.sides)])
        return plain.changed(sole_label=choices.background).improved(pyramid), (NOISE,)
    is_uneven = pilot.energy.temperature > 1 or pilot.energy.model != MODELS["means"]
    return pilot, too_many_regions(pilot) or (too_few_regions(plain, pyramid) if is_uneven else ())


def blur_aware(pilot: Pilot, unflattened: BoundEnergy, choices: Choices, pyramid: Pyramid, workers: Workers) -> Pilot:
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
    return fit_blur(pilot, widths, choices.tuning, workers) if wanted else pilot


def _retuned(pilot: Pilot, unflattened: BoundEnergy, choices: Choices, pyramid: Pyramid) -> Pilot:
    if isinstance(pilot.energy.model, LocalMeans):
        pilot = flattened(pilot, unflattened, pyramid)
    return choices.tuning.applied(pilot, partial(suited_temperature, reach=max(choices.reach, NOISE_REACH)))
