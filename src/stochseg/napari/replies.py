"""A result as the panel is sent it: its maps, and the rows of its tables."""

from typing import Any

import numpy as np

import stochseg as ss
from stochseg.files.manifest import TabledEstimate
from stochseg.napari import messages as m
from stochseg.report.numbers import AUDITED, measurements
from stochseg.report.objects import object_tables


def result_maps(posterior: ss.Posterior) -> m.ResultMaps:
    return m.ResultMaps(
        posterior.labels,
        posterior.ids,
        posterior.background,
        posterior.probability,
        posterior.entropy,
        len(posterior.draws),
        (mark.position, mark.gain) if (mark := posterior.suggest_mark()) else None,
        posterior.converged,
        str(posterior.diagnostics),
        posterior.cautions,
        str(posterior.fitted.validation or ""),
    )


def region_rows(tabled: list[TabledEstimate], posterior: ss.Posterior) -> list[m.RegionRow]:
    """In the report's words and digits."""
    shown = measurements((each.row() for each in tabled), len(posterior.scene.lattice.shape) == 2)
    rows = []
    for each, (region, _, name, unit, (mean, interval, is_corrected)) in zip(tabled, shown, strict=True):
        cells = name, f"{mean} {unit}".strip(), interval + " *" * (not is_corrected)
        rows.append(m.RegionRow(region, cells, _budget(each)))
    return rows


def _budget(estimate: TabledEstimate) -> str:
    if estimate.quantity.startswith(AUDITED):
        return "It rests on your answers, and holds whatever the model got wrong."
    if not 0 < (total := sum(sd**2 for sd in estimate.budget.values())) < np.inf:
        return ""
    shares = ", ".join(f"{source} {sd**2 / total:.0%}" for source, sd in estimate.budget.items())
    return f"Shares of its variance: {shares}. {estimate.advice}"


def object_rows(objects: dict[int, Any]) -> tuple[list[str], list[m.ObjectRow]]:
    """The report's table, with each object's place."""
    headings, rows = list[str](), []
    ndim = len((scene := next(iter(objects.values())).scene).lattice.shape)
    for table in object_tables(objects, ndim == 2):
        headings = ["Object", *(name + f" ({unit})" * bool(unit) for name, unit in table.columns), "Probability"]
        places = np.column_stack([objects[table.region][f"centroid_{axis}"] for axis in range(ndim)])
        for (number, probability, values), place in zip(table.rows, places / scene.lattice.spacing, strict=False):
            cells = (f"{each.mean} ({each.interval})" if each.interval else each.mean for each in values)
            rows.append(m.ObjectRow(table.region, (str(number), *cells, f"{probability:.2f}"), tuple(place)))
    return headings, rows
