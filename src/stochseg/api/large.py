"""Images beyond memory: whether a run fits, and the way from `sample` and `segment` into tiles."""

import os
from contextlib import suppress
from typing import Any

import numpy as np

from stochseg.api.energy import Energy
from stochseg.api.layout import as_image, middle_part
from stochseg.core.image import Image
from stochseg.core.threads import ALONE
from stochseg.energy.lattice import named
from stochseg.measure.blocks import BlockGrid
from stochseg.options import Appearance, Running, Tiling
from stochseg.tiles import memory

_SMALL = 2**26  # bytes that any machine has, so that a small run need not ask
_PROBE = (256, 48)  # the side of the crop in which blur is looked for, in 2D and in 3D
_WHOLE = "concerns the image as a whole"
_UNTILED = {
    "extra": f"is a function that {_WHOLE}",
    "topology": _WHOLE,
    "connected": "follows objects over any distance",
    "box": "picks out one object, around which the image can be cropped",
    "checkpoint": "is needless, as the output keeps every finished tile",
}


def needs_tiles(image: Any, options: dict[str, Any]) -> bool:
    """Whether tiles are asked for, or a run with these options might not fit in memory. No pixel is read."""
    tiling = Tiling.of(options)
    size, limit = _size(image, options), memory.allowed(tiling.memory) - memory.BASE
    memory.check_size(BlockGrid(size[0], tiling.tile or max((1, *size[0]))))
    if tiling.tile is not None or tiling.halo is not None:
        return True
    if _untiled(options):  # a run in memory is then worth a try
        return memory.needed_to_fit(*size, blurred=False) > limit
    return memory.needed(*size, at_worst=True) > limit


def check_fits(image: Any, options: dict[str, Any], tiling: Tiling, *, draws: bool = True) -> None:
    """Refuse at once what cannot run in memory."""
    for name in ("tile", "halo", "scheduler"):
        if getattr(tiling, name) is not None:
            raise ValueError(f'{name} is for a run in tiles, which needs a folder to write to; add output="run.zarr"')
    size = _size(image, options)
    sharp, blurred = (memory.needed_to_fit(*size, blurred=each) for each in (False, True))
    if draws:
        sharp, blurred = (memory.needed(*size, at_worst=False) + each for each in (0, blurred - sharp))
    if blurred < _SMALL and tiling.memory is None:
        return
    limit = memory.allowed(tiling.memory) - memory.BASE
    if sharp > limit or (blurred > limit and _is_blurred(image, options)):
        need, room = (memory.in_words(memory.BASE + each) for each in (sharp if sharp > limit else blurred, limit))
        raise ValueError(
            f'this image needs {need} of memory or more, and may have {room}; add output="run.zarr" to run it in tiles'
        )


def in_tiles(image: Any, options: dict[str, Any], run: Running, tiling: Tiling) -> Any:
    """A `TiledPosterior` or a `TiledSegmentation`, by the kind of `run`."""
    from stochseg.api.tiled import run_in_tiles

    if not isinstance(tiling.output, str | os.PathLike) or not str(tiling.output) or "://" in str(tiling.output):
        raise ValueError(f'output is {tiling.output!r}, which is no folder on a disk; give one such as "run.zarr"')
    is_costs = isinstance(image, Energy)
    image, options = _given_costs(image, options) if is_costs else (image, options)
    for name in _untiled(options | vars(run)):
        raise ValueError(
            f"{name} cannot be used in tiles: it {_UNTILED[name]}; leave it out, or run a crop without output"
        )
    return run_in_tiles(image, options, run, tiling, is_costs)


def _given_costs(problem: Energy, options: dict[str, Any]) -> tuple[Image, dict[str, Any]]:
    """An energy from costs, as an image with a channel for each region, and the options that state it."""
    Energy.of(problem, options, ALONE)
    if problem.unread is not None:
        costs, options = problem.unread
        return Image(costs, channel_axis=0), options | {"regions": costs.shape[0]}
    energy, ids = problem.fit.energy, problem.scene.ids
    if problem.scene.pixels is not None or energy.field is None:
        raise ValueError(
            "this Energy holds its whole image, with all that was fitted to it; for tiles give the image itself, "
            "with model=energy.fitted"
        )
    lattice = energy.lattice
    options = {
        "regions": energy.regions,
        "spacing": lattice.spacing,
        "smoothness": energy.smoothness,
        "temperature": energy.temperature,
        "calibration": problem.calibration,
        "mask": None if lattice.crop(energy.inside).all() else lattice.crop(energy.inside),
        "edges": None if energy.edge_weights is None else lattice.crop(energy.edge_weights) / np.float32(255),
        "extra": energy.extra,
        "topology": "fixed" if energy.keeps_topology else None,
    }
    if energy.seeds is not None:  # only seeds, which mark every region, can give other ids
        options["corrections" if ids[-1] == len(ids) else "seeds"] = named(lattice.crop(energy.seeds), ids)
    return Image(lattice.crop(energy.field), channel_axis=-1), options


def _size(image: Any, options: dict[str, Any]) -> tuple[tuple[int, ...], int, int]:
    """The shape, regions and channels, as far as they can be told. The usual checks will say what is wrong."""
    data, regions = image.data if isinstance(image, Image) else image, options.get("regions")
    shape = list(getattr(data, "shape", ())) if getattr(image, "time_axis", None) is None else []
    axis = getattr(image, "channel_axis", None) if options.get("channel_axis") is None else options["channel_axis"]
    channels = shape.pop(axis) if isinstance(axis, int) and -len(shape) <= axis < len(shape) else 1
    return tuple(shape), regions if isinstance(regions, int) else 2, channels


def _is_blurred(image: Any, options: dict[str, Any]) -> bool:
    """Whether blur would be modelled, which takes about twice the memory. The middle of the image must tell."""
    kept = {name: value for name, value in options.items() if name in {"regions", "spacing", *Appearance.names()}}
    with suppress(ValueError):
        middle, _ = middle_part(as_image(image), kept, _PROBE)
        return any(Energy(middle, **kept).blur)
    return False


def _untiled(options: dict[str, Any]) -> list[str]:
    return [name for name in _UNTILED if options.get(name) is not None and options[name] is not False]
