"""Many images: a folder each, one model and one seed for all, and a rerun that does only what is left."""

import logging
from dataclasses import replace
from pathlib import Path

from stochseg.batch.errors import without_folders
from stochseg.batch.images import InputFile, InputImage
from stochseg.batch.jobs import ImageJob, same_work
from stochseg.batch.models import missing_models, models_for
from stochseg.batch.pool import BatchPool, Found
from stochseg.batch.summary import WRITTEN, GroupComparison, write_summary
from stochseg.files import settings_file
from stochseg.files.folder import check, new_seed, writing
from stochseg.files.format_1 import json_digest
from stochseg.files.groups import Grouping, read_groups
from stochseg.files.manifest import BATCH, MANIFEST, BatchContents, ListedInput, Manifest
from stochseg.files.names import folder_names
from stochseg.files.settings import RunSettings
from stochseg.files.settings_file import named_from, saved_models
from stochseg.options import Progress

Listing = dict[str, ListedInput]  # by folder

log = logging.getLogger("stochseg")


class Batch:
    """A time series by itself is a batch too, whose one input has no folder of its own."""

    def __init__(
        self, found: list[tuple[InputFile, Found]], is_lone: bool, root: Path, settings: RunSettings, overwrite: bool
    ) -> None:
        self.root, self.settings, self.overwrite, self.failures = root, settings, overwrite, dict[str, str]()
        old = Manifest.of(root)
        self.listed = old.batch.inputs if old and old.batch else {}
        inputs = [_listed(file, images, root) for file, images in found]
        folders = [""] if is_lone else _folders_for(inputs, [file.path for file, _ in found], self.listed, root)
        self.found, self.listing = dict(zip(folders, found, strict=True)), dict(zip(folders, inputs, strict=True))
        image, name = (json_digest(inputs[0].images), inputs[0].name) if is_lone else (BATCH, "a batch")
        self.manifest = Manifest(image, settings.key(), settings.options.get("rng", new_seed()), name)
        self.continued = self._continue()
        self.settings = replace(self.settings, options=settings.options | {"rng": self.manifest.rng})
        self.earlier = self._earlier()

    def run(self, table: Path | None, pool: BatchPool) -> list[GroupComparison]:
        inputs = [file.path for file, _ in self.found.values()] + ([table] if table else [])
        groups, specimens = self._groups(table) if table else ({}, {})
        # A batch in which nothing was finished, as after a mistyped option, is in nobody's way.
        is_void = bool(self.listed) and not _with_any_results(self.listed, self.root)
        names = [*WRITTEN, self.settings.object_table]
        check(self.root, self.continued or replace(self.manifest, key=""), names, inputs, self.overwrite or is_void)
        jobs = self._jobs(pool)
        done = self._finished(jobs)
        for folder, listed in self.listing.items():
            places = [place for place in listed.places(folder).values() if place in jobs]
            keys = [done.get(place, jobs[place].manifest).job_key for place in places]
            self.listing[folder] = replace(listed, keys=keys)
        waiting = {place: job for place, job in jobs.items() if place not in done.keys() | self.failures.keys()}
        if done:
            log.info(f"Skipping {len(done)} of {len(jobs)}, done before with the same settings.")
        contents = BatchContents(self.earlier | self.listing, groups, specimens)
        if waiting:  # so that a rerun finds the seed, the models and the folders
            with writing(self.root, replace(self.manifest, batch=contents), inputs, overwrite=True) as staged:
                settings_file.save(self.settings, staged, self.root)
        if not self._run(waiting, pool) + len(done):
            raise ValueError("none of the images could be segmented")
        named = [self.root, *inputs, *self.settings.files]
        contents = replace(contents, failures={at: without_folders(text, named) for at, text in self.failures.items()})
        is_unchanged = self.continued is not None and not waiting and contents.inputs == self.listed
        added = self.continued.added if self.continued and is_unchanged else []
        manifest = replace(self.manifest, finished=True, batch=contents, added=added)
        with writing(self.root, manifest, inputs, overwrite=True) as staged:
            settings_file.save(self.settings, staged, self.root)
            compared = write_summary(staged, self.root, manifest, self.settings)
        if self.earlier:
            log.info(
                f"The table also holds {len(self.earlier)} input(s) of earlier runs. To drop one, delete its folder."
            )
        if self.failures:
            log.error(f"{len(self.failures)} failed, and the table is without them")
        return compared

    def _continue(self) -> Manifest | None:
        """Take the seed and the models of an earlier run with the same settings, and return its manifest."""
        old, given = same_work(self.root, self.manifest), self.settings.models
        if not old or self.settings.options.get("rng") not in (None, old.rng) or (old.is_migrated and self.overwrite):
            return None
        names = [name for name in old.files if name.endswith(".model") and old.is_as_written(self.root, name)]
        recorded = settings_file.load(self.root).models if old.is_migrated else saved_models(self.root, names)
        recorded.pop("model", None)  # the copy of the option's file
        if any(recorded.get(name, model).digest != model.digest for name, model in given.items()):
            return None
        self.manifest = replace(self.manifest, rng=old.rng)
        self.settings = replace(self.settings, models=recorded | given)
        return old

    def _earlier(self) -> Listing:
        """Inputs that are not named now stay in the table, unless they are here under another name."""
        present = {tuple(listed.images) for listed in self.listing.values()}
        kept = _with_any_results(self.listed, self.root) if self.continued and not self.overwrite else {}
        return {
            key: each for key, each in kept.items() if key not in self.listing and tuple(each.images) not in present
        }

    def _groups(self, table: Path) -> Grouping:
        paths = {folder: listed.located(self.root) for folder, listed in self.earlier.items()}
        paths |= {folder: file.path for folder, (file, _) in self.found.items()}
        required = [folder for folder, listed in self.listing.items() if listed.images]
        return read_groups(table, paths, required)

    def _jobs(self, pool: BatchPool) -> dict[str, ImageJob]:
        """By the folder of each image or time point."""
        images = dict[str, InputImage]()
        for folder, (_, found) in self.found.items():
            if isinstance(found, str):
                self._fail(folder, found)
            else:
                images |= zip(self.listing[folder].places(folder).values(), found, strict=True)
        pool.plan_for(list(images.values()))
        fitted = missing_models(list(images.values()), self.settings, pool)
        errors = {name: error for name, error in fitted.items() if isinstance(error, str)}
        if images and all(image.wanted_models.keys() & errors for image in images.values()):
            raise ValueError(next(iter(errors.values())))
        models = {name: model for name, model in fitted.items() if not isinstance(model, str)}
        self.settings = replace(self.settings, models=self.settings.models | models)
        for place, image in images.items():
            for name in sorted(image.wanted_models.keys() & errors)[:1]:
                self._fail(place, f"{image.name}: no model could be fitted to its kind, as {errors[name]}")
        return {
            place: ImageJob(
                image, self.root / place, models_for(image, self.settings), self.manifest.rng, self.overwrite
            )
            for place, image in images.items()
        }

    def _finished(self, jobs: dict[str, ImageJob]) -> dict[str, Manifest]:
        done = {}
        for place, job in jobs.items():
            try:
                if place not in self.failures and (manifest := job.finished()):
                    done[place] = manifest
            except ValueError as error:
                self._fail(place, f"{job.name}: {error}")
        return done

    def _run(self, jobs: dict[str, ImageJob], pool: BatchPool) -> int:
        """Returns how many went well."""
        places = {job.folder: place for place, job in jobs.items()}
        pool.plan_for([job.image for job in jobs.values()])
        pool.callback(Progress("segmenting", 0, len(jobs)))
        for done, (job, outcome) in enumerate(pool.results(list(jobs.values())), 1):
            pool.callback(Progress(f"{done} of {len(jobs)} done", done, len(jobs)))
            if isinstance(outcome, str):
                self._fail(places[job.folder], outcome)
                continue
            log.info(f"{done}/{len(jobs)} {job.name}")
            for caution in outcome.run.cautions:
                log.warning(f"{job.name}: {caution}")
        return len(jobs.keys() - self.failures.keys())

    def _fail(self, place: str, reason: str) -> None:
        self.failures[place] = reason
        log.error(reason)


