"""The work behind the panel, done by the public functions. There is no Qt here."""

import secrets
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import numpy as np
from scipy import ndimage

import stochseg as ss
from stochseg.batch import run_files
from stochseg.batch.audit import add_audited, audited_estimates, write_answers, write_audit
from stochseg.core.digest import digest
from stochseg.files.manifest import Manifest, TabledEstimate
from stochseg.files.measurements import estimates, object_image, objects_in
from stochseg.files.probabilities import chances_of, is_map
from stochseg.files.settings import MARKS, load_model
from stochseg.napari import messages as m
from stochseg.napari.origin import FileOrigin, origin, saved_image, saved_settings
from stochseg.napari.replies import object_rows, region_rows, result_maps
from stochseg.napari.saving import new_folder, removed_if_empty, write_copy, write_scribbles
from stochseg.options import Appearance, Picking, Problem, Progress, Sampling
from stochseg.options.command import among

Tell = Callable[[Any], None]  # sends a reply to the panel, and raises if the call has been cancelled

_PREVIEW_SECONDS = 0.5
_PREVIEW_PIXELS_A_SECOND = 1e7
_WARM_UP_SIDE = {2: 48, 3: 16}
# The words for each stage, and the part of the progress bar that it fills.
_STAGES = {
    "learning": ("Learning from the scribbles…", 0, 0),
    "fitting": ("Studying the image…", 0, 0),
    "warm-up": ("Drawing plausible outlines…", 10, 30),
    "sampling": ("Drawing plausible outlines…", 30, 80),
}


@dataclass
class HeldResult:
    posterior: ss.Posterior
    settings: dict[str, Any]
    source: FileOrigin
    name: str
    teachers: tuple[m.LayerImage, ...] = ()  # the images whose scribbles taught its model, if not just its own
    audit_seed: int = field(default_factory=lambda: secrets.randbelow(2**32))
    audit: ss.Audit | None = None
    answers: list[int | None] = field(default_factory=list)


