"""Tables that open rightly in a spreadsheet."""

import csv
import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def write_csv(path: Path, rows: Sequence[Row], columns: Sequence[str] = ()) -> None:
    """Excel needs a byte-order mark to show accents. Other readers trip over it, so plain ASCII has none."""
    text = io.StringIO(newline="")
    columns = columns or list(rows[0])
    csv.writer(text).writerows([columns, *([_cell(row.get(column)) for column in columns] for row in rows)])
    path.write_bytes(text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig", "replace"))


def read_csv(path: Path) -> list[Row]:
    """One that `write_csv` wrote, with its numbers as floats."""

    def value(cell: str) -> float | str:
        try:
            return float(cell)
        except ValueError:
            return cell

    with path.open(encoding="utf-8-sig", newline="") as file:
        return [{name: value(cell) for name, cell in row.items()} for row in csv.DictReader(file)]


def write_workbook(path: Path, sheets: dict[str, list[Row]]) -> None:
    """Its numbers are numbers and its names are text in every country, which CSV cannot promise."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "A2"
        for line, values in enumerate([list(rows[0]), *(row.values() for row in rows)], 1):
            for column, value in enumerate(values, 1):
                if isinstance(value, str) or (isinstance(value, float) and not math.isfinite(value)):
                    text = ILLEGAL_CHARACTERS_RE.sub("?", str(value).encode(errors="replace").decode())
                    sheet.cell(line, column, text).data_type = "s"
                else:
                    sheet.cell(line, column, value)
    book.save(path)


def _cell(value: Any) -> Any:
    # Names and units come from the user's files, and a spreadsheet must not take one for a formula.
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return f"{value:.10g}" if isinstance(value, float) else value
