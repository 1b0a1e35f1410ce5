"""`fit`: one model for many images."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import multimode
from typing import Any

from numpy.typing import ArrayLike

from stochseg.api.classified import must_learn
from stochseg.api.energy import Energy
from stochseg.api.examples import ImageSet
from stochseg.api.large import needs_tiles
from stochseg.api.layout import as_image, middle_part
from stochseg.api.learning import taught_model, without_labels
from stochseg.api.running import generator
from stochseg.core.image import Image
from stochseg.core.threads import Workers
from stochseg.fitted.model import Model
from stochseg.mcmc.reporter import Reporter
from stochseg.options import Appearance, Fitting, Problem, refuse_unknown, takes

_ENOUGH = 5  # images that show more than noise, of which two may be odd
_PART = (1024, 128)  # the side of the part that stands for an image beyond memory, in 2D and in 3D


@takes(Appearance, Problem, Fitting)
def fit(
    images: ArrayLike | Image | Sequence[ArrayLike | Image],
    /,
    labels: ArrayLike | Sequence[ArrayLike | None] | None = None,
    *,
    objects: ArrayLike | Sequence[ArrayLike | None] | None = None,
    **options: Any,
) -> Model:
    """Settle one model for these images and for others of their kind, so that their results can be compared.

    Parameters
    ----------
    images : array or Image, or a list of them
        An image that is given several times, with other labels, has several readers.
    labels : array, or a list with an array or None for each image
        Strokes or whole outlines: a region's id at each marked pixel, and 0 elsewhere. An array of booleans, or of
        only 0 and 255, is a whole mask of region 2 on region 1.
    objects : array, or a list with an array or None for each image
        Whole outlines: 0 for the background, and a number for each object of region 2.
    {options}

    Returns
    -------
    Model
        For `model=`. `mask`, `box`, `seeds` and `prior` may be lists with one for each image, and are not part of it.
    """
    run = Fitting.take(options)
    refuse_unknown(options, Appearance, Problem, Fitting)
    rng = generator(0 if run.rng is None else run.rng)
    given = ImageSet.of(images, options, labels=labels, objects=objects)
    ids, examples = given.examples()
    if ids is None and must_learn(Appearance.of(options)):
        raise ValueError("a learned model needs marks to learn from; give labels or objects too")
    with Workers(run.workers) as workers:

        def plain() -> Model:
            return _typical(_proposals(given, {} if ids is None else {"regions": len(ids)}, workers))

        if ids is None:
            return Reporter(run.callback, "choosing a model").during(plain)
        return Reporter(run.callback, "learning").during(lambda: taught_model(examples, ids, plain, rng, workers))


def _proposals(given: ImageSet, regions: dict[str, int], workers: Workers) -> list[Model]:
    """What some of the images choose for themselves. Blank or unusable ones count only if there are no others."""
    found: list[Model] = []
    blank: list[Model] = []
    errors = []
    for number in _spread_out(len(given.images)):
        try:
            image, options = as_image(given.images[number]), given.options(number) | regions
            if needs_tiles(image, options):
                image, options = middle_part(image, options, _PART)
            energy = Energy.of(image, without_labels(options), workers)
        except ValueError as error:
            errors.append(error)
            continue
        (blank if energy.fit.is_blank else found).append(replace(energy.fitted, calibration=energy.calibration))
        if len(found) == _ENOUGH:
            break
    if not found + blank:
        raise errors[0]
    if len(kinds := sorted({f"{each.ndim}D with {each.channel_count} channel(s)" for each in found + blank})) > 1:
        raise ValueError(f"some images are {kinds[0]} and others {kinds[1]}; fit a model to each kind")
    return found or blank


def _spread_out(count: int) -> Iterator[int]:
    """Every number below `count`, the first few far apart, since neighbours in a list tend to be alike."""
    step = max(count // _ENOUGH, 1)
    return (number for start in range(step) for number in range(start, count, step))


def _typical(models: list[Model]) -> Model:
    """Of those with the commonest region model, the one of middling smoothness. Their order does not count."""

    def kind(model: Model) -> tuple[str, bool]:
        return repr(model.region_model), any(model.blur)

    commonest = min(multimode(map(kind, models)))
    alike = sorted((each for each in models if kind(each) == commonest), key=lambda each: (each.smoothness, each.blur))
    background = min(multimode(each.background or 1 for each in models))
    return replace(alike[len(alike) // 2], background=background)
