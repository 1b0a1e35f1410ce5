"""From marks to a `Classifier`, by cross-validation: each round learns from the held-out maps of the one before."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from stochseg.core.threads import Workers
from stochseg.fitting.learning.blocks import Frame
from stochseg.fitting.learning.classifier import Classifier
from stochseg.fitting.learning.familiarity import Familiarity, signature
from stochseg.fitting.learning.filters import Responses, enlarged
from stochseg.fitting.learning.inputs import appearance, at_pixels, mapped, smoothed, with_context
from stochseg.fitting.learning.marked import FOLDS, MarkedSet
from stochseg.fitting.learning.network import Networks, Rows, Schedule, softmax, trained
from stochseg.fitting.learning.probe import fitted_probes, marked_patches, probed, tokens
from stochseg.fitting.learning.validation import HeldOut, LevelError, SizeErrors, Validation

_Inputs = Callable[[int], list[Responses]]  # from a block's number


class _Effort(NamedTuple):
    rounds: float
    steps: float
    batch: float
    decay: float
    noise: float


# For a few strokes and for whole outlines, and geometrically between.
_EFFORTS = _Effort(3, 150, 128, 2.0, 0.7), _Effort(3, 400, 256, 0.3, 0.3)
_FEW, _PLENTY = 2000, 50_000  # marked pixels
_NOISE = {"context": 0.8, "position": 0.4, "probe": 0.25}  # on the features that are no filters of the image
_EXPOSURE = 0.3  # by which contrast and brightness are varied, in the image's standard deviations
_SHARE_STEPS = 3  # of expectation-maximisation; later ones follow the networks' errors, down to an empty region
_SHARE_SAMPLE = 30_000  # pixels
_KEPT_VALUES = 2**22  # up to so many pixels times channels, the blocks' features are kept between rounds
_PLACES = 6  # along each axis, in the test of whether position says anything
_TELLING = 0.75  # the share of each region's marks that position alone must get right
_EDGES_HARM = 0.005  # the loss of Dice at which outlines are not drawn to the image's edges


class _Balanced(NamedTuple):
    offsets: np.ndarray
    held_out: HeldOut
    sample: np.ndarray  # (regions, pixels) log odds that stand for all pixels
    counts: np.ndarray  # for how many each stands


class Taught(NamedTuple):
    classifier: Classifier
    validation: Validation
    held_out: HeldOut


def taught(marked: MarkedSet, rng: np.random.Generator, workers: Workers, *, pretrained: bool = False) -> Taught:
    blocks, marks = marked.blocks, marked.marks
    plenty = np.clip(np.log(len(marks.places) / _FEW) / np.log(_PLENTY / _FEW), 0, 1)
    effort = _Effort(*np.power(_EFFORTS[0], 1 - plenty) * np.power(_EFFORTS[1], plenty))
    # Strokes say nothing of how common a region is. Among outlines, a rare one still needs its say.
    weights = marks.weights / marked.totals[marks.regions] ** (0.5 if marked.is_outlined else 1)
    rows = Rows(np.empty(0), marks.regions, weights / weights.sum(), marks.folds)
    prior = np.bincount(rows.regions, rows.weights)
    frame: Frame = (
        "box" if marked.is_boxed else "image" if _position_helps(marked, rows, effort, rng, workers) else "none"
    )
    probes, probed_maps = _probes(marked, workers) if pretrained else (None, [])

    def own_inputs(number: int) -> list[Responses]:
        workers.check()
        return appearance(blocks[number].block, frame) + probed_maps[number : number + 1]

    fits = sum(each.block.values.size for each in blocks) <= _KEPT_VALUES
    own = cache(own_inputs) if fits else own_inputs
    rounds: list[Networks] = []
    maps: list[np.ndarray] = []
    for left in reversed(range(round(effort.rounds))):
        inputs: _Inputs = partial(_inputs, marked, frame, own, maps)
        inputs = cache(inputs) if fits else inputs
        networks, rows = _trained(marked, inputs, rows, effort, rng, workers)
        maps = workers.map(partial(_held_out_map, marked, networks, inputs, left > 0), range(len(blocks)))
        offsets = _balanced(marked, maps, prior).offsets
        rounds.append(networks.shifted(offsets))
        maps = [each + offsets.reshape(-1, *[1] * (each.ndim - 1)) for each in maps]

    prior = softmax(np.log(prior) + offsets)
    blurry, snapped = (
        _balanced(marked, [smoothed(one, each.block, edges) for one, each in zip(maps, blocks, strict=True)], prior)
        for edges in (False, True)
    )
    follows_edges = blurry.held_out.dice(snapped.held_out.log_odds.argmax(0)) > blurry.held_out.dice() - _EDGES_HARM
    offsets, held_out, *sample = snapped if follows_edges else blurry
    errors = _size_errors(marked, held_out)
    signatures = [signature(own(number), each.block) for number, each in enumerate(blocks)]
    channels, *shape = blocks[0].block.values.shape
    classifier = Classifier(
        tuple(rounds),
        len(shape),
        channels,
        frame,
        probes,
        follows_edges,
        tuple(offsets.tolist()),
        _least_fill(marked),
        Familiarity.of(np.array(signatures)),
        LevelError.of(errors, *sample),
    )
    some = slice(None, None, len(marks.places) // _FEW + 1)
    seen = rounds[-1].log_odds([rows.features[some].T]).argmax(0)
    validation = Validation(
        len(np.unique(marked.image_numbers)),
        marked.is_outlined,
        marked.by_image,
        held_out.dice(),
        held_out.part(np.arange(len(marks.places))[some]).dice(seen),
        sum(len(each.errors) for each in errors.values()),
        sum(each.held() for each in errors.values()),
    )
    return Taught(classifier, validation, held_out)


def _trained(
    marked: MarkedSet,
    inputs: _Inputs,
    rows: Rows,
    effort: _Effort,
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[Networks, Rows]:
    def at_marks(number: int) -> tuple[np.ndarray, list[tuple[str, int]]]:
        found, places = inputs(number), marked.marks.places[marked.marks.blocks == number]
        names = [pair for each in found for pair in zip(each.kinds, each.levels, strict=True)]
        return at_pixels(found, marked.blocks[number].block, places).T, names

    parts, (named, *_) = zip(*workers.map(at_marks, range(len(marked.blocks))), strict=True)
    rows = rows._replace(features=np.ascontiguousarray(np.concatenate(parts)))
    # Marks hold few independent samples of a coarse filter, so it is the easiest to learn by heart.
    noise = np.array([_NOISE.get(kind, effort.noise * 2 ** (level / 2 - 1)) for kind, level in named])
    gain, offset = _EXPOSURE * np.array([(kind not in _NOISE, kind == "brightness") for kind, _ in named]).T
    schedule = Schedule(round(effort.steps), round(effort.batch), float(effort.decay), noise, gain, offset)
    return trained(rows, marked.regions, FOLDS, schedule, rng), rows


def _inputs(marked: MarkedSet, frame: Frame, own: _Inputs, maps: list[np.ndarray], number: int) -> list[Responses]:
    return with_context(own(number), maps[number] if maps else None, marked.blocks[number].block, frame)


def _held_out_map(marked: MarkedSet, networks: Networks, inputs: _Inputs, is_rough: bool, number: int) -> np.ndarray:
    return mapped(networks, inputs(number), marked.blocks[number].block, is_rough, marked.blocks[number].folds)


def _least_fill(marked: MarkedSet) -> float:
    """The least share of its box that an outlined object fills."""
    if not (marked.is_boxed and marked.is_outlined):
        return 0.0
    outlined = (each.labels[each.outlined] for each in marked.blocks if each.outlined.any())
    return float(min(np.mean(labels > 1) for labels in outlined))


def _balanced(marked: MarkedSet, maps: list[np.ndarray], prior: np.ndarray) -> _Balanced:
    """The offsets to log odds under a `prior` that make each region as large as it should be, and the marks then.

    Outlines give the sizes. Under strokes they are estimated from all pixels, after Saerens, Latinne and Decaestecker.
    """
    marks, shapes = marked.marks, [each.labels.shape[1:] for each in marked.blocks]
    flats = [each.reshape(marked.regions, -1) for each in map(enlarged, maps, shapes)]
    at_marks = np.concatenate([marked.at_marks(number, each) for number, each in enumerate(flats)], 1)
    if marked.is_outlined:
        weights = marks.weights * marks.outlined
        some = np.flatnonzero(weights)[:: np.count_nonzero(weights) // _SHARE_SAMPLE + 1]
        sample, counts = at_marks[:, some], weights[some]
        shares = np.bincount(marks.regions, weights) / weights.sum()
    else:
        step = sum(len(each.usable) for each in marked.blocks) // _SHARE_SAMPLE | 1
        sample = np.concatenate(
            [one[:, each.usable[::step]] for one, each in zip(flats, marked.blocks, strict=True)], 1
        )
        shares, counts = prior, np.ones(sample.shape[1])
        for _ in range(_SHARE_STEPS):
            shares = softmax(sample + np.log(shares / prior).astype(np.float32)[:, None]).mean(1) + 1e-5
        weights = marks.weights * (shares / marked.totals)[marks.regions]
    offsets, sample = np.log(shares / prior), np.ascontiguousarray(sample.T)
    for _ in range(12):
        sizes = np.bincount((sample + offsets).argmax(1), counts, marked.regions) / counts.sum()
        offsets += 0.7 * np.log((shares + 1e-4) / (sizes + 1e-4)).clip(-1, 1)
    offsets = (offsets - offsets.mean()).astype(np.float32)
    held_out = HeldOut(at_marks + offsets[:, None], marks.regions, weights)
    return _Balanced(offsets, held_out, (sample + offsets).T, counts)


def _size_errors(marked: MarkedSet, held_out: HeldOut) -> dict[int, SizeErrors]:
    """For each region but the largest: in each reader's marks on each image, or else in each fold."""
    marks, images = marked.marks, len(np.unique(marked.image_numbers))
    cases = marked.image_numbers * (1 + marks.readers.max()) + marks.readers if marked.by_image else marks.folds
    errors = np.transpose([held_out.part(cases == case).size_errors() for case in np.unique(cases)])
    largest = np.bincount(held_out.regions, held_out.weights).argmax()
    return {
        region: SizeErrors(own[~np.isnan(own)], images, marked.is_outlined)
        for region, own in enumerate(errors)
        if region != largest
    }


