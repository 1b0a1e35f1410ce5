"""The public `Model`."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from stochseg.core.digest import digest
from stochseg.core.geometry import unit_ratio
from stochseg.fitting.cuts import Cuts
from stochseg.fitting.learning.classifier import Classifier
from stochseg.fitting.learning.validation import Validation
from stochseg.fitting.numbering import Looks
from stochseg.options import MOST_REGIONS, Appearance, Problem
from stochseg.store.choices import described, rebuilt
from stochseg.store.json_files import MODEL_FORMAT
from stochseg.uncertainty.calibration import Calibration

_SAME_SIZE = 1e-3  # pixels whose sides differ by less than this share come from one instrument


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    """What `fit` has settled for some images, and for others of their kind. Pass it on as `model=`.

    It holds no pixels. Intensities, noise and temperature are fitted anew to each image.

    Attributes
    ----------
    ids : tuple of int
        The label of each region.
    background : int or None
        The id of the region around the objects, which also fills a blank image. None lets each image decide.
    region_model, smoothness, blur, features, channels, edge_blur
        The options that it fixes, as given or as chosen. `region_model` is the option `model`.
    ndim, channel_count, spacing, unit
        The images that it is for: 2D or 3D, how many channels are segmented, and the size of their pixels.
    """

    ids: tuple[int, ...]
    region_model: Any  # None if it was made from costs
    smoothness: float | None  # None lets each image choose
    blur: tuple[float, ...]
    features: Any = None
    channels: tuple[int, ...] | None = None
    edge_blur: float = 1.0
    ndim: int
    channel_count: int
    spacing: tuple[float, ...]
    unit: str | None = None
    background: int | None = None
    looks: Looks = ()  # if marks have said which region is which
    classifier: Classifier | None = None  # if the region model is "learned"
    validation: Validation | None = None  # if marks were held out to choose the region model
    calibration: Calibration | None = None
    cuts: Cuts | None = None  # if numbered outlines have taught where objects are cut

    def __post_init__(self) -> None:
        Problem(smoothness=self.smoothness), Appearance(edge_blur=self.edge_blur)
        if not 2 <= len(self.ids) <= MOST_REGIONS or (np.diff([0, *self.ids, 2**63 - 1]) <= 0).any():
            raise ValueError(f"its ids are {self.ids}, but must be 2 to {MOST_REGIONS} rising numbers above 0")
        if self.background not in (None, *self.ids):
            raise ValueError(f"its background is {self.background}, but its regions are {self.ids}")
        sizes = np.array([*self.spacing, *self.blur])
        if len(self.blur) != len(self.spacing) or not np.isfinite(sizes).all() or min(self.spacing, default=0) <= 0:
            raise ValueError(f"its spacing is {self.spacing} and its blur {self.blur}, which are no sizes by axis")
        found, wanted = self.classifier, (len(self.ids), self.ndim, self.channel_count)
        if found and (found.regions, found.ndim, found.channels) != wanted:
            raise ValueError("its classifier does not match its ids, axes and channels")
        if self.looks and not (
            np.shape(self.looks) == (len(self.ids), 2 * self.channel_count) and np.isfinite(self.looks).all()
        ):
            raise ValueError("the looks of its regions do not match its ids and channels")

    @cached_property
    def digest(self) -> str:
        """The same for equal models, also after saving and loading."""
        return digest(self._described())

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write it to one file, which `stochseg.load` opens. The file holds no pixels and no code.

        Parameters
        ----------
        path : str or Path
            Such as "cells.model".
        overwrite : bool
            Lets it replace a different saved model. Nothing else is ever replaced.
        """
        MODEL_FORMAT.write(Path(path).expanduser(), self.entries(), overwrite)

    def entries(self) -> dict[str, Any]:
        """All of it, as JSON holds it.

        :meta private:
        """
        return MODEL_FORMAT.entries(self._described())

    @classmethod
    def from_entries(cls, entries: Any) -> "Model":
        """:meta private:"""
        model = MODEL_FORMAT.parsed(entries, cls)
        return replace(
            model, region_model=rebuilt("model", model.region_model), features=rebuilt("features", model.features)
        )

    def options(self) -> dict[str, Any]:
        """Those that hold for any image.

        :meta private:
        """
        if self.region_model is None:
            raise ValueError(
                "this model was made from costs, so it says nothing of how regions look; "
                "give a result of fit, or of sample or segment on an image"
            )
        return {
            "model": self.region_model,
            "regions": len(self.ids),
            "smoothness": self.smoothness,
            "features": self.features,
            "channels": self.channels and list(self.channels),
            "edge_blur": self.edge_blur,
        }

    @property
    def background_label(self) -> int | None:
        """Its place among the ids, from 1 up.

        :meta private:
        """
        return self.background and 1 + self.ids.index(self.background)

    @property
    def taught_parts(self) -> list[Any]:
        """What it has learnt from people's marks and outlines. Each says in words how well.

        :meta private:
        """
        return [part for part in (self.classifier, self.validation, self.calibration, self.cuts) if part is not None]

    def check_suits(self, ndim: int, channel_count: int) -> None:
        """:meta private:"""
        if ndim != self.ndim:
            raise ValueError(f"the model is for {self.ndim}D images, but this one is {ndim}D; fit one to such images")
        if channel_count != self.channel_count:
            raise ValueError(
                f"the model is for images of {self.channel_count} channel(s), but this one has {channel_count}; "
                "choose as many with channels, check channel_axis, or fit a model to such images"
            )

    def has_pixels_of(self, spacing: tuple[float, ...], unit: str | None) -> bool:
        """Whether it was fitted to pixels of this size.

        :meta private:
        """
        sides = np.multiply(spacing, unit_ratio(unit, self.unit))
        return len(sides) == len(self.spacing) and np.allclose(sides, self.spacing, _SAME_SIZE, 0)

    def blur_for(self, spacing: tuple[float, ...], unit: str | None) -> tuple[float, ...] | int | None:
        """The option `blur`. Pixels of another size come from another instrument, whose blur must be estimated.

        :meta private:
        """
        if not any(self.blur):
            return 0
        is_same = self.has_pixels_of(spacing, unit)
        return tuple(width * unit_ratio(self.unit, unit) for width in self.blur) if is_same else None

    def _described(self) -> "Model":
        return replace(self, region_model=described(self.region_model), features=described(self.features))

    def __repr__(self) -> str:
        sides = " x ".join(f"{side:g}" for side in self.spacing)
        pixels = f", with pixels of {sides} {self.unit or 'units'}" if self.unit or set(self.spacing) != {1} else ""
        blur = f", blur=({', '.join(f'{width:.3g}' for width in self.blur)})" if any(self.blur) else ""
        features = "" if self.features is None else f", features={self.features!r}"
        lines = [
            f"Model of regions {self.ids} in {self.ndim}D images of {self.channel_count} channel(s){pixels}",
            f"model={self.region_model!r}, smoothness={self.smoothness}{blur}{features}",
            *map(str, self.taught_parts),
        ]
        return "\n  ".join(lines)
