"""audit.html: each point of an audit in its surroundings, without the result, for a person to answer."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stochseg.core.digest import digest
from stochseg.measure.audit.result import Audit
from stochseg.plots import layers
from stochseg.plots.planes import Result, middle_sections, oriented, picture_of, plane_of
from stochseg.plots.sections import Section, cut_axes, section
from stochseg.report.markup import data_url, filled

_SIDES = (41, 161)  # of the close view and of the wide one, in shortest pixel sides


class View(NamedTuple):
    url: str
    title: str
    proportion: float  # height over width
    shape: tuple[int, ...]  # in pixels; the point is the middle one


def render_audit(audit: Audit, results: Iterable[Result], *, name: str = "") -> str:
    """One self-contained HTML page, to be saved as UTF-8. `results` are those that were audited, in their order."""
    views: dict[int, list[View]] = {}
    looks: dict[int, str] = {}
    for number, result in enumerate(results):
        if result.scene.gray is None:
            raise ValueError("a result was made from costs, so there is no image to show; give the image and prior=")
        if not len(own := np.flatnonzero(audit.images == number)):
            continue
        planes = [plane_of(result, cut) for cut in middle_sections(result)]
        limits = layers.window([plane.picture for plane in planes])
        views |= {point: _views(result, audit.points[point], limits) for point in own.tolist()}
        for plane in planes:
            shades = np.asarray(layers.backdrop(plane.picture, limits).convert("RGB"))
            for rank in np.unique(plane.ranks[plane.ranks > 0]).tolist():
                typical = np.median(shades[plane.ranks == rank], axis=0).astype(np.uint8)
                looks.setdefault(plane.ids[rank - 1], f"#{typical.tobytes().hex()}")
    return filled(
        "audit.html",
        name=name,
        key=digest(audit),
        views=[views[point] for point in range(len(audit.points))],
        regions={region: looks.get(region) for region in audit.ids},
        rows=np.column_stack([1 + np.arange(len(audit.points)), audit.images, audit.points]).tolist(),
        columns=answer_columns(audit),
        settings={},
    )


def answer_columns(audit: Audit) -> list[str]:
    """Those of the table that the page saves."""
    return ["point", "image", *(f"axis_{axis}" for axis in range(audit.points.shape[1])), "answer"]


def _views(result: Result, point: np.ndarray, limits: tuple[float, float]) -> list[View]:
    shape, spacing = result.scene.lattice.shape, result.scene.lattice.spacing
    axes, found = cut_axes(shape), []
    for side, word in zip(_SIDES, ("Close", "Wide"), strict=True):
        reach = np.maximum(np.rint(side // 2 * min(spacing) / np.array(spacing)).astype(int), 1)
        for axis in axes:
            whole = oriented(result, section(tuple(2 * reach + 1), spacing, axis))
            picture = whole.upright(_around(result, whole, point, reach))
            title = word if len(axes) == 1 else f"{word}, across axis {axis}"
            found.append(View(data_url(layers.backdrop(picture, limits)), title, whole.proportion, picture.shape[:2]))
    return found


def _around(result: Result, whole: Section, point: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The section through a point, with NaN beyond the image."""
    low, high = (point - reach).clip(0), np.minimum(point + reach + 1, result.scene.lattice.shape)
    cut = tuple(int(point[n]) if n == whole.axis else slice(int(low[n]), int(high[n])) for n in range(len(point)))
    picture = picture_of(result.scene, whole._replace(cut=cut))
    lacking = [(low[n] - point[n] + reach[n], point[n] + reach[n] + 1 - high[n]) for n in range(len(point))]
    lacking = [each for n, each in enumerate(lacking) if n != whole.axis] + [(0, 0)] * (picture.ndim - 2)
    return np.pad(picture, lacking, constant_values=np.nan)
