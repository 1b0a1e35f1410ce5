"""Which pixels belong to the specimen, and which are air or padding."""

import math

import numpy as np

from stochseg.features.standardise import standardised

_MOST_BLOCKS = 2**19  # on which the specimen's outline is found
_BRIDGE = 0.2  # gaps and open pores are bridged by a ball of this share of the specimen's width
_MARGIN = 3.0  # pixels taken off the outline, which is blurred with air
_NOISY = 0.2  # the least share of neighbours that differ in measured data, as opposed to a drawing
_STEP = 2.0  # between padding and the data beside it, in the noise of those data


def padding(pixels: np.ndarray) -> np.ndarray | None:
    """The pixels of one constant value that frame a noisy field of view, as the corners of a CT slice do.

    A background that is clipped to black is no padding, since it has no step at its edge or leaves many islands.
    """
    plane = pixels[len(pixels) // 2] if pixels.ndim == 4 else pixels
    corners = plane[[0, 0, -1, -1], [0, -1, 0, -1]]
    if min(plane.shape[:2]) < 32 or not (corners == corners[0]).all():
        return None
    from scipy import ndimage

    is_flat = (plane == corners[0]).all(-1)
    pieces = ndimage.label(is_flat)[0]
    frame = np.isin(pieces, pieces[[0, 0, -1, -1], [0, -1, 0, -1]])
    spans = [np.mean(~frame.all(axis)) for axis in (0, 1)]
    if frame.mean() < 0.02 or min(spans) < 0.9 or frame.mean() > 0.5:
        return None
    gray = plane.astype(float).mean(-1)
    if np.mean(np.diff(gray)[~frame[:, 1:]] != 0) < _NOISY:
        return None
    rim = ndimage.binary_dilation(frame, iterations=4) & ~frame
    noise = np.median(abs(np.diff(gray))[rim[:, 1:] & rim[:, :-1]])
    if not 0 < _STEP * noise < abs(np.median(gray[rim]) - gray[0, 0]) and not _is_round(frame):
        return None
    return np.broadcast_to(frame, pixels.shape[:-1]) & (pixels == corners[0]).all(-1)


def _is_round(frame: np.ndarray) -> bool:
    """Whether the frame holds all that lies beyond the inscribed ellipse, and little of the rest."""
    radius = np.hypot(*np.meshgrid(*(np.linspace(-1, 1, n) for n in frame.shape), indexing="ij"))
    return bool(frame[radius > 1.02].mean() > 0.99 and frame[radius < 0.9].mean() < 0.01)


def find_specimen(pixels: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """The largest body that is brighter than its surround, with its pores, and without its blurred surface."""
    from scipy import ndimage
    from skimage.transform import downscale_local_mean

    shape, frame = pixels.shape[:-1], padding(pixels)
    gray = standardised(pixels, np.ones(shape, bool) if frame is None else ~frame).mean(-1)
    factors = specimen_blocks(shape)
    gray = np.pad(gray, [(0, -n % f) for n, f in zip(shape, factors, strict=True)], "edge")
    depth = specimen_depth(downscale_local_mean(gray, factors), factors, spacing)
    found = ndimage.zoom(depth, factors, order=1, mode="nearest", grid_mode=True)[tuple(map(slice, shape))] > 0
    return found if frame is None else found & ~frame


def specimen_blocks(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The sides of the blocks on which the outline is found."""
    factor = math.ceil((math.prod(shape) / _MOST_BLOCKS) ** (1 / len(shape)))
    return tuple(factor if n >= 16 * factor else 1 for n in shape)


def specimen_depth(gray: np.ndarray, factors: tuple[int, ...], spacing: tuple[float, ...]) -> np.ndarray:
    """From the means of those blocks, how far each lies within the trimmed outline. NaN is air."""
    from scipy import ndimage
    from skimage.filters import threshold_otsu

    sides = np.multiply(spacing, factors) / min(spacing)
    known = ~np.isnan(gray)
    gray = ndimage.gaussian_filter(np.where(known, gray, np.nanquantile(gray, 0.05)), 1.5 / sides)
    # A few clipped highlights must not be taken for the specimen.
    solid = gray > threshold_otsu(gray[known].clip(max=np.quantile(gray[known], 0.95)))

    def depth(inside: np.ndarray) -> np.ndarray:
        return ndimage.distance_transform_edt(inside, sides) if not inside.all() else np.full(inside.shape, np.inf)

    pieces, count = ndimage.label(depth(~solid) <= _MARGIN)
    if not count:
        raise ValueError('mask="specimen" finds nothing brighter than its surround; give the mask as an array')
    body = solid & (pieces == 1 + np.bincount(pieces.ravel())[1:].argmax())
    radius = _BRIDGE * min(np.sort(np.ptp(np.nonzero(body), axis=1) * sides)[-2:])
    room = [(int(radius / side) + 2,) * 2 for side in sides]
    closed = ndimage.binary_fill_holes(depth(depth(~np.pad(body, room, "edge")) <= radius) > radius)
    inner = depth(closed)[tuple(slice(gap, -gap) for gap, _ in room)].clip(max=1e6).astype(np.float32)
    return inner - np.float32(_MARGIN + max(factors) / 2)
