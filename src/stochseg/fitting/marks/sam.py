"""The answer of the Segment Anything Model (SAM 2.1) to a box or to clicks, as a guide."""

from typing import Any

import numpy as np

from stochseg.energy.bound import BoundEnergy
from stochseg.fitting.learning.pretrained import SAM, loaded
from stochseg.fitting.marks.graph import surroundings
from stochseg.fitting.marks.guide import SUREST, Guide

_SIDE = 1024  # of the square picture that the network takes
_MEAN, _SD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)  # of its training pictures
_LEAST_VIEW = 256  # the side of its masks, so that enlarging fewer pixels shows no more
_MOST_CLICKS = (1, 3)  # taken from the background's marks, and from an object's; more confuse the network
# Chosen on 13 photographs and 8 lung nodules, by the overlap with people's outlines and by how often intervals hold.
_RATING = 120.0  # the log weight of a mask, for each unit of the network's own estimate of its overlap with the truth
_HANDICAP = 0.03  # taken from that estimate for a box that is not the user's
_LOGITS = 2.0  # the weight of the network's logits
_TRUST, _COHERENCE = 0.1, 0.9  # see Guide


def check_for_sam(energy: BoundEnergy, has_box: bool) -> None:
    if len(energy.lattice.axes) != 2:
        raise ValueError(
            f'prior="sam" is for 2D images, but this one has shape {energy.lattice.shape}; '
            "take one slice, or leave the prior out"
        )
    if energy.seeds is None or not (has_box or energy.seeds.max() > 1):
        raise ValueError('prior="sam" must be told which object is meant; give a box, or seeds that mark it with 2')


def sam_guide(energy: BoundEnergy, pixels: np.ndarray, box: np.ndarray | None, rough: np.ndarray) -> Guide:
    """For (*spatial, channels) pixels. The energy's seeds are the clicks, apart from those outside the user's `box`.

    The network takes a box to be tight, and from clicks alone it often returns a part of the object. So it is also
    asked about a box around each region of a `rough` outline, which counts them from 0.
    """
    from scipy.special import expit, logit, softmax
    from skimage.transform import resize

    assert energy.seeds is not None
    lattice, shape = energy.lattice, energy.lattice.extent
    within = np.ones(shape, bool) if box is None else box.reshape(shape)
    view = surroundings(within, _LEAST_VIEW)  # a small object is enlarged, so that the network sees its outline
    marks = (lattice.boxed(energy.seeds) * within)[view]
    scale = _SIDE / np.array(marks.shape)
    marked = [np.argwhere(marks == 1 + region) for region in range(energy.regions)]
    clicks = [(_spread(each, _MOST_CLICKS[region > 0]) + 0.5) * scale for region, each in enumerate(marked)]
    network = loaded(SAM)
    embeddings = _embeddings(network, _picture(pixels.reshape(*shape, -1)[view]))
    scores = np.zeros((*shape, energy.regions), np.float32)
    scores[..., 1:] = -SUREST
    for region in range(1, energy.regions):
        guess = rough.reshape(shape)[view] == region
        prompts = [None if box is None else _corners(within[view]) * scale]
        prompts += [_corners(guess) * scale] if guess.any() else []
        logits, ratings = map(
            np.array, zip(*(_masks(network, embeddings, each, clicks, region) for each in prompts), strict=True)
        )
        ratings[1:] -= _HANDICAP
        # The network sees only a few of the marks, and may not obey even those.
        for other, places in enumerate(marked):
            if len(places):
                rows, columns = (places * logits.shape[2:] // marks.shape).T
                ratings -= ((logits[..., rows, columns] > 0) != (other == region)).mean(-1)
        chances = np.tensordot(softmax(_RATING * ratings), expit(_LOGITS * logits.astype(float)), 2)
        pooled = logit(chances.clip(0, 1)).clip(-SUREST, SUREST)
        scores[..., region][view] = resize(pooled, marks.shape, order=1, mode="edge")
    return Guide(scores.reshape(*lattice.shape, -1), _TRUST, _COHERENCE, is_one_object=box is not None)


def _corners(members: np.ndarray) -> np.ndarray:
    places = np.argwhere(members)
    return np.array([places.min(0), places.max(0) + 1])


def _picture(pixels: np.ndarray) -> np.ndarray:
    """(rows, columns, 3) as the network takes them. Three channels are RGB; any others are averaged to gray."""
    values = pixels if pixels.shape[-1] == 3 else pixels.mean(-1, keepdims=True, dtype=float)
    is_known = np.isfinite(values)
    black, middle, white = np.quantile(values[is_known].astype(float), [0.001, 0.5, 0.999])
    values = (np.where(is_known, values, middle) - black) / ((white - black) or 1)
    return ((values.clip(0, 1) - _MEAN) / _SD).astype(np.float32)


def _spread(points: np.ndarray, most: int) -> np.ndarray:
    """A few of these points: the most central, and then each time the one furthest from those taken."""
    if len(points) <= most:
        return points
    taken = [points[((points - points.mean(0)) ** 2).sum(1).argmin()]]
    gaps = np.full(len(points), np.inf)
    while len(taken) < most:
        gaps = np.minimum(gaps, ((points - taken[-1]) ** 2).sum(1))
        taken.append(points[gaps.argmax()])
    return np.array(taken)


def _embeddings(network: Any, picture: np.ndarray) -> Any:
    import torch

    batch = torch.from_numpy(picture).permute(2, 0, 1)[None]
    batch = torch.nn.functional.interpolate(batch, (_SIDE, _SIDE), mode="bilinear", antialias=True)
    with torch.inference_mode():
        return network.get_image_embeddings(batch.to(network.device))


def _masks(
    network: Any, embeddings: Any, box: np.ndarray | None, clicks: list[np.ndarray], region: int
) -> tuple[np.ndarray, np.ndarray]:
    """The logits of the network's three masks for a region, and its own estimates of their overlap with the truth."""
    import torch

    prompts = {} if box is None else {"input_boxes": box[:, ::-1].ravel()}  # it takes x before y
    if len(points := np.concatenate(clicks)):
        is_inside = np.repeat(np.arange(len(clicks)) == region, [len(each) for each in clicks])
        prompts |= {"input_points": points[:, ::-1], "input_labels": is_inside.astype(int)}
    tensors = {name: torch.tensor([[values.tolist()]], device=network.device) for name, values in prompts.items()}
    with torch.inference_mode():
        found = network(image_embeddings=embeddings, **tensors)
    return found.pred_masks[0, 0].cpu().numpy(), found.iou_scores[0, 0].cpu().numpy()
