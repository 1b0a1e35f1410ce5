"""Which of several models suits an image, judged by their pilot segmentations."""

import math
from dataclasses import replace

import numpy as np

from stochseg.energy.flips import count_codes
from stochseg.fit.instrument import looks_blurred
from stochseg.fit.pilot import Pilot
from stochseg.fit.residuals import neighbour_correlation
from stochseg.models import LocalMeans

_WHITE = 0.2  # phantoms with independent noise stay under 0.1 with a pilot's errors; real nuclei start at 0.8
_LEAD = 1.5  # in separation, that a richer model needs
_PRICE_OF_RICHNESS = 0.002  # per pixel: what a richer model must gain, beyond the price of its parameters


def best_pilot(pilots: list[Pilot]) -> Pilot:
    """`pilots` go from the simplest model to the richest.

    Where the residuals are independent, as the likelihood assumes, it can judge. Elsewhere it rewards a wide region
    for swallowing the blurred rim of real objects, so the judge is how well a model's evidence separates its regions.
    """
    if len(pilots) == 1:
        return pilots[0]
    # All are judged on the first one's pixel values, which local means may have freed of shading.
    first = pilots[0].energy
    shares = [separation(each.under(replace(each.energy, palette=first.palette, codes=first.codes))) for each in pilots]
    clearest = pilots[int(np.argmax([_odds(share) / _LEAD**rank for rank, share in enumerate(shares)]))]
    # Local means change the pixel values, so their likelihood cannot be compared.
    if (
        isinstance(pilots[0].energy.model, LocalMeans)
        or looks_blurred(clearest)
        or neighbour_correlation(clearest.energy, clearest.state) > _WHITE
    ):
        return clearest
    energy = clearest.energy
    pixels = int(clearest.state.counts[:-1].sum())
    channels = energy.palette.channels if energy.palette else 1
    price = (_PRICE_OF_RICHNESS * pixels + energy.regions * channels**2 * math.log(pixels) / 4) / energy.temperature
    # Each model may take any pilot's labels, so that a luckier search does not pass for a better model.
    crossed = [(rank, other.under(pilot.energy)) for rank, pilot in enumerate(pilots) for other in pilots]
    return min(crossed, key=lambda entry: entry[1].energy.value(entry[1].state) + entry[0] * price)[1]


def _odds(share: float) -> float:
    return share / (1 - share + 1e-12)


def separation(pilot: Pilot) -> float:
    """The share of the variance of a model's evidence that lies between its regions rather than within them."""
    counts, costs = held_out_counts(pilot), pilot.state.costs[:-1, 1:].astype(float)
    sizes = counts.sum(0)
    evidence = costs - costs.mean(1, keepdims=True)
    evidence -= counts.sum(1) @ evidence / max(sizes.sum(), 1)
    between = ((counts.T @ evidence) ** 2).sum(1) @ (1 / sizes.clip(1))
    return float(between / (counts.sum(1) @ (evidence**2).sum(1) + 1e-300))


def held_out_counts(pilot: Pilot) -> np.ndarray:
    """(codes, regions) counts that pair each pixel with the label a little way off, which its noise has not swayed."""
    lattice, counts = pilot.energy.lattice, np.zeros_like(pilot.state.counts)
    away = 2 * lattice.strides[np.argmax(lattice.extent)]
    count_codes(pilot.energy.codes[away:], pilot.state.labels[:-away], counts)
    return counts[:-1, 1:]
