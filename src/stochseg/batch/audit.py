"""An audit of a folder of results: the page that asks about its points, and the figures that the answers give."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from stochseg.api.audit import audit
from stochseg.api.load import load
from stochseg.batch.summary import add_estimates, result_folders
from stochseg.core.digest import digest
from stochseg.files.manifest import Manifest
from stochseg.files.tables import Table, typed_tables, write_csv
from stochseg.measure.audit.result import Audit
from stochseg.report.audit import answer_columns, render_audit
from stochseg.report.numbers import AUDITED
from stochseg.results.base import RunResult
from stochseg.uncertainty.estimate import Estimate

POINTS, PAGE = "audit.json", "audit.html"


def write_audit(folder: Path, points: int | None = None, rng: int | None = None, overwrite: bool = False) -> Path:
    """Returns the page. An audit of the same results is kept, since someone may be answering it."""
    places, subject = _results(folder)
    opened = cast(Callable[[Path], RunResult], load)
    earlier = load(folder / POINTS) if (folder / POINTS).exists() else None
    if isinstance(earlier, Audit) and not overwrite:
        if earlier.subject != subject or points not in (None, len(earlier.points)) or rng is not None:
            raise ValueError(
                f"{folder} holds an audit of other points or results; add --overwrite to replace it, "
                "after which its answers are of no use"
            )
        asked = earlier
    elif earlier is None and (folder / PAGE).exists():
        raise ValueError(f"{folder} already holds {PAGE}, which belongs to no audit; move it out first")
    else:
        asked = replace(audit(map(opened, places), 100 if points is None else points, rng), subject=subject)
    page = render_audit(asked, map(opened, places), name=folder.resolve().name)
    asked.save(folder / POINTS, overwrite=True)
    (folder / PAGE).write_text(page, "utf-8")
    return folder / PAGE


def add_audited(folder: Path, answers: Path) -> list[tuple[int, str, Estimate]]:
    """Put the audited size and fraction of each region into the folder's tables and report, and return them."""
    _, subject = _results(folder)
    asked = load(folder / POINTS) if (folder / POINTS).exists() else None
    if not isinstance(asked, Audit) or asked.subject != subject:
        raise ValueError(f"{folder} holds no audit of its present results; make one first, without --answers")
    try:
        estimates = audited_estimates(asked, _read_answers(answers, asked))
    except ValueError as error:
        raise ValueError(f"{answers}: {error}") from error
    add_estimates(folder, estimates)
    return estimates


def audited_estimates(asked: Audit, answers: Sequence[float | None]) -> list[tuple[int, str, Estimate]]:
    """The rows that an audit adds to a table: each as its region, its quantity and its estimate."""
    return [
        (region, AUDITED + quantity, asked.measure(quantity, region, answers=answers))
        for region in asked.ids
        for quantity in ("volume", "fraction")
    ]


def write_answers(path: Path, asked: Audit, answers: Sequence[int | None]) -> None:
    """As the page saves them."""
    points = zip(asked.images.tolist(), asked.points.tolist(), answers, strict=True)
    rows = ((number, image, *point, answer) for number, (image, point, answer) in enumerate(points, 1))
    write_csv(path, [dict(zip(answer_columns(asked), row, strict=True)) for row in rows])


def _results(folder: Path) -> tuple[list[Path], str]:
    """The folder of each result, and a digest of all that decided them."""
    places = list(result_folders(folder).values())
    return places, digest([(each.image, each.key, each.model, each.rng) for each in map(Manifest.read, places)])


def _read_answers(path: Path, asked: Audit) -> list[float | None]:
    """In the order of the points, however the table has been sorted or saved since."""
    columns = answer_columns(asked)[1:]
    header, rows = _rows_under(columns, path)
    places = {(image, *point): n for n, (image, point) in enumerate(zip(asked.images, asked.points, strict=True))}
    given: dict[int, float] = {}
    for row in rows:
        cells = dict(zip(header, row, strict=False))
        if not cells.get("answer"):
            continue
        try:
            *point, answer = (float(cells.get(name, "").replace(",", ".")) for name in columns)
        except ValueError:
            raise ValueError(f"the row {', '.join(row)} holds more than numbers; answer with a region's id") from None
        if (place := places.get(tuple(point))) is None:
            raise ValueError(f"the row {', '.join(row)} is no point of this audit; answer the folder's own {PAGE}")
        if given.setdefault(place, answer) != answer:
            raise ValueError(f"the point in the row {', '.join(row)} has two different answers; keep one")
    return [given.get(place) for place in range(len(places))]


def _rows_under(columns: list[str], path: Path) -> tuple[list[str], Table]:
    """The first row that holds these headings, and the rows below it. A title or notes may stand above."""
    for table in typed_tables(path):
        for number, row in enumerate(table):
            if set(columns) <= set(header := [cell.casefold().replace(" ", "_") for cell in row]):
                return header, table[number + 1 :]
    raise ValueError(f"it lacks the columns {', '.join(columns)}; give the file that {PAGE} saved")
