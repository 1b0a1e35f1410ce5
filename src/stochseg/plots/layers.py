"""A section as layers of a picture: the image, the regions, and the doubt."""

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from stochseg.plots.colours import MOST_DOUBT, MOST_LISTED, REGIONS, doubt_ramp
from stochseg.plots.planes import Plane

_TAIL = 0.002  # the share of pixels shown as black, and as white
_SAMPLE = 2**14  # pixels of a plane that set its window
_BLANK = 70  # the gray of a plane without an image
_TINT, _TINT_ALONE = 50, 150  # a region's opacity over an image, and without one
_LINE = 300  # an outline gains a pixel for so many of the picture's side, up to 3
_MOST_RIM = 0.06  # a share of the picture under outlines, past which wider ones would hide fine structure
_OUTSIDE, _HATCH = (233, 235, 238, 255), (196, 201, 208, 255)
_BLACK, _WHITE = (0, 0, 0, 255), (255, 255, 255, 255)
_LEAST_NUMBERED = 6  # the area of a region with room for its id, in squares of half a digit's height
_SHADES = 64  # of doubt
_VEIL = 185  # the opacity of the black over pixels that are certain, through which the image shows for orientation

Size = tuple[int, int]  # width and height


def window(pictures: list[np.ndarray]) -> tuple[float, float]:
    """The values that are shown as black and as white, alike in all these planes."""
    known = np.concatenate([each[np.isfinite(each)][:: each.size // _SAMPLE | 1] for each in pictures])
    if not known.size:
        return 0, 1
    low, high = np.quantile(known, [_TAIL, 1 - _TAIL])
    low, high = (low, high) if high > low else (known.min(), known.max())
    return (float(low), float(high)) if high > low else (0, 255)


def backdrop(picture: np.ndarray, limits: tuple[float, float] | None = None) -> Image.Image:
    low, high = limits or window([picture])
    shades = np.clip((picture - low) * (255 / (high - low)), 0, 255)
    return Image.fromarray(np.nan_to_num(shades, nan=_BLANK).round().astype(np.uint8))


def regions(plane: Plane, size: Size) -> Image.Image:
    """Each region but the first as a tint within a line, and a hatch outside the mask."""
    ranks = np.asarray(Image.fromarray(plane.ranks).resize(size, Image.Resampling.NEAREST))
    width, is_rim = min(max(round(max(size) / _LINE), 1), 3), np.zeros(ranks.shape, bool)
    for step in range(1, width + 1):
        if np.count_nonzero(is_rim) > _MOST_RIM * is_rim.size:
            break
        for values, found in ((ranks, is_rim), (ranks.T, is_rim.T)):
            differs = values[step:] != values[:-step]
            found[step:] |= differs
            found[:-step] |= differs
    tint = _TINT if np.isfinite(plane.picture).any() else _TINT_ALONE
    # Entries come in pairs, of the inside and the rim, after those of the outside and of the first region.
    palette = [_OUTSIDE, _HATCH, (0, 0, 0, 0), (0, 0, 0, 0)]
    palette += [(*ImageColor.getrgb(each)[:3], alpha) for each in REGIONS for alpha in (tint, 255)]
    pairs = np.r_[0, 1, 2 + np.arange(254) % len(REGIONS)].astype(np.uint8)
    if not ranks.all():
        stripes = np.add.outer(*(np.arange(n, dtype=np.uint16) for n in ranks.shape)) % (8 * width) < width
        is_rim = np.where(ranks, is_rim, stripes)
    layer = _indexed((2 * pairs)[ranks] + is_rim, np.array([*palette, _BLACK, _WHITE]))
    if len(plane.ids) > MOST_LISTED:
        _number(layer, ranks, plane.ids, len(palette))
    return layer


def _number(layer: Image.Image, ranks: np.ndarray, ids: list[int], black: int) -> None:
    """Where colours repeat, ids tell regions apart. Each goes on the region's pixel that is nearest to its centroid."""
    pen, height = ImageDraw.Draw(layer), max(max(layer.size) // 32, 11)
    font, step = ImageFont.load_default(height), height // 2
    coarse = ranks[step // 2 :: step, step // 2 :: step]
    for rank in np.unique(coarse[coarse > 0]):
        points = np.argwhere(coarse == rank)
        if len(points) >= _LEAST_NUMBERED:
            y, x = points[((points - points.mean(0)) ** 2).sum(1).argmin()] * step + step // 2
            pen.text((x, y), str(ids[rank - 1]), black + 1, font, "mm", stroke_width=height // 10, stroke_fill=black)


def doubt(plane: Plane) -> Image.Image:
    """A veil over the image, which turns into a colour where the label is in doubt."""
    assert plane.doubt is not None
    shades = np.ceil(np.clip(plane.doubt / MOST_DOUBT, 0, 1) * (_SHADES - 1) - 0.01)
    palette = np.full((_SHADES + 1, 4), 255)
    palette[:-1, :3], palette[0], palette[-1] = doubt_ramp(_SHADES), (0, 0, 0, _VEIL), _OUTSIDE
    return _indexed(np.where(plane.ranks, shades, _SHADES).astype(np.uint8), palette)


def flat(below: Image.Image, above: Image.Image, size: Size) -> Image.Image:
    """One layer over another. Enlarged pixels stay square, so that the picture claims no detail that the data lack."""
    scaled = (layer.convert("RGBA").resize(size, Image.Resampling.BOX) for layer in (below, above))
    return Image.alpha_composite(*scaled).convert("RGB")


def _indexed(entries: np.ndarray, palette: np.ndarray) -> Image.Image:
    layer = Image.fromarray(entries)
    layer.putpalette(palette.astype(np.uint8).tobytes(), "RGBA")
    return layer
