"""A section as layers of a picture: the image, the regions, and the doubt."""

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from stochseg.plots.colours import MARKS, MOST_DOUBT, MOST_LISTED, REGIONS, doubt_ramp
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
_DIGITS = 14  # the least height of a number
_SHADES = 64  # of doubt
_FAINT = 6  # of them fade into the veil, so that a chance of 1% does not cover the picture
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
    """Each region but the background as a tint within a line, and a hatch outside the mask.

    Cuts between objects are white, and marks and a box have a colour of their own.
    """
    ranks = _resized(plane.ranks, size)
    width = min(max(round(max(size) / _LINE), 1), 3)
    is_rim = _rims(ranks, width)
    tint = _TINT if np.isfinite(plane.picture).any() else _TINT_ALONE
    # Entries come in pairs, of the inside and the rim: the outside, the background, and then each colour.
    palette = [_OUTSIDE, _HATCH, (0, 0, 0, 0), (0, 0, 0, 0)]
    palette += [(*ImageColor.getrgb(each)[:3], alpha) for each in REGIONS for alpha in (tint, 255)]
    pairs = np.r_[0, np.insert(2 + np.arange(254) % len(REGIONS), plane.background, 1)].astype(np.uint8)
    if not ranks.all():
        stripes = np.add.outer(*(np.arange(n, dtype=np.uint16) for n in ranks.shape)) % (8 * width) < width
        is_rim = np.where(ranks, is_rim, stripes)
    entries, (black, white, mark) = _resized((2 * pairs)[plane.ranks], size) + is_rim, len(palette) + np.arange(3)
    if plane.picture.ndim == 3:  # the image may have a region's own colour, so its line gets a dark edge
        entries[_rims(ranks, width) & (ranks == 1 + plane.background)] = black
    numbers = None if plane.objects is None else _resized(plane.objects, size)
    if numbers is not None:
        entries[_rims(numbers, width, but_zero=True)] = white
    if plane.marked is not None:  # a mask of whole areas is outlined, and a stroke is so thin that it is filled
        marked = _resized(plane.marked, size)
        entries[_rims(marked, width) & (marked > 0)] = mark
    if plane.box is not None:
        entries[_rims(_resized(plane.box, size), 1)] = mark
    layer = _indexed(entries, np.array([*palette, _BLACK, _WHITE, (*ImageColor.getrgb(MARKS)[:3], 255)]))
    if len(plane.ids) > MOST_LISTED:
        _number(layer, np.append(0, plane.ids)[ranks], max(max(size) // 32, _DIGITS), int(black))
    elif numbers is not None:
        _number(layer, numbers, max(max(size) // 44, _DIGITS), int(black))
    return layer


def _resized(values: np.ndarray, size: Size) -> np.ndarray:
    rows, columns = ((2 * np.arange(n) + 1) * old // (2 * n) for n, old in zip(size[::-1], values.shape, strict=True))
    return values.astype(np.min_scalar_type(values.max())).take(columns, 1).take(rows, 0)


def _rims(values: np.ndarray, width: int, *, but_zero: bool = False) -> np.ndarray:
    """The pixels within `width` of another value, or of another but 0."""
    is_rim = np.zeros(values.shape, bool)
    for step in range(1, width + 1):
        if np.count_nonzero(is_rim) > _MOST_RIM * is_rim.size:
            break
        for later, earlier in ((np.s_[step:], np.s_[:-step]), (np.s_[:, step:], np.s_[:, :-step])):
            differs = values[later] != values[earlier]
            if but_zero:
                differs &= np.minimum(values[later], values[earlier]) > 0
            is_rim[later] |= differs
            is_rim[earlier] |= differs
    return is_rim


def _number(layer: Image.Image, numbers: np.ndarray, height: int, black: int) -> None:
    """Each number that has room goes on its pixel that is nearest to its centroid."""
    pen, font, step = ImageDraw.Draw(layer), ImageFont.load_default(height), height // 2
    coarse = numbers[step // 2 :: step, step // 2 :: step]
    found, areas = np.unique(coarse[coarse > 0], return_counts=True)
    for number in found[areas >= _LEAST_NUMBERED].tolist():
        points = np.argwhere(coarse == number)
        y, x = points[((points - points.mean(0)) ** 2).sum(1).argmin()] * step + step // 2
        pen.text((x, y), str(number), black + 1, font, "mm", stroke_width=height // 10, stroke_fill=black)


def doubt(plane: Plane) -> Image.Image:
    """A veil over the image, which turns into a colour where the label is in doubt."""
    assert plane.doubt is not None
    shades = np.ceil(np.clip(plane.doubt / MOST_DOUBT, 0, 1) * (_SHADES - 1) - 0.01)
    palette = np.full((_SHADES + 1, 4), 255)
    palette[:-1, :3], palette[-1] = doubt_ramp(_SHADES), _OUTSIDE
    palette[:_FAINT] = np.linspace((0, 0, 0, _VEIL), palette[_FAINT], _FAINT, endpoint=False)
    return _indexed(np.where(plane.ranks, shades, _SHADES).astype(np.uint8), palette)


def flat(below: Image.Image, above: Image.Image, size: Size) -> Image.Image:
    """One layer over another. Enlarged pixels stay square, so that the picture claims no detail that the data lack."""
    scaled = (layer.convert("RGBA").resize(size, Image.Resampling.BOX) for layer in (below, above))
    return Image.alpha_composite(*scaled).convert("RGB")


def _indexed(entries: np.ndarray, palette: np.ndarray) -> Image.Image:
    layer = Image.fromarray(entries)
    layer.putpalette(palette.astype(np.uint8).tobytes(), "RGBA")
    return layer
