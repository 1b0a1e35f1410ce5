"""The error that all tiles have in common, taken from a run on the mosaic and its simulated trials."""

from collections.abc import Mapping

import numpy as np

from stochseg.results.posterior import Posterior

_QUANTITIES = ("volume", "surface", "count", "intensity")


def pixel_variances(frequencies: np.ndarray, draws: int) -> np.ndarray:
    """Their sum over each region's map. Unlike the chance of being wrong, few draws estimate it without bias."""
    return np.array([(each * (1 - each)).sum(dtype=float) for each in frequencies]) * draws / max(draws - 1, 1)


def errors_of(mosaic: Posterior) -> dict[str, np.ndarray]:
    """The arrays that `Bias` takes, from exact draws."""
    arrays = {"bias.doubt": pixel_variances(mosaic.draws.frequencies, len(mosaic.draws))}
    for name in _QUANTITIES:
        estimates = [mosaic.measure(name, region) for region in mosaic.ids]
        arrays[f"bias.{name}"] = np.nan_to_num(np.stack([[each.raw, each.draws - each.raw] for each in estimates], 2))
        arrays[f"bias.{name}.common"] = np.array([each.common for each in estimates])
    arrays["bias.volume"] /= np.prod(mosaic.scene.lattice.spacing)
    return arrays | {"bias.widening": np.array([_widening(mosaic, region) for region in mosaic.ids])}


def _widening(mosaic: Posterior, region: int) -> float:
    """How much wider the trials make the interval of a single object."""
    volumes = mosaic.objects(region).measure("volume")
    varies = volumes.raw.std(0) > 0
    return float(np.median(volumes.draws[:, varies].std(0) / volumes.raw[:, varies].std(0))) if varies.any() else 1.0


class Bias:
    """What to add to each draw of a whole-image measurement.

    The tiles' own scatter is independent, and so adds in quadrature by itself. What corrects the mosaic for bias, and
    widens it by the doubt of that, grows in proportion instead. So does the mosaic's scatter, which holds the doubt
    of the parameters, as far as the image is larger than the mosaic.
    """

    def __init__(self, errors: Mapping[str, np.ndarray], variances: np.ndarray, draws: int) -> None:
        self._errors, self._draws, self._variances = errors, draws, variances
        self._ratios = variances / errors["bias.doubt"].clip(1)

    def of_sizes(self) -> np.ndarray:
        """(draws, regions), in pixels. What one region gains, the others lose."""
        shifts = np.stack([self._shifts("volume", place) * ratio for place, ratio in enumerate(self._ratios)], 1)
        return shifts - shifts.sum(1, keepdims=True) * self._variances / max(self._variances.sum(), 1e-9)

    def of_total(self, name: str, place: int, mean: float) -> np.ndarray:
        """For a boundary's size or a count, which has this mean in the whole image."""
        sampled = self._errors[f"bias.{name}"][0, :, place].mean()
        return self._shifts(name, place) * (mean / max(sampled, 1) if name == "count" else mean / (sampled or 1))

    def of_intensity(self, place: int) -> np.ndarray:
        """(draws, channels)"""
        return self._shifts("intensity", place).reshape(self._draws, -1)

    def common(self, name: str, place: int) -> float:
        """As in an `Estimate`. The first format does not have it."""
        return float(self._errors.get(f"bias.{name}.common", np.zeros(len(self._ratios)))[place])

    def widening(self, place: int) -> float:
        """For a small part, such as an object or a slice, whose own scatter is most of its error."""
        return float(self._errors["bias.widening"][place])

    def _shifts(self, name: str, place: int) -> np.ndarray:
        raw, shifts = self._errors[f"bias.{name}"][:, :, place]
        # A count scatters by single objects, which owe little to the parameters.
        share = 0 if name == "count" else (1 - 1 / max(self._ratios[place], 1)) ** 0.5
        shifts = shifts + (raw - raw.mean(0)) * share
        taken = shifts[np.arange(self._draws) * len(shifts) // self._draws]
        return shifts.mean(0) + (taken - taken.mean(0)) * shifts.std(0) / taken.std(0).clip(1e-30)
