"""The default texture features: how strongly, and with which sign, a window responds to Gaussian derivatives."""

from collections.abc import Iterator

import numpy as np

from stochseg.features.texture.factors import steadiest
from stochseg.features.texture.filters import FAINT, SCALES, Filters


def responses(values: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    filters = Filters(values, spacing)
    return steadiest(filters, _statistics(filters))


def _statistics(filters: Filters) -> Iterator[np.ndarray]:
    for channel in filters.channels():
        yield filters.average(channel)
        for scale in SCALES:
            jet = filters.jet(channel, scale)
            for band in jet.bands():
                yield np.log(filters.average(abs(band)) + FAINT)
            # Magnitudes alone cannot tell blobs from saddles, or bright lines from dark ones.
            laplacian = np.trace(jet.hessian)
            bending = filters.average(np.sqrt(np.einsum("ij...,ij...", jet.hessian, jet.hessian))) + FAINT
            yield np.log(bending)
            yield filters.average(abs(laplacian)) / bending
            yield filters.average(laplacian / (abs(laplacian) + FAINT))
