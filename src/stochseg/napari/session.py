"""The work behind the panel: runs that go on from the last fit, their draws, and saving. There is no Qt here."""

import hashlib
import pickle
import re
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

import stochseg as ss
from stochseg.core.geometry import Geometry
from stochseg.files.formats import tiff, write_image
from stochseg.files.measurements import estimates
from stochseg.napari.messages import (
    Draw,
    Fetch,
    Maps,
    Measured,
    Preview,
    Row,
    Run,
    Save,
    Saved,
    Stage,
    Use,
    marks_several,
)
from stochseg.napari.origin import Origin, origin
from stochseg.options import Picking, Progress, Sampling

_PREVIEW_SECONDS = 0.5
_PREVIEW_PIXELS_A_SECOND = 1e7


class Fitted(NamedTuple):
    problem: bytes  # a digest of all that went into it but the seeds
    seeds: np.ndarray | None
    energy: ss.Energy


class Result(NamedTuple):
    posterior: ss.Posterior
    settings: dict[str, Any]
    source: Origin
    name: str


class Session:
    """A result depends only on its request, never on the runs before it, so that its settings replay it."""

    def __init__(self) -> None:
        self._fitted: Fitted | None = None
        self._results: dict[int, Result] = {}
        # Neither step can be stopped, so superseded runs queue here and leave, rather than pile up.
        self._fitting, self._measuring = Lock(), Lock()

    def run(self, number: int, request: Run, tell: Callable[[Any], None]) -> Measured:
        """`tell` hears of stages, previews and the maps, and raises to stop the run."""
        self._results = {key: result for key, result in list(self._results.items()) if key == request.keep}
        tell(Stage("fitting"))
        source = origin(request.image, request.path)
        settings: dict[str, Any] = {"rng": 0} | source.options | request.options | _marks(request)
        problem = dict(settings)
        sampling, picking = (
            {name: problem.pop(name) for name in group.names() & problem.keys()} for group in (Sampling, Picking)
        )
        Sampling(**sampling), Picking(**picking)  # refuse bad values before the work
        energy = self._energy(source.image, problem, tell)
        tell(_preview(energy))
        posterior = ss.sample(energy, callback=_reporter(tell, request.image.data.size), **sampling)
        self._results[number] = Result(posterior, settings, source, request.name)
        tell(_maps(posterior))
        with self._measuring:
            tell(Stage("measuring"))
            rows = []
            for region, quantity, estimate in estimates(posterior, **picking):
                rows.append(Row(region, quantity, estimate.unit, *estimate.rounded(), estimate.is_corrected))
                tell(Stage("measuring"))
        return Measured(rows)

    def _energy(self, image: ss.Image, options: dict[str, Any], tell: Callable[[Any], None]) -> ss.Energy:
        """Corrections need no new fit. New seeds do, so the old fit gives a preview of them meanwhile."""
        seeds, corrections = options.pop("seeds", None), options.pop("corrections", None)
        problem = hashlib.sha1(pickle.dumps((image, sorted(options.items())))).digest()
        if (last := self._fitted) and last.problem == problem and not np.array_equal(last.seeds, seeds):  # type: ignore[arg-type]
            with suppress(ValueError):  # they may name a new region
                tell(_preview(last.energy.corrected(seeds)))
        with self._fitting:
            tell(Stage("fitting"))
            last = self._fitted
            if not (last and last.problem == problem and np.array_equal(last.seeds, seeds)):  # type: ignore[arg-type]
                last = self._fitted = Fitted(problem, seeds, ss.Energy(image, seeds=seeds, **options))
        return last.energy.corrected(corrections)

    def draw(self, request: Fetch) -> Draw:
        return Draw(*request, self._result(request.run).posterior.draws[request.draw])

    def save(self, request: Save) -> Saved:
        """Into a new folder, so that nothing is replaced. An image that no file holds is saved too."""
        posterior, settings, (image, _, is_file), name = self._result(request.run)
        folder = _new_folder(request.parent, name)
        with self._measuring:
            ss.write_results(posterior, folder, settings=settings, name=name)
        if not is_file:
            _write_copy(folder, image, posterior.scene.lattice.spacing)
        return Saved(folder)

    def _result(self, number: int) -> Result:
        if (result := self._results.get(number)) is None:
            raise ValueError("this result is no longer held; press Run again")
        return result


def _marks(request: Run) -> dict[str, Any]:
    """The options that the scribbles stand for."""
    scribbles, is_boxed = request.scribbles, "box" in request.options
    if scribbles is None or not scribbles.any():
        if request.use is not Use.PICK or is_boxed:
            return {}
    elif request.use is Use.CORRECT:
        return {"corrections": scribbles}
    elif is_boxed or marks_several(scribbles):
        connected = request.use is Use.PICK and (not is_boxed or scribbles.max() > 1)
        return {"seeds": scribbles} | ({"connected": True} if connected else {})
    raise ValueError(f"to {request.use.value}, scribble on the background with 1, and on an object with 2")


def _preview(energy: ss.Energy) -> Preview:
    return Preview(ss.segment(energy, patience=1, rng=0).labels)


def _reporter(tell: Callable[[Any], None], pixels: int) -> Callable[[Progress], None]:
    gap = max(_PREVIEW_SECONDS, pixels / _PREVIEW_PIXELS_A_SECOND)
    due = time.monotonic() + gap

    def report(progress: Progress) -> None:
        nonlocal due
        tell(Stage(progress.stage, progress.done, progress.planned))
        if time.monotonic() > due and progress.labels:
            tell(Preview(progress.labels()))
            due = time.monotonic() + gap

    return report


def _maps(posterior: ss.Posterior) -> Maps:
    return Maps(
        posterior.ids,
        posterior.labels,
        posterior.probability,
        posterior.entropy,
        len(posterior.draws),
        (mark.position, mark.gain) if (mark := posterior.suggest_mark()) else None,
        posterior.converged,
        str(posterior.diagnostics),
        posterior.cautions,
    )


def _new_folder(parent: Path, name: str) -> Path:
    stem = re.sub(r"[^\w-]+", "_", name)[:50].strip("_") or "image"
    names = (f"{stem}-results" + (f"-{number}" if number > 1 else "") for number in count(1))
    while True:
        with suppress(FileExistsError):
            (folder := parent / next(names)).mkdir()
            return folder


def _write_copy(folder: Path, image: ss.Image, spacing: tuple[float, ...]) -> None:
    data = image.data if image.channel_axis is None else np.moveaxis(image.data, -1, 0)
    if image.geometry is None and data.dtype == np.float64:  # write_image would round it, and a replay then differs
        tiff.write(folder / "image.tif", data, spacing, image.unit, Geometry("tiff"))
    else:
        write_image(folder / "image", data, spacing, image.unit, image.geometry)