def _listed(file: InputFile, images: Found, root: Path) -> ListedInput:
    identities = [] if isinstance(images, str) else [image.identity for image in images]
    return ListedInput(file.name, named_from(root, file.path), identities)


def _with_any_results(listing: Listing, root: Path) -> Listing:
    return {
        folder: listed
        for folder, listed in listing.items()
        if any((root / place / MANIFEST).exists() for place in listed.places(folder).values())
    }


def _folders_for(inputs: list[ListedInput], paths: list[Path], listed: Listing, root: Path) -> list[str]:
    """An input keeps the folder that it had, even if it has moved, and no other gets that."""
    free, kept = {folder: each for folder, each in listed.items() if folder}, dict[int, str]()
    for know in (lambda each: each.path, lambda each: (Path(each.path).name, *each.images)):
        known = {know(each): folder for folder, each in free.items()}
        for number, each in enumerate(inputs):
            if number not in kept and (folder := known.pop(know(each), None)):
                kept[number] = folder
                del free[folder]
    links = [path.name for path in root.iterdir() if path.is_symlink()]  # which may lead anywhere
    taken = [*kept.values(), *_with_any_results(free, root), *links, *WRITTEN, MANIFEST]
    fresh = iter(folder_names([path for number, path in enumerate(paths) if number not in kept], taken))
    return [kept.get(number) or next(fresh) for number in range(len(inputs))]
