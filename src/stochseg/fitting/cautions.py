"""Signs that the image is not what the problem says it is. Every model gets the same checks of its pilot."""

import numpy as np

from stochseg.energy.pyramid import Pyramid
from stochseg.features.kmeans import lloyd
from stochseg.fitting.pilot import Pilot
from stochseg.fitting.regions import contrast_to_noise, divergences, held_out_counts, region_means
from stochseg.fitting.residuals import neighbour_correlation
from stochseg.fitting.shading import shading_windows
from stochseg.fitting.smoothness import least_evidence, thicknesses

NOISE = (
    "The image cannot be told from noise, so all of it counts as background. If objects should show, check the channel "
    "and the exposure, or mark some with seeds. An image that one object fills looks the same."
)
_TEACH = "teach a model by a few marks, with fit or in the viewer"
# The contrast over the unexplained spread in all channels. Tissue and sections stay below it; rock and nuclei do not.
_PLAIN = 3.7
_STRUCTURED = 0.5  # a correlation of neighbours from which most of that spread is no pixel noise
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


def cautions(pilot: Pilot, plain: Pilot, pyramid: Pyramid) -> tuple[str, ...]:
    """The first that applies. `plain` is the same pilot before any shading was divided out."""
    if found := too_many_regions(pilot):
        return found
    correlation = neighbour_correlation(plain.energy, plain.state, robust=False)
    return (_too_few_regions(plain, pyramid) if correlation > 0.05 else ()) or _too_much_texture(pilot, plain, pyramid)


def outlier_caution(share: float) -> str:
    return (
        f"{100 * share:.2g}% of the pixels are far brighter or darker than any region, as debris, a scale bar or "
        "another material would be. They count in the nearest region. To leave them out give a mask, and to measure "
        "them raise regions."
    )


def _too_much_texture(pilot: Pilot, plain: Pilot, pyramid: Pyramid) -> tuple[str, ...]:
    """Whether the regions vary nearly as much as they differ, and over longer distances than noise would."""
    assert pilot.energy.palette is not None
    if contrast_to_noise(pilot) > _PLAIN * pilot.energy.palette.channels**0.5:
        return ()
    if (
        neighbour_correlation(pilot.energy, pilot.state) < _STRUCTURED
        or np.isinf(shading_windows(plain, pyramid)).all()
    ):
        return ()
    return (
        "Brightness varies within the regions nearly as much as between them, so it may not set apart the structures "
        f"that you mean. Check the outlines; if they are wrong, {_TEACH}.",
    )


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
        return (
            "Two of the regions look alike, so the line between them is arbitrary. Ask for fewer regions, or "
            f"{_TEACH}.",
        )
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


def _too_few_regions(pilot: Pilot, pyramid: Pyramid) -> tuple[str, ...]:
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
                    "One region holds two clearly different brightnesses. If they are two materials, raise regions; "
                    f"if brightness does not set your objects apart, {_TEACH}.",
                )
    return ()