class Session:
    """The panel calls these methods by name. It knows each result by a key of its own choosing."""

    def __init__(self) -> None:
        self._results: dict[int, HeldResult] = {}
        # The last of each, with the digest of all that went into it.
        self._model: tuple[str, ss.Model | None] = ("", None)
        self._energy: tuple[str, ss.Energy | None] = ("", None)
        self._fitted_image = ""
        # No step can be stopped at once, so superseded runs queue here and leave, rather than pile up.
        self._fitting, self._measuring, self._warming = Lock(), Lock(), Lock()

    def run(self, tell: Tell, key: int, request: m.RunRequest, keep: Collection[int] = ()) -> m.ResultTables:
        """Earlier results are dropped, except those to `keep`."""
        self._results = {number: held for number, held in list(self._results.items()) if number in keep}
        shown, report = request.shown, _reporter(tell)
        report(Progress("fitting", 0, 1))
        source = origin(shown.image, shown.path)
        settings = _loaded({"rng": 0} | source.options | request.options | shown.options)
        for group in (Sampling, Picking):  # refuse bad values before the work
            group.of(settings)
        teachers = _teachers(request)
        settings |= {"corrections": shown.scribbles} if teachers else _marks(request)
        settings = {name: value for name, value in settings.items() if value is not None}
        image = digest(source.image, shown.options)
        last = self._energy[1] if image == self._fitted_image else None
        if last and shown.scribbles is not None and (teachers or "seeds" in settings):
            with suppress(ValueError):  # the scribbles may name a new region
                tell(_preview(last.corrected(shown.scribbles)))  # until the new fit is there
        with self._fitting:
            if teachers:
                model, channels = self._taught(teachers, request, report), settings.get("channels")
                settings["model"] = replace(model, channels=channels and tuple(channels))
            report(Progress("fitting", 0, 1))
            problem = among(settings, Appearance, Problem)
            corrections = problem.pop("corrections", None)  # these need no new fit
            if (known := digest(image, problem)) != self._energy[0]:
                self._energy, self._fitted_image = (known, ss.Energy(source.image, **problem)), image
            assert self._energy[1] is not None
            energy = self._energy[1].corrected(corrections)
        tell(preview := _preview(energy))
        posterior = ss.sample(energy, callback=_reporter(tell, preview), **among(settings, Sampling))
        return self._shown(tell, key, HeldResult(posterior, settings, source, shown.name, teachers))

    def _taught(self, teachers: tuple[m.LayerImage, ...], request: m.RunRequest, report: Any) -> ss.Model:
        images = [_chosen_channels(origin(each.image, each.path)) for each in teachers]
        labels, masks = [each.scribbles for each in teachers], [each.options.get("mask") for each in teachers]
        options = among(request.options, Appearance, Problem) | {"mask": masks}
        if (known := digest(images, labels, options)) != self._model[0]:
            # Between strokes, a model with no learning that has plainly lost is not tried again.
            last = self._model[1] and self._model[1].validation
            if request.is_stroke and last and last.plain_dice is None and not options.keys() & Appearance.names():
                options["model"] = "learned"
            self._model = known, ss.fit(images, labels, callback=report, **options)
        assert self._model[1] is not None
        return self._model[1]

    def reopen(self, tell: Tell, key: int, path: Path, name: str) -> m.ResultTables:
        """What `run` told of a saved run."""
        posterior, settings = ss.load(path), saved_settings(path).as_given().for_report()
        assert isinstance(posterior, ss.Posterior)
        tables = self._shown(tell, key, HeldResult(posterior, settings, FileOrigin(saved_image(posterior), {}), name))
        audited = manifest.added if (manifest := Manifest.of(path)) else []
        return tables._replace(regions=region_rows(audited, posterior) + tables.regions)

    def _shown(self, tell: Tell, key: int, held: HeldResult) -> m.ResultTables:
        self._results[key] = held
        tell(result_maps(posterior := held.posterior))
        with self._measuring:
            tell(measuring := m.StageUpdate("Measuring, with error bars…", 80))
            objects, tabled = objects_in(posterior, held.settings), []
            for each in estimates(posterior, objects, held.settings):
                tabled.append(TabledEstimate.of(*each, posterior.converged))
                tell(measuring._replace(percent=100 - 20 / len(tabled) ** 0.5))
            return m.ResultTables(region_rows(tabled, posterior), *object_rows(objects), object_image(objects))

    def draw(self, tell: Tell, key: int, draw: int) -> np.ndarray:
        return self._held(key).posterior.draws[draw]

    def audit_points(self, tell: Tell, key: int) -> np.ndarray:
        held = self._held(key)
        held.audit = held.audit or ss.audit(held.posterior, rng=held.audit_seed)
        return held.audit.points

    def audited(self, tell: Tell, key: int, answers: list[int | None]) -> list[m.RegionRow]:
        held = self._held(key)
        assert held.audit is not None
        tabled = [TabledEstimate.of(*each, True) for each in audited_estimates(held.audit, answers)]
        held.answers = answers
        return region_rows(tabled, held.posterior)

    def save(self, tell: Tell, key: int, parent: Path) -> Path:
        """Into a new folder, so that nothing is replaced. An image that no file holds is saved too."""
        held = self._held(key)
        folder = new_folder(parent, held.name)
        with self._measuring:
            ss.write_results(held.posterior, folder, settings=held.settings, name=held.name)
        if not held.source.is_file:
            write_copy(folder, held.source.image, held.posterior.scene.lattice.spacing)
        for each in held.teachers:
            write_scribbles(folder / "scribbles", each)
        if held.audit and held.answers:
            write_audit(folder, rng=held.audit_seed)
            write_answers(answers := folder / "audit-answers.csv", held.audit, held.answers)
            add_audited(folder, answers)
        return folder

    def save_model(self, tell: Tell, key: int, path: Path) -> Path:
        """The panel has asked before it replaces a model."""
        self._model_of(key).save(path, overwrite=True)
        return path

    def run_folder(self, tell: Tell, key: int, images: Path, parent: Path) -> tuple[Path, dict[str, str]]:
        """With a result's model and options. Returns the new folder of results, and why any image failed."""
        held, model = self._held(key), self._model_of(key)
        settings = held.settings | ({"unit": held.source.image.unit} if "spacing" in held.settings else {})
        own = {*MARKS, *Appearance.names(), "connected", "regions"}
        flags: dict[str, Any] = {
            name: value for name, value in settings.items() if name not in own and value is not None
        }
        if isinstance(settings.get("mask"), str):
            flags["mask"] = settings["mask"]

        stage = m.StageUpdate("Running the folder…", 0)

        def report(progress: Progress) -> None:
            nonlocal stage
            if progress.stage.endswith("done"):  # the other stages are those of single images
                stage = m.StageUpdate(f"Running the folder: {progress.stage}.", 100 * progress.done / progress.planned)
            tell(stage)

        with TemporaryDirectory() as scratch, removed_if_empty(new_folder(parent, images.name)) as folder:
            model.save(path := Path(scratch, "viewer.model"))
            return folder, run_files("sample", [images], folder, model=str(path), callback=report, **flags).failures

    def warm_up(self, tell: Tell, ndim: int) -> None:
        """Tiny runs compile, or load, the kernels that the user's will need. They give way to those."""
        with self._warming:
            for request in _warm_up_requests(ndim):
                Session().run(lambda reply: tell(None), 0, request)

    def _held(self, key: int) -> HeldResult:
        if (held := self._results.get(key)) is None:
            raise ValueError("this result is no longer held; press Run again")
        return held

    def _model_of(self, key: int) -> ss.Model:
        held = self._held(key)
        for name in sorted(held.settings.keys() & {"box", "prior"}):
            raise ValueError(f"this result rests on a {name}, which other images lack; teach by scribbles instead")
        return held.posterior.fitted


