"""Pretrained features: DINOv2's description of each patch, and a linear regression from it to the regions."""

from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from stochseg.fitting.learning.blocks import Block
from stochseg.fitting.learning.filters import Responses
from stochseg.fitting.learning.network import of_members
from stochseg.fitting.learning.pretrained import DINO, loaded

TOKEN_LENGTH = 768
_LAYERS = (6, 9)  # of twelve; the last three take time and add nothing on micrographs
_PATCH = 8  # pixels that are enlarged to one of the network's patches
_WINDOW, _OVERLAP = 48, 4  # in patches, which bounds the cost of attention
_RIDGE = 1000.0  # on standardised tokens


class MarkedPatches(NamedTuple):
    tokens: np.ndarray  # (patches, length)
    counts: np.ndarray  # (patches, regions): the marked pixels in each
    folds: np.ndarray


def tokens(block: Block) -> np.ndarray:
    """(planes, rows, columns, length). A volume is taken slice by slice, across its thickest axis."""
    model = loaded(DINO)
    import torch

    planes = _planes(block.values, block)
    groups = np.array_split(planes, min(len(planes), 3))
    colours = np.stack([groups[number % len(groups)].mean(0) for number in range(3)], 1)
    colours = (colours - colours.mean((0, 2, 3), keepdims=True)).clip(-4, 4)
    grid, side = _grid(colours.shape[2:]), model.config.patch_size
    result = np.empty((len(colours), *grid, TOKEN_LENGTH), np.float32)
    for plane, out in zip(colours, result, strict=True):
        large = torch.nn.functional.interpolate(torch.from_numpy(plane)[None], [n * side for n in grid], mode="bicubic")
        for (rows, own_rows), (columns, own_columns) in product(*map(_windows, grid)):
            window = large[..., rows.start * side : rows.stop * side, columns.start * side : columns.stop * side]
            with torch.inference_mode():
                states = [model.embeddings(window.to(model.device))]
                for layer in model.encoder.layer[: max(_LAYERS)]:
                    states.append(layer(states[-1]))
                found = torch.cat([model.layernorm(states[depth])[0, 1:] for depth in _LAYERS], -1).cpu().numpy()
            out[rows, columns][own_rows, own_columns] = found.reshape(out[rows, columns].shape)[own_rows, own_columns]
    return result


def marked_patches(found: np.ndarray, block: Block, counts: np.ndarray, folds: np.ndarray) -> MarkedPatches:
    """From the (regions, *spatial) number of marks at each pixel, and its fold."""
    counts, folds = _planes(counts, block), _planes(folds[None], block)[0]
    for axis, patches in enumerate(found.shape[1:3], 1):
        starts = np.arange(patches + 1) * folds.shape[axis] // patches
        counts = np.add.reduceat(counts, starts[:-1], axis + 1, np.float32)
        folds = folds.take((starts[:-1] + starts[1:]) // 2, axis)
    is_marked = counts.any(0)
    return MarkedPatches(found[is_marked], counts[:, is_marked].T, folds[is_marked])


def fitted_probes(patches: list[MarkedPatches], members: int) -> np.ndarray:
    """(members, regions - 1, length + 1) weights and biases, each fitted without one fold."""
    found, counts, folds = map(np.concatenate, zip(*patches, strict=True))
    mean, spread, marks = found.mean(0), found.std(0) + 1e-3, counts.sum(1, keepdims=True)
    weights = np.sqrt(marks) / np.sqrt(marks).mean()  # the pixels of a patch say much the same
    inputs, wanted = np.c_[(found - mean) / spread, np.ones_like(marks)], counts[:, 1:] / marks
    parts = [(inputs[own].T @ (np.c_[inputs[own], wanted[own]] * weights[own])) for own in folds == np.c_[:members]]
    ridge, length = np.diag([_RIDGE] * len(mean) + [1e-3]), inputs.shape[1]
    sums = sum(parts) - np.array(parts)
    solved = np.linalg.solve(sums[..., :length] + ridge, sums[..., length:]).swapaxes(1, 2)
    slopes = solved[..., :-1] / spread
    return np.dstack([slopes, solved[..., -1] - slopes @ mean]).astype(np.float32)


def probed(probes: np.ndarray, found: np.ndarray, block: Block, members: np.ndarray | None = None) -> Responses:
    """At each pixel, the probes' mean, or the one that `members` names."""
    from scipy.ndimage import zoom

    if members is None or members.min() == members.max():
        probes, members = probes.mean(0, keepdims=True) if members is None else probes[members[:1]], None
    coarse = np.tensordot(probes[..., :-1], found, (2, 3)) + probes[..., -1, None, None, None]
    fine = np.empty((*probes.shape[:2], *block.values.shape[1:]), np.float32)
    for source, target in zip(coarse.reshape(-1, *found.shape[:3]), fine.reshape(-1, 1, *fine.shape[2:]), strict=True):
        planes = _planes(target, block)[0]
        planes[:] = zoom(source, np.divide(planes.shape, source.shape), order=1, mode="nearest", grid_mode=True)
    values = of_members(fine.reshape(*probes.shape[:2], -1), members).reshape(fine.shape[1:])
    return Responses(values, (0,) * len(values), ("probe",) * len(values))


def _planes(array: np.ndarray, block: Block) -> np.ndarray:
    """View (channels, *spatial) as (channels, planes, rows, columns)."""
    return array[:, None] if len(block.sides) == 2 else np.moveaxis(array, 1 + int(np.argmax(block.sides)), 1)


def _grid(shape: tuple[int, ...]) -> list[int]:
    return [max(round(length / _PATCH), 1) for length in shape]


def _windows(length: int) -> list[tuple[slice, slice]]:
    """Overlapping ranges of patches, each with the part of it that is kept."""
    count = 1 if length <= _WINDOW else -(-length // (_WINDOW - 2 * _OVERLAP))
    ends = np.linspace(0, length, count + 1).astype(int).tolist()
    return [
        (slice(first := max(start - _OVERLAP, 0), min(stop + _OVERLAP, length)), slice(start - first, stop - first))
        for start, stop in pairwise(ends)
    ]
