"""report.html: all about one run."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from stochseg.mcmc.diagnostics import LEAST_ESS, MOST_RHAT, Diagnostics
from stochseg.plots.colours import MOST_LISTED, colour
from stochseg.plots.histogram import Histogram
from stochseg.plots.planes import Result, diagnostics_of
from stochseg.report.annotations import Annotations
from stochseg.report.markup import filled, listed
from stochseg.report.methods import REFERENCES, has_definition, methods, pixels_in_words, problems_in_words, tiles_of
from stochseg.report.numbers import AUDITED, Measurement, Number, Row, measurements, quantity_name, scene_unit
from stochseg.report.objects import object_tables
from stochseg.report.slices import stacks
from stochseg.uncertainty.estimate import Estimate


class Region(NamedTuple):
    id: int
    colour: str
    measurements: dict[str, Measurement]
    is_background: bool
    histogram: Histogram | None  # of its size


class Budget(NamedTuple):
    """Where the doubt about a region's size comes from."""

    region: int
    shares: dict[str, float]  # of the variance, by source
    advice: str


class Check(NamedTuple):
    question: str
    statistic: str
    value: str
    bound: str
    passes: bool


def render(
    result: Result,
    *,
    name: str,
    settings: Mapping[str, Any],
    rows: Iterable[Row] | None = None,
    objects: Mapping[int, Any] = {},
) -> str:
    """One self-contained HTML page, to be saved as UTF-8.

    Parameters
    ----------
    result : Posterior or Segmentation
    name : str
        What the image is called.
    settings : mapping
        The options that the result was made with, with the seed as `rng`. The methods paragraph relies on them.
    rows : dicts
        Those of measurements.csv: `region`, `quantity`, `unit` and `mean`, and for an interval `low`, `high` and
        `corrected`. By default, the size of each region.
    objects : mapping
        The `Objects` of some regions, by id. They get a table, and their cuts and numbers are drawn.
    """
    scene, diagnostics = result.scene, diagnostics_of(result)
    table = _sizes(result) if rows is None else measurements(rows, len(scene.lattice.shape) == 2)
    annotations, background = Annotations.of(result, settings, objects), scene.background_label - 1
    pictures = stacks(result, annotations)
    is_masked, is_calibrated = any(stack.is_masked for stack in pictures), getattr(result, "calibrated", False)
    has_cards = len(result.ids) <= MOST_LISTED
    sizes = {region: result.measure("volume", region) for region in result.ids if diagnostics and has_cards}
    regions = [
        Region(
            region,
            colour(place, background),
            {each.quantity: each for each in table if each.region == region},
            place == background,
            Histogram.of(sizes[region]) if sizes else None,
        )
        for place, region in enumerate(sorted(result.ids))
    ]
    return filled(
        "report.html",
        name=name,
        size=pixels_in_words(scene),
        unit=scene_unit(scene),
        has_image=scene.gray is not None,
        stacks=pictures,
        is_masked=is_masked,
        regions=regions,
        legend=regions[:MOST_LISTED],
        has_cards=has_cards,
        columns=list({each.quantity: each for each in table}.values()),
        is_uncorrected=any(not each.number.is_complete for each in table),
        is_calibrated=is_calibrated,
        is_audited=any(each.quantity.startswith(AUDITED) for each in table),
        has_definition=has_definition(result),
        budgets=[
            _budget(region, size) for region, size in sizes.items() if region != result.ids[background] and size.sd
        ],
        annotations=annotations,
        object_tables=object_tables(objects, len(scene.lattice.shape) == 2),
        taught=[str(part) for part in scene.fitted.taught_parts],
        diagnostics=diagnostics,
        problems=problems_in_words(diagnostics) if diagnostics else "",
        tiles=tiles_of(diagnostics),
        checks=_checks(diagnostics) if diagnostics else [],
        cautions=result.cautions,
        methods=methods(result, settings, table, is_masked=is_masked, is_calibrated=is_calibrated),
        references=REFERENCES,
        settings=listed(settings),
    )


def _sizes(result: Result) -> list[Measurement]:
    ndim = len(result.scene.lattice.shape)
    name, unit = quantity_name("volume", ndim == 2), scene_unit(result.scene, ndim)
    return [Measurement(each, "volume", name, unit, Number.of(result.measure("volume", each))) for each in result.ids]


def _budget(region: int, size: Estimate) -> Budget:
    return Budget(region, {source: (sd / size.sd) ** 2 for source, sd in size.budget.items()}, size.advice)


def _checks(diagnostics: Diagnostics) -> list[Check]:
    if math.isnan(diagnostics.map_ess):
        return []
    rhat, ess, map_ess = max(diagnostics.rhat.values()), min(diagnostics.ess.values()), diagnostics.map_ess
    return [
        Check("Do the chains agree?", "Highest split R-hat", f"{rhat:.3f}", f"at most {MOST_RHAT}", rhat <= MOST_RHAT),
        Check(
            "Are there enough draws for the sizes?",
            "Fewest effective draws",
            str(int(ess)),
            f"at least {LEAST_ESS:.0f}",
            ess >= LEAST_ESS,
        ),
        Check(
            "Are there enough for the map?",
            "Effective draws where it is in doubt",
            str(int(map_ess)),
            f"at least {diagnostics.least_map_ess:.0f}",
            map_ess >= diagnostics.least_map_ess,
        ),
    ]
