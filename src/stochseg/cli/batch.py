"""Many images: a folder each, one model and one seed for all, and a rerun that does only what is left."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from stochseg.api.shared import SharedModel, dimensions, is_shareable, typical
from stochseg.cli import work
from stochseg.cli.job import Job
from stochseg.cli.messages import complain, warn
from stochseg.cli.summary import WRITTEN, Member, write_summary
from stochseg.cli.survey import Case, Source
from stochseg.cli.team import Machine, Team
from stochseg.files.folder import MANIFEST, Manifest, check, new_seed, writing
from stochseg.files.groups import read_groups
from stochseg.files.inputs import folder_names
from stochseg.files.settings import Settings, shared_model
from stochseg.options import Progress

_VOTERS = 5  # images that propose a model, of which two may be odd

Listing = dict[str, dict[str, Any]]  # by folder, the name, the path and the fingerprints of its input


class Batch:
    def __init__(self, output: Path, settings: Settings, overwrite: bool, machine: Machine) -> None:
        self.root, self.settings, self.overwrite, self.machine = output.absolute(), settings, overwrite, machine
        self.old = Manifest.of(self.root)
        self.listed: Listing = self.old.contents.get("folders", {}) if self.old else {}
        self.manifest, self.models, self.goes_on = self._continued()

    def run(self, sources: list[Source], found: list[list[Case] | str], has_folders: bool, table: Path | None) -> int:
        """Returns the number of failures. A lone time series has no folder of its own."""
        self.inputs = [source.path for source in sources] + ([table] if table else [])
        folders = self._folders(sources, found) if has_folders else [""]
        listing = dict(zip(folders, map(_entry, sources, found), strict=True))
        earlier = self._earlier(listing)
        members = [member for folder, entry in (earlier | listing).items() for member in _members(folder, entry)]
        groups = {}
        if table:
            readable = [folder for folder, entry in listing.items() if entry["images"]]
            groups = read_groups(
                table, {key: Path(each["path"]) for key, each in (earlier | listing).items()}, readable
            )
        if any(self.root.resolve() == source.path.resolve() for source in sources):
            raise ValueError(f"{self.root} is an input, and results would spoil it; choose another output folder")
        self._check()

        failures = {folder: cases for folder, cases in zip(folders, found, strict=True) if isinstance(cases, str)}
        for failure in failures.values():
            complain(failure)
        places = {
            _place(folder, case.time): case
            for folder, cases in zip(folders, found, strict=True)
            if not isinstance(cases, str)
            for case in cases
        }
        if places:
            with self.machine.team(list(places.values())) as team:
                self._choose_models(list(places.values()), team)
                self._record(earlier | listing)
                failures |= self._run_all(places, team)
        results = [member.with_results(self.root, failures) for member in members]
        if not any(member.contents for member in results):
            raise ValueError("none of the images could be segmented")
        with writing(self.root, replace(self.manifest, finished=True), self.inputs, True) as staged:
            self._saved_settings().save(staged)
            write_summary(staged, self.root, results, groups, self._saved_settings())
        if earlier:
            print(f"The table also holds {len(earlier)} input(s) of earlier runs. To drop one, delete its folder.")
        if failures:
            complain(f"{len(failures)} of {len(members)} failed, and are not in the table")
        return len(failures)

    def _continued(self) -> tuple[Manifest, dict[str, SharedModel], bool]:
        """The seed and the models are those of an earlier run with the same settings."""
        old, given, rng = self.old, self.settings.models, self.settings.options.get("rng")
        new = Manifest("batch", self.settings.key(), new_seed() if rng is None else rng)
        if old and replace(new, rng=old.rng).is_like(old) and rng in (None, old.rng):
            recorded = {kind: shared_model(table) for kind, table in old.contents["models"].items()}
            if all(recorded.get(kind, model) == model for kind, model in given.items()):
                return replace(new, rng=old.rng), recorded | given, True
        return new, dict(given), False

    def _check(self) -> None:
        is_void = self.old is not None and self.old.image == "batch" and not self._finished(self.listed)
        claim = self.manifest if self.goes_on else replace(self.manifest, key="other")
        check(self.root, claim, WRITTEN, self.inputs, self.overwrite or is_void)

    def _finished(self, listing: Listing) -> Listing:
        """Those inputs that have any results."""
        return {
            folder: entry
            for folder, entry in listing.items()
            if any((self.root / member.place / MANIFEST).exists() for member in _members(folder, entry))
        }

    def _folders(self, sources: list[Source], found: list[list[Case] | str]) -> list[str]:
        """An input keeps the folder that it had, even if it has moved, and no other gets that."""
        free, kept = {folder: entry for folder, entry in self.listed.items() if folder}, dict[int, str]()
        for know in (lambda entry: entry["path"], lambda entry: (Path(entry["path"]).name, *entry["images"])):
            known = {know(entry): folder for folder, entry in free.items()}
            for number, each in enumerate(zip(sources, found, strict=True)):
                if number not in kept and (folder := known.pop(know(_entry(*each)), None)):
                    kept[number] = folder
                    del free[folder]
        paths = [source.path for number, source in enumerate(sources) if number not in kept]
        fresh = iter(folder_names(paths, [*kept.values(), *self._finished(free), *WRITTEN, MANIFEST]))
        return [kept.get(number) or next(fresh) for number in range(len(sources))]

    def _earlier(self, listing: Listing) -> Listing:
        """Inputs that are not named now stay in the table, unless they are here under another name."""
        present = {tuple(entry["images"]) for entry in listing.values()}
        earlier = self._finished(self.listed) if self.goes_on and not self.overwrite else {}
        return {
            key: each for key, each in earlier.items() if key not in listing and tuple(each["images"]) not in present
        }

    def _choose_models(self, cases: list[Case], team: Team) -> None:
        """By a vote among images picked by their content, so that neither their names nor their order count."""
        cases = [case for case in cases if is_shareable(case.options)]
        for kind in sorted({dimensions(case.shape[:-1]) for case in cases} - self.models.keys()):
            self.machine.report(Progress("choosing a model", 0, 1))
            alike = {case.identity: case for case in cases if dimensions(case.shape[:-1]) == kind}
            waiting = [Job(alike[key], self.root, {}) for key in sorted(alike)]
            votes: list[tuple[str, SharedModel, bool]] = []
            while waiting and (wanted := _VOTERS - sum(not is_noise for *_, is_noise in votes)):
                ends = team.results(work.proposed_model, waiting[:wanted], lambda job: None)
                votes += [(job.case.identity, *vote) for job, vote in ends if vote]
                waiting = waiting[wanted:]
            votes.sort(key=lambda vote: vote[0])
            if proposals := [model for _, model, is_noise in votes if not is_noise] or [vote[1] for vote in votes]:
                self.models[kind] = typical(proposals)

    def _saved_settings(self) -> Settings:
        return replace(self.settings, options=self.settings.options | {"rng": self.manifest.rng}, models=self.models)

    def _record(self, listing: Listing) -> None:
        """Before any image is run, so that a rerun finds the seed, the models and the folders."""
        models = {kind: asdict(model) for kind, model in self.models.items()}
        self.manifest = replace(self.manifest, contents={"models": models, "folders": listing})
        if not (
            self.goes_on and self.old and self.old.contents["models"].keys() == models.keys() and listing == self.listed
        ):
            with writing(self.root, self.manifest, self.inputs, True) as staged:
                self._saved_settings().save(staged)

    def _run_all(self, places: dict[str, Case], team: Team) -> dict[str, str]:
        failures, waiting = dict[str, str](), []
        for place, case in places.items():
            job = Job(case, self.root / place, self.models, self.manifest.rng, self.overwrite)
            try:
                waiting += [] if job.finished() else [job]
            except ValueError as error:
                complain(failures.setdefault(place, f"{case.name}: {error}"))
        if skipped := len(places) - len(waiting) - len(failures):
            print(f"Skipping {skipped} of {len(places)}, done before with the same settings.")
        self.machine.report(Progress("segmenting", 0, len(waiting)))
        for done, (job, outcome) in enumerate(team.results(work.run, waiting, work.lost), 1):
            self.machine.report(Progress(f"{done} of {len(waiting)} done", done, len(waiting)))
            if isinstance(outcome, str):
                complain(failures.setdefault(job.folder.relative_to(self.root).as_posix(), outcome))
                continue
            print(f"{done}/{len(waiting)} {job.case.name}")
            for warning in outcome.contents["warnings"]:
                warn(f"{job.case.name}: {warning}")
        return failures


def _entry(source: Source, cases: list[Case] | str) -> dict[str, Any]:
    images = [] if isinstance(cases, str) else [case.identity for case in cases]
    return {"name": source.name, "path": str(source.path.resolve()), "images": images}


def _place(folder: str, time: int | None) -> str:
    return folder if time is None else f"{folder}/t{time:03}".lstrip("/")


def _members(folder: str, entry: dict[str, Any]) -> list[Member]:
    times = range(len(entry["images"])) if len(entry["images"]) > 1 else [None]
    return [Member(entry["name"], folder, time, _place(folder, time)) for time in times]
