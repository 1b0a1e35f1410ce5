"""What a batch writes for all its images together: the tables, the comparison between groups, and the page."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from stochseg.batch.comparisons import (
    GroupComparison,
    ImageEstimate,
    common_unit,
    comparisons,
    estimate_in,
    object_in,
)
from stochseg.files import settings_file
from stochseg.files.folder import locked, writing
from stochseg.files.manifest import MANIFEST, Manifest, RunContents, TabledEstimate
from stochseg.files.names import shown_names
from stochseg.files.settings import RunSettings
from stochseg.files.tables import Row, read_csv, write_csv, write_workbook
from stochseg.uncertainty.estimate import Estimate

log = logging.getLogger("stochseg")

WRITTEN = ("measurements.csv", "measurements.xlsx", "comparisons.csv", "report.html", "settings.toml")
TOTAL = "all images"  # in the column `image`, for what was measured of the whole batch


class _BatchImage(NamedTuple):
    """An image of a batch, or one of its time points."""

    name: str
    time: int | None
    folder: str  # its input's
    place: str  # its own folder
    manifest: Manifest | None  # if it is finished
    error: str

    @property
    def title(self) -> str:
        return self.name + ("" if self.time is None else f", time {self.time}")

    @property
    def contents(self) -> RunContents:
        return (self.manifest and self.manifest.run) or RunContents([], "", "", [])


def result_folders(folder: Path) -> dict[str, Path]:
    """The folder of each finished result in a folder of results, by the name of its image."""
    if (manifest := _finished(folder)).batch is None:
        return {manifest.name: folder}
    return {member.title: folder / member.place for member in _members(folder, manifest) if member.manifest}


def add_estimates(folder: Path, estimates: Iterable[tuple[int, str, Estimate]]) -> None:
    """Rewrite the tables and the report in a folder of results with these rows added.

    In a batch they are of all images together. They replace those that were added before, and last until an image is
    run again or added.
    """
    with locked(folder):
        manifest = replace(_finished(folder), added=[TabledEstimate.of(*each, True) for each in estimates])
        if manifest.batch is None:
            from stochseg.files.results import rewrite_table_and_report

            rewrite_table_and_report(folder, manifest)
            return
        with writing(folder, manifest, overwrite=True, keep_others=True) as staged:
            write_summary(staged, folder, manifest, settings_file.load(folder))


def write_summary(staged: Path, root: Path, manifest: Manifest, settings: RunSettings) -> list[GroupComparison]:
    assert manifest.batch is not None
    members, groups, specimens = list(_members(root, manifest)), manifest.batch.groups, manifest.batch.specimens
    units = [each.unit for member in members for each in member.contents.estimates if each.quantity == "volume"]
    unit, has_time = common_unit(units), any(member.time is not None for member in members)

    def head(name: str, time: int | None = None, folder: str | None = None) -> Row:
        named = {"group": groups, "specimen": specimens}
        own = {column: values.get(folder or "", "") for column, values in named.items() if values}
        return {"image": name} | ({"time": time} if has_time else {}) | own

    rows, estimates = list[Row](), list[ImageEstimate]()
    for member in members:
        own, cautions = head(*member[:3]), member.contents.cautions
        for value in (estimate_in(unit, each) for each in member.contents.estimates):
            rows.append(own | value.row(cautions) | {"folder": member.place})
            sides = own.get("group", ""), own.get("specimen", "")
            estimates.append(ImageEstimate(member.name, member.time, *sides, cautions, value))
    if len(units := sorted({row["unit"] for row in rows if row["quantity"] == "volume"})) > 1:
        log.warning(f"Sizes are in {' and '.join(units)}, which cannot be converted; mind the table's unit column.")
    totals = [head(TOTAL) | estimate_in(unit, each).row() | {"folder": ""} for each in manifest.added]
    name = settings.object_table
    if objects := [head(*member[:3]) | row for member in members for row in _objects(root, member, name, unit)]:
        # Volumes and colour images have more columns.
        columns = dict.fromkeys(column for row in sorted(objects, key=len, reverse=True) for column in row)
        write_csv(staged / name, objects, list(columns))
    compared = comparisons(estimates, list(groups.values()))
    sheets = {"measurements": rows + totals} | ({"comparisons": [each.row for each in compared]} if compared else {})
    for title, table in sheets.items():
        write_csv(staged / f"{title}.csv", table)
    write_workbook(staged / "measurements.xlsx", sheets)
    (staged / "report.html").write_text(
        _page(root, members, rows, totals, groups, compared, settings), "utf-8", "replace"
    )
    return compared


def _finished(folder: Path) -> Manifest:
    if not (folder / MANIFEST).exists():
        raise ValueError(f"{folder} is no folder of results; give one that stochseg has written")
    if not (manifest := Manifest.read(folder)).finished or not (manifest.run or manifest.batch):
        raise ValueError(f"the results in {folder} are not finished; run their command again")
    return manifest


def _members(root: Path, manifest: Manifest) -> Iterator[_BatchImage]:
    """Namesakes from different runs are told apart by their folders."""
    assert manifest.batch is not None
    inputs, failures = manifest.batch.inputs, manifest.batch.failures
    counts = Counter(listed.name for listed in inputs.values())
    alike = {folder: listed.located(root) for folder, listed in inputs.items() if counts[listed.name] > 1}
    names = dict(zip(alike, shown_names(list(alike.values())), strict=True))
    for folder, listed in inputs.items():
        for time, place in listed.places(folder).items():
            own = Manifest.of(root / place) if listed.keys and place not in failures else None
            expected = listed.keys and Manifest(listed.images[time or 0], listed.keys[time or 0], manifest.rng)
            if not (own and own.run and own.finished and expected and own.is_like(expected)):
                own = None
            elif not manifest.batch.groups:  # only comparisons need the draws, which add up in a large batch
                bare = [replace(each, draws=[], raw=[]) for each in own.run.estimates]
                own = replace(own, run=replace(own.run, estimates=bare))
            error = "" if own else failures.get(place, "its run is not finished")
            yield _BatchImage(names.get(folder, listed.name), time, folder, place, own, error)


def _objects(root: Path, member: _BatchImage, name: str, unit: str) -> list[Row]:
    if not member.manifest or name not in member.manifest.files:
        return []
    if not member.manifest.is_as_written(root / member.place, name):
        log.warning(f"{member.place}/{name} was changed or removed, so the batch's {name} is without its rows.")
        return []
    more = {"cautions": " ".join(member.contents.cautions), "folder": member.place}
    return [object_in(unit, row, member.contents.powers) | more for row in read_csv(root / member.place / name)]


def _page(
    root: Path,
    members: list[_BatchImage],
    rows: list[Row],
    totals: list[Row],
    groups: dict[str, str],
    compared: list[GroupComparison],
    settings: RunSettings,
) -> str:
    from stochseg.report import Contrast, Entry, render_batch

    own: dict[str, list[Row]] = {}
    for row in rows:
        own.setdefault(row["folder"], []).append(row)
    entries = [
        Entry(
            member.title,
            folder=member.place,
            rows=own.get(member.place, []),
            overview=path if not member.error and (path := root / member.place / "overview.png").exists() else None,
            group=groups.get(member.folder, ""),
            error=member.error,
            cautions=tuple(member.contents.cautions),
        )
        for member in members
    ]

    def side(row: Row, name: str) -> str:
        return row[name] + ("" if row.get("time") is None else f", time {row['time']}")

    contrasts = [
        Contrast(row["region"], row["quantity"], (side(row, "a"), side(row, "b")), comparison, row["cautions"])
        for row, comparison in compared
    ]
    return render_batch(entries, contrasts=contrasts, settings=settings.for_report(), name=root.name, totals=totals)
