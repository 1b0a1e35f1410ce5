"""How much of an image its model leaves unexplained, and the doubt that follows about where the edges lie."""

from itertools import product
from typing import NamedTuple

import numpy as np

from stochseg.energy.blur import Smear, convolved, gaussian_taps, looked_up
from stochseg.energy.bound import BoundEnergy
from stochseg.mcmc.draws import Draws
from stochseg.uncertainty.shifts import Shift, normal_levels, strongest_rivals

_MOST_PIXELS = 2**14  # of each region, at which residuals are compared
_AT_ONCE = 2**17  # pixels whose margins are worked out together, which bounds the memory
_THICK = 1.5  # slices that are this much thicker than a pixel is wide have little in common, and are not compared
_FAR = 5  # pixels; the temperature accounts for the correlation of noise up to this distance
# Noise is taken to explain this many standard errors, this share of its own variance, and this share of the contrast.
# No phantom that the model suits has shown more.
_ERRORS, _TOLERANCE, _NEGLIGIBLE = 4.0, 0.03, 0.04
_NEAR_OVER_FAR = 3.0  # how much more a texture correlates between neighbours than at that distance, in tissue and rock
_OUTLYING, _OUTLYING_SHARE = 4.0, 0.5  # residuals are cut at so many times their median, or at this share of the gap
_BLIND = 0.5  # means are no guide to an edge if they part the regions less well than this share of what the model does
_SMOOTH_NOISE = 0.1  # the image is smoothed until its white noise is this share of the contrast
_SMOOTHING = (0.7, 4.0)  # the least and the most, in pixels
# The next three were chosen on 40 images of nuclei, by the coverage of areas and the Brier score.
_WIDTH = 2.0  # the probit by which an edge's level strays, over the unexplained share of the contrast
_WOBBLE, _WOBBLE_LENGTH = 0.8, 2.5  # how much more it strays from place to place, and over how many pixels
_SHAPE = 0.2  # the weight of the drawn shape beside the image, by which even a sharp edge can move a little
_WIDEST = 1.0  # at this probit, a pixel's chance to be in a region is the share of it that the region fills
_NOISE_ERRORS = 2.0  # standard deviations of the smoothed noise, by which a new piece must stand out
_LEAST_PROBIT = 0.25  # of that by shape alone; it holds where the image speaks against the draws
_LEAST_MARGIN = 0.25  # a fifth of the draws then leave any pixel alone, which keeps its likeliest region
_FULL, _TRACE = 0.97, 1e-5  # the shares from which a region fills a pixel, and is near it


class Misfit(NamedTuple):
    """What a model leaves unexplained. Blocks of an image that share its palette and costs share this too."""

    is_by_costs: bool  # whether pixels are told apart by the model's probabilities, and not by their values
    axes: np.ndarray  # (values, axes): to the space that the regions' means span, where their noise is round
    centres: np.ndarray  # (regions, axes)
    spreads: np.ndarray  # (regions,): the unexplained standard deviation within each
    smoothing: float  # in pixels
    noise: float  # the standard deviation that is left after it
    scale: float  # of the doubt that follows

    @property
    def strays(self) -> np.ndarray:
        """(regions, regions): the standard deviation of the level of the edge between them, as a probit."""
        unexplained = np.maximum.outer(self.spreads, self.spreads) / _gaps(self.centres).clip(1e-9)
        return np.minimum(self.scale * _WIDTH * unexplained, _WIDEST)


