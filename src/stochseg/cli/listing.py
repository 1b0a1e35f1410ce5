"""Which input a batch keeps in which folder. It is recorded in the batch's manifest."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from stochseg.cli.summary import WRITTEN
from stochseg.cli.survey import Case, Source
from stochseg.files.folder import MANIFEST, Manifest
from stochseg.files.inputs import folder_names
from stochseg.files.recording import named_from


@dataclass
class Entry:
    name: str
    path: str  # from the batch's folder
    images: list[str]  # the fingerprint of each time point; none if it could not be read
    keys: list[str] = field(default_factory=list)  # and those of their settings

    @classmethod
    def of(cls, source: Source, cases: list[Case] | str, root: Path) -> Self:
        images = [] if isinstance(cases, str) else [case.identity for case in cases]
        return cls(source.name, named_from(root, source.path), images)

    def located(self, root: Path) -> Path:
        return (root / Path(self.path).expanduser()).resolve()

    def places(self, folder: str) -> dict[int | None, str]:
        """The folder of each time point."""
        return {time: place_of(folder, time) for time in (range(len(self.images)) if self.images[1:] else [None])}

    def expected(self, time: int | None, rng: int | None) -> Manifest:
        return Manifest(self.images[time or 0], self.keys[time or 0], rng) if self.keys else Manifest("", "", rng)


Listing = dict[str, Entry]  # by folder


def place_of(folder: str, time: int | None) -> str:
    return folder if time is None else f"{folder}/t{time:03}".lstrip("/")


def with_any_results(listing: Listing, root: Path) -> Listing:
    return {
        folder: entry
        for folder, entry in listing.items()
        if any((root / place / MANIFEST).exists() for place in entry.places(folder).values())
    }


def folders_for(entries: list[Entry], paths: list[Path], listed: Listing, root: Path) -> list[str]:
    """An input keeps the folder that it had, even if it has moved, and no other gets that."""
    free, kept = {folder: entry for folder, entry in listed.items() if folder}, dict[int, str]()
    for know in (lambda entry: entry.path, lambda entry: (Path(entry.path).name, *entry.images)):
        known = {know(entry): folder for folder, entry in free.items()}
        for number, entry in enumerate(entries):
            if number not in kept and (folder := known.pop(know(entry), None)):
                kept[number] = folder
                del free[folder]
    taken = [*kept.values(), *with_any_results(free, root), *WRITTEN, MANIFEST]
    fresh = iter(folder_names([path for number, path in enumerate(paths) if number not in kept], taken))
    return [kept.get(number) or next(fresh) for number in range(len(entries))]
