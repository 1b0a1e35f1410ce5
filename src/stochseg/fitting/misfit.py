"""Signs that the image is not what the problem says it is."""

import numpy as np

from stochseg.energy.pyramid import Pyramid
from stochseg.features.kmeans import lloyd
from stochseg.fitting.pilot import Pilot
from stochseg.fitting.regions import divergences, held_out_counts, region_means
from stochseg.fitting.residuals import NOISE_REACH, as_temperature, correlation_area
from stochseg.fitting.smoothness import least_evidence, thicknesses

NOISE = "The image cannot be told from noise: it shows no distinct regions, and any that are drawn mean nothing."
FAINT = 0.02  # a separation that pilots of independent noise stay below
_TELLING = 12.0  # a Jarque-Bera statistic that Gaussian noise reaches about once in 400 tries
_FADING = 0.7  # their correlation then falls to about half on each level, and surely to this share
_FEWEST_SAMPLES = 300  # independent ones, to say that an image is noise
_ONE_SCALE = 25.0  # noise of any one grain gives about 12, and up to 20; regions that passed for it gave 32 and more
_MOST_PIXELS = 2**16  # behind that figure
_ALIKE, _PATCH = 0.5, 25  # nats over a patch of so many pixels, below which two regions cannot be told apart
_LUCK = 6.0  # nats a pixel; spare regions on phantoms stay under 3.5
_UNSUPPORTED = 1.5  # evidence behind a unit of boundary; spare regions show less, and faint real ones twice as much
# Blurs of up to 1.5 pixels leave a spare region as a layer up to 2.3 pixels thick. Where other regions are less than
# twice as thick, as in a brain, thin layers are the image's own.
_RIM, _THICKER = 2.5, 2
_EACH_SIDE = 0.25  # the least share of a layer's border that lies against darker regions, and against brighter ones
_TWO_KINDS = 0.82  # of the variance of block means lies between two clusters; one Gaussian gives 0.64, a ramp 0.75
_BLOCK = 4
_FEWEST_BLOCKS = 60


def is_gaussian_noise(pilot: Pilot, pyramid: Pyramid) -> bool:
    """Regions make block averages skewed or flat-topped at some scale. Those of noise are bell-shaped at all.

    And once neighbouring blocks of noise begin to differ, larger ones soon have nothing in common.
    """
    energy = pilot.energy
    assert energy.palette is not None
    pooled, most = (
        pyramid.sums_by_label(energy.palette.means[:, :1], energy.codes, energy.inside.view(np.uint8), 1),
        0.0,
    )
    earlier = 1.0
    for level, totals in zip(pyramid.levels[1:], pooled, strict=True):
        sizes, sums = np.moveaxis(level.domain.lattice.boxed(totals[:, 0]), -1, 0)
        whole = sizes == sizes.max()
        if whole.sum() < _FEWEST_BLOCKS:
            break
        scores = np.where(whole, sums - sums[whole].mean(), 0) / (sums[whole].std() + 1e-30)
        memory = [
            (np.roll(scores, 1, axis) * scores).sum() / whole.sum()
            for axis in range(scores.ndim)
            if scores.shape[axis] > 1
        ]
        cubes = np.clip(memory, 0, 0.999) ** 3
        samples, squares = whole.sum() * np.prod((1 - cubes) / (1 + cubes)), scores[whole] ** 2
        if samples * (np.mean(squares * scores[whole]) ** 2 / 6 + (np.mean(squares**2) - 3) ** 2 / 24) > _TELLING:
            return False
        if np.mean(memory) > _FADING * earlier + 2 / whole.sum() ** 0.5 and earlier < _FADING:
            return False
        most, earlier = max(most, samples), float(np.mean(memory))
    return bool(most > _FEWEST_SAMPLES) and not _has_two_scales(pilot)