def misfit(energy: BoundEnergy, costs: np.ndarray, labels: np.ndarray, scale: float = 1.0) -> Misfit | None:
    """Judged by the flat labels of a draw. None if the model explains the image.

    Noise is alike in all regions, but for a white part that may grow with the signal, and it fades within a few
    pixels. Whatever else the residuals of a draw show is texture or structure, for which the model has no account.
    """
    if energy.model is None or energy.palette is None or not scale:
        return None
    labels = labels * (energy.codes < len(energy.palette))
    counts = energy.counts(labels)[:-1, 1:]
    present = np.flatnonzero(counts.sum(0) > 1)
    if len(present) < 2:
        return None
    by_values, by_costs = (_discriminant(_looks(energy, costs, each), counts) for each in (False, True))
    is_by_costs = _gaps(by_values[1][present]).min() < min(_BLIND * _gaps(by_costs[1][present]).min(), 1)
    axes, centres = by_costs if is_by_costs else by_values
    table = _looks(energy, costs, is_by_costs) @ axes
    if energy.blur is not None and not is_by_costs:
        centres = energy.blur.means[1:, None] @ axes
    if not (gaps := _gaps(centres[present])).min() > 0:
        return None
    expected = _blurred(energy, labels, centres[:, 0]) if energy.blur is not None and not is_by_costs else None
    rows = []
    for place, rival, gap in zip(present, present[gaps.argmin(1)], gaps.min(1), strict=True):
        way = (centres[rival] - centres[place]) / gap
        ends, share = _sampled_pairs(energy, labels == 1 + place)
        residuals = (table @ way).astype(np.float32).take(energy.codes[ends], mode="clip")
        residuals -= centres[place] @ way if expected is None else expected[ends] * way[0]
        # A few very bright grains say no more against the model than plain ones do.
        most = max(_OUTLYING * np.median(abs(residuals[0, 0])), _OUTLYING_SHARE * gap)
        rows.append(_covariances(residuals.clip(-most, most), labels[ends] == 1 + place, energy.temperature * share))
    variance, near, far, allowance = np.transpose(rows)
    unlike = (near - (near + allowance).min() - allowance).clip(0)
    unexplained = np.minimum(unlike + _NEAR_OVER_FAR * (far - allowance).clip(0), near)
    spreads = np.zeros(energy.regions)
    spreads[present] = np.sqrt((unexplained - (_NEGLIGIBLE * gaps.min(1)) ** 2).clip(0))
    if not spreads.any():
        return None
    white, ndim = (variance - near).clip(0), len(energy.lattice.sides)
    # A Gaussian of width s averages (4πs²)^(ndim / 2) pixels.
    needed = (white.max() / (_SMOOTH_NOISE * gaps.min()) ** 2) ** (1 / ndim) / (4 * np.pi) ** 0.5
    smoothing = float(np.clip(needed, *_SMOOTHING))
    noise = np.sqrt((near - far.clip(0)).clip(0).min() + white.min() / (4 * np.pi * smoothing**2) ** (ndim / 2))
    return Misfit(bool(is_by_costs), axes, centres, spreads, smoothing, float(noise), scale)


def _looks(energy: BoundEnergy, costs: np.ndarray, is_by_costs: bool) -> np.ndarray:
    """(codes, values)"""
    assert energy.palette is not None
    if not is_by_costs:
        return energy.palette.means
    weights = np.exp((costs[:-1, 1:].min(1, keepdims=True) - costs[:-1, 1:]).astype(float) * energy.temperature)
    return weights[:, 1:] / weights.sum(1, keepdims=True)


