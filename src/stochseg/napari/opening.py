"""Images, saved runs and samples, as the layers that napari is to make of them."""

from collections.abc import Callable
from itertools import permutations
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

import stochseg as ss
from stochseg.core.geometry import LPS, Geometry, origin_of, to_world, unit_ratio
from stochseg.files import settings_file
from stochseg.files.overlay import read_onto
from stochseg.files.read import images_of, stem
from stochseg.napari.display import STYLES, region_colours
from stochseg.napari.grid import length_unit
from stochseg.napari.messages import ScribbleUse
from stochseg.napari.origin import is_saved_run, saved_image, saved_settings

LayerData = tuple[Any, dict[str, Any], str]


def reader_for(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """Files that are dropped together as a stack are left to napari."""
    return layers_of if isinstance(path, str) else None


def layers_of(path: str | Path) -> list[LayerData]:
    path = Path(path).expanduser().absolute()
    if is_saved_run(path):
        return _run_layers(path)
    if (path / settings_file.NAME).is_file() and any(path.glob("*/run.zarr")):
        raise ValueError(f"{path} holds the results of many images; open the folder of one of them")
    layers = {each: _image_layer(ss.read(each), stem(each)) for each in images_of(path)}
    return [
        (data, own | {"metadata": {"stochseg_path": str(each)}}, kind) for each, (data, own, kind) in layers.items()
    ]


def cell() -> list[LayerData]:
    """A cell in saline, by Paul Müller and colleagues (CC0). Its pixel size is that which scikit-image states."""
    from skimage import data

    return [_image_layer(ss.Image(data.cell(), (0.107, 0.107), "µm"), "cell")]


def coins() -> list[LayerData]:
    from skimage import data

    return [_image_layer(ss.Image(data.coins()), "coins")]


def _image_layer(image: ss.Image, name: str) -> LayerData:
    """Three channels of bytes are colour. Other channels get a layer each."""
    has_channels, has_time = image.channel_axis is not None, image.time_axis is not None
    spacing = image.spacing or (1.0,) * len(image.spatial_shape)
    data = np.ma.getdata(image.data) if np.ma.isMaskedArray(image.data) else image.data
    keywords = {"name": name} | _frame(spacing, image.unit, image.geometry, "time" if has_time else "")
    if has_channels and not (image.data.shape[-1] == 3 and image.data.dtype == np.uint8):
        names = [f"{name}, channel {channel}" for channel in range(image.data.shape[-1])]
        return data, keywords | {"channel_axis": -1, "name": names}, "image"
    return data, keywords | {"rgb": has_channels}, "image"


def _frame(
    spacing: tuple[float, ...], unit: str | None, geometry: Geometry | None, first_axis: str = ""
) -> dict[str, Any]:
    """The keywords for these spatial axes, after one further axis if it is named."""
    further = int(bool(first_axis))
    affine = np.eye(further + len(spacing) + 1)
    affine[further:-1, further:] = _placement(spacing, unit, geometry) / (*spacing, 1)
    return {
        "scale": (1.0,) * further + tuple(spacing),
        "affine": affine,
        "units": ("pixel",) * further + (length_unit(unit),) * len(spacing),
        "axis_labels": (first_axis,) * further + tuple(map(str, range(-len(spacing), 0))),
    }


def _placement(spacing: tuple[float, ...], unit: str | None, geometry: Geometry | None) -> np.ndarray:
    """(axes, axes + 1), from an index to the file's own coordinates: RAS for NIfTI, and otherwise LPS.

    napari slices along the world's axes, so these come in the order that is nearest to the array's.
    """
    ndim = len(spacing)
    plain = np.column_stack([np.diag(spacing), origin_of(geometry, ndim)])
    if geometry is None or geometry.affine is None:
        return plain
    world = to_world(geometry, spacing)
    if geometry.format == "nifti":
        world = LPS @ world * unit_ratio("mm", unit)
    world = world[:3, [*range(ndim), 3]]
    directions = np.abs(world[:, :ndim] / spacing)
    rows = list(max(permutations(range(3), ndim), key=lambda rows: directions[rows, range(ndim)].sum()))
    # A tilted slice would be foreshortened in a plane of the world.
    is_whole = np.allclose(np.linalg.norm(directions[rows], axis=0), np.linalg.norm(directions, axis=0), rtol=1e-9)
    if not is_whole:
        return plain
    # Headers round their directions, and the panel measures a pixel on the layer.
    errors = np.abs(np.linalg.qr(world[rows, :ndim]).R.diagonal()) / spacing
    return world[rows] / (*np.where(np.isclose(errors, 1), errors, 1), 1)


def _run_layers(path: Path) -> list[LayerData]:
    """The metadata "stochseg_saved" tells the panel each layer's role, so that it can go on from there."""
    if isinstance(result := ss.load(path), ss.Model | ss.Audit):
        raise ValueError(f"{path} holds no segmentation to show; open a folder of results")
    scene, colours = result.scene, {"colormap": region_colours(result.ids, result.background)}
    name = path.parent.name if path.name == "run.zarr" else path.name.removesuffix(".zarr")
    saved = saved_settings(path)
    layers: list[LayerData] = []

    def add(role: str, data: Any, title: str = "", first_axis: str = "", **keywords: Any) -> None:
        kind, style = STYLES[role]
        own = {"name": f"{title or role} ({name})", "metadata": {"stochseg_saved": {"role": role, "path": path}}}
        layers.append(
            (data, own | _frame(scene.lattice.spacing, scene.unit, scene.geometry, first_axis) | style | keywords, kind)
        )

    options, marks = dict(saved.options), saved.options | saved.marks
    if models := saved.as_given().models:
        options["model"] = path / settings_file.model_file(next(iter(models)))
    if scene.pixels is not None:
        use = ScribbleUse.PICK if options.get("connected") else ScribbleUse.TEACH
        facts = {"role": "image", "path": path, "options": options, "has_table": isinstance(result, ss.Posterior)}
        facts["use"] = use if "seeds" in marks else ScribbleUse.CORRECT
        data, keywords, kind = _image_layer(saved_image(result), name)
        metadata = [{"stochseg_path": str(path)} for _ in range(scene.channels if "channel_axis" in keywords else 1)]
        if len(metadata) > 1:  # else the panel would take the chosen layer's alone
            options.setdefault("channels", list(range(scene.channels)))
        metadata[options.get("channels", [0])[0] % len(metadata)]["stochseg_saved"] = facts
        layers.append((data, keywords | {"metadata": metadata if len(metadata) > 1 else metadata[0]}, kind))
    add("labels", result.labels, **colours)
    if isinstance(result, ss.Posterior):
        for region, probability in zip(result.ids, result.probability, strict=True):
            if region != result.background:
                add("probability", probability, f"probability of {region}")
        add("draws", _lazily(result), first_axis="draw", **colours)
        add("uncertainty", result.entropy)
    files = {role: file for role, file in marks.items() if isinstance(file, Path) and file.is_file()}
    if "mask" in files:
        add("mask", (ss.read(files["mask"], labels=True).data != 0).astype(np.uint8))
    if "prior" in files and scene.pixels is not None:
        prior = read_onto(files["prior"], saved_image(result), "prior")
        if prior.ndim == len(scene.lattice.shape) or len(prior) == 2:
            add("prior", prior if prior.ndim == len(scene.lattice.shape) else prior[1])
    if "box" in marks:
        add("box", _rectangles(marks["box"], scene.lattice.shape))
    if strokes := [ss.read(files[role], labels=True).data for role in ("seeds", "corrections") if role in files]:
        colours = {"colormap": region_colours(result.ids, result.background, of_marks=True)}
        add("scribbles", np.where(strokes[-1], strokes[-1], strokes[0]), **colours)
        layers[-1][1]["metadata"]["stochseg_colours"] = ()
    return layers


def _rectangles(box: str, shape: tuple[int, ...]) -> list[list[tuple[float, ...]]]:
    """In a volume, one on the box's first slice and one on its last."""
    from stochseg.api.marks import box_slices

    *depth, rows, columns = (range(length)[part] for part, length in zip(box_slices(box, shape), shape, strict=True))
    top, bottom, left, right = rows[0] - 0.5, rows[-1] + 0.5, columns[0] - 0.5, columns[-1] + 0.5
    corners = [(top, left), (top, right), (bottom, right), (bottom, left)]
    slices = [(depth[0][0],), (depth[0][-1],)] if depth else [()]
    return [[(*at, *corner) for corner in corners] for at in slices]


def _lazily(posterior: ss.Posterior) -> Any:
    """(draws, *spatial), of which only the draw on view is decoded."""
    import dask.array

    def decode(block_id: tuple[int, ...]) -> np.ndarray:
        return posterior.draws[block_id[0]][None]

    labels = posterior.labels
    chunks = ((1,) * len(posterior.draws), *((length,) for length in labels.shape))
    meta = np.empty((0,) * len(chunks), labels.dtype)
    return dask.array.map_blocks(decode, chunks=chunks, meta=meta, name=f"draws-{uuid4()}")
