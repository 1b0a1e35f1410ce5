"""A table that says which group each image belongs to, as people type it in a spreadsheet."""

import csv
import io
from collections.abc import Collection, Mapping
from pathlib import Path

from stochseg.files.inputs import folded
from stochseg.files.read import stem

LEFT_OUT = "-"
_HEADINGS = (("group", "groups"), ("condition", "treatment"))  # the first pair wins
_MOST_BYTES = 2**26

Table = list[list[str]]
Hits = dict[int, dict[int, list[str]]]  # by column and row, the images that a cell could name


def read_groups(path: Path, images: Mapping[str, Path], required: Collection[str]) -> dict[str, str]:
    """The group of each of the images, in the table's order. Those that are `required` must be in it."""
    try:
        names = _Names(images)
        table, hits = max(((each, names.hits(each)) for each in _readings(path)), key=_promise)
        groups = _assigned(table, hits, required)
        if missing := [images[image].name for image in required if image not in groups]:
            more = f" and {len(missing) - 1} more" * (len(missing) > 1)
            raise ValueError(
                f"it does not name {missing[0]}{more}; add a row, with the group {LEFT_OUT} to leave it out"
            )
        groups = {image: group for image, group in groups.items() if group != LEFT_OUT}
        if len(set(groups.values())) < 2:
            raise ValueError("all the images are in one group, so there is nothing to compare; name at least two")
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from error
    return groups


def _readings(path: Path) -> list[Table]:
    """Each sheet of a workbook, or the text as split by each usual separator."""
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
        return [[list(map(_text, row)) for row in sheet.values] for sheet in sheets]
    from charset_normalizer import from_bytes

    text = str(from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best() or "")
    readers = (csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True) for mark in ",;\t|")
    return [[list(map(_text, row)) for row in reader] for reader in readers]


def _text(cell: object) -> str:
    return "" if cell is None else " ".join(str(cell).split())


class _Names:
    """An image may be named with or without its suffix and its folders."""

    def __init__(self, images: Mapping[str, Path]) -> None:
        self._images, self._paths = dict[str, list[str]](), images
        for image, path in images.items():
            for key in {_key(image), *self._keys(path.absolute().as_posix())}:
                self._images.setdefault(key, []).append(image)

    @staticmethod
    def _keys(name: str) -> list[str]:
        """From the most telling to the least."""
        parts = name.replace("\\", "/").strip("/'").split("/")
        ends = parts[-1], stem(Path(parts[-1]))
        return [_key("/".join([*parts[start:-1], end])) for start in range(len(parts)) for end in ends]

    def _named(self, cell: str) -> list[str]:
        found = next((self._images[key] for key in self._keys(cell) if key in self._images), [])
        return [each for each in found if cell in (self._paths[each].name, stem(self._paths[each]))] or found

    def hits(self, table: Table) -> Hits:
        hits: Hits = {}
        for row, cells in enumerate(table):
            for column, cell in enumerate(cells):
                if cell and (images := self._named(cell)):
                    hits.setdefault(column, {})[row] = images
        return hits


def _key(name: str) -> str:
    """A spreadsheet turns 007 into 7."""
    return name.lstrip("0") or "0" if name.isdigit() else folded(_text(name))


def _covered(*columns: dict[int, list[str]]) -> set[str]:
    return {image for column in columns for images in column.values() for image in images}


def _promise(reading: tuple[Table, Hits]) -> tuple[int, int]:
    table, hits = reading
    return len(_covered(*hits.values())), sum(len(table[row]) > 1 for column in hits.values() for row in column)


def _assigned(table: Table, hits: Hits, required: Collection[str]) -> dict[str, str]:
    if not hits:
        raise ValueError("it names none of the images; give a column of their file names, and one of their groups")
    # Row numbers can pass for the names of numbered images, so of two such columns the later one counts.
    names = max(hits, key=lambda each: (len(_covered(hits[each])), not table[min(hits[each])][each].isdigit(), each))
    counts = [len(_covered(column)) for column in hits.values()]
    if len(hits) > 1 and sum(counts) == len(_covered(*hits.values())) and not _covered(hits[names]) >= set(required):
        cells = [(row, column, _heading(table, column, min(rows))) for column, rows in hits.items() for row in rows]
    else:
        column = _group_column(table, names, hits[names])
        cells = [(row, names, _cell(table, row, column)) for row in hits[names]]
    groups, spellings = dict[str, str](), dict[str, str]()
    for row, column, group in cells:
        where, (image, *rivals) = f"row {row + 1} names {table[row][column]}", hits[column][row]
        if rivals:
            raise ValueError(f"{where}, which could be {image} or {rivals[0]}; add its suffix or its folder")
        if not group:
            raise ValueError(f"{where}, but no group; fill it in, or write {LEFT_OUT} to leave the image out")
        group = spellings.setdefault(folded(group).rstrip("."), group)
        if groups.setdefault(image, group) != group:
            raise ValueError(f"{where} in {group}, but an earlier row has it in {groups[image]}; keep one")
    return groups


def _cell(table: Table, row: int, column: int) -> str:
    return table[row][column] if column < len(table[row]) else ""


def _heading(table: Table, column: int, first: int) -> str:
    """In a table with a column of images for each group."""
    return next(filter(None, (_cell(table, row, column) for row in reversed(range(first)))), "")


def _group_column(table: Table, names: int, rows: Collection[int]) -> int:
    others = sorted({column for row in rows for column, cell in enumerate(table[row]) if cell and column != names})
    for headings in _HEADINGS:
        headed = [
            each for each in others if any(folded(_cell(table, row, each)) in headings for row in range(min(rows)))
        ]
        if len(headed) == 1:
            return headed[0]
    if len(others) != 1:
        cause = f"{len(others)} columns could hold the groups" if others else "there is no column of groups"
        raise ValueError(f"{cause} beside the images' names; head the right one with the word group")
    return others[0]
