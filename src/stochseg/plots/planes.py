"""What is read of a result. Its arrays may be lazy and beyond memory, so only the planes that are shown."""

from typing import Any, NamedTuple

import numpy as np

from stochseg.core.geometry import Geometry
from stochseg.mcmc.diagnostics import Diagnostics
from stochseg.plots.sections import Section, cut_axes, sections

Result = Any  # a Posterior, a Segmentation, or their like for a tiled volume


class Plane(NamedTuple):
    """What a result holds on one section, the right way up."""

    picture: np.ndarray  # (rows, columns) or (rows, columns, 3), with NaN where there are no data
    ranks: np.ndarray  # each pixel's region, counted from 1 by rising id; 0 outside the mask
    ids: list[int]  # in that order
    background: int = 0  # its place among them
    doubt: np.ndarray | None = None  # the chance that the region is another
    objects: np.ndarray | None = None  # their numbers, with 0 for none
    marked: np.ndarray | None = None  # whether a seed or a correction lies there
    box: np.ndarray | None = None  # whether the pixel lies within it


def diagnostics_of(result: Result) -> Diagnostics | None:
    """None for a result that is one segmentation."""
    return getattr(result, "diagnostics", None)


def middle_sections(result: Result) -> list[Section]:
    return [oriented(result, cut) for cut in sections(result.scene.lattice.shape, result.scene.lattice.spacing)]


def oriented(result: Result, section: Section) -> Section:
    """Turned as a radiologist would view it, if it is of a volume whose file says which way is up."""
    return turned_by(result.scene.geometry, result.scene.lattice.shape, section)


def turned_by(geometry: Geometry | None, shape: tuple[int, ...], section: Section) -> Section:
    if geometry is None or geometry.affine is None or len(cut_axes(shape)) < 3:
        return section
    is_assumed = geometry.format == "nifti" and not {"sform", "qform"} & geometry.header.keys()
    return section if is_assumed else section.turned(np.array(geometry.affine))


def plane_of(result: Result, section: Section) -> Plane:
    ranks = np.searchsorted(sorted(result.ids), section.of(result.labels), "right").astype(np.uint8)
    plane = Plane(
        section.upright(picture_of(result.scene, section)),
        section.upright(ranks),
        sorted(result.ids),
        result.scene.background_label - 1,
    )
    if diagnostics_of(result) is None:
        return plane
    highest = np.asarray(result.probability[:, *section.cut].max(0))
    return plane._replace(doubt=section.upright(1 - highest))


def picture_of(scene: Any, section: Section) -> np.ndarray:
    """In colour if all of three channels were segmented."""
    gray = scene.picture(section).astype(np.float32)
    if scene.channels != 3 or scene.appearance.get("channels") is not None:
        return gray
    return np.where(np.isnan(gray)[..., None], np.nan, np.asarray(scene.pixels[section.cut], np.float32))
