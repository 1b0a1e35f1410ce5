"""Which of several models suits an image, judged by their pilot segmentations."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.energy.pyramid import Pyramid
from stochseg.fitting.pilot import Pilot
from stochseg.fitting.regions import contrast_to_noise, is_piled_up, separation
from stochseg.fitting.residuals import neighbour_correlation
from stochseg.fitting.shading import shaded_pilot, shading_windows
from stochseg.fitting.sharpness import looks_blurred
from stochseg.fitting.smoothness import thicknesses
from stochseg.fitting.starts import first_pilot
from stochseg.models import MODELS, LocalMeans, RegionModel

_FOUND = 0.12  # a separation at which a pilot has the regions about right; unit noise on unit contrast gives 0.18
_CLEAR = 2.0  # a contrast, in the noise's standard deviations, at which the means tell the regions apart
_WHITE = 0.2  # phantoms with independent noise stay under 0.1 with a pilot's errors; real nuclei start at 0.8
_PRICE_OF_RICHNESS = 0.002  # per pixel: what a richer model must gain, beyond the price of its parameters
_DARK, _GAPS = 0.4, 0.2  # the least shares of pixels without a photon: in the image, and beside one that has some
_SAME_CHANCE = 0.25  # how much that share may differ one step further, over its variance
_MOST_GROWTH = 12  # of a region that swallows its rims
_THICK = 4.0  # pixels; most of a thinner region is rim


def has_sparse_photons(energy: BoundEnergy) -> bool:
    """Whether much of the image has the lowest value, and that turns up at random even among the brighter pixels.

    Fine detail on a black ground leaves such gaps too, but less often beside a bright pixel than one step further.
    """
    palette = energy.palette
    if palette is None or palette.channels > 1 or palette.sizes[0] < _DARK * palette.sizes.sum():
        return False
    bright = np.flatnonzero((energy.codes > 0) & (energy.codes < len(palette)))
    steps = np.outer([1, 2], energy.lattice.strides[-2:])
    beside = energy.codes.take(bright[:: len(bright) // 2**16 | 1] + steps[..., None], mode="clip")
    near, far = 1 - (beside == 0).sum((1, 2)) / (beside < len(palette)).sum((1, 2)).clip(1)
    return bool(near < 1 - _GAPS and abs(near - far) < _SAME_CHANCE * near * (1 - near) + 2 / len(bright) ** 0.5)


def even_or_shaded(first: Pilot, is_open: bool, pyramid: Pyramid) -> Pilot:
    """Under local means, the pilot with its shading divided out. Without shading, an open model takes plain means."""
    if not isinstance(first.energy.model, LocalMeans):
        return first
    if not is_open or np.isfinite(shading_windows(first, pyramid)).any():
        shaded = shaded_pilot(first, pyramid)
        if not is_open or contrast_to_noise(shaded) > _CLEAR / 2:
            return shaded
    return first.changed(model=MODELS["means"])


def richer_pilot(first: Pilot, models: Sequence[RegionModel], pyramid: Pyramid) -> Pilot | None:
    """A pilot under one of these models, if it explains the image better than the first."""
    energy = first.energy
    # A region of one value would get no variance, and then keep only pixels of that value.
    if not models or isinstance(energy.model, LocalMeans) or is_piled_up(energy, first.state.counts):
        return None
    # A richer model needs a search of its own only if the simplest has found little.
    is_lost, richer = separation(first) < _FOUND, (replace(energy, model=model) for model in models)
    best = _likeliest([first, *(first_pilot(each, pyramid) if is_lost else first.under(each) for each in richer)])
    if best.energy.model == energy.model:
        return None
    # The likelihood rewards a wide region for swallowing the rims of soft or thin objects, which the means have found.
    smallest, grown = (each.state.counts[:, 1:].sum(0).min() for each in (first, best))
    if contrast_to_noise(first) > _CLEAR and smallest > grown / _MOST_GROWTH:
        is_thin = thicknesses(energy, first.state).min() < _THICK
        if is_thin or looks_blurred(first) or neighbour_correlation(energy, first.state) > _WHITE:
            return None
    return best


def _likeliest(pilots: list[Pilot]) -> Pilot:
    energy = pilots[0].energy
    pixels = int(pilots[0].state.counts[:-1].sum())
    channels = energy.palette.channels if energy.palette else 1
    price = (_PRICE_OF_RICHNESS * pixels + energy.regions * channels**2 * math.log(pixels) / 4) / energy.temperature
    # Each model may take any pilot's labels, so that a luckier search does not pass for a better model.
    crossed = [
        (rank, other.under(replace(energy, model=pilot.energy.model)))
        for rank, pilot in enumerate(pilots)
        for other in pilots
    ]
    return min(crossed, key=lambda entry: entry[1].energy.value(entry[1].state) + entry[0] * price)[1]
