"""The default texture features: how strongly, and with which sign, a window responds to Gaussian derivatives."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from stochseg.features.texture.factors import steadiest, thinned
from stochseg.features.texture.filters import FAINT, SCALES, Filters, Learnt

_ENVELOPE = 1.0  # in shortest pixel sides: just enough blur to bridge the zeros of a response


def responses(values: np.ndarray, spacing: tuple[float, ...], learnt: Learnt | None = None) -> np.ndarray:
    filters = Filters(values, spacing, learnt)
    return steadiest(filters, thinned(filters, _statistics(filters)))


def _statistics(filters: Filters) -> Iterator[np.ndarray]:
    for channel in filters.channels():
        yield filters.average(channel)
        for scale in SCALES:
            jet = filters.jet(channel, scale)
            bending = np.sqrt(np.einsum("ij...,ij...", jet.hessian, jet.hessian))
            for band in chain(jet.bands(), [bending]):
                # The logarithm comes before the window. After it, the stronger texture would outweigh the weaker in
                # any window that holds both, and push the outline out.
                yield filters.average(np.log(filters.average(abs(band), _ENVELOPE) + FAINT))
            # Magnitudes alone cannot tell blobs from saddles, or bright lines from dark ones.
            roundness = np.trace(jet.hessian) / (bending + FAINT)
            yield filters.average(abs(roundness))
            yield filters.average(roundness)