def _discriminant(looks: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fisher's axes, and the regions' means along them."""
    sizes = counts.sum(0)
    means = counts.T @ looks / sizes.clip(1)[:, None]
    within = ((looks.T * counts.sum(1)) @ looks - (means.T * sizes) @ means) / sizes.sum()
    variances, turn = np.linalg.eigh(within)
    whiten = turn / np.sqrt(variances.clip(1e-6))
    spanning = np.linalg.svd((means[sizes > 0] - sizes @ means / sizes.sum()) @ whiten)[2]
    axes = whiten @ spanning[: np.count_nonzero(sizes) - 1].T
    return axes, means @ axes


def _gaps(centres: np.ndarray) -> np.ndarray:
    """The distance between each two, and inf from itself."""
    return np.linalg.norm(centres[:, None] - centres, axis=2) + np.diag(np.full(len(centres), np.inf))


def _blurred(energy: BoundEnergy, labels: np.ndarray, means: np.ndarray) -> np.ndarray:
    assert energy.blur is not None
    boxed = energy.lattice.boxed(labels)
    seen = Smear(boxed > 0, energy.blur.widths)(looked_up(np.append(0, means).astype(np.float32), boxed))
    return energy.lattice.pad(seen.reshape(energy.lattice.shape))


def _sampled_pairs(energy: BoundEnergy, members: np.ndarray) -> tuple[np.ndarray, float]:
    """(3, axes, pixels): some members, their neighbours, and far pixels; and which share of the members they are."""
    lattice, pixels = energy.lattice, np.flatnonzero(members)
    step = len(pixels) // _MOST_PIXELS | 1
    strides = lattice.strides[np.array(lattice.sides) < _THICK * min(lattice.sides)]
    return (pixels[::step] + np.outer([0, 1, _FAR], strides)[..., None]).clip(max=len(members) - 1), 1 / step


def _covariances(residuals: np.ndarray, is_member: np.ndarray, overlap: float) -> tuple[float, float, float, float]:
    """The variance, the near and the far covariance, and how much of those may be chance."""
    pairs = is_member.sum((1, 2)).clip(1)
    variance, near, far = (residuals * is_member * residuals[0]).sum((1, 2), dtype=float) / pairs
    return variance, near, far, variance * (_ERRORS * ((1 + overlap) / pairs[1:].min()) ** 0.5 + _TOLERANCE)


def edge_shift(energy: BoundEnergy, costs: np.ndarray, draws: Draws, own: np.ndarray, found: Misfit) -> Shift:
    """An edge may as well lie at another level between its two regions. That level is shared under one model.

    A pixel's margin is the probit of how far its `own` region fills it, so that a soft edge moves further than a sharp
    one, and a pixel that is plainly of one region never does.
    """
    from scipy.special import ndtri

    lattice = energy.lattice
    widths = tuple(found.smoothing * min(lattice.sides) / side for side in lattice.sides)
    rivals, shape = _neighbours(draws, own, widths)
    seen, known = _smoothed(energy, _looks(energy, costs, found.is_by_costs) @ found.axes, widths)
    margins = np.full(lattice.size, np.inf, np.float32)
    centres, strays = found.centres.astype(np.float32), found.strays
    for (place, centre), start in product(enumerate(centres), range(0, lattice.size, _AT_ONCE)):
        ways, part = centres - centre, slice(start, start + _AT_ONCE)
        gaps = np.linalg.norm(ways, axis=1).clip(1e-9)
        pixels = start + np.flatnonzero((own[part] == 1 + place) & known[part])
        towards = np.einsum("pa,ra->rp", seen[pixels] - centre, ways / gaps[:, None] ** 2)
        # Away from the outlines, what stands out from the noise may become a piece of the region that it is most like.
        towards -= np.outer(_NOISE_ERRORS * found.noise / gaps, rivals[pixels] == 0)
        is_open = (towards.max(0) > 1 - _FULL) | (shape[pixels] < _FULL)
        pixels, towards = pixels[is_open], towards[:, is_open]
        rival, held = np.where(rivals[pixels], rivals[pixels].astype(int) - 1, towards.argmax(0)), shape[pixels]
        filled = _SHAPE * held + (1 - _SHAPE) * (1 - towards[rival, np.arange(len(pixels))].clip(0, 1))
        probits = np.maximum(ndtri(filled), _LEAST_PROBIT * ndtri(held.clip(0.55, 0.999)))
        rivals[pixels], margins[pixels] = 1 + rival, (probits / strays[place, rival].clip(1e-9)).clip(_LEAST_MARGIN)
    return Shift(rivals, margins, normal_levels(len(draws), energy.regions), _WOBBLE, _WOBBLE_LENGTH)


def _smoothed(energy: BoundEnergy, table: np.ndarray, widths: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The (size, axes) image that a table by code stands for, and where it has data."""
    lattice, known = energy.lattice, energy.inside & (energy.codes < len(table))
    smear, seen = Smear(lattice.boxed(known), widths), np.zeros((lattice.size, table.shape[1]), np.float32)
    for axis, column in enumerate(table.T.astype(np.float32)):
        lattice.boxed(seen)[..., axis] = smear(looked_up(column, lattice.boxed(energy.codes)))
    return seen, known


def _neighbours(draws: Draws, own: np.ndarray, widths: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The other region that is commonest around each pixel, or 0, and its own region's share of the two there."""
    taps, lattice = [gaussian_taps(width) for width in widths], draws.lattice

    def around(frequencies: np.ndarray) -> np.ndarray:
        return lattice.pad(convolved(lattice.boxed(frequencies).copy(), taps).reshape(lattice.shape))

    return strongest_rivals(own, map(around, draws.frequencies), _TRACE)
