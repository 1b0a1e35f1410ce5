"""What a detector would have recorded beyond the end of its range.

Saturation hides the top of each blurred edge, so the visible edge lies outside the real one. The part that is left
still tells the edge's height, from which the clipped pixels are filled in.
"""

import math
from typing import NamedTuple

import numpy as np

# These were chosen on blurred discs and blobs, whose real height then comes out within about a tenth.
LEVEL_DOUBT = 0.06  # of the height: the standard deviation of the level at which the outline lies
_CLIPPED = 0.3  # the least share of a region that is clipped, for its level to be in doubt
_FEWEST = 100  # clipped pixels
_MOST_PIXELS = 2**16  # behind the fit
_SMOOTHING = 0.7  # of the objects' shape
_SHARP = 0.5  # a narrower blur leaves too little of an edge to see
_HIGHER = (1.05, 8.0)  # the real height over the visible one: below, it changes nothing; above, it is a guess
_NOISY = 1 / 6  # of the visible height. With more noise, such as that of few photons, an edge's foot is not seen
_MISFIT = 0.1  # of the visible height, beyond the noise; objects of many brightnesses leave more


class Saturation(NamedTuple):
    """Clipped objects as one shape of one height, under a Gaussian blur. Lengths are in shortest pixel sides."""

    limit: float  # the value that clipped pixels have
    ground: float  # around the objects
    noise: float
    height: float = 1.0  # over the visible height, which is from the ground to the limit
    width: float = 1.0  # of the blur
    inset: float = 0.0  # of the real outline, from the visible one

    @classmethod
    def of(cls, values: np.ndarray, spacing: tuple[float, ...]) -> "Saturation | None":
        """From (*spatial, channels) values with NaN for no data. None unless that picture explains the edges."""
        sample = values.ravel()[:: values.size // _MOST_PIXELS | 1]
        sample = sample[~np.isnan(sample)]
        ends = (sample.max(), sample.min()) if len(sample) and values.shape[-1] == 1 else ()
        for limit, other in zip(ends, ends[::-1], strict=True):
            clipped, nearer = (np.count_nonzero(abs(sample - limit) <= gap) for gap in (0, abs(limit - other) / 2))
            if clipped * values.size > _FEWEST * len(sample) and _CLIPPED * nearer < clipped < nearer:
                return _fitted(_part_with_edges(values[..., 0], limit), float(limit), np.divide(spacing, min(spacing)))
        return None

    def undo(self, values: np.ndarray, spacing: tuple[float, ...]) -> None:
        """In place. The pixels that are filled in get noise like the others', so that they look no surer."""
        image, sides = values[..., 0], np.divide(spacing, min(spacing))
        if (clipped := image == np.float32(self.limit)).any():
            heights = self.heights(self.depth(image, sides), sides)[clipped].clip(1)
            noise = self.noise * np.random.default_rng(0).standard_normal(len(heights), np.float32)
            image[clipped] = self.ground + (self.limit - self.ground) * heights + noise

    def depth(self, image: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """How far each pixel lies within the visible outline. The gray values place that between the pixels."""
        from scipy.ndimage import gaussian_filter
        from scipy.special import ndtri

        filled = np.nan_to_num((image - self.ground) / (self.limit - self.ground)).clip(0, 1) ** 2
        depth = ndtri(gaussian_filter(filled, _SMOOTHING / sides).clip(1e-4, 1 - 1e-4))
        slopes = [np.gradient(depth, side, axis=axis) for axis, side in enumerate(sides) if depth.shape[axis] > 1]
        at_outline = np.linalg.norm([slope[abs(depth) < 1] for slope in slopes], axis=0)
        return depth / (np.median(at_outline) if at_outline.any() else 1)

    def heights(self, depth: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """Those that the pixels would have without clipping, over the visible one."""
        from scipy.ndimage import gaussian_filter

        # Sharing a pixel between the two sides of an outline is itself a blur, of variance 1/12.
        widths = np.sqrt(((self.width / sides) ** 2 - 1 / 12).clip(0))
        return self.height * gaussian_filter((depth - self.inset + 0.5).clip(0, 1), widths)


def _part_with_edges(image: np.ndarray, limit: float) -> np.ndarray:
    """A box of bounded size, around a typical pixel on the border of the clipped ones."""
    if image.size <= _MOST_PIXELS:
        return image
    clipped, side = image == limit, _MOST_PIXELS ** (1 / np.count_nonzero(np.array(image.shape) > 1))
    border = np.argwhere(clipped[..., 1:] != clipped[..., :-1])
    centre = border[len(border) // 2] if len(border) else np.array(image.shape) // 2
    starts = np.minimum(centre - side / 2, np.subtract(image.shape, side)).clip(0).astype(int)
    return image[tuple(slice(start, start + math.ceil(side)) for start in starts)]


def _fitted(image: np.ndarray, limit: float, sides: np.ndarray) -> Saturation | None:
    """By the histogram around the edges, which a slightly misplaced outline does not change."""
    from scipy.ndimage import distance_transform_edt

    clipped, known = image == np.float32(limit), ~np.isnan(image)
    if min(clipped.sum(), (known & ~clipped).sum()) < _FEWEST:
        return None
    outside = np.where(known & ~clipped, distance_transform_edt(~clipped, sides), np.nan)
    low, ground, high = np.quantile(image[outside >= np.nanmedian(outside)], [0.16, 0.5, 0.84]).tolist()
    if not (high - low) / 2 < _NOISY * abs(limit - ground):
        return None
    from scipy.optimize import least_squares

    plain = Saturation(limit, ground, (high - low) / 2)
    depth, seen, near = plain.depth(image, sides), (image - ground) / (limit - ground), clipped | (outside < 8)
    ranked, noise = np.sort(seen[near]), plain.noise / abs(limit - ground)
    shake = np.random.default_rng(0).normal(0, noise, len(ranked))

    def picture(guess: np.ndarray) -> Saturation:
        """The inset and the ground are shifted away from 0, since the solver's steps are shares of each value."""
        height, width, inset, level = guess.tolist()
        return Saturation(limit, ground + (level - 1) * (limit - ground), plain.noise, height, width, inset - 10)

    def residuals(guess: np.ndarray) -> np.ndarray:
        return np.sort((picture(guess).heights(depth, sides)[near] + (guess[3] - 1) + shake).clip(max=1)) - ranked

    bounds, starts = ([0.5, 0.3, 5, 0.5], [2 * _HIGHER[1], 6, 15, 1.5]), ([1.5, 1.5, 10, 1], [3.5, 1.5, 11.5, 1])
    tries = (least_squares(residuals, each, bounds=bounds, diff_step=3e-3, ftol=1e-4, max_nfev=25) for each in starts)
    found = picture(min(tries, key=lambda each: each.cost).x)
    misfits = (found.heights(depth, sides) - seen)[outside < 1 + 2 * found.width]
    is_explained = np.mean(misfits**2) < _MISFIT**2 + (2 * noise) ** 2
    return found if is_explained and _HIGHER[0] < found.height < _HIGHER[1] and found.width > _SHARP else None
