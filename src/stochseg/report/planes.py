"""What is read of a result. Its arrays may be lazy and beyond memory, so only the planes that are shown."""

from typing import Any

import numpy as np

from stochseg.mcmc.diagnostics import Diagnostics
from stochseg.plots.layers import Plane
from stochseg.plots.sections import Section
from stochseg.results.scene import Scene

Result = Any  # a Posterior, a Segmentation, or their like for a tiled volume


def diagnostics_of(result: Result) -> Diagnostics | None:
    """None for a result that is one segmentation."""
    return getattr(result, "diagnostics", None)


def plane_of(result: Result, section: Section) -> Plane:
    picture = _picture(result.scene, section)
    if diagnostics_of(result) is not None:
        return Plane.probable(picture, section.of(result.probability))
    labels = section.of(result.labels)
    return Plane(picture, np.searchsorted(result.ids, labels, "right").astype(np.uint8))


def _picture(scene: Scene, section: Section) -> np.ndarray:
    """In colour if all of three channels were segmented."""
    gray = scene.picture(section).astype(np.float32)
    if scene.channels != 3 or scene.appearance.get("channels") is not None:
        return gray
    assert scene.pixels is not None
    return np.where(np.isnan(gray)[..., None], np.nan, np.asarray(scene.pixels[section.cut], np.float32))
