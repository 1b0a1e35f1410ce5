"""Which of several models suits an image, judged by their pilot segmentations."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.pyramid import Pyramid
from stochseg.fitting.pilot import Pilot, first_pilot
from stochseg.fitting.regions import separation
from stochseg.fitting.residuals import neighbour_correlation
from stochseg.fitting.shading import shaded_pilot, shading_windows
from stochseg.fitting.sharpness import looks_blurred
from stochseg.models import MODELS, LocalMeans, RegionModel

_FOUND = 0.12  # a separation at which a pilot has the regions about right; unit noise on unit contrast gives 0.18
_WHITE = 0.2  # phantoms with independent noise stay under 0.1 with a pilot's errors; real nuclei start at 0.8
_LEAD = 1.5  # in separation, that a richer model needs
_PRICE_OF_RICHNESS = 0.002  # per pixel: what a richer model must gain, beyond the price of its parameters


def chosen_pilot(energy: BoundEnergy, models: Sequence[RegionModel], pyramid: Pyramid) -> Pilot:
    """A pilot under the one of `models` that suits the image. They go from the simplest to the richest."""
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
    return _best(pilots)


def _best(pilots: list[Pilot]) -> Pilot:
    """Where the residuals are independent, as the likelihood assumes, it can judge.

    Elsewhere it rewards a wide region for swallowing the blurred rim of real objects, so the judge is how well a
    model's evidence separates its regions.
    """
    if len(pilots) == 1:
        return pilots[0]
    # All are judged on the first one's pixel values, which local means may have freed of shading.
    first = pilots[0].energy
    shares = [separation(each.on_pixels_of(first)) for each in pilots]
    clearest = pilots[int(np.argmax([_odds(share) / _LEAD**rank for rank, share in enumerate(shares)]))]
    # Local means change the pixel values, so their likelihood cannot be compared.
    if isinstance(pilots[0].energy.model, LocalMeans):
        return clearest
    likeliest = _likeliest(pilots, clearest)
    if likeliest.energy.model == clearest.energy.model and likeliest.state.labels is clearest.state.labels:
        return clearest
    is_white = not looks_blurred(clearest) and neighbour_correlation(clearest.energy, clearest.state) <= _WHITE
    return likeliest if is_white else clearest


def _likeliest(pilots: list[Pilot], clearest: Pilot) -> Pilot:
    energy = clearest.energy
    pixels = int(clearest.state.counts[:-1].sum())
    channels = energy.palette.channels if energy.palette else 1
    price = (_PRICE_OF_RICHNESS * pixels + energy.regions * channels**2 * math.log(pixels) / 4) / energy.temperature
    # Each model may take any pilot's labels, so that a luckier search does not pass for a better model.
    crossed = [(rank, other.under(pilot.energy)) for rank, pilot in enumerate(pilots) for other in pilots]
    return min(crossed, key=lambda entry: entry[1].energy.value(entry[1].state) + entry[0] * price)[1]


def _odds(share: float) -> float:
    return share / (1 - share + 1e-12)
