"""`calibrate`: learn from a few outlined images how people's outlines differ from the model's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stochseg.api.energy import Energy
from stochseg.api.sample import sample
from stochseg.core.image import Image, label_array
from stochseg.energy.lattice import ranks
from stochseg.options import Appearance, Problem, Sampling, takes
from stochseg.uncertainty.calibration import FEWEST_CASES, Calibration, compare_outlines, learn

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
        are enough. A 2D mask with one nonzero value stands for region 2 on region 1.
    {options}
    """
    if isinstance(images, np.ndarray | Image) or len(images) != len(truths):
        raise ValueError("images and truths must be two lists of one length; for one volume, give [volume], [truth]")
    cases = []
    for number, (image, truth) in enumerate(zip(images, truths, strict=True), 1):
        posterior = sample(image, **{"draws": _DRAWS} | options)
        lattice, ids = posterior.scene.lattice, posterior.scene.ids
        ours, theirs = ranks(posterior.labels, ids), _outlined(truth, f"truth {number}", lattice.shape, ids)
        found = (compare_outlines(lattice, lattice.pad(ours), lattice.pad(part), len(ids)) for part in _cases(theirs))
        cases += [case for case in found if case is not None]
    if len(cases) < FEWEST_CASES:
        raise ValueError(
            f"only {len(cases)} outlined image(s) or slice(s) show a boundary, which says too little of their scatter; "
            f"outline at least {FEWEST_CASES}"
        )
    return learn(cases)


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
    if strangers := np.setdiff1d(used, [0, *ids]).tolist():
        raise ValueError(
            f"{name} holds {strangers[0]}, but the regions are {ids.tolist()}; "
            "set regions, or if it numbers single objects, pass truth > 0"
        )
    return ranks(labels, ids)


def _cases(truth: np.ndarray) -> list[np.ndarray]:
    """An image or a wholly outlined volume is one case. Otherwise each outlined slice is."""
    if truth.ndim == 2:
        return [truth]
    drawn = [truth.any(tuple(other for other in range(3) if other != axis)) for axis in range(3)]
    axis = int(np.argmin([slices.mean() for slices in drawn]))
    if drawn[axis].mean() > 0.5:
        return [truth]
    place = np.arange(truth.shape[axis]).reshape([-1 if other == axis else 1 for other in range(3)])
    return [truth * (place == number) for number in np.flatnonzero(drawn[axis])]
