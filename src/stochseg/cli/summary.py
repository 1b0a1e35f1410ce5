"""What a batch writes for all its images together: the table, the comparison between groups, and the page."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from stochseg.cli.messages import print_table, warn
from stochseg.files.comparisons import common_unit, comparisons, in_one_unit, object_in
from stochseg.files.folder import Manifest
from stochseg.files.settings import Settings
from stochseg.files.tables import Row, read_csv, write_csv, write_workbook
from stochseg.measure.comparison import Comparison

WRITTEN = ("measurements.csv", "measurements.xlsx", "objects.csv", "comparisons.csv", "report.html", "settings.toml")


@dataclass(frozen=True)
class Member:
    """An image of a batch, or one of its time points."""

    name: str
    folder: str  # its input's
    time: int | None
    place: str  # its own folder
    expected: Manifest
    contents: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    written: Manifest | None = None

    def with_results(self, root: Path, failures: dict[str, str], needs_draws: bool) -> Self:
        manifest = None if self.place in failures else Manifest.of(root / self.place)
        if manifest and manifest.finished and manifest.is_like(self.expected):
            unused = {} if needs_draws else {"draws": [None] * len(manifest.contents["rows"])}
            return replace(self, contents=manifest.contents | unused, written=manifest)
        return replace(self, error=failures.get(self.place, "its run is not finished"))

    def objects(self, root: Path) -> list[Row]:
        if not self.written or "objects.csv" not in self.written.files:
            return []
        if self.written.is_as_written(root / self.place, "objects.csv"):
            return read_csv(root / self.place / "objects.csv")
        warn(f"{self.place}/objects.csv was changed or removed, so the batch's objects.csv is without its objects.")
        return []


def write_summary(staged: Path, root: Path, members: list[Member], groups: dict[str, str], settings: Settings) -> None:
    """`groups` go by the inputs' folders."""
    has_time, rows, objects = any(member.time is not None for member in members), [], []
    for member in members:
        head: Row = {"image": member.name} | ({"time": member.time} if has_time else {})
        head |= {"group": groups.get(member.folder, "")} if groups else {}
        measured = zip(member.contents.get("rows", []), member.contents.get("draws", []), strict=True)
        rows += [head | row | {"folder": member.place, "draws": draws} for row, draws in measured]
        objects += [head | row | {"folder": member.place} for row in member.objects(root)]
    rows, unit = in_one_unit(rows), common_unit(rows)
    if objects:  # volumes and colour images have more columns
        columns = dict.fromkeys(name for row in sorted(objects, key=len, reverse=True) for name in row)
        write_csv(staged / "objects.csv", [object_in(unit, row) for row in objects], list(columns))
    if len(units := sorted({row["unit"] for row in rows if row["quantity"] == "volume"})) > 1:
        warn(f"Sizes are in {' and '.join(units)}, which cannot be converted; mind the table's unit column.")
    compared = _compared(rows, list(groups.values()))
    sheets = {"measurements": [{name: row[name] for name in row if name != "draws"} for row in rows]}
    sheets |= {"comparisons": [row for row, _ in compared]} if compared else {}
    for title, table in sheets.items():
        write_csv(staged / f"{title}.csv", table)
    write_workbook(staged / "measurements.xlsx", sheets)
    page = _page(root, members, sheets["measurements"], groups, compared, settings)
    (staged / "report.html").write_text(page, "utf-8", "replace")


def _compared(rows: list[Row], groups: list[str]) -> list[tuple[Row, Comparison]]:
    compared, obstacles = [], dict[str, None]()
    for row, comparison in comparisons(rows, groups):
        if isinstance(comparison, str):
            obstacles[f"Not all of {row['a']} and {row['b']} is compared: {comparison}."] = None
        else:
            compared.append((row, comparison))
    for obstacle in obstacles:
        warn(obstacle)
    table = [["", "region", "ratio of sizes", "90% interval"]]
    for row, comparison in compared:
        if row["quantity"] == "volume" and row.get("time") is None:
            mean, low, high = comparison.ratio.rounded()
            table.append([f"{row['b']} / {row['a']}", str(row["region"]), mean, f"{low} to {high}"])
    print_table(table if len(table) > 1 else [])
    return compared


def _page(
    root: Path,
    members: list[Member],
    rows: list[Row],
    groups: dict[str, str],
    compared: list[tuple[Row, Comparison]],
    settings: Settings,
) -> str:
    from stochseg.report import Contrast, Entry, render_batch

    own: dict[str, list[Row]] = {}
    for row in rows:
        own.setdefault(row["folder"], []).append(row)
    entries = [
        Entry(
            member.name + ("" if member.time is None else f", time {member.time}"),
            folder=member.place,
            rows=own.get(member.place, []),
            overview=path if not member.error and (path := root / member.place / "overview.png").exists() else None,
            group=groups.get(member.folder, ""),
            error=member.error,
            cautions=tuple(member.contents.get("warnings", ())),
        )
        for member in members
    ]

    def side(row: Row, name: str) -> str:
        return row[name] + ("" if row.get("time") is None else f", time {row['time']}")

    contrasts = [Contrast(row["region"], row["quantity"], (side(row, "a"), side(row, "b")), c) for row, c in compared]
    shared = {"like": next(iter(settings.models.values()))} if settings.models else {}
    return render_batch(entries, contrasts=contrasts, settings=shared | settings.options, name=root.name)
