"""Many images: a folder each, one model and one seed for all, and a rerun that does only what is left."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

from stochseg.api import fingerprint
from stochseg.api.shared import SharedModel
from stochseg.cli import work
from stochseg.cli.job import Job
from stochseg.cli.listing import Entry, Listing, folders_for, place_of, with_any_results
from stochseg.cli.messages import complain, warn, without_folders
from stochseg.cli.summary import WRITTEN, Member, write_summary
from stochseg.cli.survey import Case, Source
from stochseg.cli.team import Machine, Team
from stochseg.cli.vote import missing_models
from stochseg.files.folder import Manifest, check, new_seed, writing
from stochseg.files.groups import read_groups
from stochseg.files.inputs import shown_names
from stochseg.files.recording import save_settings
from stochseg.files.settings import Settings, shared_model
from stochseg.options import Progress

Found = list[tuple[Source, list[Case] | str]]


def holds_batch(folder: Path) -> bool:
    return (manifest := Manifest.of(folder)) is not None and manifest.image == "batch"


class Batch:
    """A lone time series is a batch too, whose one input has no folder of its own."""

    def __init__(
        self, found: Found, is_lone: bool, output: Path, settings: Settings, overwrite: bool, machine: Machine
    ) -> None:
        self.root, self.settings, self.overwrite, self.machine = output.absolute(), settings, overwrite, machine
        self.old = Manifest.of(self.root)
        recorded = self.old.contents.get("folders", {}) if self.old else {}
        self.listed: Listing = {folder: Entry(**entry) for folder, entry in recorded.items()}
        entries = [Entry.of(source, cases, self.root) for source, cases in found]
        folders = (
            [""] if is_lone else folders_for(entries, [source.path for source, _ in found], self.listed, self.root)
        )
        self.found, self.listing = dict(zip(folders, found, strict=True)), dict(zip(folders, entries, strict=True))
        self.manifest, self.models, self.goes_on = self._continued(entries[0] if is_lone else None)
        self.earlier = self._earlier()

    def run(self, table: Path | None) -> int:
        """Returns the number of failures."""
        inputs = [source.path for source, _ in self.found.values()] + ([table] if table else [])
        groups = self._groups(table) if table else {}
        self._check(inputs)
        failures, cases = dict[str, str](), dict[str, Case]()
        for folder, (_, found) in self.found.items():
            if isinstance(found, str):
                complain(failures.setdefault(folder, found))
            else:
                cases |= {place_of(folder, case.time): case for case in found}
        with self.machine.team(list(cases.values())) as team:
            self.models |= missing_models(list(cases.values()), self.models, team)
            rng = self.manifest.rng
            jobs = {
                place: Job(case, self.root / place, self.models, rng, self.overwrite) for place, case in cases.items()
            }
            if jobs:
                self._record(jobs, inputs)
                failures |= _run_all(jobs, team)
        named = [self.root, *inputs, *(self.settings.options | self.settings.marks).values()]
        failures = {place: without_folders(text, named) for place, text in failures.items()}
        members = [member.with_results(self.root, failures, bool(groups)) for member in self._members()]
        if not jobs or not any(member.contents for member in members):
            raise ValueError("none of the images could be segmented")
        with writing(self.root, replace(self.manifest, finished=True), inputs, overwrite=True) as staged:
            save_settings(self._resolved(), staged, self.root)
            write_summary(staged, self.root, members, groups, self._resolved())
        if self.earlier:
            print(f"The table also holds {len(self.earlier)} input(s) of earlier runs. To drop one, delete its folder.")
        if failures:
            complain(f"{len(failures)} of {len(members)} failed, and the table is without them")
        return len(failures)

    def _continued(self, lone: Entry | None) -> tuple[Manifest, dict[str, SharedModel], bool]:
        """The seed and the models are those of an earlier run with the same settings."""
        old, given, rng = self.old, self.settings.models, self.settings.options.get("rng")
        image, name = (fingerprint.of_values(lone.images), lone.name) if lone else ("batch", "a batch")
        new = Manifest(image, self.settings.key(), new_seed() if rng is None else rng, name)
        if old and replace(new, rng=old.rng).is_like(old) and rng in (None, old.rng):
            recorded = {kind: shared_model(table) for kind, table in old.contents["models"].items()}
            if all(recorded.get(kind, model) == model for kind, model in given.items()):
                return replace(new, rng=old.rng), recorded | given, True
        return new, dict(given), False

    def _earlier(self) -> Listing:
        """Inputs that are not named now stay in the table, unless they are here under another name."""
        present = {tuple(entry.images) for entry in self.listing.values()}
        kept = with_any_results(self.listed, self.root) if self.goes_on and not self.overwrite else {}
        return {
            key: each for key, each in kept.items() if key not in self.listing and tuple(each.images) not in present
        }

    def _groups(self, table: Path) -> dict[str, str]:
        paths = {folder: entry.located(self.root) for folder, entry in self.earlier.items()}
        paths |= {folder: source.path for folder, (source, _) in self.found.items()}
        return read_groups(table, paths, [folder for folder, entry in self.listing.items() if entry.images])

    def _check(self, inputs: list[Path]) -> None:
        """A batch in which nothing was finished, as after a mistyped option, is in nobody's way."""
        is_void = bool(self.listed) and not with_any_results(self.listed, self.root)
        claim = self.manifest if self.goes_on else replace(self.manifest, key="other")
        check(self.root, claim, WRITTEN, inputs, self.overwrite or is_void)

    def _resolved(self) -> Settings:
        return replace(self.settings, options=self.settings.options | {"rng": self.manifest.rng}, models=self.models)

    def _record(self, jobs: dict[str, Job], inputs: list[Path]) -> None:
        """Before any image is run, so that a rerun finds the seed, the models and the folders."""
        for folder, entry in self.listing.items():
            entry.keys = [jobs[place].manifest.key for place in entry.places(folder).values() if place in jobs]
        listing, models = self.earlier | self.listing, {kind: asdict(model) for kind, model in self.models.items()}
        folders = {folder: asdict(entry) for folder, entry in listing.items()}
        self.manifest = replace(self.manifest, contents={"models": models, "folders": folders})
        is_known = self.old is not None and self.old.contents.get("models", {}).keys() == models.keys()
        if not (self.goes_on and is_known and listing == self.listed):
            with writing(self.root, self.manifest, inputs, overwrite=True) as staged:
                save_settings(self._resolved(), staged, self.root)

    def _members(self) -> list[Member]:
        """Namesakes from different runs are told apart by their folders."""
        listing = self.earlier | self.listing
        counts = Counter(entry.name for entry in listing.values())
        alike = {folder: entry.located(self.root) for folder, entry in listing.items() if counts[entry.name] > 1}
        names = dict(zip(alike, shown_names(list(alike.values())), strict=True))
        return [
            Member(names.get(folder, entry.name), folder, time, place, entry.expected(time, self.manifest.rng))
            for folder, entry in listing.items()
            for time, place in entry.places(folder).items()
        ]


def _run_all(jobs: dict[str, Job], team: Team) -> dict[str, str]:
    """Returns the failures, by their places."""
    failures, waiting, places = dict[str, str](), [], {job.folder: place for place, job in jobs.items()}
    for place, job in jobs.items():
        try:
            waiting += [] if job.finished() else [job]
        except ValueError as error:
            complain(failures.setdefault(place, f"{job.case.name}: {error}"))
    if skipped := len(jobs) - len(waiting) - len(failures):
        print(f"Skipping {skipped} of {len(jobs)}, done before with the same settings.")
    team.machine.report(Progress("segmenting", 0, len(waiting)))
    for done, (job, outcome) in enumerate(team.results(work.run, waiting, work.lost), 1):
        team.machine.report(Progress(f"{done} of {len(waiting)} done", done, len(waiting)))
        if isinstance(outcome, str):
            complain(failures.setdefault(places[job.folder], outcome))
            continue
        print(f"{done}/{len(waiting)} {job.case.name}")
        for warning in outcome.contents["warnings"]:
            warn(f"{job.case.name}: {warning}")
    return failures
