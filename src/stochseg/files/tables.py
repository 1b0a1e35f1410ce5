"""Tables that open rightly in a spreadsheet, and those that people save from one."""

import csv
import io
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_GARBLED = re.compile(r"[^\0-\x7f]{3}|[ƒ¤¦¨¬¯¸]|[a-zA-Z][£¥³¹¼¾¿][a-zA-Z]")
_MOST_BYTES = 2**26

Table = list[list[str]]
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


def typed_tables(path: Path) -> list[Table]:
    """The ways to read a person's table: each sheet of a workbook, or the text as split by each usual separator."""
    if not path.is_file() or path.stat().st_size > _MOST_BYTES:
        raise ValueError("it does not exist, or is no table of under 64 MB; check its name and folder")
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise ValueError("its format cannot be read; save it as .xlsx or CSV")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        from openpyxl import load_workbook

        try:
            sheets = load_workbook(io.BytesIO(path.read_bytes()), data_only=True).worksheets
        except Exception as error:  # of every kind, from a damaged archive
            raise ValueError(f"it is no workbook ({error}); save it again as .xlsx or CSV") from error
        return [[list(map(cell_text, row)) for row in sheet.values] for sheet in sheets]
    from charset_normalizer import from_bytes

    best = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    text = str(best or "")
    # Almost any bytes pass for Western European text, but that never has three accents in a row, nor these signs.
    if best is None or "\0" in text or (best.encoding == "cp1252" and _GARBLED.search(text)):
        raise ValueError("its encoding is not UTF-8, UTF-16 or Western European; save it as CSV UTF-8, or as .xlsx")
    readers = (csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True) for mark in ",;\t|")
    try:
        return [[list(map(cell_text, row)) for row in reader] for reader in readers]
    except csv.Error as error:
        raise ValueError(f"it is no table ({error}); give a CSV or .xlsx file") from error


def cell_text(cell: object) -> str:
    return "" if cell is None else " ".join(str(cell).split())


def _cell(value: Any) -> Any:
    # Names and units come from the user's files, and a spreadsheet must not take one for a formula.
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return f"{value:.10g}" if isinstance(value, float) else value
