"""Rows of measurements.csv as people read them."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from stochseg.fitted.scene import Scene
from stochseg.uncertainty.estimate import Estimate, rounded

Row = Mapping[str, Any]  # its values may also be the text that the file holds

_NAMES = {
    "surface": "surface area",
    "count": "objects",
    "object_volume": "mean object volume",
    "connected": "connected share",
}
NO_VALUE = "–"
AUDITED = "audited_"  # begins the name of a quantity that a person's answers gave
_SHARES = ("fraction", "connected")  # which are shown in percent
_POWERS = {"^2": "²", "^3": "³"}


class Number(NamedTuple):
    """A measurement, to the digits that its interval supports."""

    mean: str
    interval: str = ""
    is_complete: bool = True  # whether the interval holds more than the noise: a correction, or doubt about the model

    @classmethod
    def of(cls, estimate: Estimate | float, scale: float = 1) -> "Number":
        if not isinstance(estimate, Estimate):
            return cls(_grouped(format(estimate * scale, ".0f" if abs(estimate * scale) >= 1000 else ".4g")))
        is_complete = estimate.is_corrected or estimate.noise is not None
        return cls.between(estimate.mean, *estimate.interval(), scale, estimate.is_whole, is_complete)

    @classmethod
    def between(cls, mean: float, low: float, high: float, scale: float, is_whole: bool, is_complete: bool) -> "Number":
        middle, first, last = map(_grouped, rounded(mean * scale, low * scale, high * scale, is_whole=is_whole))
        return cls(middle, f"{first} to {last}", is_complete)


class Measurement(NamedTuple):
    region: int
    quantity: str
    name: str
    unit: str
    number: Number


def measurements(rows: Iterable[Row], is_flat: bool) -> list[Measurement]:
    rows = list(rows)
    has_channels = any(row["quantity"] == "intensity_1" for row in rows)
    has_definition = any(float(row.get("sd_definition") or 0) > 0 for row in rows)
    found = []
    for row in rows:
        quantity, mean = row["quantity"], float("nan" if row["mean"] in (None, "") else row["mean"])
        if math.isnan(mean):
            number = Number(NO_VALUE)
        elif row.get("low") in (None, ""):
            number = Number.of(mean, scale_of(quantity))
        else:
            ends, is_complete = (float(row["low"]), float(row["high"])), has_definition or is_true(row["corrected"])
            number = Number.between(mean, *ends, scale_of(quantity), quantity == "count", is_complete)
        name = quantity_name(quantity, is_flat, has_channels)
        found.append(Measurement(int(row["region"]), quantity, name, unit_of(quantity, row["unit"]), number))
    return found


def quantity_name(quantity: str, is_flat: bool, has_channels: bool = True) -> str:
    if quantity.startswith("intensity_"):
        return "Mean intensity" + (f", channel {quantity.removeprefix('intensity_')}" if has_channels else "")
    name = _NAMES.get(quantity, quantity.replace("_", " "))
    return (name.replace("volume", "area") if is_flat else name).capitalize()


def scale_of(quantity: str) -> float:
    return 100 if quantity.removeprefix(AUDITED) in _SHARES else 1


def unit_of(quantity: str, unit: str) -> str:
    return "%" if scale_of(quantity) == 100 else "" if quantity == "count" else unit_text(unit)


def unit_text(unit: str) -> str:
    """As it is printed, where tables spell it in ASCII."""
    unit = re.sub(r"^um\b", "µm", unit)
    return unit[:-2] + _POWERS[unit[-2:]] if unit[-2:] in _POWERS else unit


def scene_unit(scene: Scene, power: int = 1) -> str:
    return unit_text(scene.unit_to(power))


def is_true(value: object) -> bool:
    return str(value).lower() == "true"


def _grouped(number: str) -> str:
    """With narrow spaces between thousands, which no country mistakes for a decimal mark, and a real minus."""
    spaced = re.sub(r"^(-?)(\d{5,})", lambda match: match[1] + f"{int(match[2]):,}".replace(",", "\u202f"), number)
    return re.sub("^-", "−", spaced)
