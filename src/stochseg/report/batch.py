"""The page of a batch: a row for each input, and the comparison between groups."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from stochseg.measure.comparison import Comparison
from stochseg.plots.colours import REGIONS
from stochseg.report.markup import data_url, filled, listed
from stochseg.report.methods import REFERENCES, batch_methods
from stochseg.report.numbers import (
    NO_VALUE,
    Measurement,
    Number,
    Row,
    is_true,
    measurements,
    quantity_name,
    scale_of,
    unit_of,
)
from stochseg.report.overview import thumbnail

_MAIN = ("volume", "fraction", "count", "foci_per_cell")
_MOST_REGIONS = 3  # whose numbers fit in a row
_THUMBNAIL_SIDE = 128
_MOST_THUMBNAILS = 2000  # about 10 MB of them


class Entry(NamedTuple):
    """One input of a batch."""

    name: str
    folder: str = ""  # of its results, relative to the batch's page, with forward slashes
    rows: Sequence[Row] = ()  # of its measurements.csv
    overview: Path | None = None  # its overview.png
    group: str = ""
    error: str = ""  # why it failed, if it did
    cautions: Sequence[str] = ()


class Contrast(NamedTuple):
    """One measurement, compared between two groups."""

    region: int
    quantity: str
    names: tuple[str, str]
    comparison: Comparison
    cautions: str = ""  # on the images behind it


class _Line(NamedTuple):
    entry: Entry
    link: str
    thumbnail: str | None
    status: str
    cells: dict[tuple[int, str], Measurement]


def render_batch(
    entries: Sequence[Entry],
    *,
    contrasts: Sequence[Contrast] = (),
    settings: Mapping[str, Any] = {},
    name: str = "",
    totals: Sequence[Row] = (),
) -> str:
    """One HTML page that links to the report of each entry, to be saved as UTF-8. `totals` are audited rows."""
    from natsort import natsorted

    groups = list(dict.fromkeys([*(name for each in contrasts for name in each.names), *(e.group for e in entries)]))
    entries = natsorted(entries, key=lambda entry: (groups.index(entry.group), entry.name))
    is_flat = not any(row["unit"].endswith("^3") for entry in entries for row in entry.rows)
    lines = [_line(entry, is_flat, number < _MOST_THUMBNAILS) for number, entry in enumerate(entries)]
    columns = {key: cell for line in lines for key, cell in line.cells.items()}
    regions = sorted({region for region, _ in columns})[: 1 + _MOST_REGIONS]
    counted = {region for region, quantity in columns if quantity == "count"} or set(regions[1:])
    main = _MAIN if len(regions) <= 2 else _MAIN[:2]
    keys = [(region, each) for region in regions for each in (main if region in counted else ["fraction"])]
    has_channels = any(contrast.quantity == "intensity_1" for contrast in contrasts)
    contrasts = sorted(contrasts, key=lambda contrast: (contrast.region not in counted, contrast.region))
    has_intervals = any(cell.number.interval for cell in columns.values())
    replicate = "specimen" if any(row.get("specimen") for entry in entries for row in entry.rows) else "image"
    statuses = [line.status for line in lines]
    return filled(
        "batch.html",
        name=name,
        lines=lines,
        columns={key: columns[key] for key in keys if key in columns},
        has_groups=any(entry.group for entry in entries),
        is_uncorrected=any(not cell.number.is_complete for line in lines for cell in line.cells.values()),
        has_intervals=has_intervals,
        totals=measurements(totals, is_flat),
        methods=batch_methods(statuses, settings, contrasts, replicate, has_intervals, bool(totals)),
        references=REFERENCES,
        contrasts=[
            _described(each, is_flat, has_channels, each.region in (counted or [each.region])) for each in contrasts
        ],
        group_colours=REGIONS[:2],
        settings=listed(settings),
    )


def _line(entry: Entry, is_flat: bool, has_thumbnail: bool) -> _Line:
    flags = {is_true(row["converged"]) for row in entry.rows if row.get("converged") not in (None, "")}
    status = "failed" if entry.error else "done" if not flags else "converged" if all(flags) else "not converged"
    return _Line(
        entry,
        "./" + quote(f"{entry.folder}/report.html".lstrip("/"), errors="surrogateescape"),
        _thumbnail(entry.overview) if has_thumbnail and entry.overview else None,
        status,
        {(each.region, each.quantity): each for each in measurements(entry.rows, is_flat) if each.quantity in _MAIN},
    )


def _thumbnail(overview: Path) -> str | None:
    try:
        return data_url(thumbnail(overview, _THUMBNAIL_SIDE), lossy=True)
    except OSError:  # the user has removed or changed the picture of an earlier run, whose numbers still count
        return None


def _described(contrast: Contrast, is_flat: bool, has_channels: bool, is_main: bool) -> dict[str, Any]:
    comparison, scale = contrast.comparison, scale_of(contrast.quantity)
    chance = comparison.probability_of_increase
    return {
        "names": contrast.names,
        "counts": [len(group) for group in comparison.replicates],
        "region": contrast.region,
        "is_main": is_main,
        "name": quantity_name(contrast.quantity, is_flat, has_channels),
        "unit": unit_of(contrast.quantity, comparison.difference.unit),
        "numbers": [
            *(Number.of(each, scale) for each in (comparison.a, comparison.b, comparison.difference)),
            _ratio(comparison),
        ],
        "chance": "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}",
        "cautions": contrast.cautions,
        "dots": _dots(comparison),
    }


def _ratio(comparison: Comparison) -> Number:
    """A ratio to something that may be 0 has no upper end."""
    mean, (low, high) = comparison.ratio.mean, comparison.ratio.interval()
    if math.isfinite(mean) and math.isfinite(low) and math.isfinite(high):
        return Number.of(comparison.ratio)
    return Number(
        f"{mean:.3g}" if math.isfinite(mean) else NO_VALUE, f"at least {low:.2g}" if 0 < low < math.inf else ""
    )


def _dots(comparison: Comparison) -> list[list[float]]:
    """Where each replicate lies between the lowest and the highest, from 0 to 1."""
    means = [[each.mean for each in group] for group in comparison.replicates]
    low, high = min(map(min, means)), max(map(max, means))
    return [[(mean - low) / (high - low) if high > low else 0.5 for mean in group] for group in means]
