"""The image's evidence on a rough outline: whether a pixel is more like what lies just inside it or just outside.

Only pixels nearby are compared, so uneven light and objects of differing brightness do no harm, and a block of an image
gives the same result as the whole. Where the two sides look alike the evidence is nil, and the rough outline stands.
"""

import math
from itertools import product

import numpy as np

from stochseg.core.jit import kernel
from stochseg.features.edges import blurred

# Chosen by the overlap with people's outlines, from rough outlines of nuclei, membranes, tissue and an alloy.
_CHANNELS = 0.7  # channels repeat each other in part, so their sum is divided by their number to this power
_PURITY = 4.0  # a pixel teaches its region's looks with its probability to this power, which leaves out mixed pixels
_OVERSHOOT = 0.75  # a value further than this many contrasts from the middle is no stronger evidence
_CLEAR = 50.0  # the squared contrast over the variance, from which the image is more and more trusted in full
_MOST_EVIDENCE = 100.0
_ROUNDS = 2
_BLOCK = 3  # local means are computed for blocks of about this many shortest pixel sides

_WHITE = 0.03  # a correlation between neighbours' residuals below which they are noise
_FAINTEST = 0.2  # the squared contrast over the variance, below which an image cannot place an outline
_FEWEST_PIXELS = 30  # of each region, from which its mean and the noise are known


def with_contrast(
    scores: np.ndarray, values: np.ndarray, spacing: tuple[float, ...], trust: float, window: float
) -> np.ndarray:
    """(*spatial, regions) log probabilities, up to a constant, after seeing (*spatial, channels) values.

    Each pixel's two likeliest regions are weighed against each other, by their means within a Gaussian of `window`
    shortest pixel sides. `trust` weighs the log likelihood ratio, and is below 1 since neighbouring pixels do not err
    independently. NaN marks a pixel without data.
    """
    from scipy.ndimage import gaussian_filter

    shape, sides = scores.shape[:-1], np.divide(spacing, min(spacing))
    steps = np.rint(_BLOCK / sides).clip(1).astype(int)
    grid, widths = tuple(-(-np.array(shape) // steps)), (*(window / sides / steps), 0, 0)
    blocks = np.ravel_multi_index(np.ix_(*(np.arange(n) // s for n, s in zip(shape, steps, strict=True))), grid).ravel()
    # The values themselves place a sharp edge, and a blurred copy sees through noise.
    rows = np.stack([*np.moveaxis(values, -1, 0), *blurred(values, spacing, 1.0)], -1).reshape(len(blocks), -1)
    before = after = np.ascontiguousarray(scores, np.float32).reshape(len(blocks), -1)
    for _ in range(_ROUNDS):
        sums = np.zeros((math.prod(grid), before.shape[1], 1 + 2 * rows.shape[1]))
        _add_moments(rows, after, blocks, sums)
        sums = gaussian_filter(sums.reshape(*grid, *sums.shape[1:]), widths, truncate=2.5).reshape(sums.shape)
        means, squares = np.split(sums[..., 1:] / np.where(sums[..., :1], sums[..., :1], np.nan), 2, -1)
        after = before.copy()
        _add_evidence(rows, blocks, np.ascontiguousarray(means), squares - means**2, trust, after)
    return after.reshape(scores.shape)


def exact_costs(values: np.ndarray, labels: np.ndarray, band: np.ndarray, regions: int) -> np.ndarray | None:
    """(pixels of the band, regions) costs, if flat regions under independent noise explain all of the band.

    They are -log likelihoods, which need no distrust. `labels` count from 0.
    """
    known = band & ~np.isnan(values[..., 0])
    rows, own = values[known].astype(float), labels[known]
    if np.bincount(own, minlength=regions).min() < _FEWEST_PIXELS:
        return None
    means = np.array([rows[own == region].mean(0) for region in range(regions)])
    floor = (1e-6 * means.var(0).sum() + 1e-30) * np.eye(rows.shape[1])
    residuals, costs = np.zeros(values.shape, np.float32), []
    for region, mean in enumerate(means):
        variances, axes = np.linalg.eigh(np.cov(rows[own == region].T) + floor)
        whitening = axes / np.sqrt(variances)
        if np.sort((((means - mean) @ whitening) ** 2).sum(1))[1] < _FAINTEST:
            return None
        residuals[known & (labels == region)] = (rows[own == region] - mean) @ whitening
        costs.append(((((values[band] - mean) @ whitening) ** 2).sum(1) + np.log(variances).sum()) / 2)
    products, kinds = [], np.where(known, labels, np.nan)
    for axis, lag in product(range(labels.ndim), (1, 2)):
        lines, sides = np.moveaxis(residuals, axis, 0), np.moveaxis(kinds, axis, 0)
        products.append((lines[lag:] * lines[:-lag])[sides[lag:] == sides[:-lag]])
    if (pooled := np.concatenate(products)).sum() > _WHITE * pooled.size + 2 * pooled.size**0.5:
        return None
    return np.nan_to_num(np.transpose(costs) - np.min(costs, 0)[:, None]).clip(max=_MOST_EVIDENCE)


@kernel
def _two_likeliest(scores: np.ndarray, x: int) -> tuple[int, int]:
    first, second = (0, 1) if scores[x, 0] >= scores[x, 1] else (1, 0)
    for k in range(2, scores.shape[1]):
        if scores[x, k] > scores[x, first]:
            first, second = k, first
        elif scores[x, k] > scores[x, second]:
            second = k
    return first, second


@kernel
def _add_moments(rows: np.ndarray, scores: np.ndarray, blocks: np.ndarray, sums: np.ndarray) -> None:
    """For each block and region: the pixels' weight, then each channel's weighted sum, then that of its square."""
    channels = rows.shape[1]
    for x in range(len(rows)):
        if not np.isnan(rows[x, 0]):
            first, second = _two_likeliest(scores, x)
            gap = scores[x, second] - scores[x, first]
            weight = (1 + math.exp(gap)) ** -_PURITY if gap > -6 else 1.0
            sums[blocks[x], first, 0] += weight
            for c in range(channels):
                sums[blocks[x], first, 1 + c] += weight * rows[x, c]
                sums[blocks[x], first, 1 + channels + c] += weight * rows[x, c] * rows[x, c]


@kernel
def _add_evidence(
    rows: np.ndarray, blocks: np.ndarray, means: np.ndarray, variances: np.ndarray, trust: float, scores: np.ndarray
) -> None:
    """Add the log likelihood ratio of two Gaussians of equal variance, which changes sign halfway between the means."""
    repeats = rows.shape[1] ** _CHANNELS
    for x in range(len(rows)):
        first, second = _two_likeliest(scores, x)
        block, evidence = blocks[x], 0.0
        if np.isnan(rows[x, 0] + means[block, first, 0] + means[block, second, 0]):
            continue
        for c in range(rows.shape[1]):
            contrast = means[block, first, c] - means[block, second, c]
            lead = (rows[x, c] - means[block, second, c] - contrast / 2) * contrast
            limit, noise = _OVERSHOOT * contrast**2, abs(variances[block, first, c] + variances[block, second, c]) / 2
            clarity = contrast**2 / (contrast**2 + _CLEAR * noise + 1e-10)
            evidence += (trust + (1 - trust) * clarity**2) * min(max(lead, -limit), limit) / (noise + 1e-10)
        scores[x, second if evidence < 0 else first] += min(abs(evidence) / repeats, _MOST_EVIDENCE)
