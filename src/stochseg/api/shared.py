"""What carries over from one image to others in a batch: the fitted choices, and the numbering that seeds taught."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from stochseg.api import fingerprint
from stochseg.options import Appearance, Problem
from stochseg.options.command import Reading, among

if TYPE_CHECKING:
    from stochseg.fitted.scene import Scene
    from stochseg.results.outline import Outline

_MOST_PIXELS = 2**20  # that are looked at to tell regions apart
_MARKS = 16  # in each region: enough to tell which is which, and too few to move an outline


def dimensions(shape: tuple[int, ...]) -> str:
    """Images share a model if this is the same, since a smoothness means other things in 2D and 3D."""
    return "3D" if sum(length > 1 for length in shape) == 3 else "2D"


@dataclass(frozen=True)
class SharedModel:
    """The choices that `like` passes on, in a form that can be written down."""

    smoothness: float
    model: str = "auto"
    blur: tuple[float, ...] = ()
    spacing: tuple[float, ...] = ()
    under: str = ""  # the fingerprint of the options under which they were made
    origin: str = ""  # that of the image that they were made for, with the choices themselves

    @classmethod
    def of(cls, scene: "Scene", options: dict[str, Any], pixels: str) -> Self:
        model = scene.model if isinstance(scene.model, str) else "auto"
        choices = cls(float(scene.smoothness), model, scene.blur, tuple(scene.lattice.spacing), _problem(options))
        return replace(choices, origin=choices._origin(pixels))

    def suits(self, options: dict[str, Any]) -> bool:
        """Whether it was chosen for the same problem. One that was typed by hand suits any."""
        return self.under in ("", _problem(options))

    def options(self, pixels: str, spacing: tuple[float, ...], channels: int) -> dict[str, Any]:
        """For its own image there are none: the same choices are made again, and give the very same result."""
        if self.origin == self._origin(pixels):
            return {}
        chosen: dict[str, Any] = {"smoothness": self.smoothness, "model": self.model}
        if not any(self.blur):
            return chosen | {"blur": 0}
        is_same_instrument = len(spacing) == len(self.spacing) and np.allclose(spacing, self.spacing, 1e-3, 0)
        return chosen | ({"blur": list(self.blur)} if is_same_instrument and channels == 1 else {})

    def _origin(self, pixels: str) -> str:
        return fingerprint.of_values(pixels, self.smoothness, self.model, self.blur)


def _problem(options: dict[str, Any]) -> str:
    given = among(options, Reading, Appearance, Problem).items()
    plain = {name: value for name, value in given if isinstance(value, int | float | str | list)}
    return fingerprint.of_values({name: plain[name] for name in plain.keys() - {"stack", "box", "connected"}})


def is_shareable(options: dict[str, Any]) -> bool:
    """Objects that marks pick out always get the same model, which does not suit the sorting of all pixels."""
    return not (options.get("separate_models") or options.get("connected") or "box" in options)


def typical(candidates: list[SharedModel]) -> SharedModel:
    """Of those with the commonest model, the one of middling smoothness. An odd image is so outvoted."""
    kinds = [(each.model, any(each.blur)) for each in candidates]
    commonest = Counter(kinds).most_common(1)[0][0]
    alike = [each for each, kind in zip(candidates, kinds, strict=True) if kind == commonest]
    return sorted(alike, key=lambda each: (each.smoothness, each.blur))[len(alike) // 2]


@dataclass(frozen=True)
class Taught:
    """How the regions looked that seeds named, so that regions of other images get the same ids."""

    ids: tuple[int, ...]
    looks: tuple[tuple[float, ...], ...]

    @classmethod
    def by(cls, result: "Outline") -> Self:
        return cls(result.ids, tuple(map(tuple, _looks(result).round(4).tolist())))

    def seeds_for(self, result: "Outline") -> np.ndarray:
        """A few marks deep within each of a result's regions, with the id of the one that it resembles."""
        from scipy.ndimage import distance_transform_cdt
        from scipy.optimize import linear_sum_assignment

        looks = _looks(result)
        if looks.shape != np.shape(self.looks):
            raise ValueError(
                f"it has {looks.shape[1] // 2} channels, but the seeds of the settings were drawn on "
                f"{len(self.looks[0]) // 2}; choose as many with --channel, or give it seeds of its own"
            )
        _, matches = linear_sum_assignment(((looks[:, None] - np.array(self.looks)) ** 2).sum(-1))
        seeds = np.zeros(result.labels.shape, np.min_scalar_type(max(self.ids)))
        for region, match in zip(result.ids, matches, strict=True):
            if not (depth := distance_transform_cdt(result.labels == region)).any():
                raise ValueError(f"nothing in it looks like region {self.ids[match]} of the seeds; give it its own")
            deep = np.flatnonzero(2 * depth > depth.max())
            seeds.flat[deep[:: len(deep) // _MARKS + 1]] = self.ids[match]
        return seeds


def _looks(result: "Outline") -> np.ndarray:
    """Each region's mean and spread in each channel, against the other regions', so that exposure does not count."""
    scene, labels = result.scene, result.labels
    assert scene.pixels is not None
    sparse = (slice(None, None, int((labels.size / _MOST_PIXELS) ** (1 / labels.ndim)) + 1),) * labels.ndim
    channels = scene.appearance.get("channels")
    values = np.asarray(scene.pixels[sparse], float)[..., slice(None) if channels is None else np.ravel(channels)]
    known, labels = np.isfinite(values).all(-1), np.asarray(labels[sparse])
    members = [values[known & (labels == region)] for region in result.ids]
    looks = np.array([[*each.mean(0), *each.std(0)] if len(each) else [0] * 2 * values.shape[-1] for each in members])
    looks = looks - looks.mean(0)
    return looks / (np.linalg.norm(looks) or 1)
