"""Which region is the background, so that the others have objects."""

import numpy as np

# The share that another region needs, beside the first, to be the background. Patterns of blobs without a background
# stay under it, and rock with up to 30% of pores is over it.
_PLAINLY = 0.68
_SIDE = 64  # pixels that are looked at along an axis


def background_region(labels: np.ndarray, regions: int) -> int:
    """The first region, unless another plainly fills the image and lines its border, as around dark particles.

    `labels` has the image's shape, counts the regions from 1 up, and is 0 outside the mask.
    """
    padded = np.pad(np.squeeze(labels[tuple(slice(None, None, n // _SIDE + 1) for n in labels.shape)]), 1)
    at_border = np.zeros(padded.shape, bool)
    for axis in range(padded.ndim):
        at_border |= np.roll(padded == 0, 1, axis) | np.roll(padded == 0, -1, axis)
    counts = np.array([np.bincount(each, minlength=1 + regions)[1:] for each in (padded.ravel(), padded[at_border])])
    shares = (counts / counts.sum(1, keepdims=True).clip(1)).mean(0)
    best = int(shares.argmax())
    return 1 + best if shares[best] > max(0.5, _PLAINLY * (shares[best] + shares[0])) else 1
