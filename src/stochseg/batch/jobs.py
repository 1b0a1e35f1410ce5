"""The work that a batch hands out: fitting a model to some images, and running one image into its folder."""

import gc
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import stochseg
from stochseg.batch.errors import explained
from stochseg.batch.images import InputImage
from stochseg.core.image import Image
from stochseg.core.jobs import check_cancelled
from stochseg.files import settings_file
from stochseg.files.folder import check, working
from stochseg.files.formats import WRITTEN_SUFFIXES
from stochseg.files.manifest import Manifest
from stochseg.files.settings import MARKS, RunSettings
from stochseg.options import Appearance, Picking, Problem, Progress, Sampling, Segmenting, Tiling
from stochseg.options.command import Staining, among

if TYPE_CHECKING:
    from stochseg.fitted.model import Model

WRITTEN = (
    *(stem + suffix for stem in ("labels", "probability", "objects") for suffix in WRITTEN_SUFFIXES),
    *("measurements.csv", "overview.png", "report.html", "summary.txt", "settings.toml", "run.zarr"),
)


@dataclass(frozen=True, kw_only=True)
class _Job:
    workers: int | None = None
    callback: Callable[[Progress], object] = check_cancelled


@dataclass(frozen=True)
class FitJob(_Job):
    model: str  # its name
    images: list[InputImage]

    @property
    def name(self) -> str:
        return f"the model for {self.images[0].name}" + " and others" * (len(self.images) > 1)

    def __call__(self) -> "Model | str":
        """The model, or why there is none. An image is read only if `fit` asks for it."""
        load_libraries()
        opened = lru_cache(1)(lambda number: _opened(self.images[number]))

        def of_each(name: str) -> Sequence[Any]:
            return _OnDemand(len(self.images), lambda number: opened(number)[1].get(name))

        try:
            options = among(opened(0)[1], Appearance, Problem) | {"rng": self.images[0].options.get("rng")}
            options |= self.images[0].wanted_models.get(self.model, {})
            named = {name for image in self.images for name in image.options} | options.keys()
            own = {name: of_each(name) for name in named & set(MARKS) - {"init"}}
            images = _OnDemand(len(self.images), lambda number: opened(number)[0])
            return stochseg.fit(images, **options | own, workers=self.workers, callback=self.callback)
        except Exception as error:
            return explained(error)


@dataclass(frozen=True)
class ImageJob(_Job):
    image: InputImage
    folder: Path
    models: dict[str, "Model"]  # those that it takes
    rng: int | None = None
    overwrite: bool = False
    tiling: dict[str, Any] = field(default_factory=dict)  # the memory and the scheduler for its tiles

    @property
    def name(self) -> str:
        return self.image.name

    @cached_property
    def manifest(self) -> Manifest:
        models = "".join(model.digest for model in self.models.values())
        return Manifest(self.image.identity, self.image.key, self.rng, self.name, models)

    @property
    def inputs(self) -> list[Path]:
        return [self.image.file.path, *(value for value in self.image.options.values() if isinstance(value, Path))]

    def finished(self) -> Manifest | None:
        """The manifest of the same work, if that is done. Raises if the folder cannot take the results."""
        old = same_work(self.folder, self.manifest)
        is_outdated = old is not None and old.is_migrated and self.overwrite
        if old and old.run and old.rng == self.rng and old.is_whole(self.folder) and not is_outdated:
            return old
        names = [*WRITTEN, self.image.file.settings.object_table]
        check(self.folder, self.manifest, names, self.inputs, self.overwrite)
        return None

    def __call__(self) -> Manifest | str:
        """The manifest of its results, or why there are none."""
        load_libraries()
        from stochseg.files.results import write_cells, write_run

        image, command = self.image, self.image.file.settings.command
        try:
            with working(self.folder, self.manifest) as scratch:
                self.callback(Progress("fitting", 0, 1))
                result, arrays = self._result(command, scratch)
                self.callback(Progress("measuring and writing", 1, 1))
                record = RunSettings(
                    command, image.options | {"rng": self.rng}, {}, self.name, image.pixels, self.models
                )
                write = write_cells if command == "cells" else write_run
                return write(result, self.folder, record, arrays, self.manifest, self.inputs, self.overwrite)
        except Exception as error:  # one image's fault must not end a batch
            return explained(error, self.name)

    def _result(self, command: str, scratch: Path) -> tuple[Any, dict[str, Any]]:
        """And the arrays of its marks, to be saved with it."""
        image, given = _opened(self.image)
        options = among(given, Appearance, Problem, Segmenting if command == "segment" else Sampling)
        options |= {"rng": self.rng, "workers": self.workers, "callback": self.callback}
        if command == "cells":
            models = {name.partition("-")[0]: model for name, model in self.models.items()}
            options |= among(given, Staining, Picking) | {"models": models}
        else:
            options["like"] = next(iter(self.models.values()), None)
        if self.image.is_tiled:
            options |= among(given, Tiling) | self.tiling | {"output": scratch / "run.zarr"}
            return getattr(stochseg, command)(image, **options), {}
        if command != "segment":
            options["checkpoint"] = scratch / f"checkpoint-{stochseg.__version__}"
        files = {name for name in MARKS if isinstance(self.image.options.get(name), Path)}
        return getattr(stochseg, command)(image, **options), {name: given[name] for name in files}


def same_work(folder: Path, new: Manifest) -> Manifest | None:
    """The folder's manifest, if it is that of the same image, settings and model, under any seed."""
    old = Manifest.of(folder)
    if old is None or not old.is_migrated:
        return old if old and replace(new, rng=old.rng).is_like(old) else None
    # Format 1 made its keys in another way, so its settings have to tell.
    try:
        if old.image != new.image or not old.is_as_written(folder, settings_file.NAME):
            return None
        settings = settings_file.load(folder)
        unasked = settings.with_flags(settings.command, {} if settings.options.get("split") else {"split": None})
        return old if new.key in (settings.key(), unasked.key()) else None  # it wrote split = false if none was given
    except ValueError:
        return None


@cache
def load_libraries() -> None:
    """What imports make is never garbage, yet looking through it again and again costs a tenth of a small run."""
    gc.disable()
    try:
        for name in ("stochseg.api.energy", "stochseg.files.results", "scipy.linalg", "scipy.ndimage", "zarr"):
            import_module(name)
        gc.freeze()
    finally:
        gc.enable()


def _opened(image: InputImage) -> tuple[Image, dict[str, Any]]:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the first reading has shown those
        return image.opened()


class _OnDemand(Sequence[Any]):
    def __init__(self, length: int, item: Callable[[int], Any]) -> None:
        self._length, self._item = length, item

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, number: Any) -> Any:
        return self._item(range(self._length)[number])
