"""A paragraph for a paper. Each sentence is said only if it is true of the run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from stochseg.core import installation
from stochseg.fitted.model import Model
from stochseg.fitted.scene import Scene
from stochseg.mcmc.diagnostics import Diagnostics
from stochseg.plots.planes import Result, diagnostics_of
from stochseg.plots.sections import cut_axes
from stochseg.report.numbers import AUDITED, Measurement, scene_unit
from stochseg.store.choices import name_of
from stochseg.uncertainty.simulation import TRIALS

REFERENCES = (
    "Juan, Keriven and Postelnicu. Stochastic Motion and the Level Set Method in Computer Vision: "
    "Stochastic Active Contours.",
    "Chang and Fisher. Efficient MCMC Sampling with Implicit Shape Representations. CVPR 2011.",
)
_BUILDS_ON = "which builds on stochastic active contours [1] and on the sampling of implicit shapes [2]."
_AUDIT = "Audited figures are difference estimates from a person's classification of randomly sampled pixels."
_MODELS = {
    "means": "Each region was modelled by its mean value, with Gaussian noise common to all regions",
    "local": "Each region was modelled by a mean value that varies across the image, with Gaussian noise",
    "gaussian": "Each region was modelled by a Gaussian distribution with its own mean and covariance",
    "mixture": "Each region was modelled by a mixture of Gaussian distributions",
    "kde": "Each region was modelled by a kernel density estimate",
    "laplacian": "Each region was modelled by generalised Laplacian distributions of filter responses, and a "
    "pixel’s cost was the Kullback–Leibler divergence from those of its window",
    "poisson": "Each region was modelled by its rate of photons, with Poisson noise",
    "contrast": "Each pixel near a rough outline was compared with the local mean values on its two sides",
    "learned": "Small neural networks, trained on the marked pixels, classified each pixel by Gaussian derivatives "
    "of the image at several scales",
    "none": "The appearance of the regions was not modelled",
}
_SEARCHES = {"descent": "active-contour descent", "anneal": "simulated annealing of stochastic active contours"}
_CONSTRAINTS = {
    "seeds": "Pixels that had been marked beforehand kept their labels.",
    "corrections": "Some pixels were corrected, and kept the labels that they were given.",
    "connected": "Objects were picked out by their distance from those marks.",
    "box": "The object was confined to a given box.",
    "prior": "Another method's segmentation served as the prior.",
    "edges": "The boundary term was weighted by edge strength.",
    "balloon": "A balloon term of {} was added.",
    "init": "Initial labels were supplied.",
    "topology": "The topology was held to that of the initial labels.",
    "extra": "A custom term was added to the energy.",
}
_STAINS = {
    "cells": "A cell was grown around each nucleus, within the bright region of channel {}.",
    "foci": "Foci were the small peaks in channel {} that stood out from the noise and from the glow around them.",
}

Settings = Mapping[str, Any]


def methods(
    result: Result, settings: Settings, table: list[Measurement], *, is_masked: bool, is_calibrated: bool
) -> str:
    scene, diagnostics = result.scene, diagnostics_of(result)
    given = {name: value for name, value in settings.items() if value is not None}
    sentences = [
        f"The {'image' if len(scene.lattice.shape) == 2 else 'volume'} ({pixels_in_words(scene)}) was segmented into "
        f"{len(result.ids)} regions with stochseg {installation.version()}, {_BUILDS_ON}",
        *_data_term(scene, given, is_masked),
        *_parameters(scene, given),
        *(text.format(given[name]) for name, text in _CONSTRAINTS.items() if _is_on(given.get(name))),
        *(text.format(given[name]) for name, text in _STAINS.items() if name in given),
        getattr(result, "tiling_note", ""),
        *(_sampling(diagnostics, given) if diagnostics else _search(result, given)),
        *(_intervals(result, table, is_calibrated) if diagnostics else ()),
        *(_objects(scene, given) if any(each.quantity == "count" for each in table) else ()),
    ]
    return " ".join(filter(None, sentences))


def batch_methods(
    statuses: list[str],
    settings: Settings,
    contrasts: Sequence[Any],
    replicate: str,
    has_intervals: bool,
    is_audited: bool,
) -> str:
    """For all images of a batch together. `statuses` says how the run of each ended."""
    given = {name: value for name, value in settings.items() if value is not None}
    done, failed, open_runs = (
        len(statuses) - statuses.count("failed"),
        *map(statuses.count, ("failed", "not converged")),
    )
    sentences = [
        f"{done} image{'s were' if done != 1 else ' was'} segmented with stochseg {installation.version()},",
        _BUILDS_ON,
        f"A further {failed} could not be segmented, and had no part in the results." * bool(failed),
        *_shared_model(given),
        *(text.format(given[name]) for name, text in _CONSTRAINTS.items() if _is_on(given.get(name))),
        *(text.format(given[name]) for name, text in _STAINS.items() if name in given),
    ]
    if has_intervals:
        sentences += [
            f"For each image, segmentations were drawn by Markov chain Monte Carlo{_aside(_seed(given))}.",
            f"Of these runs, {open_runs} did NOT converge."
            if open_runs
            else "All runs passed the tests of convergence.",
            _moved(getattr(given.get("model"), "region_model", None)) * (given.get("doubt") != "noise"),
            "Measurements are means over the draws, with central 90% intervals.",
        ]
    if contrasts:
        paired = "in pairs, " * any(getattr(each.comparison, "paired", False) for each in contrasts)
        sentences += [
            f"Groups were compared {paired}with each {replicate} as one replicate. The intervals of differences "
            "hold the scatter between replicates, and no allowance was made for multiple comparisons."
        ]
    return " ".join(filter(None, [*sentences, _AUDIT * is_audited]))


def _shared_model(given: Settings) -> Iterator[str]:
    if not isinstance(model := given.get("model"), Model) or model.region_model is None:
        return
    name = model.region_model if isinstance(model.region_model, str) else name_of(model.region_model)
    if model.classifier and (taught := model.validation):
        marks = f"{'outlines' if taught.is_outlined else 'strokes'} in {taught.images} image{'s' * (taught.images > 1)}"
        yield f"All shared one model, which was taught by {marks} and had a cross-validated Dice of {taught.dice:.2f}."
        yield f"{_MODELS[name]}."
        return
    blur = f", blur {' × '.join(f'{width:.3g}' for width in model.blur)} {model.unit or 'pixels'}" * any(model.blur)
    smoothness = "" if model.smoothness is None else f", smoothness {model.smoothness:.3g}"
    yield (
        f"All shared one model (region model “{name}”{smoothness}{blur}), "
        "and intensities and noise were fitted to each image."
    )


def pixels_in_words(scene: Scene) -> str:
    shape, spacing = scene.lattice.shape, scene.lattice.spacing
    count = f"{' × '.join(map(str, shape))} {'pixels' if len(shape) == 2 else 'voxels'}"
    if scene.unit_to(1) == "px":
        return count
    return f"{count} of {' × '.join(f'{side:.4g}' for side in spacing)} {scene_unit(scene)}"


def has_definition(result: Result) -> bool:
    """Whether its draws hold doubt about the model."""
    return getattr(result, "doubt", None) == "all"


def tiles_of(diagnostics: Diagnostics | None) -> int:
    """0 for a run in one piece."""
    return getattr(diagnostics, "tiles", 0)


def problems_in_words(diagnostics: Diagnostics) -> str:
    problems = re.sub(r"\bvolume (\d+)", r"the size of region \1", "; ".join(diagnostics.problems))
    return re.sub(r"(?<!the )\benergy", "the energy", problems)


def _data_term(scene: Scene, given: Settings, is_masked: bool) -> Iterator[str]:
    if is_masked or "mask" in given:
        is_found = isinstance(given.get("mask"), str) and given["mask"] == "specimen"
        yield f"Only pixels inside {'the automatically detected specimen' if is_found else 'a mask'} were analysed."
    if scene.model is None:
        yield "The cost of each label at each pixel was supplied, in place of a model of the image."
        return
    if (channels := scene.appearance.get("channels")) is not None:
        numbers = [str(channel % max(scene.channels, 1)) for channel in np.ravel(channels)]
        yield f"The segmentation used channel{'s' * (len(numbers) > 1)} {_joined(numbers)} (counted from 0)."
    if (features := scene.appearance.get("features")) is not None:
        yield f"Pixels were described by {f'“{features}”' if isinstance(features, str) else 'custom'} features."
    name = scene.model if isinstance(scene.model, str) else name_of(scene.model)
    yield f"{_MODELS[name]} (model “{name}”)." if name in _MODELS else f"The regions were described by a {name} model."
    if any(scene.blur):
        widths = " × ".join(f"{width:.3g}" for width in scene.blur)
        unit = "pixels" if scene.unit_to(1) == "px" else scene_unit(scene)
        yield f"The instrument’s blur was modelled as a Gaussian with a standard deviation of {widths} {unit}."


def _parameters(scene: Scene, given: Settings) -> Iterator[str]:
    yield (
        f"A prior favoured short, smooth boundaries (smoothness {scene.smoothness:.3g}), and the data term was"
        if scene.smoothness
        else "Boundaries were not penalised (smoothness 0), and the data term was"
    ) + f" divided by a temperature of {scene.temperature:.3g}."
    names = ["smoothness"] if scene.model is None else ["model", "smoothness", "temperature"]
    reused = given["model"] if isinstance(given.get("model"), Model) else given.get("like")
    own = {name: value for name, value in given.items() if value is not reused}
    left = [name for name in [*names, *["blur"] * any(scene.blur)] if str(own.get(name, "auto")) == "auto"]
    shared = [name for name in left if reused is not None and name not in (*own, "temperature")]
    automatic = [name for name in left if name not in shared]
    is_fitted = isinstance(reused, Model)
    source = "chosen once, and shared between the images" if is_fitted else "taken from a reference image"
    for group, origin in ((shared, source), (automatic, "set automatically")):
        if group:
            yield f"The {_joined(group)} {'were' if len(group) > 1 else 'was'} {origin}."


def _sampling(diagnostics: Diagnostics, given: Settings) -> Iterator[str]:
    method = given.get("method", "auto")
    kind = "approximate " * str(method).startswith(("fan", "chen-radke"))
    details = [f"method “{method}”"] * (method != "auto") + _seed(given)
    most, scope = ("up to ", ", in every tile") if tiles_of(diagnostics) else ("", "")
    start = "separate starts" if diagnostics.started_apart else "one start"
    chains = f"{diagnostics.chains} chains from {start}, each" if diagnostics.chains > 1 else "one chain"
    yield (
        f"Segmentations were drawn by {kind}Markov chain Monte Carlo{_aside(details)}, with {chains} giving "
        f"{most}{diagnostics.draws} draws in {most}{diagnostics.sweeps} sweeps, warm-up included{scope}."
    )
    if not diagnostics.converged:
        yield f"The run did NOT converge: {problems_in_words(diagnostics)}."
        return
    rhat, ess = max(diagnostics.rhat.values()), int(min(diagnostics.ess.values()))
    yield (
        f"For the energy and the size of every region, the highest split R-hat was {rhat:.3f} and the lowest "
        f"effective sample size {ess}{' in any tile' if scope else ''}."
    )
    if failing := len(getattr(diagnostics, "failing", ())):
        share = getattr(diagnostics, "failing_share", 0)
        yield f"Of {tiles_of(diagnostics)} tiles, {failing} did not converge, with {share:.1%} of the doubtful pixels."


def _search(result: Result, given: Settings) -> Iterator[str]:
    search = _SEARCHES.get(str(getattr(result, "method", given.get("method"))), "a stochastic search")
    yield f"The energy was minimised by {search}{_aside(_seed(given))}."
    yield "Measurements are those of this one segmentation, and their uncertainty was not assessed."


def _intervals(result: Result, table: list[Measurement], is_calibrated: bool) -> Iterator[str]:
    if not table:
        return
    if (has_doubt := has_definition(result)) and not is_calibrated:
        yield _moved(result.scene.model)
    yield "Measurements are means over the draws, with central 90% intervals."
    if any(each.quantity.startswith(AUDITED) for each in table):
        yield _AUDIT
    uncorrected = list(dict.fromkeys(each.name.lower() for each in table if not each.number.is_complete))
    if is_calibrated:
        yield "The draws were calibrated against reference outlines, and so stand for outlines drawn in that way."
    elif has_doubt and not getattr(result.measure("volume", result.ids[0]), "is_corrected", False):
        return
    elif any(each.number.is_complete for each in table):
        yield (
            f"They were corrected for bias, and their intervals widened, by the errors found on {TRIALS} images "
            f"simulated from the fitted model{f' (except for {_joined(uncorrected)})' if uncorrected else ''}."
        )
        for name in {each.name.lower() for each in table if each.quantity in ("perimeter", "surface")}:
            yield f"For the {name}, the mean of those errors widened the interval and did not shift it."
    else:
        yield "They were not corrected for bias, so the intervals may be too narrow."


def _moved(region_model: Any) -> str:
    cause = "as far as the model failed to explain the image"
    if region_model == "learned":
        cause = "by as much as the networks erred on marks that they had not seen"
    return f"To allow for doubt about where outlines lie, those of each draw were moved at random, {cause}."


def _objects(scene: Scene, given: Settings) -> Iterator[str]:
    unit = scene_unit(scene, len(scene.lattice.shape))
    limits = {"min_size": "under", "max_size": "over"}
    left_out = [f"{word} {given[name]:g} {unit}" for name, word in limits.items() if given.get(name)]
    if "min_size" not in given:
        left_out.insert(0, "under 4 pixels" if len(cut_axes(scene.lattice.shape)) == 1 else "under 8 voxels")
    if given.get("split") is not False:
        which = "Touching objects" if given.get("split") else "Touching objects that were compact"
        yield f"{which} were cut apart at necks and dark seams."
    if left_out := left_out + ["cut by the border"] * bool(given.get("exclude_border")):
        yield f"Objects {' or '.join(left_out)} were not counted."


def _seed(given: Settings) -> list[str]:
    return [f"random seed {given['rng']}"] if isinstance(given.get("rng"), int | np.integer) else []


def _is_on(value: Any) -> bool:
    return isinstance(value, np.ndarray) or bool(value)


def _aside(details: list[str]) -> str:
    return f" ({', '.join(details)})" if details else ""


def _joined(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
