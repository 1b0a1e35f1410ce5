"""A labelling as its changes from a reference: two bytes a change, in order of position.

Each word holds the distance from the last change in its upper bits, and the new label in its lower `bits`.
A word with label 0 only bridges a long gap.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from stochseg.core.jit import float32, inlined, int64, kernel
from stochseg.energy.flips import Index


@kernel
def encode(labels: np.ndarray, reference: np.ndarray, bits: int) -> np.ndarray:
    longest = (1 << (16 - bits)) - 1
    mine, theirs = labels.view(np.uint64), reference.view(np.uint64)
    differing, found = np.empty(len(mine), np.uint32), Index(0)
    for i in range(len(mine)):  # listing the groups of eight that differ leaves no branch to mispredict
        differing[found] = i
        found += Index(mine[i] != theirs[i])
    words, last, used = np.empty(8 * int64(found) + len(labels) // longest, np.uint16), 0, 0
    for i in differing[:found]:
        difference = mine[i] ^ theirs[i]
        while difference:
            byte = trailing_zeros(difference) >> Index(3)
            difference &= ~(Index(255) << (Index(8) * byte))
            x = 8 * int64(i) + int64(byte)
            while x - last > longest:
                words[Index(used)] = longest << bits
                last, used = last + longest, used + 1
            words[Index(used)] = (x - last) << bits | labels[Index(x)]
            last, used = x, used + 1
    return words[:used].copy()


@inlined
def _step(x: Index, word: np.uint16, bits: int) -> tuple[Index, np.uint8]:
    return x + Index(word >> bits), np.uint8(word & ((1 << bits) - 1))


@kernel
def apply(words: np.ndarray, bits: int, labels: np.ndarray) -> None:
    """Turn the reference in `labels` into the draw."""
    x = Index(0)
    for i in range(len(words)):
        x, label = _step(x, words[i], bits)
        if label:
            labels[x] = label


@kernel
def tally(words: np.ndarray, bits: int, rows: np.ndarray, counts: np.ndarray) -> None:
    """Add 1 to counts[rows[label], x] for each change."""
    x = Index(0)
    for i in range(len(words)):
        x, label = _step(x, words[i], bits)
        counts[rows[label], x] += float32(label != 0)


@kernel
def relaid(words: np.ndarray, bits: int, rows: np.ndarray, new_rows: np.ndarray, new_size: int) -> np.ndarray:
    """The same changes in another flat layout, where the row of pixels that starts at rows[r] starts at new_rows[r]."""
    longest = (1 << (16 - bits)) - 1
    moved = np.empty(len(words) + new_size // longest, np.uint16)
    x, row, last, used = Index(0), 0, 0, 0
    for i in range(len(words)):
        x, label = _step(x, words[i], bits)
        if label:
            while row + 1 < len(rows) and rows[row + 1] <= int64(x):
                row += 1
            y = int64(x) - rows[row] + new_rows[row]
            while y - last > longest:
                moved[Index(used)] = longest << bits
                last, used = last + longest, used + 1
            moved[Index(used)] = (y - last) << bits | label
            last, used = y, used + 1
    return moved[:used]
