"""Images, saved runs and samples, as the layers that napari is to make of them."""

import json
from collections.abc import Callable
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pint

import stochseg as ss
from stochseg.core.geometry import LPS, Geometry, origin_of, short_unit, to_world, unit_ratio
from stochseg.files import settings
from stochseg.files.read import images_of, stem
from stochseg.napari.look import LOOKS
from stochseg.napari.messages import Use

LayerData = tuple[Any, dict[str, Any], str]


def reader_for(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """Files that are dropped together as a stack are left to napari."""
    return layers_of if isinstance(path, str) else None


def layers_of(path: str | Path) -> list[LayerData]:
    path = Path(path).expanduser().absolute()
    if _is_saved_run(path):
        return _run_layers(path)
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


def _is_saved_run(path: Path) -> bool:
    """Other Zarr folders hold images."""
    root = path / "zarr.json"
    return (path / "run.zarr").is_dir() or (
        root.is_file() and "stochseg" in json.loads(root.read_bytes()).get("attributes", {})
    )


def _image_layer(image: ss.Image, name: str) -> LayerData:
    """Three channels of bytes are colour. Other channels get a layer each."""
    has_channels, has_time = image.channel_axis is not None, image.time_axis is not None
    spacing = image.spacing or (1.0,) * (image.data.ndim - has_channels - has_time)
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
        "units": ("pixel",) * further + (_length_unit(unit),) * len(spacing),
        "axis_labels": (first_axis,) * further + tuple(map(str, range(-len(spacing), 0))),
    }


def _length_unit(unit: str | None) -> str:
    """A file may state anything, and to pint an A is an ampere."""
    name, known = "angstrom" if short_unit(unit) == "A" else short_unit(unit), pint.get_application_registry()
    return name if name and name.isalpha() and name in known and known.Quantity(1, name).check("[length]") else "pixel"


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
    if isinstance(result := ss.load(path), ss.Model | ss.Audit):
        raise ValueError(f"{path} holds no segmentation to show; open a folder of results")
    spacing, unit, pixels = result.scene.lattice.spacing, result.scene.unit, result.scene.pixels
    name = path.parent.name if path.name == "run.zarr" else path.name.removesuffix(".zarr")

    def layer(role: str, data: Any, title: str = "", first_axis: str = "") -> LayerData:
        kind, look = LOOKS[role]
        return (
            data,
            {"name": f"{title or role} ({name})"} | _frame(spacing, unit, result.scene.geometry, first_axis) | look,
            kind,
        )

    layers = []
    if pixels is not None:
        is_gray = pixels.shape[-1] == 1
        image = ss.Image(pixels[..., 0] if is_gray else pixels, spacing, unit, None if is_gray else -1)
        image = replace(image, geometry=result.scene.geometry)
        layers.append(_image_layer(image, name))
    layers.append(layer("labels", result.labels))
    if isinstance(result, ss.Posterior):
        for region, probability in zip(result.ids[1:], result.probability[1:], strict=True):
            layers.append(layer("probability", probability, f"probability of {region}"))
        layers += [layer("draw", _lazily(result), "draws", "draw"), layer("uncertainty", result.entropy)]
        layers[-2][1]["visible"] = False
    if (path / settings.NAME).is_file():
        saved = settings.load(path)
        uses = {"seeds": Use.PICK if saved.options.get("connected") else Use.TEACH, "corrections": Use.CORRECT}
        for option in sorted(saved.marks.keys() & uses):
            layers.append(layer("scribbles", ss.read(saved.marks[option], labels=True).data, option))
            layers[-1][1]["metadata"] = {"stochseg_use": uses[option].name}
    return layers


def _lazily(posterior: ss.Posterior) -> Any:
    """(draws, *spatial), of which only the draw on view is decoded."""
    import dask.array

    def decode(block_id: tuple[int, ...]) -> np.ndarray:
        return posterior.draws[block_id[0]][None]

    labels = posterior.labels
    chunks = ((1,) * len(posterior.draws), *((length,) for length in labels.shape))
    meta = np.empty((0,) * len(chunks), labels.dtype)
    return dask.array.map_blocks(decode, chunks=chunks, meta=meta, name=f"draws-{uuid4()}")
