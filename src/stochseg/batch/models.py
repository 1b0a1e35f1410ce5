"""Which fitted model each image takes, and the fitting of those that a batch lacks."""

from dataclasses import replace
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
    models, taught = settings.models, [model for model in settings.models.values() if model.looks]
    options = image.options | ({"separate_models": False} if taught else {})
    if image.pixels == settings.fitted_to or not shares_model(options):
        return {}
    found = {name: models[name] for name in image.wanted_models if name in models}
    if settings.command == "cells":
        return found
    (name,) = image.wanted_models
    if (migrated := models.get(model_name(image.ndim, 1))) and migrated.channel_count == ANY_CHANNELS:
        return {name: replace(migrated, channel_count=image.channel_count)}
    # A taught model says why it does not suit the image, where a new one would silently number the regions otherwise.
    return found or ({name: taught[0]} if taught and "seeds" not in options else {})


def missing_models(images: list[InputImage], settings: RunSettings, pool: BatchPool) -> dict[str, "Model | str"]:
    """By name, each model that the images could share but the settings lack, or why it could not be fitted."""
    kinds: dict[str, list[InputImage]] = {}
    # In the order of their content, so that their names do not count.
    for _, image in sorted({image.identity: image for image in images}.items()):
        if shares_model(image.options) and image.pixels != settings.fitted_to:
            for name in image.wanted_models.keys() - models_for(image, settings).keys():
                kinds.setdefault(name, []).append(image)
    jobs = [
        FitJob(name, alike[: _MOST_SEEDED if "seeds" in alike[0].options else None]) for name, alike in kinds.items()
    ]
    pool.callback(Progress("choosing a model", 0, 1))
    return {job.model: model for job, model in pool.results(jobs)}
