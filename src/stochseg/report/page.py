"""report.html: all about one run."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from stochseg.mcmc.diagnostics import LEAST_ESS, LEAST_MAP_ESS, MOST_RHAT, Diagnostics
from stochseg.plots.colours import REGIONS, colour
from stochseg.plots.histogram import Histogram
from stochseg.report.markup import filled, listed
from stochseg.report.methods import REFERENCES, methods, pixels_in_words
from stochseg.report.numbers import Measurement, Row, measurements
from stochseg.report.planes import Result, diagnostics_of
from stochseg.report.slices import stacks

_MOST_CARDS = 1 + len(REGIONS)


class Region(NamedTuple):
    id: int
    colour: str
    measurements: dict[str, Measurement]
    histogram: Histogram | None  # of its size


class Check(NamedTuple):
    question: str
    statistic: str
    value: str
    bound: str
    passes: bool


def render(result: Result, *, name: str, settings: Mapping[str, Any], rows: Iterable[Row]) -> str:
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
        `corrected`.
    """
    scene, diagnostics = result.scene, diagnostics_of(result)
    table = measurements(rows, len(scene.lattice.shape) == 2)
    has_cards = len(result.ids) <= _MOST_CARDS
    regions = [
        Region(
            region,
            colour(place),
            {each.quantity: each for each in table if each.region == region},
            Histogram.of(result.measure("volume", region)) if diagnostics and has_cards else None,
        )
        for place, region in enumerate(result.ids)
    ]
    return filled(
        "report.html",
        name=name,
        size=pixels_in_words(scene),
        unit=scene.unit_to(1),
        has_image=scene.model is not None,
        stacks=stacks(result),
        regions=regions,
        has_cards=has_cards,
        columns=list({each.quantity: each for each in table}.values()),
        is_uncorrected=any(not each.number.is_corrected for each in table),
        is_calibrated=_is_calibrated(result, settings),
        diagnostics=diagnostics,
        checks=_checks(diagnostics) if diagnostics else [],
        cautions=result.cautions,
        methods=methods(result, settings, table, _is_calibrated(result, settings)),
        references=REFERENCES,
        settings=listed(settings),
    )


def _is_calibrated(result: Result, settings: Mapping[str, Any]) -> bool:
    return getattr(result, "calibrated", settings.get("calibration") is not None)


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
            f"at least {LEAST_MAP_ESS:.0f}",
            map_ess >= LEAST_MAP_ESS,
        ),
    ]