def _loaded(settings: dict[str, Any]) -> dict[str, Any]:
    """With a model in place of its file, and a probability map of 8 or 16 bits scaled as the command line does."""
    if isinstance(settings.get("model"), Path):
        settings["model"] = load_model(settings["model"])
    if isinstance(prior := settings.get("prior"), np.ndarray) and is_map(prior[None]):
        settings["prior"] = chances_of(prior[..., None], True)[1]
    return settings


def _chosen_channels(source: FileOrigin) -> ss.Image:
    """Layers may show other channels of their files, yet `fit` takes one choice for all."""
    image, channels = source.image, source.options.get("channels")
    return image if channels is None else replace(image, data=image.data[..., channels])


def _teachers(request: m.RunRequest) -> tuple[m.LayerImage, ...]:
    """The images that `fit` learns from. None if there is just the one on view, whose scribbles are then seeds."""
    marked = [each for each in (request.shown, *request.others) if each.scribbles is not None and each.scribbles.any()]
    if not any(each is not request.shown for each in marked):
        return ()
    return tuple(sorted(marked, key=lambda each: each.name))  # so that the model is the same whichever is on view


def _marks(request: m.RunRequest) -> dict[str, Any]:
    """The options that the scribbles stand for."""
    scribbles, use = request.shown.scribbles, request.use
    is_guided = bool(request.shown.options.keys() & {"box", "prior"})
    if scribbles is None or not scribbles.any():
        if use is not m.ScribbleUse.PICK or is_guided:
            return {}
    elif use is m.ScribbleUse.CORRECT:
        return {"corrections": scribbles}
    elif is_guided or m.marks_several(scribbles):
        connected = use is m.ScribbleUse.PICK and (not is_guided or scribbles.max() > 1)
        return {"seeds": scribbles} | ({"connected": True} if connected else {})
    raise ValueError(f"to {use.value}, scribble on the background with 1, and on an object with 2")


def _preview(energy: ss.Energy) -> m.Preview:
    return m.Preview(ss.segment(energy, patience=1, rng=0).labels, energy.ids, energy.background)


def _reporter(tell: Tell, preview: m.Preview | None = None) -> Callable[[Progress], None]:
    gap = max(_PREVIEW_SECONDS, preview.labels.size / _PREVIEW_PIXELS_A_SECOND if preview else 0)
    due = time.monotonic() + gap

    def report(progress: Progress) -> None:
        nonlocal due
        text, low, high = _STAGES.get(progress.stage, _STAGES["warm-up"])
        tell(m.StageUpdate(text, low + (high - low) * progress.done / max(progress.planned, 1)))
        if preview and progress.labels and time.monotonic() > due:
            tell(preview._replace(labels=progress.labels()))
            due = time.monotonic() + gap

    return report


def _warm_up_requests(ndim: int) -> Iterable[m.RunRequest]:
    """The likeliest first. Blur, learning and picking have kernels of their own."""
    side = _WARM_UP_SIDE[ndim]
    ball = np.linalg.norm(np.indices((side,) * ndim) / side - 0.5, axis=0) < 0.3
    pixels = ndimage.gaussian_filter(ball * 1.0, 1) + np.random.default_rng(0).normal(0, 0.2, ball.shape)
    marks = np.zeros(ball.shape, np.uint8)
    marks[0], marks[(slice(side // 2 - 2, side // 2 + 2),) * ndim] = 1, 2
    layer = m.LayerImage(ss.Image(pixels, (1.0,) * ndim), "", None, marks, {})
    cases: list[tuple[m.ScribbleUse, dict[str, Any]]] = [
        (m.ScribbleUse.CORRECT, {"blur": 0}),
        (m.ScribbleUse.CORRECT, {"model": "means", "blur": 1}),
        (m.ScribbleUse.TEACH, {}),
        (m.ScribbleUse.TEACH, {"model": "learned"}),
        (m.ScribbleUse.PICK, {}),
    ]
    return (m.RunRequest(layer, use, options | {"draws": 8}) for use, options in cases)
