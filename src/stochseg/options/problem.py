"""The options that describe a problem."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stochseg.options.declaration import Options, option

MOST_REGIONS = 255


@dataclass(frozen=True, kw_only=True, eq=False)
class Appearance(Options):
    """How regions look in an image. Given costs take the place of these."""

    model: Any = option(
        "auto",
        'How the pixels of a region look. "means": regions differ in brightness or colour, with the same noise. '
        '"local": the same under uneven light, or with objects of differing brightness. "gaussian": each region has '
        'its own mean and covariance. "mixture": each is a mixture of Gaussians. "kde": each has a density of any '
        'shape. "poisson": regions differ in their rate of photons, and the lowest value stands for none. '
        '"laplacian": the texture model that goes with features="filter-statistics". "contrast": '
        "each pixel is compared with the two sides of a rough outline nearby, which a prior, a box or connected gives. "
        '"none": the pixel values do not count. "auto" takes "contrast" where there is such an outline, "poisson" '
        'where photons are sparse, and else chooses among the first three. With seeds it takes "learned", small '
        "neural networks, if these tell the marks better. "
        "It may also be a fitted Model, or on the command line its file.",
        str,
    )
    features: Any = option(
        None,
        'What to segment in place of the pixel values. "texture" suits regions that differ in pattern. '
        '"filter-statistics", "shape-operator" and "steerable-pyramid" are published descriptions of texture. '
        '"hematoxylin" finds the nuclei in a colour image of H&E, as region 2. '
        '"pretrained" lets a learned model draw on a pretrained network, with the deep extra. '
        "In Python it may be a function of the image.",
        str,
    )
    blur: Any = option(
        None,
        "The standard deviation of the instrument's blur, in the units of the spacing: one value, or one for each "
        "axis. 0 takes edges to be sharp. By default it is estimated, for a gray image.",
        list[float],
    )
    edge_blur: float = option(
        1.0, "The blur, in shortest pixel sides, after which edges are looked for.", float, 0, 100
    )
    channel_axis: int | None = option(None, "The axis that holds colours or channels, if any.", int, -4, 3)
    channels: Any = option(
        None, "The channels to segment on, counted from 0. By default all. Intensities are measured in all.", list[int]
    )
    like: Any = option(
        None,
        "A result or an Energy of an image that this one will be compared with. It means model=like.fitted, so its "
        "choices are used unless they are given. The intensities and the noise are refitted.",
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem(Options):
    """What is to be segmented, however the regions look."""

    regions: int | None = option(
        None, "The number of regions. By default 2, or as many as the seeds name.", int, 2, MOST_REGIONS
    )
    smoothness: float | None = option(
        None,
        "The cost of a unit of boundary length or area, in units of the shortest pixel side. Higher gives smoother "
        "outlines and fewer specks; 0 makes pixels independent. By default it is chosen from the image.",
        float,
        0,
        1e6,
    )
    temperature: float | None = option(
        None,
        "Divides the data term, so that higher trusts each pixel less. "
        "By default it is estimated from how alike neighbouring pixels are; for given costs it is 1.",
        float,
        1e-6,
    )
    spacing: Any = option(
        None, "The size of a pixel along each spatial axis. By default the file's, or 1.", list[float]
    )
    mask: Any = option(
        None,
        "Nonzero where pixels take part. The rest get label 0, and count in no measurement. A 2D mask serves every "
        'slice, and "specimen" finds a specimen in air.',
        Path,
    )
    seeds: Any = option(
        None, "A region id at each marked pixel, 0 elsewhere. Marks are obeyed, and teach how regions look.", Path
    )
    corrections: Any = option(
        None,
        "A region id at each pixel that a result got wrong, 0 elsewhere. These marks are obeyed but teach nothing, so "
        "the regions keep their numbers and their look, and one region may be marked alone.",
        Path,
    )
    connected: bool = option(
        False,
        "The seeds also pick out objects, so that a look-alike far from any mark is not taken. "
        "The lowest id is the background.",
        bool,
    )
    box: Any = option(
        None,
        "A box around one object, which is region 2; all outside is region 1. One slice for each spatial axis, "
        "as in `np.s_[20:180, 50:300]`, or the text `20:180,50:300`.",
        str,
    )
    prior: Any = option(
        None,
        "Another tool's answer, which is weighed together with the image: a mask, in which all but 0 is region 2, "
        "the probability of region 2, or the probabilities of all regions along a first axis. "
        '"sam" asks the Segment Anything Model for the object that a box or seeds point at, and needs the deep extra.',
        Path,
    )
    edges: Any = option(
        None,
        "Makes the boundary cheap on the image's edges, as in geodesic active contours. "
        "In Python it may also be an array of weights from 0 to 1.",
        bool,
    )
    balloon: float = option(
        0.0,
        "Added to the data term: a reward for each pixel outside the first region, times its edge weight. "
        "Negative shrinks.",
        float,
        -1e6,
        1e6,
    )
    calibration: Any = option(
        None, "A result of calibrate, or its file. The draws then stand for the outlines that people would draw.", Path
    )
    topology: str | None = option(None, '"fixed" keeps the pieces and holes that init has.', str)
    extra: Callable[[Any], float] | None = option(
        None, "Any function from labels to a number, which is added to the energy. It needs no gradient."
    )
