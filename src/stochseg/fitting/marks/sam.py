"""The Segment Anything Model's answer to a box or to clicks, as a guide."""

from typing import Any

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.fitting.learning.pretrained import SAM, loaded
from stochseg.fitting.marks.graph import surroundings
from stochseg.fitting.marks.guide import SUREST, Guide

_SIDE = 1024  # of the square picture that the network takes
_MEAN, _SD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)  # of its training pictures
_MOST_CLICKS = 8  # taken from each region's marks; the network was trained on about as many
_SOFTENING = 0.5  # of its logits
_TRUST = 0.1
_SHARPNESS = 10.0
_COHERENCE = 0.85
_LEAST_VIEW = 0


def sam_guide(energy: BoundEnergy, pixels: np.ndarray, box: tuple[slice, ...] | None) -> Guide:
    """For (*spatial, channels) pixels. The energy's seeds are the clicks, apart from those that stand for the box."""
    from scipy.special import expit, logit, softmax
    from skimage.transform import resize

    lattice = energy.lattice
    if len(lattice.axes) != 2:
        raise ValueError(
            f'prior="sam" is for 2D images, but this one has shape {lattice.shape}; take one slice, or leave it out'
        )
    if energy.seeds is None or (box is None and energy.seeds.max() < 2):
        raise ValueError('prior="sam" must be told which object is meant; give a box, or seeds that mark it with 2')
    within = np.zeros(lattice.shape, bool)
    within[box or ...] = True
    within, pixels = within.reshape(lattice.extent), pixels.reshape(*lattice.extent, -1)
    view = surroundings(within, _LEAST_VIEW)  # a small object is enlarged, so that the network sees its outline
    marks, at = (lattice.boxed(energy.seeds) * within)[view], np.argwhere(within[view])
    scale = _SIDE / np.array(marks.shape)
    corners = None if box is None else np.array([at.min(0), at.max(0) + 1]) * scale
    clicks = [(_spread(np.argwhere(marks == 1 + region)) + 0.5) * scale for region in range(energy.regions)]
    network = loaded(SAM)
    embeddings = _embeddings(network, _picture(pixels[view]))
    scores = np.zeros((*lattice.extent, energy.regions), np.float32)
    scores[..., 1:] = -SUREST
    for region in range(1, energy.regions):
        logits, ratings = _masks(network, embeddings, corners, clicks, region)
        logits = resize(logits, (len(logits), *marks.shape), order=1, mode="edge", anti_aliasing=False)
        chances = np.tensordot(softmax(_SHARPNESS * ratings), expit(_SOFTENING * logits), 1)
        scores[(*view, region)] = logit(chances.clip(0, 1)).clip(-SUREST, SUREST)
    return Guide(scores.reshape(*lattice.shape, -1), _TRUST, _COHERENCE)


def _picture(pixels: np.ndarray) -> np.ndarray:
    """(rows, columns, 3) as the network takes them. Three channels are RGB; any others are averaged to gray."""
    values = (pixels if pixels.shape[-1] == 3 else pixels.mean(-1, keepdims=True)).astype(np.float32)
    values[np.isinf(values)] = np.nan
    if np.isnan(values).all():
        raise ValueError("every pixel in and near the box is NaN or inf, so there is no data there; move the box")
    black, middle, white = np.nanquantile(values, [0.001, 0.5, 0.999])
    values = (np.nan_to_num(values, nan=middle) - black) / ((white - black) or 1)
    return ((values.clip(0, 1) - _MEAN) / _SD).astype(np.float32)


def _spread(points: np.ndarray) -> np.ndarray:
    """A few of these points: the most central, and then each time the one furthest from those taken."""
    if len(points) <= _MOST_CLICKS:
        return points
    taken = [points[((points - points.mean(0)) ** 2).sum(1).argmin()]]
    gaps = np.full(len(points), np.inf)
    while len(taken) < _MOST_CLICKS:
        gaps = np.minimum(gaps, ((points - taken[-1]) ** 2).sum(1))
        taken.append(points[gaps.argmax()])
    return np.array(taken)


def _embeddings(network: Any, picture: np.ndarray) -> Any:
    import torch

    batch = torch.from_numpy(picture).permute(2, 0, 1)[None].to(network.device)
    batch = torch.nn.functional.interpolate(batch, (_SIDE, _SIDE), mode="bilinear", antialias=True)
    with torch.inference_mode():
        return network.get_image_embeddings(batch)


def _masks(
    network: Any, embeddings: Any, box: np.ndarray | None, clicks: list[np.ndarray], region: int
) -> tuple[np.ndarray, np.ndarray]:
    """The logits of the network's three masks for a region, and its own estimates of their overlap with the truth."""
    import torch

    def tensor(values: np.ndarray) -> Any:
        return torch.tensor(values.tolist(), device=network.device)

    prompts = {}
    if box is not None:
        prompts["input_boxes"] = tensor(box[:, ::-1].reshape(1, 1, 4))  # it takes x before y
    if len(points := np.concatenate(clicks)):
        is_inside = np.repeat(np.arange(len(clicks)) == region, [len(each) for each in clicks])
        prompts |= {
            "input_points": tensor(points[None, None, :, ::-1]),
            "input_labels": tensor(1 * is_inside[None, None]),
        }
    with torch.inference_mode():
        found = network(image_embeddings=embeddings, **prompts)
    return found.pred_masks[0, 0].cpu().numpy(), found.iou_scores[0, 0].cpu().numpy()
