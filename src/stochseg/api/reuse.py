"""How a fitted `Model`, given as `model` or as `like`, becomes the options of a run."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from stochseg.api.layout import as_image, chosen_channels, layout, pixel_shape
from stochseg.core.image import checked_spacing
from stochseg.energy.lattice import Lattice
from stochseg.fitted.model import Model
from stochseg.fitted.scene import Resolved, Scene
from stochseg.options import Appearance, Problem


class Reuse(NamedTuple):
    options: dict[str, Any]  # those that were given, and the model's for the rest
    model: Model | None = None
    is_changed: bool = False  # whether an option overrules the model

    def settled(self, scene: Scene) -> Model | None:
        """The model of the run that has this scene."""
        if self.model is None or not self.is_changed:
            return self.model
        names = "region_model", "smoothness", "blur", "spacing", "unit", "features", "channels", "edge_blur"
        model = replace(self.model, **{name: getattr(scene.choices(), name) for name in names})
        return model if scene.model == self.model.region_model else replace(model, classifier=None, validation=None)


def reuse(image: Any, options: dict[str, Any]) -> Reuse:
    """No pixel is read. An image that the model does not suit is refused."""
    given = {name: value for name, value in options.items() if value is not None}
    if (model := _taken_model(given)) is None:
        return Reuse(options)
    fixed = model.options()
    merged = fixed | given
    source, appearance, problem = as_image(image), Appearance.of(merged), Problem.of(merged)
    spacing, channel_axis = layout(source, appearance, problem)
    *shape, channels = pixel_shape(source.data, channel_axis, spacing is not None)
    lattice = Lattice(shape, checked_spacing(spacing, len(shape)))
    model.check_suits(len(lattice.axes), len(chosen_channels(np.arange(channels), appearance)))
    # Only some region models can hold a blur, so it goes with the region model.
    if merged["model"] == model.region_model:
        merged.setdefault("blur", model.blur_for(lattice.spacing, source.unit))
    if merged["regions"] != len(model.ids):
        return Reuse(merged)
    is_changed = "blur" in given or not all(np.array_equal(merged[name], fixed[name]) for name in fixed)
    return Reuse(merged, model, is_changed)


def _taken_model(given: dict[str, Any]) -> Model | None:
    like = given.pop("like", None)
    if isinstance(given.get("model"), os.PathLike):
        from stochseg.api.load import load

        given["model"] = load(given["model"])
    if isinstance(given.get("model"), Model | Resolved):
        if like is not None:
            raise ValueError("model and like both give a fitted model; give one of them")
        like = given.pop("model")
    if not isinstance(like, Model | Resolved | None):
        raise ValueError(
            f"like is a {type(like).__name__}, which holds no model; "
            "give the result of sample or segment on an image, or its Energy"
        )
    return like.fitted if isinstance(like, Resolved) else like
