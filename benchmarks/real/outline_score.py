"""The F-measure of the Berkeley boundary benchmark, at the best threshold for a whole set of images.

Found pixels are paired one to one with each person's, within 0.75% of the image's diagonal. Near pairs are made
first, and augmenting paths then make the pairing as large as it can be.
"""

import numba
import numpy as np
from skimage.morphology import thin

TOLERANCE = 0.0075


def tally(strength: np.ndarray, people: list[np.ndarray], thresholds: np.ndarray) -> np.ndarray:
    """(thresholds, 2, 2): hits and totals, for recall and then for precision."""
    reach = TOLERANCE * np.hypot(*strength.shape)
    rim = int(reach)
    strength = np.pad(strength, rim)
    rows, columns = np.indices((2 * rim + 1,) * 2).reshape(2, -1) - rim
    distances = np.hypot(rows, columns)
    steps = (rows * strength.shape[1] + columns)[np.argsort(distances, kind="stable")[: (distances <= reach).sum()]]
    drawn = [np.flatnonzero(np.pad(person, rim)) for person in people]
    table = []
    for threshold in thresholds:
        found = thin(strength >= threshold).ravel()
        paired = np.array([_pair(pixels, found, steps) >= 0 for pixels in drawn])
        table.append([[paired.sum(), sum(map(len, drawn))], [paired.any(0).sum(), found.sum()]])
    return np.array(table)


def f_measures(table: np.ndarray) -> np.ndarray:
    """The harmonic mean of recall and precision, for (..., 2, 2) tallies."""
    shares = table[..., 0] / table[..., 1].clip(1)
    return 2 * shares.prod(-1) / shares.sum(-1).clip(1e-12)


@numba.njit
def _pair(drawn: np.ndarray, found: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """For each pixel of the flat image, the number of the drawn pixel that it is paired with, or -1."""
    owner, partner = np.full(len(found), -1, np.int32), np.full(len(drawn), -1)
    for step in steps:
        for i in range(len(drawn)):
            x = drawn[i] + step
            if partner[i] < 0 and found[x] and owner[x] < 0:
                partner[i], owner[x] = x, i
    # Pixels that a failed search has visited stay marked, since no later path can pass through them.
    visited, parent, queue = np.zeros(len(drawn), np.bool_), np.zeros_like(partner), np.zeros_like(partner)
    for root in np.flatnonzero(partner < 0):
        queue[0], visited[root], head, tail, free, i = root, True, 0, 1, -1, root
        while head < tail and free < 0:
            i, head = queue[head], head + 1
            for step in steps:
                x = drawn[i] + step
                if found[x] and owner[x] < 0:
                    free = x
                    break
                if found[x] and not visited[owner[x]]:
                    visited[owner[x]], parent[owner[x]], queue[tail], tail = True, i, owner[x], tail + 1
        if free >= 0:
            visited[queue[:tail]] = False
        while free >= 0:
            owner[free] = i
            partner[i], free, i = free, partner[i], parent[i]
    return owner
