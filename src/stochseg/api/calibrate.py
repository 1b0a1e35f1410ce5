"""`calibrate`: learn from a few outlined images how people's outlines differ from the model's."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stochseg.api.energy import Energy
from stochseg.api.examples import ImageSet
from stochseg.api.sample import sample
from stochseg.core.image import Image, label_array
from stochseg.energy.lattice import ranks
from stochseg.options import Appearance, Problem, Sampling, takes
from stochseg.results.posterior import Posterior
from stochseg.uncertainty.calibration import FEWEST_CASES, Calibration, Outlines, learn_calibration

_DRAWS = 10  # per chain; only the most probable labels are needed


@takes(Appearance, Problem, Sampling)
def calibrate(
    images: Sequence[ArrayLike | Image | Energy], truths: Sequence[ArrayLike], /, **options: Any
) -> Calibration:
    """Learn how far people's outlines lie from the model's, so that intervals cover what people would measure.

    Parameters
    ----------
    images : sequence of arrays, Images or Energies
        Like those that will be measured, and segmented with the same options.
    truths : sequence of arrays
        For each image, the region ids that a person drew, with 0 where nothing was outlined: a few slices of a volume
        are enough. A 2D mask with one nonzero value stands for region 2 on region 1. For several readers, give a
        list of such arrays, or give the image several times.
    {options}

    Returns
    -------
    Calibration
        For `calibration=`. `mask`, `box`, `seeds` and `prior` may be lists with one for each image.
    """
    if isinstance(images, np.ndarray | Image) or len(images) != len(truths):
        raise ValueError("images and truths must be two lists of one length; for one volume, give [volume], [truth]")
    if (calibration := learn_calibration(_outlines(ImageSet.of(list(images), options), truths))) is None:
        raise ValueError(
            f"fewer than {FEWEST_CASES} outlined images or slices show a boundary, which says too little of their "
            f"scatter; outline at least {FEWEST_CASES}"
        )
    return calibration


def _outlines(given: ImageSet, truths: Sequence[Any]) -> Iterator[Outlines]:
    """An image that is repeated for its next reader is not segmented again."""
    for number, truth in enumerate(truths):
        lists = given.images, *given.own.values()
        if not number or any(entries[number] is not entries[number - 1] for entries in lists):
            posterior = uncalibrated_run(given.images[number], given.options(number))
        lattice, ids = posterior.scene.lattice, posterior.scene.ids
        for reader in _readers(truth, len(lattice.shape)):
            theirs = _outlined(reader, f"truth {number + 1}", lattice.shape, ids)
            yield Outlines(lattice, ranks(posterior.labels, ids), theirs, len(ids))


def uncalibrated_run(image: Any, options: dict[str, Any]) -> Posterior:
    """A short one. A calibration moves draws, so it must be measured against their outline and not a search's."""
    return sample(image, **{"draws": _DRAWS} | options | {"doubt": "noise"})


def _readers(truth: Any, ndim: int) -> list[Any]:
    """Several readers' outlines come as a list, or along a further first axis."""
    data = truth.data if isinstance(truth, Image) else truth
    is_list = (isinstance(data, list | tuple) or np.ndim(data) > ndim) and len(data)
    return list(data) if is_list and (isinstance(data[0], Image) or np.ndim(data[0]) == ndim) else [truth]


def _outlined(truth: ArrayLike, name: str, shape: tuple[int, ...], ids: np.ndarray) -> np.ndarray:
    labels = label_array(truth, name, shape)
    used = np.unique(labels)
    if len(used) == 2 and used[0] == 0:
        if len(ids) > 2 or len(shape) > 2:
            raise ValueError(
                f"{name} holds only 0 and {used[1]}, so background cannot be told from what was not outlined; "
                f"label it with the regions {ids.tolist()}, and leave 0 elsewhere"
            )
        return np.uint8(1) + (labels > 0)
    if unknown := np.setdiff1d(used, [0, *ids]).tolist():
        raise ValueError(
            f"{name} holds {unknown[0]}, but the regions are {ids.tolist()}; "
            "set regions, or if it numbers single objects, pass truth > 0"
        )
    return ranks(labels, ids)
