"""Which fitted model each image takes, and the fitting of those that a batch lacks."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from stochseg.batch.images import InputImage
from stochseg.batch.jobs import FitJob
from stochseg.batch.pool import BatchPool
from stochseg.files.format_1 import ANY_CHANNELS
from stochseg.files.settings import RunSettings, model_name, shares_model
from stochseg.options import Progress

if TYPE_CHECKING:
    from stochseg.fitted.model import Model

_MOST_SEEDED = 10  # images whose seeds teach a batch's model. `fit` holds them all in memory.


def models_for(image: InputImage, settings: RunSettings) -> dict[str, "Model"]:
    """Those of the settings that it takes, by name."""
    name, models, options = image.model_name, settings.models, image.options
    taught = [model for model in models.values() if model.looks]
    if image.pixels == settings.fitted_to or not shares_model(
        options | {"separate_models": False} if taught else options
    ):
        return {}
    if (untyped := models.get(model_name(image.ndim, 1))) and untyped.channel_count == ANY_CHANNELS:
        return {name: replace(untyped, channel_count=image.channel_count)}
    if name in models:
        return {name: models[name]}
    # A taught model says why it does not suit the image, where a new one would silently number the regions otherwise.
    return {name: taught[0]} if taught and not isinstance(options.get("seeds"), Path) else {}


def missing_models(images: list[InputImage], settings: RunSettings, pool: BatchPool) -> dict[str, "Model | str"]:
    """A model for each kind of image that has none, or why none could be fitted."""
    kinds: dict[str, dict[str, InputImage]] = {}
    for image in images:
        if shares_model(image.options) and image.pixels != settings.fitted_to and not models_for(image, settings):
            kinds.setdefault(image.model_name, {})[image.identity] = image
    # In the order of their content, so that their names do not count.
    ordered = [[alike[identity] for identity in sorted(alike)] for alike in kinds.values()]
    jobs = [FitJob(each[:_MOST_SEEDED] if "seeds" in each[0].options else each) for each in ordered]
    pool.callback(Progress("choosing a model", 0, 1))
    return {job.images[0].model_name: model for job, model in pool.results(jobs)}
