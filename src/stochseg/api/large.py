"""Images beyond memory: whether a run fits, and the way from `sample` and `segment` into tiles."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, fields, replace
from numbers import Integral
from typing import Any

import numpy as np

from stochseg.api.appearance import chosen_channels
from stochseg.api.energy import Energy, candidates
from stochseg.api.reuse import reuse
from stochseg.api.running import generator
from stochseg.api.setup import layout
from stochseg.api.sources import as_image, image_reader, layer_reader, pixel_shape
from stochseg.core.geometry import origin_of
from stochseg.core.image import Image, checked_blur, checked_spacing
from stochseg.core.installation import version
from stochseg.fitting.resolve import Choices
from stochseg.options import Appearance, Options, Problem, Running, Sampling, Tiling, one_of
from stochseg.store.choices import described
from stochseg.tiles import memory

_SMALL = 2**26  # bytes that any machine has, so that a small run need not ask
_PROBE = (256, 48)  # the side of the crop in which blur is looked for, in 2D and in 3D
_DRAWS = 144  # that every tile keeps unless their number is given; about what the diagnostics ask for
_WHOLE = "concerns the image as a whole"
_UNTILED = {
    "extra": f"is a function that {_WHOLE}",
    "topology": _WHOLE,
    "connected": "follows objects over any distance",
    "box": "picks out one object, around which the image can be cropped",
    "features": "is learnt from the image as a whole",
    "edges": "is weighed against the image as a whole",
    "calibration": "moves outlines by the thickness of whole regions",
    "init": "is a start for the image as a whole",
    "checkpoint": "is needless, as the output keeps every finished tile",
}


def needs_tiles(image: Any, options: dict[str, Any]) -> bool:
    """Whether tiles are asked for, or a run with these options might not fit in memory. No pixel is read."""
    tiling = Tiling.take(dict(options))
    if tiling.tile is not None or tiling.halo is not None:
        return True
    size, limit = _size(image, options), memory.allowed(tiling.memory) - memory.BASE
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
    from stochseg.tiles.crew import Crew
    from stochseg.tiles.folder import LAYERS, Folder
    from stochseg.tiles.grid import Grid
    from stochseg.tiles.intake import Source
    from stochseg.tiles.result import load_tiled
    from stochseg.tiles.run import run_tiles
    from stochseg.tiles.scheduler import connected

    options = reuse(image, options).options
    _check_tileable(image, options | vars(run), tiling)
    source, appearance, problem = as_image(image), Appearance.take(options), Problem.take(options)
    spacing, channel_axis = layout(source, appearance, problem)
    *sides, channels = pixel_shape(source.data, channel_axis, spacing is not None)
    grid = Grid.of(tuple(sides), tiling.tile)
    blur = checked_blur(appearance.blur, len(sides))
    choices = Choices(candidates(appearance.model, (), False), problem.smoothness, problem.temperature, 0, blur)
    given = {name: value for name in LAYERS if (value := getattr(problem, name)) is not None}
    if isinstance(problem.mask, str):
        one_of("mask", given.pop("mask"), ["specimen"])
    settings = _changed(appearance, "like", "channel_axis") | _changed(problem, "spacing", *given)
    plan = {
        "version": version(),
        "kind": "sample" if isinstance(run, Sampling) else "segment",
        "shape": grid.shape,
        "channels": channels,
        "segmented": chosen_channels(np.arange(channels), appearance),
        "spacing": checked_spacing(spacing, len(sides)),
        "unit": source.unit,
        "origin": origin_of(source.geometry, len(sides)),
        "geometry": source.geometry and asdict(source.geometry),
        "tile": grid.side,
        "layers": {name: "bool" if name == "mask" else "uint32" for name in given},
        "settings": settings | ({} if tiling.halo is None else {"halo": tiling.halo}),
        "run": _changed(run, "rng", "workers", "callback"),
        "draws": (run.chains * run.draws if run.draws else _DRAWS) if isinstance(run, Sampling) else 1,
        "seed": _seed(run.rng),
    }
    threads = memory.tiles_at_once(grid, problem.regions or 2, channels, tiling.memory, run.workers)
    with connected(tiling.scheduler) as client:
        read, plan["dtype"], chunks = image_reader(source.data, channel_axis, client)
        layers = {name: layer_reader(name, value, grid.shape, client) for name, value in given.items()}
        crew = Crew(client, threads, run.callback or (lambda progress: None))
        run_tiles(
            Folder(tiling.output),
            Source(read, layers, chunks),
            json.loads(json.dumps(plan, default=described)),
            choices,
            crew,
        )
    result = load_tiled(tiling.output)
    result.scheduler, result.workers = tiling.scheduler, threads
    return result


def _channel_axis(image: Any, options: dict[str, Any], ndim: int) -> int | None:
    axis = getattr(image, "channel_axis", None) if options.get("channel_axis") is None else options["channel_axis"]
    return axis % ndim if isinstance(axis, int) and -ndim <= axis < ndim else None


def _size(image: Any, options: dict[str, Any]) -> tuple[tuple[int, ...], int, int]:
    """The shape, regions and channels, as far as they can be told. The usual checks will say what is wrong."""
    data, regions = image.data if isinstance(image, Image) else image, options.get("regions")
    shape = list(getattr(data, "shape", ())) if getattr(image, "time_axis", None) is None else []
    channels = 1 if (axis := _channel_axis(image, options, len(shape))) is None else shape.pop(axis)
    return tuple(shape), regions if isinstance(regions, int) else 2, channels


def _is_blurred(image: Any, options: dict[str, Any]) -> bool:
    """Whether blur would be modelled, which takes about twice the memory. The middle of the image must tell."""
    source = as_image(image)
    shape = source.data.shape
    axis, half = _channel_axis(image, options, len(shape)), _PROBE[len(_size(image, options)[0]) > 2] // 2
    box = tuple(
        slice(None) if each == axis else slice(max(n // 2 - half, 0), n // 2 + half) for each, n in enumerate(shape)
    )
    kept = {name: value for name, value in options.items() if name in {"regions", "spacing", *Appearance.names()}}
    with suppress(ValueError):
        return any(Energy(replace(source, data=np.asarray(source.data[box])), **kept).blur)
    return False


def _untiled(options: dict[str, Any]) -> list[str]:
    return [name for name in _UNTILED if options.get(name) is not None and options[name] is not False]


def _check_tileable(image: Any, options: dict[str, Any], tiling: Tiling) -> None:
    if not isinstance(tiling.output, str | os.PathLike) or not str(tiling.output) or "://" in str(tiling.output):
        raise ValueError(f'output is {tiling.output!r}, which is no folder on a disk; give one such as "run.zarr"')
    if isinstance(image, Energy):
        raise ValueError(
            "an Energy holds its whole image in memory, so it needs no tiles; give the image and its options"
        )
    for name in _untiled(options):
        raise ValueError(
            f"{name} cannot be used in tiles: it {_UNTILED[name]}; leave it out, or run a crop without output"
        )
    if isinstance(options.get("model"), str) and options["model"] == "none":
        raise ValueError(
            'model is "none", which leaves tiles nothing to go by; choose a model, or run a crop without output'
        )


def _changed(group: Options, *skipped: str) -> dict[str, Any]:
    """The options that are not at their defaults."""
    given = {each.name: (getattr(group, each.name), each.default) for each in fields(group) if each.name not in skipped}
    return {name: value for name, (value, default) in given.items() if np.ndim(value) or value != default}


def _seed(rng: Any) -> int | None:
    drawn = int(generator(rng).integers(2**63))
    return None if rng is None else int(rng) if isinstance(rng, Integral) else drawn
