"""Contours, meshes and single draws, for other programs."""

import csv
import json
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stochseg.core.geometry import to_world
from stochseg.files.formats import write_image
from stochseg.results import subpixel
from stochseg.results.base import RunResult
from stochseg.results.posterior import Posterior

_OFF_LEVEL = 1e-3  # a probability of just a half would put an outline through a pixel's centre, and pinch it


class Contour(NamedTuple):
    region: int
    piece: int  # from 1 in each region; a hole has that of the piece around it
    is_hole: bool
    indices: np.ndarray  # (n, 2), closed
    pixels: np.ndarray  # the same as (x, y) from the image's corner, as Fiji and QuPath count


def write_outlines(result: RunResult, folder: str | PathLike[str]) -> list[Path]:
    """Write each region's outline: contours in 2D, and in 3D a mesh. That of a `Posterior` is where it is half sure."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    world = to_world(result.scene.geometry, result.scene.lattice.spacing)
    if result.labels.ndim == 3:
        return [_write_mesh(folder / f"mesh_{region}.ply", levels, world) for region, levels in _levels(result)]
    contours = list(_contours(result))
    return [
        _write_points(folder / "contours.csv", contours, world),
        _write_rois(folder / "contours.zip", contours),
        _write_geojson(folder / "contours.geojson", contours),
    ]


def write_draws(posterior: Posterior, folder: str | PathLike[str], count: int) -> list[Path]:
    """Write `count` draws, spread evenly over all chains, as label images. If there are fewer, write them all."""
    if count < 0:
        raise ValueError(f"the number of draws to write is {count}; give 0 or more")
    scene, count = posterior.scene, min(count, len(posterior.draws))
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    return [
        write_image(
            folder / f"draw_{number + 1:0{len(str(count))}}",
            posterior.draws[(2 * number + 1) * len(posterior.draws) // (2 * count)],
            scene.lattice.spacing,
            scene.unit,
            scene.geometry,
        )
        for number in range(count)
    ]


def _levels(result: RunResult) -> Iterator[tuple[int, np.ndarray]]:
    """For each region that is not empty, a function that is positive inside it."""
    for place, region in enumerate(result.ids):
        if isinstance(result, Posterior):
            levels = result.probability[place] - np.float32(0.5)
            levels = np.where(levels > 0, np.maximum(levels, _OFF_LEVEL), np.minimum(levels, -_OFF_LEVEL))
        else:
            levels = subpixel.level_function(np.asarray(result.labels == region))
        if levels.max() > 0:
            yield region, levels


def _write_mesh(path: Path, levels: np.ndarray, world: np.ndarray) -> Path:
    import trimesh

    vertices, faces = subpixel.mesh(levels, (1, 1, 1))
    is_mirrored = np.linalg.det(world) < 0
    vertices = vertices @ world[:3, :3].T + world[:3, 3]
    trimesh.Trimesh(vertices, faces[:, ::-1] if is_mirrored else faces, process=False).export(path)
    return path


def _contours(result: RunResult) -> Iterator[Contour]:
    from scipy.ndimage import label

    geometry = result.scene.geometry
    order = 1 if geometry is not None and geometry.format == "nifti" else -1
    for region, levels in _levels(result):
        pieces = np.pad(label(levels > 0, np.ones((3, 3)))[0], 1)
        for line in subpixel.contours(levels, (1, 1)):
            # A point lies between two pixels, of which one is inside.
            piece = max(pieces[tuple(side(line[0]).astype(int) + 1)] for side in (np.floor, np.ceil))
            yield Contour(region, int(piece), _area(line) < 0, line, line[:, ::order] + 0.5)


def _area(ring: np.ndarray) -> float:
    """Positive if it runs counterclockwise."""
    return float(ring[:-1, 0] @ ring[1:, 1] - ring[1:, 0] @ ring[:-1, 1]) / 2


def _write_points(path: Path, contours: list[Contour], world: np.ndarray) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["region", "piece", "contour", "hole", "x_px", "y_px", "x", "y", "z"])
        for number, each in enumerate(contours, 1):
            points = np.hstack([each.pixels, each.indices @ world[:3, :2].T + world[:3, 3]])
            rows = (
                [each.region, each.piece, number, each.is_hole, *map("{:.8g}".format, row)] for row in points.tolist()
            )
            table.writerows(rows)
    return path


def _write_rois(path: Path, contours: list[Contour]) -> Path:
    import roifile

    rois = []
    for number, each in enumerate(contours, 1):
        name = f"region{each.region}-piece{each.piece}" + (f"-hole{number}" if each.is_hole else "")
        rois.append(roifile.ImagejRoi.frompoints(each.pixels[:-1], name=name))
        rois[-1].roitype = roifile.ROI_TYPE.POLYGON
    roifile.roiwrite(path, rois, mode="w")
    return path


def _write_geojson(path: Path, contours: list[Contour]) -> Path:
    rings: dict[tuple[int, int], list[list[list[float]]]] = {}
    for each in sorted(contours, key=lambda each: each.is_hole):
        # GeoJSON wants outer rings counterclockwise, and holes clockwise.
        ring = each.pixels if (_area(each.pixels) < 0) == each.is_hole else each.pixels[::-1]
        rings.setdefault((each.region, each.piece), []).append(ring.round(4).tolist())
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": polygon},
            "properties": {"objectType": "annotation", "classification": {"name": f"region {region}"}},
        }
        for (region, _), polygon in rings.items()
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}), "utf-8")
    return path
