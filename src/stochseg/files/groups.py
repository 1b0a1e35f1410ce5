"""A table that says which group each image belongs to, as people type it in a spreadsheet."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from stochseg.files.names import folded
from stochseg.files.read import located, stem
from stochseg.files.tables import Table, cell_text, typed_tables

LEFT_OUT = "-"
_HEADINGS = (("group", "groups"), ("condition", "treatment"))  # the first pair wins
_PAIR_HEADINGS = "pair", "specimen", "subject", "patient", "animal", "mouse", "id"  # the earliest wins

Hits = dict[int, dict[int, list[str]]]  # by column and row, the images that a cell could name


class Grouping(NamedTuple):
    """By image, in the table's order."""

    groups: dict[str, str]
    specimens: dict[str, str]  # empty unless a column is headed pair, specimen or the like


def read_groups(path: Path, images: Mapping[str, Path], required: Collection[str]) -> Grouping:
    """Those of the images that are `required` must be in the table."""
    try:
        names = _Names(images)
        table, hits = max(((each, names.hits(each)) for each in typed_tables(path)), key=_coverage)
        if not hits:
            raise ValueError("it names none of the images; give a column of their file names, and one of their groups")
        groups = _assigned(table, hits, required, images)
        if missing := [_label(images[image]) for image in required if image not in groups]:
            more = f" and {len(missing) - 1} more" * (len(missing) > 1)
            raise ValueError(
                f"it does not name {missing[0]}{more}; add a row, with the group {LEFT_OUT} to leave it out"
            )
        groups = {image: group for image, group in groups.items() if group != LEFT_OUT}
        if len(set(groups.values())) < 2:
            raise ValueError("all the images are in one group, so there is nothing to compare; name at least two")
        _check_spellings(path, Counter(groups.values()))
        return Grouping(groups, _specimens(table, hits, groups.keys() & required))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _specimens(table: Table, hits: Hits, required: Collection[str]) -> dict[str, str]:
    names = _name_column(table, hits)
    if not (columns := _pair_columns(table, names, hits[names])):
        return {}
    specimens = dict[str, str]()
    for row, named in hits[names].items():
        if (cell := _cell(table, row, columns[0])) not in ("", LEFT_OUT):
            specimens |= dict.fromkeys(named, _number(cell))
        elif lacking := [each for each in named if each in required]:
            raise ValueError(f"row {row + 1} names {lacking[0]}, but no specimen; fill it in")
    return specimens


def _label(image: Path) -> str:
    return image.relative_to(located(image)[0].parent).as_posix()


def _check_spellings(path: Path, sizes: Counter[str]) -> None:
    """Bb and bb are two genotypes, but a spelling that only one image has is more likely a slip."""
    first: dict[str, str] = {}
    for group in sizes:
        if (other := first.setdefault(folded(group), group)) == group:
            continue
        told = f"the groups {other} and {group} differ only in capitals"
        if min(sizes[group], sizes[other]) == 1:
            raise ValueError(f"{told}, and one has a single image; spell them alike, or tell them apart by more")
        warnings.warn(f"{path}: {told}, and are kept apart; if they are one group, spell them alike", stacklevel=3)


class _Names:
    """An image may be named with or without its suffix and its folders."""

    def __init__(self, images: Mapping[str, Path]) -> None:
        self._images, self._paths = dict[str, list[str]](), images
        for image, path in images.items():
            # A file of several images names them all.
            own, file = (self._keys(each.absolute().as_posix()) for each in (path, located(path)[0]))
            for key in {_key(image), _key(stem(path)), *own, *file}:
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
    return _number(folded(cell_text(name)))


def _number(name: str) -> str:
    """A spreadsheet turns 007 into 7."""
    return name.lstrip("0") or "0" if name.isdigit() else name


def _covered(*columns: dict[int, list[str]]) -> set[str]:
    return {image for column in columns for images in column.values() for image in images}


