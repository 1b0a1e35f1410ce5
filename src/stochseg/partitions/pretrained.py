"""How each superpixel looks to DINOv2, a network that has learnt from photographs which patches belong together."""

import numpy as np

from stochseg.fitting.learning.pretrained import DINO, loaded
from stochseg.partitions.graph import BorderGraph

_PATCH = 8  # pixels that are enlarged to one of the network's patches; fewer add little, in much more time
_MOST_PATCHES = 3000  # which bounds the cost of attention
_EARLY, _LAST = 4, 12  # layers
_COMPONENTS, _LEADING = 32, 4
_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of the RGB values that the network was trained on


def pretrained_looks(picture: np.ndarray, graph: BorderGraph) -> dict[str, np.ndarray]:
    """From a `stretched` picture without gaps. Any number of channels but three is averaged to gray."""
    model = loaded(DINO)
    import torch

    if picture.shape[-1] != 3:
        gray = picture.mean(-1, keepdims=True)
        picture = (gray - gray.min()) / (np.ptp(gray) or 1)
    patch = max(_PATCH, (graph.nodes.size / _MOST_PATCHES) ** 0.5)
    grid = [max(round(length / patch), 1) for length in graph.nodes.shape]
    planes = torch.from_numpy(((picture - _MEAN) / _SPREAD).astype(np.float32)).permute(2, 0, 1)[None]
    large = torch.nn.functional.interpolate(planes, [n * model.config.patch_size for n in grid], mode="bicubic")
    with torch.inference_mode():
        states = model(large.to(model.device), output_hidden_states=True).hidden_states
        early, last = (model.layernorm(states[depth])[0, 1:].cpu().numpy() for depth in (_EARLY, _LAST))
    return of_tokens(early.reshape(*grid, -1), last.reshape(*grid, -1), graph)


def of_tokens(early: np.ndarray, last: np.ndarray, graph: BorderGraph) -> dict[str, np.ndarray]:
    """From two layers' (rows, columns, length) descriptions of the patches."""
    parts, objects = (_principal_components(tokens, graph) for tokens in (early, last))
    return {"parts": parts, "objects": objects, "gist": objects[:, :_LEADING]}


def _principal_components(tokens: np.ndarray, graph: BorderGraph) -> np.ndarray:
    """(nodes, components) of the tokens' directions, interpolated between the patches."""
    from scipy.ndimage import zoom

    directions = tokens / np.linalg.norm(tokens, axis=-1, keepdims=True)
    rows = (directions - directions.mean((0, 1))).reshape(-1, tokens.shape[-1])
    axes = np.linalg.eigh(rows.T @ rows)[1].T[::-1][:_COMPONENTS]
    scale = np.divide(graph.nodes.shape, tokens.shape[:2])
    planes = [zoom(directions @ axis, scale, order=1, mode="nearest", grid_mode=True) for axis in axes]
    return graph.node_means(np.moveaxis(np.array(planes), 0, -1))