def _has_two_scales(pilot: Pilot) -> bool:
    """How fast noise decorrelates from one pixel to two tells its whole correlation area. Regions add far more.

    This finds those that are too few, or too faint, to show in the shape of a histogram.
    """
    energy = pilot.energy
    assert energy.palette is not None
    lattice, values = energy.lattice, np.append(energy.palette.means[:, 0], np.nan)
    pixels = np.arange(0, lattice.size, lattice.size // _MOST_PIXELS | 1)
    growths = []
    for stride in lattice.strides:
        first, second, third = (values[energy.codes.take(pixels + n * stride, mode="clip")] for n in range(3))
        growth = ((third - first) ** 2 - (second - first) ** 2) / 2
        growths.append(np.nansum(growth) / max(np.isfinite(growth).sum(), 1))
    return bool(min(growths) * noise_temperature(pilot) ** (2 / len(lattice.sides)) > _ONE_SCALE)


def noise_temperature(pilot: Pilot) -> float:
    """The correlation area of the whole image, out to distances beyond the size of the pilot's blobs."""
    energy = pilot.energy
    assert energy.palette is not None
    values = np.append(energy.palette.means[:, 0], np.nan).astype(np.float32).take(energy.codes)
    reach = int(np.clip(3 * thicknesses(energy, pilot.state).min(), NOISE_REACH, 8 * NOISE_REACH))
    return as_temperature(correlation_area(energy, energy.inside.view(np.uint8), values, reach))


def too_many_regions(pilot: Pilot) -> tuple[str, ...]:
    counts, costs = pilot.state.counts[:-1, 1:], pilot.state.costs[:-1, 1:].astype(float)
    sizes = counts.sum(0)
    if not sizes.all():
        return ("One of the regions is empty: the image shows fewer than were asked for. Check regions.",)
    # A spare region feeds on lucky noise, which makes it look distinct unless its pixels are held out.
    # That also robs a thin real region of its pixels, so a gap beyond all luck stands.
    own, held_out = (
        divergences(each, costs)[np.triu_indices(len(sizes), 1)] * pilot.energy.temperature / 2
        for each in (counts, held_out_counts(pilot) if len(sizes) > 2 else counts)
    )
    are_alike = ((_PATCH * held_out < _ALIKE) & (own < _LUCK)).any()
    if are_alike or (len(sizes) > 2 and (least_evidence(pilot.energy, pilot.state) or 0) < _UNSUPPORTED):
        return ("Two of the regions look alike, so the line between them is arbitrary. Ask for fewer regions.",)
    if len(sizes) > 2 and _has_rim(pilot):
        return (
            "One region is only a thin layer between a darker and a brighter one, as blur or noise on an edge would "
            "leave. Unless there really is such a layer, ask for fewer regions.",
        )
    return ()


def _has_rim(pilot: Pilot) -> bool:
    """On a clean image a spare region feeds on the edges, and so is well supported and unlike any other."""
    energy, labels = pilot.energy, pilot.state.labels
    thickness = thicknesses(energy, pilot.state)
    thinnest, second = np.argsort(thickness)[:2]
    if thickness[thinnest] > min(_RIM, thickness[second] / _THICKER):
        return False
    own, strides = np.flatnonzero(labels == 1 + thinnest), energy.lattice.strides
    beside = np.concatenate([labels[own + stride] for stride in (*strides, *-strides)])
    borders, means = np.bincount(beside, minlength=1 + energy.regions)[1:], region_means(energy, pilot.state.counts)[1:]
    darker, brighter = (borders[side].sum() for side in (means < means[thinnest], means > means[thinnest]))
    return bool(min(darker, brighter) > _EACH_SIDE * (darker + brighter))


def too_few_regions(pilot: Pilot, pyramid: Pyramid) -> tuple[str, ...]:
    """Whether the blocks that lie wholly inside one region fall into two clear kinds."""
    energy, state = pilot.energy, pilot.state
    assert energy.palette is not None
    interior = state.labels * (state.dissent == 0)
    level = max(number for number, level in enumerate(pyramid.levels) if number <= 1 or level.side <= _BLOCK)
    totals = pyramid.sums_by_label(energy.palette.means[:, :1], energy.codes, interior, energy.regions)[level - 1]
    for sizes, sums in np.moveaxis(totals, 0, -1):
        means = (sums / sizes.clip(1))[sizes == max(totals[..., 0].max(), 1), None]
        if len(means) > _FEWEST_BLOCKS and means.std() > 0.05:
            error, kinds = lloyd(means, np.quantile(means, [0.05, 0.95], axis=0).astype(np.float32))
            if error < (1 - _TWO_KINDS) * means.var() * len(means) and kinds.min() > 0.1 * len(means):
                return (
                    "One region holds two clearly different brightnesses. If they are two materials, raise regions.",
                )
    return ()