def _coverage(reading: tuple[Table, Hits]) -> tuple[int, int]:
    table, hits = reading
    return len(_covered(*hits.values())), sum(len(table[row]) > 1 for column in hits.values() for row in column)


def _name_column(table: Table, hits: Hits) -> int:
    def rank(column: int) -> tuple[int, bool, bool, int]:
        is_pairs = folded(_heading(table, column, first := min(hits[column]))) in _PAIR_HEADINGS
        # Row numbers can pass for the names of numbered images, so of two such columns the later one counts.
        return len(_covered(hits[column])), not is_pairs, not table[first][column].isdigit(), column

    return max(hits, key=rank)


def _assigned(table: Table, hits: Hits, required: Collection[str], paths: Mapping[str, Path]) -> dict[str, str]:
    names = _name_column(table, hits)
    counts = [len(_covered(column)) for column in hits.values()]
    if len(hits) > 1 and sum(counts) == len(_covered(*hits.values())) and not _covered(hits[names]) >= set(required):
        cells = [(row, column, _heading(table, column, min(rows))) for column, rows in hits.items() for row in rows]
    else:
        column = _group_column(table, names, hits[names])
        cells = [(row, names, _cell(table, row, column)) for row in hits[names]]
    groups, spellings = dict[str, str](), dict[str, str]()
    for row, column, group in cells:
        where, (image, *namesakes) = f"row {row + 1} names {table[row][column]}", hits[column][row]
        if len({located(paths[each])[0] for each in (image, *namesakes)}) > 1:
            raise ValueError(f"{where}, which could be {image} or {namesakes[0]}; add its suffix or its folder")
        if not group:
            raise ValueError(f"{where}, but no group; fill it in, or write {LEFT_OUT} to leave the image out")
        group = spellings.setdefault(_spelling(group), group)
        for each in (image, *namesakes):
            if groups.setdefault(each, group) != group:
                raise ValueError(f"{where} in {group}, but an earlier row has it in {groups[each]}; keep one")
    return groups


def _spelling(group: str) -> str:
    """Capitals mean nothing in a word such as Control. In a symbol, such as Bb, mM or AaBbCc, they may."""

    def plain(word: re.Match[str]) -> str:
        is_alleles = re.fullmatch(r"((.)\2)+", word[0], re.IGNORECASE)
        return word[0] if is_alleles else word[0].casefold()

    return re.sub(r"[^\W\d_]{4,}", plain, normalize("NFKC", group).rstrip("."))


def _cell(table: Table, row: int, column: int) -> str:
    return table[row][column] if column < len(table[row]) else ""


def _heading(table: Table, column: int, first: int) -> str:
    """In a table with a column of images for each group."""
    return next(filter(None, (_cell(table, row, column) for row in reversed(range(first)))), "")


def _other_columns(table: Table, names: int, rows: Collection[int]) -> list[int]:
    return sorted({column for row in rows for column, cell in enumerate(table[row]) if cell and column != names})


def _headed(table: Table, names: int, rows: Collection[int], headings: Collection[str]) -> list[int]:
    above = table[: min(rows)]
    return sorted({each for cells in above for each, cell in enumerate(cells) if folded(cell) in headings} - {names})


def _pair_columns(table: Table, names: int, rows: Collection[int]) -> list[int]:
    """A single column beside the names holds the groups, however it is headed."""
    found = [each for word in _PAIR_HEADINGS for each in _headed(table, names, rows, (word, f"{word}s", f"{word} id"))]
    others = _other_columns(table, names, rows)
    return [each for each in found if each in others] if len(others) > 1 else []


def _group_column(table: Table, names: int, rows: Collection[int]) -> int:
    for headings in _HEADINGS:
        if len(headed := _headed(table, names, rows, headings)) == 1:
            return headed[0]
    others = [each for each in _other_columns(table, names, rows) if each not in _pair_columns(table, names, rows)]
    if len(others) != 1:
        cause = f"{len(others)} columns could hold the groups" if others else "there is no column of groups"
        raise ValueError(f"{cause} beside the images' names; head the right one with the word group")
    return others[0]
