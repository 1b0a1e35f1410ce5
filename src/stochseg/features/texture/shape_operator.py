"""How much the surface (position, value) bends, after Houhou, Thiran and Bresson."""

import numpy as np

from stochseg.features.texture.filters import FAINT, SCALES, Filters, Jet, Learnt


def shape_operator(values: np.ndarray, spacing: tuple[float, ...], learnt: Learnt | None = None) -> np.ndarray:
    """The logarithm of the curvedness of each channel. The surface rises by a scale for a standard deviation."""
    filters = Filters(values, spacing, learnt)
    return np.stack([np.log(curvedness(filters.jet(each, SCALES[0])) + FAINT) for each in filters.channels()], -1)


def curvedness(jet: Jet) -> np.ndarray:
    """√(Σ κ²) over the principal curvatures, which are the eigenvalues of the shape operator."""
    gradient, hessian = jet
    stretch = 1 + (gradient**2).sum(0)
    # The inverse of the metric 1 + g gᵀ, times the second fundamental form H / √stretch.
    operator = (hessian - gradient[:, None] * np.einsum("i...,ij...->j...", gradient, hessian) / stretch) / stretch**0.5
    return np.sqrt(np.einsum("ij...,ji...", operator, operator).clip(0))