def _position_helps(marked: MarkedSet, rows: Rows, effort: _Effort, rng: np.random.Generator, workers: Workers) -> bool:
    """Whether the regions lie alike in all images, and held-out marks are told better with that known."""
    shapes = np.array([image.view.usable.shape for image in marked.images])
    if not marked.by_image or (shapes.max(0) > 1.5 * shapes.min(0)).any():
        return False
    cells = []
    for number, each in enumerate(marked.blocks):
        places = np.unravel_index(marked.marks.places[marked.marks.blocks == number], each.labels.shape[1:])
        steps = [(at - p.start) * _PLACES // (p.stop - p.start) for at, p in zip(places, each.block.frame, strict=True)]
        cells.append(np.ravel_multi_index(steps, [_PLACES] * len(steps)))
    cell, tallies = np.concatenate(cells), np.zeros((FOLDS, _PLACES ** shapes.shape[1], marked.regions))
    even = marked.marks.weights / marked.totals[rows.regions] / marked.regions
    np.add.at(tallies, (rows.folds, cell, rows.regions), even)
    if even @ ((tallies.sum(0) - tallies).argmax(-1)[rows.folds, cell] == rows.regions) < _TELLING:
        return False

    def loss(frame: Frame) -> float:
        networks, own = _trained(
            marked, lambda number: appearance(marked.blocks[number].block, frame), rows, effort, rng, workers
        )
        shares = softmax(networks.log_odds([own.features.T], rows.folds))
        return float(rows.weights @ (1 - shares[rows.regions, np.arange(len(cell))]))

    return loss("image") < 0.9 * loss("none")


def _probes(marked: MarkedSet, workers: Workers) -> tuple[np.ndarray, list[Responses]]:
    """The probes of pretrained features, and each block's held-out map."""
    found, patches = [], []
    for each in marked.blocks:
        workers.check()
        found.append(tokens(each.block))
        counts = np.array([(each.labels == 1 + region).sum(0) for region in range(marked.regions)])
        patches.append(marked_patches(found[-1], each.block, counts, each.folds.reshape(counts.shape[1:])))
    probes = fitted_probes(patches, FOLDS)
    return probes, [probed(probes, own, each.block, each.folds) for own, each in zip(found, marked.blocks, strict=True)]
