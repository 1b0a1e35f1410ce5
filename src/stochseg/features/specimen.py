"""Which pixels belong to the specimen, and which are air or padding."""

import math
from itertools import product

import numpy as np

from stochseg.features.standardise import standardised

_MOST_BLOCKS = 2**19  # on which the specimen's outline is found
_BRIDGE = 0.2  # gaps and open pores are bridged by a ball of this share of the specimen's width
_MARGIN = 3.0  # pixels taken off the outline, which is blurred with air
_NOISY = 0.2  # the least share of neighbours that differ in measured data, as opposed to a drawing
_LEAST_SHARE = 0.01  # of the image, for padding to matter
_WIDE = 7  # pixels; a narrower gap in the data is bridged
_STRAIGHT = 12  # pixels in a row along an edge; no natural outline is all such runs
_OPAQUE = (1, 255, 65535)
_STEP = 2.0  # between padding and the data beside it, in the noise of those data


def padding(pixels: np.ndarray) -> np.ndarray | None:
    """The pixels of (*spatial, channels) that lie beyond the field of view: constant, missing or transparent ones."""
    for find in (_transparent, _missing_margin, _constant_frame):
        if (found := find(pixels)) is not None and found.any() and not found.all():
            return found
    return None


def padding_caution(share: float) -> str:
    return (
        f"The constant, transparent or missing padding around the field of view ({share:.0%} of the image) "
        "was left out; to keep it, give a mask of ones. Any air around a specimen still counts as a region, so a "
        'fraction is no porosity; for that, set mask="specimen".'
    )


def _transparent(pixels: np.ndarray) -> np.ndarray | None:
    """The last of four channels is opacity if it is nearly always at one of its ends."""
    if pixels.shape[-1] != 4 or (alpha := pixels[..., -1]).min() != 0:
        return None
    return alpha == 0 if np.mean((alpha == 0) | (alpha == alpha.max())) > 0.98 and alpha.max() in _OPAQUE else None


def _missing_margin(pixels: np.ndarray) -> np.ndarray | None:
    """Wide areas of NaN along the border. Labels there would be guesses, where a small gap is bridged."""
    if pixels.dtype.kind != "f" or (missing := np.isnan(pixels).all(-1)).mean() < _LEAST_SHARE:
        return None
    from scipy import ndimage

    wide = ndimage.minimum_filter(missing, _WIDE)
    found = ndimage.maximum_filter(_at_border(wide), _WIDE) & missing
    return found if found.mean() >= _LEAST_SHARE else None


def _constant_frame(pixels: np.ndarray) -> np.ndarray | None:
    """The pixels of one value that frame a noisy field of view, or fill a part of it that has straight sides.

    A background that is clipped to black is no padding, since it has no step at its edge or leaves many islands.
    """
    shape = pixels.shape[:-1]
    # Most images fail on the first few pixels of each side, from its corner.
    turned = (pixels[tuple(slice(None, None, way) for way in ways)] for ways in product((1, -1), repeat=len(shape)))
    planes = (each[0] if len(shape) == 3 else each for each in turned)
    sides = (side[:_STRAIGHT] for plane in planes for side in (plane[0], plane[:, 0]))
    values = {tuple(side[0]) for side in sides if (side == side[0]).all()}
    for value in sorted(values) if min(shape[-2:]) >= 32 else ():
        is_flat = (pixels == value).all(-1)
        # Constant slices at the ends of a volume come off first. The frame is then judged on the middle slice.
        slices = np.flatnonzero(~is_flat.all((1, 2))) if len(shape) == 3 else [0]
        if not len(slices):
            continue
        middle = (slices[len(slices) // 2],) if len(shape) == 3 else ()
        gray, frame = pixels[middle].astype(float).mean(-1), _at_border(is_flat[middle])
        if np.count_nonzero(np.diff(gray)[~frame[:, 1:]]) < _NOISY * max(int(np.count_nonzero(~frame)), 1):
            continue
        found = np.broadcast_to(frame & _is_frame(frame, gray), shape) & is_flat
        if len(shape) == 3 and (found.any() or not is_flat[middle].any()):
            found[: slices[0]] = found[slices[-1] + 1 :] = True
        if found.any():
            return found
    return None


def _at_border(pixels: np.ndarray) -> np.ndarray:
    """The pieces of a boolean image that hold one of its corners or much of a side."""
    from scipy import ndimage

    pieces, count = ndimage.label(pixels)
    is_kept = np.zeros(count + 1, bool)
    for side in (pieces.take(end, axis) for axis in range(pixels.ndim) for end in (0, -1) if pixels.shape[axis] > 1):
        is_kept |= np.bincount(side.ravel(), minlength=count + 1) > 0.1 * side.size
    is_kept[pieces[np.ix_(*([0, -1] for _ in pixels.shape))]] = True
    is_kept[0] = False
    return is_kept[pieces]


def _is_frame(frame: np.ndarray, gray: np.ndarray) -> bool:
    """Whether these pixels of one value in a plane have the shape and the edge of padding."""
    from scipy import ndimage

    if not _LEAST_SHARE / 2 < frame.mean() < 0.9:
        return False
    if _is_round(frame):
        return True
    rim = ndimage.binary_dilation(frame, iterations=4) & ~frame
    steps = abs(np.diff(gray))[rim[:, 1:] & rim[:, :-1]]
    has_step = len(steps) and 0 < _STEP * np.median(steps) < abs(np.median(gray[rim]) - gray[frame][0])
    faces = np.diff(frame, axis=0), np.diff(frame, axis=1).T
    straight = sum(ndimage.binary_opening(each, np.ones((1, _STRAIGHT))).sum() for each in faces)
    if straight > 0.9 * sum(each.sum() for each in faces) and ndimage.label(~frame)[1] == 1:
        return bool(has_step or np.mean(gray[rim] == gray[frame][0]) < 0.05)
    spans = [np.mean(~frame.all(axis)) for axis in (0, 1)]
    return bool(has_step and frame[[0, 0, -1, -1], [0, -1, 0, -1]].all() and min(spans) > 0.9 and frame.mean() < 0.55)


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
