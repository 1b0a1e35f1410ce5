"""A few pixels far brighter or darker than the rest, which would take a region for themselves.

They are clipped to the range of the regions. That changes only the values of codes, so parts of an image share it.
"""

from dataclasses import replace

import numpy as np

from stochseg.energy.blur import looked_up
from stochseg.energy.pyramid import Pyramid
from stochseg.features.palette import Palette
from stochseg.fitting.blank import is_noise
from stochseg.fitting.cautions import too_many_regions
from stochseg.fitting.model_choice import even_or_shaded
from stochseg.fitting.pilot import Pilot
from stochseg.fitting.regions import code_shares, contrast_to_noise, region_quantiles
from stochseg.fitting.residuals import neighbour_correlation
from stochseg.fitting.starts import first_pilot

# Chosen on phantoms and on a sandstone, and confirmed on nuclei.
_FEW = 0.15  # the largest share of the image that outliers may take
_FEWEST = 16  # pixels; fewer change no region's mean
_APART, _FAR_APART = 4.0, 10.0  # their contrast-to-noise ratio, from which other regions are looked for: under shading
_HALO = 3  # pixels around them that their blur may reach
_WHITE = 0.15  # the correlation of neighbours up to which noise counts as independent
_CLEAR_IN_WHITE = 0.7  # the contrast-to-noise ratio that regions need in such noise, to take their place
_CLEAR = 4.5  # and else, over the spread of the largest; a threshold through glow or correlated noise gives 2 to 3
_LONGER = 1.5  # the least outline of those regions over that of the outliers
_FENCE, _LIMIT = 6.0, 2.5  # standard deviations beyond the outermost region: of an outlier, and to which it is clipped
_TAIL = 0.6  # of the way to the fence. A region's tail has more pixels from there to the fence than beyond it


def without_outliers(pilot: Pilot, pyramid: Pyramid) -> tuple[Pilot, float]:
    """The pilot with far outliers clipped, and their share of the pixels."""
    first = pilot
    for _ in range(2):  # there may be bright ones and dark ones
        if (other := _among_the_rest(pilot, pyramid)) is None:
            break
        pilot = other
    palette, outlying = _clipped(pilot, first.state.counts[:-1].sum(1), pilot is not first)
    energy = replace(pilot.energy, palette=palette)
    if pilot is first:
        if not outlying.any():
            return first, 0.0
        pixels = looked_up(np.append(outlying, False), energy.codes)
        if is_noise(first.energy.without_data(energy.lattice.dilated(pixels, _HALO)), pyramid):  # they are all there is
            return Pilot(first.energy, first.energy.state(energy.inside + pixels.view(np.uint8)), 0), 0.0
    clipped = Pilot(energy, energy.state(pilot.state.labels), pilot.depth).improved(pyramid)
    return clipped, float(np.average(outlying, weights=palette.sizes))


def _clipped(pilot: Pilot, sizes: np.ndarray, is_sure: bool) -> tuple[Palette, np.ndarray]:
    """The palette for codes of these sizes, and which are outliers. Unless sure, they must stand apart from a tail."""
    palette, counts = pilot.energy.palette, pilot.state.counts[:-1, 1:]
    assert palette is not None
    lows, middles, highs = region_quantiles(pilot.energy, pilot.state.counts)
    spreads, contrast = np.maximum(highs - lows, np.mean(highs - lows)) / 2, np.ptp(middles) / (len(middles) - 1)
    values, means, scatter = palette.means[:, 0], palette.means.copy(), palette.scatter.copy()
    outlying = np.zeros(len(values), bool)
    for sign, end in ((-1, middles.argmin()), (1, middles.argmax())) if contrast and counts.any(0).all() else ():
        beyond = sign * (values - middles[end]) / max(_FENCE * spreads[end], contrast)
        count = sizes[is_out := beyond > 1].sum()
        if count and (is_sure or (count > _FEWEST and sizes[beyond > _TAIL].sum() < 2 * count)):
            outlying |= is_out
            means[is_out], scatter[is_out] = code_shares(counts[:, end] * ~is_out) @ means, scatter[sizes.argmax()]
            limit = middles[end] + sign * _LIMIT * spreads[end]
            means[sign * (values - limit) > 0, 0] = limit
    return replace(palette, means=means, scatter=scatter, sizes=sizes.astype(float)).rescaled(), outlying


def _among_the_rest(pilot: Pilot, pyramid: Pyramid) -> Pilot | None:
    """A pilot on all but a small, extreme region, if there it finds clear regions with a longer outline."""
    energy, sizes = pilot.energy, pilot.state.counts[:-1, 1:].sum(0)
    middles, contrast = region_quantiles(energy, pilot.state.counts)[1], contrast_to_noise(pilot)
    rare = min(middles.argmin(), middles.argmax(), key=sizes.__getitem__)
    if sizes[rare] > _FEW * sizes.sum() or contrast < _APART or _correlation(pilot) < _WHITE / 5:
        return None
    halo = energy.lattice.dilated(pilot.state.labels == 1 + rare, _HALO)
    if is_noise(others := energy.without_data(halo), pyramid):
        return None
    rest = first_pilot(others, pyramid)
    may_follow_light = rest.state.counts[:, 1:].sum(0).min() > _FEW * sizes.sum() and not _is_clear(rest)
    shown = even_or_shaded(rest, True, pyramid) if may_follow_light and contrast > _FAR_APART else rest
    outlines = [each.state.dissent - energy.domain.absence for each in (shown, pilot)]
    if not _is_clear(shown) or (energy.regions > 2 and too_many_regions(shown)):
        return None
    if outlines[0][_apart_from(shown, halo)].sum(dtype=float) < _LONGER * outlines[1][halo].sum(dtype=float):
        return None
    rest = shown.under(rest.energy)
    return rest._replace(energy=replace(rest.energy, codes=energy.codes))


def _correlation(pilot: Pilot) -> float:
    return neighbour_correlation(pilot.energy, pilot.state, robust=False)


def _is_clear(pilot: Pilot) -> bool:
    if _correlation(pilot) < _WHITE:
        return contrast_to_noise(pilot) > _CLEAR_IN_WHITE
    lows, middles, highs = region_quantiles(pilot.energy, pilot.state.counts)
    return bool(np.ptp(middles) > _CLEAR * (highs - lows)[pilot.state.counts[:, 1:].sum(0).argmax()] / 2)


def _apart_from(pilot: Pilot, halo: np.ndarray) -> np.ndarray:
    """The pixels in and beside a pilot's pieces, but those that surround the outliers, as a cell does its nucleus."""
    from scipy.ndimage import label

    lattice, labels = pilot.energy.lattice, pilot.state.labels
    largest = 1 + pilot.state.counts[:, 1:].sum(0).argmax()
    pieces = lattice.pad(label(lattice.crop((labels != largest) & (labels > 0)))[0])
    is_apart = np.ones(pieces.max() + 1, bool)
    is_apart[0] = is_apart[pieces[halo]] = False
    return lattice.dilated(is_apart[pieces], 1) & ~halo
