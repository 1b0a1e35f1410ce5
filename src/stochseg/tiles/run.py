"""A tiled run from its input to its last tile, going on from whatever its folder already holds."""

import math
import secrets
from functools import partial
from typing import Any

import numpy as np

from stochseg.core.threads import Workers
from stochseg.fitted.scene import Scene
from stochseg.fitting.resolve import Choices
from stochseg.optimize.minimise import minimise
from stochseg.options import MOST_REGIONS, Segmenting
from stochseg.store.choices import described
from stochseg.tiles.bias import sample_mosaic
from stochseg.tiles.crew import Crew
from stochseg.tiles.folder import LABELS, PROBABILITY, Folder, is_tiled
from stochseg.tiles.grid import HALO, dimensions
from stochseg.tiles.intake import Frame, Source, take_in
from stochseg.tiles.learn import Learner
from stochseg.tiles.ome import create_group, label_metadata, probability_metadata
from stochseg.tiles.specimen import mask_specimen
from stochseg.tiles.survey import Survey
from stochseg.tiles.tile import run_tile

_BLUR_REACH = 4  # widths of the blur by which a halo is wider than `_BEYOND_BLUR`
_BEYOND_BLUR = 4
_PADDING = (
    "The constant padding around the field of view was left out. Any air around a specimen still counts as a region, "
    'so a fraction is no porosity; for that, set mask="specimen".'
)


def run_tiles(folder: Folder, source: Source, plan: dict[str, Any], choices: Choices, crew: Crew) -> None:
    """`plan` is what the folder records of the image and the settings. Its seed may be None."""
    finds_specimen = plan["settings"].get("mask") == "specimen"
    may_be_padded = finds_specimen or source.layers.keys().isdisjoint({"mask", "seeds"})
    frame = Frame.of(source, plan["shape"], plan["segmented"]) if may_be_padded else None
    if frame is not None or finds_specimen:
        plan["layers"]["mask"] = "bool"
    if is_tiled(folder.path) and folder.has("model"):
        _check_same(folder, plan)
        if take_in(source, frame, folder, crew, copy=False) != folder.load("model")["fingerprint"]:
            raise ValueError(f"output {folder.path} holds a run on other pixels, mask or marks; choose another folder")
    else:
        if folder.path.exists() and not is_tiled(folder.path) and (folder.path.is_file() or any(folder.path.iterdir())):
            raise ValueError(f"output {folder.path} exists, and holds no tiled run; choose a new or an empty folder")
        folder.begin(plan | {"seed": secrets.randbelow(10**6) if plan["seed"] is None else plan["seed"]})
        fingerprint = take_in(source, frame, folder, crew, copy=True)
        if finds_specimen:
            mask_specimen(folder, crew)
        _fit_model(folder, choices, crew, fingerprint, [_PADDING] if frame is not None and not finds_specimen else [])
    crew.map("tiles", partial(run_tile, folder), [tile for tile in folder.grid.tiles if not folder.has(tile)])


def _check_same(folder: Folder, plan: dict[str, Any]) -> None:
    def flat(each: dict[str, Any]) -> dict[str, Any]:
        return (
            {name: each[name] for name in plan if name not in ("settings", "run", "version")}
            | each["settings"]
            | each["run"]
        )

    old, new = flat(folder.plan), flat(plan | ({"seed": folder.plan["seed"]} if plan["seed"] is None else {}))
    for name in old | new:
        if old.get(name) != new.get(name):
            raise ValueError(
                f"output {folder.path} holds a run with {name}={old.get(name)!r}, not {new.get(name)!r}; "
                "give the same image and options to go on with it, or choose another folder"
            )


def _fit_model(folder: Folder, choices: Choices, crew: Crew, fingerprint: str, cautions: list[str]) -> None:
    plan, survey = folder.plan, Survey(folder, crew)
    ids, rng = _ids(survey, plan), np.random.default_rng(np.random.SeedSequence(plan["seed"], spawn_key=(0,)))
    with Workers(crew.threads) as workers:
        learnt = Learner(folder, ids, choices, crew, workers).learn(survey)
        energy, pyramid, costs, found, *_ = learnt.fit
        if plan["kind"] == "sample":
            costs, bias = sample_mosaic(learnt, ids, rng, crew, workers)
        else:
            run = Segmenting(callback=crew.fitting)
            best = minimise(energy, pyramid, costs, None, run, rng, workers).best.state
            costs, bias = energy.ordered(best).costs, {}
    create_group(folder.path / "labels", labels=[LABELS.rpartition("/")[2]])
    folder.create(LABELS, ids.dtype, None, **label_metadata(ids.tolist()))
    if plan["kind"] == "sample":
        folder.create(PROBABILITY, np.float32, len(ids), **probability_metadata(ids.tolist()))
    scene, widths = Scene.of(energy, ids, None, None), energy.blur.widths if energy.blur else (0,)
    halo = max(HALO[dimensions(folder.grid.shape)], math.ceil(_BLUR_REACH * max(widths)) + _BEYOND_BLUR)
    notes = {
        "fingerprint": fingerprint,
        "ids": ids.tolist(),
        "halo": plan["settings"].get("halo", halo),
        "model": described(scene.model),
        "blur": scene.blur,
        "sampled_pixels": int(np.count_nonzero(energy.inside)),
        "cautions": [*cautions, *found],
    }
    folder.save("model", notes, learnt.frozen(costs).arrays() | bias)


def _ids(survey: Survey, plan: dict[str, Any]) -> np.ndarray:
    regions = plan["settings"].get("regions")
    ids = survey.seeded_ids if "seeds" in plan["layers"] else list(range(1, 1 + (regions or 2)))
    if not 2 <= len(ids) <= MOST_REGIONS or regions not in (None, len(ids)):
        raise ValueError(
            f"seeds mark {len(ids)} region(s) where there are data, with ids {ids[:8]}, but "
            f"{regions or f'2 to {MOST_REGIONS}'} are needed; mark every region, the background too"
        )
    for stray in sorted(set(survey.corrected_ids) - set(ids)):
        raise ValueError(f"a correction names region {stray}, but the regions are {ids}; mark with one of those")
    return np.array(ids, np.min_scalar_type(ids[-1]))
